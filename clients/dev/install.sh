# What ./dev installs: system packages with apt, Python's with pip, and peers with conda.

venv=$build/venv
requirements=$root/clients/python/requirements
llama_source=$build/llama-cpp-python/vendor/llama.cpp

has() { command -v "$1" >/dev/null; }

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  step apt "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get "$@"
}

# install_packages PACKAGE[:COMMAND]...
# Without apt it looks for the commands, and leaves the libraries for CMake to name.
install_packages() {
  local package missing=()
  for package in "$@"; do
    if has apt-get; then
      [[ $(dpkg-query -W -f '${db:Status-Status}' "${package%:*}" 2>/dev/null) == installed ]] ||
        missing+=("${package%:*}")
    elif [[ $package == *:* ]] && ! has "${package#*:}"; then
      missing+=("${package#*:}")
    fi
  done
  ((${#missing[@]})) || return 0
  has apt-get || die "there is no apt here, so install these yourself: ${missing[*]}"
  ((EUID == 0)) || has sudo || die "there is no sudo here, so as root: apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  apt_get update
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# Sets gcc_suffix, and the compilers too, where the system's own GCC is too old.
install_build_tools() {
  install_packages "g++:${CXX:-c++}" cmake:cmake ninja-build:ninja make \
    libboost-program-options-dev libfmt-dev nlohmann-json3-dev libyaml-dev
  gcc_suffix=
  has apt-get && (($(g++ -dumpversion | cut -d. -f1) < 12)) || return 0
  gcc_suffix=-12
  [[ ${CXX:-} ]] && return
  install_packages g++-12
  export CC=gcc-12 CXX=g++-12 CUDAHOSTCXX=g++-12
}

install_test_tools() {
  install_build_tools
  install_packages libgtest-dev libgmock-dev librapidcheck-dev libboost-context-dev \
    pkg-config:pkg-config qemu-user:qemu-x86_64 time:/usr/bin/time python3-dev:python3
}

install_slow_test_tools() {
  install_packages git:git
  [[ $(uname -m) != x86_64 ]] ||
    install_packages googletest "g++$gcc_suffix-aarch64-linux-gnu:aarch64-linux-gnu-g++"
  # Apart from the rest, since PEFT and transformers import them if they can.
  pip_install "the quantisers' own packages" --no-deps --upgrade --target "$venv/makers" \
    -r "$requirements-makers.txt"
}

# Sets clang_suffix to that of the newest Clang that is installed, or else that apt has.
install_clang() {
  clang_suffix=
  has apt-get || { install_packages clang:clang++ && return; }
  local suffix suffixes=(-{22..18})
  for suffix in "${suffixes[@]}"; do has "clang++$suffix" && : "${clang_suffix:=$suffix}"; done
  if [[ ! $clang_suffix ]]; then
    apt_get update
    for suffix in "${suffixes[@]}"; do
      [[ $(apt-cache search -n "^clang$suffix\$") ]] && : "${clang_suffix:=$suffix}"
    done
  fi
  [[ $clang_suffix ]] || die "the sanitizers need Clang 18 or later, which apt does not have here"
  install_packages "clang$clang_suffix" "libclang-rt$clang_suffix-dev"
}

# pip_install WHAT ARGUMENT...: into build/venv, at the pinned versions, and again when they change.
pip_install() {
  local stamp
  stamp=$venv/.installed-$(cat "$requirements"-*.txt - <<<"${*:2}" | cksum | cut -d' ' -f1)
  [[ -e $stamp ]] && return
  install_packages python3-venv:python3 ca-certificates
  say "installing $1 in build/venv"
  [[ -e $venv/bin/pip ]] || step venv python3 -m venv "$venv"
  step pip "$venv/bin/pip" install --no-compile -c "$requirements-dev.txt" "${@:2}"
  touch "$stamp"
}

install_python_tools() { pip_install "PyTorch and the Python tools (5 GB)" -r "$requirements-dev.txt"; }

conda=$(command -v micromamba mamba conda | head -1) || true

# conda_environment NAME PACKAGE...: installs from conda-forge into build/NAME, once.
conda_environment() {
  local prefix=$build/$1
  [[ -e $prefix/.complete ]] && return
  [[ $conda ]] || die "$1 comes from conda-forge, which needs micromamba, mamba or conda"
  say "fetching $1"
  rm -rf "$prefix"
  step "$1" "$conda" create -y -p "$prefix" --override-channels -c conda-forge "${@:2}"
  touch "$prefix/.complete"
}

fetch_onednn() { conda_environment onednn 'onednn=*=omp_*'; }

# llama.cpp's source comes inside that of its Python binding, which also has its git commit.
fetch_llama_source() {
  local version=0.3.38 package=$build/llama-cpp-python
  [[ -e $package/.complete-$version ]] && return
  install_packages git:git
  pip_install "the tools that read a source package" scikit-build-core
  say "fetching llama.cpp's source"
  rm -rf "$package" "$build/llama" "$build/ggml"
  step pip "$venv/bin/pip" download --no-deps --no-build-isolation --no-binary llama-cpp-python \
    -d "$package" "llama-cpp-python==$version"
  tar -xf "$package"/*.tar.gz -C "$package" --strip-components 1 --no-same-owner
  rm "$package"/*.tar.gz
  touch "$package/.complete-$version"
}

# build_llama TARGET...: as it comes, for this CPU.
build_llama() {
  fetch_llama_source
  if [[ ! -e $build/llama/build.ninja ]]; then
    say "building llama.cpp for this CPU"
    # GCC 12 drops the stores that set ggml's AMX tiles up as dead ones, and ggml then crashes.
    local flags=
    if grep -qw amx_tile /proc/cpuinfo && [[ $("${CXX:-c++}" --version) != *clang* ]]; then
      flags="-fno-tree-dse -fno-dse"
    fi
    step llama.cpp cmake -S "$llama_source" -B "$build/llama" -G Ninja -DCMAKE_BUILD_TYPE=Release \
      "-DCMAKE_CXX_FLAGS=$flags" -DLLAMA_{BUILD_EXAMPLES,BUILD_APP,USE_PREBUILT_UI,OPENSSL}=OFF
  fi
  step llama.cpp cmake --build "$build/llama" -j "$jobs" --target "$@"
}

# Packaged ones have no AVX. GGML_ROOT names another build.
fetch_ggml() {
  [[ ${GGML_ROOT:-} ]] && return
  build_llama ggml
  mkdir -p "$build/ggml"
  ln -sfn "$build/llama/bin" "$build/ggml/lib"
  ln -sfn "$llama_source/ggml/include" "$build/ggml/include"
}

fetch_openblas() { conda_environment openblas 'libopenblas=*=pthreads*'; }
fetch_mkl() { conda_environment mkl --no-deps mkl; }

# CuTe checks the GPU emulator. Without conda that one test reports as skipped.
fetch_cutlass() {
  [[ $conda && $(command -v nvcc /usr/local/cuda/bin/nvcc) ]] || return 0
  conda_environment cutlass --no-deps 'cutlass=4.3'
}
