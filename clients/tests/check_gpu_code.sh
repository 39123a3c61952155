#!/usr/bin/env bash
# check_gpu_code.sh DIR PTXAS sm_80|sm_90
# Makes machine code of the PTX in DIR as nvcc would, and checks what that can tell without a GPU:
# no hot kernel spills, and wgmma is not serialised.
set -euo pipefail
ptx=$1 ptxas=$2 architecture=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# assemble KERNEL ARCHITECTURE
assemble() {
  "$ptxas" -arch="$2" -m64 --fmad false -v "$ptx/$1.ptx" -o "$1.cubin" 2>"$1.report" ||
    { cat "$1.report" && exit 1; }
}

# inspect KERNEL INSTRUCTION...
inspect() {
  grep -q ' 0 bytes stack frame, 0 bytes spill stores' "$1.report"
  # The interpreter of composed epilogues keeps its registers in local memory by design.
  if sed '/properties for .*ComposedProblem/,+1d' "$1.report" |
    grep -E -B2 '[1-9][0-9]* bytes (stack frame|spill)|serializ|Performance Loss'; then
    echo "$1 uses local memory, or its wgmma is serialised" >&2
    exit 1
  fi
  for instruction in "${@:2}"; do
    grep -qF "$instruction" "$ptx/$1.ptx" || { echo "$1 has no $instruction" >&2 && exit 1; }
  done
  echo "$1: $(grep -oE '[0-9]+ registers' "$1.report" | sort -un | paste -sd,)"
}

for kernel in $(basename -s .ptx "$ptx"/*.ptx); do
  [[ $kernel == hopper ]] || assemble "$kernel" "$architecture"
done
inspect decode mma.sync m16n8k32 ld.global.nc.L1::no_allocate.v4
inspect pipelined mma.sync ldmatrix cp.async.cg
[[ $architecture == sm_90 ]] || exit 0

assemble hopper sm_90a
inspect hopper wgmma.mma_async k32.f32.e4m3 cp.async.bulk.tensor setmaxnreg
if grep -oE '[0-9]+ registers' hopper.report | grep -v '^168 '; then
  echo "The Hopper kernel's setmaxnreg counts on starting with 168 registers" >&2
  exit 1
fi
