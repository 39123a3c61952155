#!/usr/bin/env bash
# check_architectures.sh SOURCE_DIR
# A plain build has code for every GPU, and CMAKE_CUDA_ARCHITECTURES narrows that.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CUDAARCHS

# expect KERNEL CODE
expect() {
  grep -- "-c .*/$1.cu" "$work/compile_commands.json" | grep -F ",code=$2" ||
    { echo "$1 is not built as $2" >&2 && exit 1; }
}

cmake -S "$1" -B "$work" -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DWEFTLT_BUILD_CLIENTS=OFF
expect general '[sm_80,sm_86,sm_89,sm_90,sm_100,sm_120,compute_80]'
expect decode '[sm_80,sm_86,sm_89,compute_80]'
expect decode '[sm_90,sm_100,sm_120]'
expect decode_fp8 '[sm_89,compute_89]'
expect hopper sm_90a
cmake --build "$work" --target library/CMakeFiles/weftlt_cuda_kernels.dir/src/cuda/kernels/finish.cu.o

cmake "$work" -DCMAKE_CUDA_ARCHITECTURES='75;86-real;90-virtual'
expect decode '[sm_86,compute_80]'
expect decode_fp8 '[compute_89]'
expect hopper compute_90a
