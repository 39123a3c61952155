# Sourced by the checks that build this project outside the checkout. They set source_dir.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CUDA_VISIBLE_DEVICES=''  # the programs pass host memory

mkdir "$work/consumer"
cp "$source_dir"/clients/tests/consumer/{CMakeLists.txt,cublaslt_program.cpp} \
  "$source_dir"/samples/{plain_c.c,sample.h,cpp_layer.cpp,mapped_file.cpp} \
  "$source_dir/clients/tests/pinned/packed-1.safetensors" "$work/consumer"
sed 's|<cublasLt.h>|<hipblaslt/hipblaslt.h>|; s/cublas/hipblas/g; s/CUBLAS/HIPBLAS/g; s/cuda/hip/g; s/CUDA/HIP/g' \
  "$work/consumer/cublaslt_program.cpp" >"$work/consumer/hipblaslt_program.cpp"

# build_consumer NAME CMAKE_OPTION...
build_consumer() {
  cmake -S "$work/consumer" -B "$work/$1" -G Ninja "${@:2}"
  cmake --build "$work/$1"
  ctest --test-dir "$work/$1" --output-on-failure --no-tests=error
}

# use_prefix PREFIX: through find_package, and through pkg-config.
use_prefix() {
  local flags
  build_consumer found -DCMAKE_PREFIX_PATH="$1"
  export PKG_CONFIG_PATH=$1/lib/pkgconfig
  read -ra flags < <(pkg-config --cflags --libs weftlt)
  cc -std=c99 -pedantic -Wall -Werror "$work/consumer/plain_c.c" "${flags[@]}" -o "$work/program"
  LD_LIBRARY_PATH=$1/lib "$work/program"
  read -ra flags < <(pkg-config --cflags --libs weftlt-file)
  c++ -std=c++20 -Wall -Werror "$work/consumer/mapped_file.cpp" "${flags[@]}" -o "$work/program"
  LD_LIBRARY_PATH=$1/lib "$work/program" "$work/consumer/packed-1.safetensors"
  read -ra flags < <(pkg-config --cflags --libs weftlt-compat)
  c++ -Wall -Werror "$work/consumer/cublaslt_program.cpp" "${flags[@]}" ${cuda_include:+-I"$cuda_include"} -o "$work/program"
  LD_LIBRARY_PATH=$1/lib "$work/program"
}

# For builds of the library that test its packaging, and not its kernels.
quick_library=(-DWEFTLT_SCALAR_ONLY=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_BUILD_TYPE=None)

# A git repository of the working tree as it is, at $work/repository.
make_repository() {
  mkdir "$work/repository"
  tar -C "$source_dir" --exclude=./build --exclude=./.git -cf - . | tar -C "$work/repository" -xf -
  git -C "$work/repository" init -q -b main
  git -C "$work/repository" add -A
  git -C "$work/repository" -c user.name=test -c user.email=test@example.com commit -qm test
}
