#!/usr/bin/env bash
# check_install.sh BUILD_DIR SOURCE_DIR [CUDA_INCLUDE_DIR]
# Makes the CPack archive, unpacks it somewhere else, and builds programs against it.
set -euo pipefail
source_dir=$2 cuda_include=${3:-}
source "$source_dir/clients/tests/consumer/build.sh"

cpack --config "$1/CPackConfig.cmake" -B "$work/archive"
mkdir "$work/prefix"
tar -C "$work/prefix" --strip-components 1 -xzf "$work"/archive/weftlt-*.tar.gz
"$work/prefix/bin/weftlt-bench" --version
"$work/prefix/bin/weftlt-pack" --version
use_prefix "$work/prefix"

# The compatibility header's program is one that the real header takes too.
[[ -z $cuda_include ]] || c++ -fsyntax-only -I"$cuda_include" "$work/consumer/cublaslt_program.cpp"
