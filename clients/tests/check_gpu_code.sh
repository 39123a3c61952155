#!/usr/bin/env bash
# check_gpu_code.sh NVCC SOURCE_DIR FLAG...
# What the compiler can tell without a GPU: no hot kernel spills, and wgmma is not serialised.
set -euo pipefail
nvcc=$1 library=$2/library flags=("${@:3}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# inspect KERNEL ARCHITECTURE INSTRUCTION...
inspect() {
  "$nvcc" -std=c++20 "${flags[@]}" -I"$library"/{src,include} -gencode="arch=compute_$2,code=sm_$2" \
    -cubin -Xptxas -v --keep --keep-dir "$work" -o "$work/cubin" \
    "$library/src/cuda/kernels/$1.cu" 2>"$work/report" || { cat "$work/report" && exit 1; }
  grep -q ' 0 bytes stack frame, 0 bytes spill stores' "$work/report"
  # The interpreter of composed epilogues keeps its registers in local memory by design.
  sed -i '/properties for .*ComposedProblem/,+1d' "$work/report"
  if grep -E -B1 '[1-9][0-9]* bytes (stack frame|spill)|serializ|Performance Loss' "$work/report"; then
    echo "$1 on sm_$2 uses local memory, or its wgmma is serialised" >&2
    exit 1
  fi
  for instruction in "${@:3}"; do
    grep -qF "$instruction" "$work/$1.ptx" || { echo "$1 has no $instruction" >&2 && exit 1; }
  done
  echo "$1 on sm_$2: $(grep -oE '[0-9]+ registers' "$work/report" | sort -un | paste -sd,)"
}

for architecture in 80 90; do
  inspect decode $architecture mma.sync m16n8k32 ld.global.nc.L1::no_allocate.v4
  inspect pipelined $architecture mma.sync ldmatrix cp.async.cg
done
inspect hopper 90a wgmma.mma_async k32.f32.e4m3 cp.async.bulk.tensor setmaxnreg
if grep -oE '[0-9]+ registers' "$work/report" | grep -v '^168 '; then
  echo "The Hopper kernel's setmaxnreg counts on starting with 168 registers" >&2
  exit 1
fi
