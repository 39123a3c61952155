#!/usr/bin/env bash
# check_gpu_code.sh DIR
# What the compiler can tell without a GPU: no hot kernel spills, and wgmma is not serialised.
set -euo pipefail
cd "$1"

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
    grep -qF "$instruction" "$1.ptx" || { echo "$1 has no $instruction" >&2 && exit 1; }
  done
  echo "$1: $(grep -oE '[0-9]+ registers' "$1.report" | sort -un | paste -sd,)"
}

inspect decode mma.sync m16n8k32 ld.global.nc.L1::no_allocate.v4
inspect pipelined mma.sync ldmatrix cp.async.cg
inspect hopper wgmma.mma_async k32.f32.e4m3 cp.async.bulk.tensor setmaxnreg
if grep -oE '[0-9]+ registers' hopper.report | grep -v '^168 '; then
  echo "The Hopper kernel's setmaxnreg counts on starting with 168 registers" >&2
  exit 1
fi
