#!/usr/bin/env bash
# check.sh BUILD_DIR WERROR
# Cross-builds for AArch64, and runs the tests under qemu on three generations of core.
set -euo pipefail
build=$1
# Ubuntu 22.04's unnumbered compiler is too old.
cxx=$(command -v aarch64-linux-gnu-g++{-12,} | head -1) || true
cmake -S "$(dirname "$0")" -B "$build" -G Ninja -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_{C,CXX}_FLAGS=-Wno-psabi -DWEFTLT_WERROR="$2" \
  -DCMAKE_C_COMPILER="${cxx/g++/gcc}" -DCMAKE_CXX_COMPILER="$cxx"
cmake --build "$build" -j "$(nproc)"

run() { qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu "$1" "$build/tests" --gtest_brief=1 --gtest_filter="$2"; }

small='CpuDispatch.*:MatmulTypes.*:Blocks.Extreme*'
run cortex-a53 "$small"
run neoverse-n1 "$small"
# qemu cannot fork a threaded program, and the rest that is left out takes it minutes.
run max,sve=off '-Blocks.[CD]*:CpuThreads.A*:CpuThreads.[MI]*:*Slabs*:CpuP*:CpuEl*:*ManyStages*:*Invariant*:*/f64'
