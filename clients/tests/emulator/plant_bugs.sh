#!/usr/bin/env bash
# plant_bugs.sh SOURCE_DIR BUILD_DIR COMPILER CUDA_INCLUDE_DIR OBJECT...
#
# Shows that the emulator has teeth. The bugs below are planted in a copy of the kernels, each behind
# a switch, so that one build serves them all. With any one switched on, the tests must fail.
set -euo pipefail
source_dir=$1 build_dir=$2 compiler=$3 cuda_include=$4
objects=("${@:5}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/cuda"
cp -r "$source_dir/library/src/cuda/kernels" "$work/cuda"
descriptions=() kernels=()

# plant DESCRIPTION KERNEL FILE RIGHT WRONG [AFTER]: for the first expression RIGHT that AFTER follows.
plant() {
  local file=$work/cuda/kernels/$3 text after=${6:-}
  text=$(<"$file")
  [[ $text == *"$4$after"* ]] || { echo "$3 no longer has: $4$after" && exit 1; }
  printf '%s\n' "${text/"$4$after"/"(kPlantedBug == ${#kernels[@]} ? ($5) : ($4))$after"}" >"$file"
  descriptions+=("$1") kernels+=("$2")
}

nothing='void()'
emptied='waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1)'
plant "no barrier before the warps' sums are added" decode decode.cu 'syncBlock()' $nothing
plant "a fragment's registers in the wrong order" decode decode_products.h \
  'mma<T>(sums, {{top.at[0], bottom.at[0], top.at[1], bottom.at[1]}}, token.at[0], token.at[1])' \
  'mma<T>(sums, {{top.at[0], top.at[1], bottom.at[0], bottom.at[1]}}, token.at[0], token.at[1])'
plant "a token read past its end" decode piece_reader.h \
  'piece * kLength + i >= length_' 'piece * kLength + i > length_'
plant "a row stored past the end of D" decode epilogue.h 'place.count >= kRun' true ' &&'
plant "a zero point of the wrong row" decode widening.h \
  '(zeros | flip) >> 8 * i & 0xFF' '(zeros | flip) & 0xFF'
plant "a wait for too few copies" pipelined pipelined.cu \
  'waitForCopies<kStages - 2>()' 'waitForCopies<kStages - 1>()'
plant "sums written over a stage in use" pipelined pipelined.cu 'syncBlock()' $nothing ';  // the sums'
plant "a misaligned asynchronous copy" pipelined piece_reader.h '!aligned(line)' false
plant "widened stages that change places too soon" pipelined pipelined.cu \
  'syncBlock()' $nothing ';  // the two'
plant "a stage released while wgmma reads it" hopper hopper.cu 'waitForWgmma<1>()' 'waitForWgmma<2>()'
plant "a producer that does not wait" hopper hopper.cu "$emptied" $nothing
plant "scales written over a stage in use" hopper hopper.cu "$emptied" $nothing $';\n      WEFTLT_UNROLLED'
plant "a parity that never flips" hopper hopper.cu 'parity ^= 1' parity
plant "too few bytes expected" hopper hopper.cu 'sizeof stage' 'sizeof stage.panels' ')'
plant "a descriptor's strides exchanged" hopper hopper.cu \
  'blockedDescriptor(weights + piece * kChunkBytes, kChunkBytes, kPanelBytes)' \
  'blockedDescriptor(weights + piece * kChunkBytes, kPanelBytes, kChunkBytes)'
plant "a weight read past its padding" hopper hopper.cu endsInHalfStage false ' && step + 1'
plant "staged sums overwritten too soon" hopper hopper.cu 'syncFirst<kConsumers>()' $nothing ';  // the'

cat >"$work/switch.h" <<'EOT'
#include <cstdlib>
static const int kPlantedBug = std::atoi(std::getenv("PLANTED_BUG"));
EOT
others=()
for object in "${objects[@]}"; do
  [[ $object =~ /(decode|pipelined|hopper)[.]cu[.] ]] || others+=("$object")
done
"$compiler" -std=c++20 -O1 -w -Wno-psabi -fPIC -shared -ffp-contract=off -DWEFTLT_EMULATED \
  -I"$work" -I"$source_dir"/{library/src,library/include,clients,clients/tests} -I"$cuda_include" \
  -include switch.h -x c++ "$work"/cuda/kernels/{decode,pipelined,hopper}.cu -x none "${others[@]}" \
  -L"$build_dir/lib" -lweftlt_emulator -o "$work/libweftlt_emulated.so"

# passes KERNEL BUG
passes() {
  (
    PLANTED_BUG=$2 LD_LIBRARY_PATH=$work "$build_dir/bin/weftlt-tests-emulated" \
      --gtest_filter="GpuKernel.*/$1" --gtest_fail_fast >"$work/log" 2>&1
    exit $?
  ) 2>/dev/null && grep -q 'PASSED  ] 1 test' "$work/log"
}

# Without this, a broken set-up would catch everything.
for kernel in decode pipelined hopper; do
  passes $kernel -1 || { cat "$work/log" && exit 1; }
done

escaped=0
for bug in "${!kernels[@]}"; do
  if passes "${kernels[bug]}" "$bug"; then
    echo "ESCAPED: ${descriptions[bug]}"
    escaped=1
  else
    echo "caught: ${descriptions[bug]}"
  fi
done
exit $escaped
