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
plant "no barrier before the teams' sums are added" decode decode_kernel.h 'syncBlock()' $nothing ';  // every'
plant "a stage read before the team has filled it" decode decode_kernel.h 'syncOwnTeam()' $nothing ';  // this'
plant "a kernel that starts early and does not wait" decode decode_kernel.h \
  'waitForEarlierKernels()' $nothing $';\n  }'
plant "a token read past its end" decode piece_reader.h \
  'piece * kLength + i >= length_' 'piece * kLength + i > length_'
plant "a row stored past the end of D" decode epilogue.h 'place.count >= kRun' true ' &&'
plant "a zero point of the wrong row" decode widening.h '0x0101 * index' 0
plant "a sign that is not flipped" decode widening.h 0x08080808 0U
plant "scales from the wrong lane" decode decode_products.h \
  'shuffle<4>(scales.rows.at[row], group)' 'shuffle(scales.rows.at[row], group)'
plant "a ticket that is taken as it is found" decode split_k.h 'found != 0' false ' &&'
plant "a split K whose parts overlap" decode split_k.h 'tile * parts_ + part' 'tile * parts_'
plant "an expert found by the wrong lane" decode experts.h \
  'firstLaneWith(!found.tokens.empty())' 'firstLaneWith(true)'
plant "FP8 of the wrong kind" fp8 families.h 'problem.tokens.type == WEFTLT_R_8F_E4M3' true
plant "a wait for too few copies" pipelined pipelined.cu \
  'waitForCopies<kStages - 2>()' 'waitForCopies<kStages - 1>()'
plant "sums written over a stage in use" pipelined pipelined.cu 'syncBlock()' $nothing ';  // the sums'
plant "a misaligned asynchronous copy" pipelined piece_reader.h '!aligned(line)' false
plant "widened stages that change places too soon" pipelined pipelined.cu \
  'syncBlock()' $nothing ';  // the two'
plant "a pair rounded in the wrong order" pipelined register_epilogue.h \
  'values.at[2 * i + 1]' 'values.at[2 * i]'
plant "a stage released while wgmma reads it" hopper hopper_consumer.h 'waitForWgmma<1>()' 'waitForWgmma<2>()'
plant "a producer that does not wait" hopper hopper_producer.h "$emptied" $nothing $';\n      if (!elect'
plant "a producer that elects every lane" hopper hopper_producer.h '!electOne()' false
plant "scales written over a stage in use" hopper hopper_producer.h "$emptied" $nothing '; });'
plant "a block that ends before the other has left it" hopper hopper_producer.h paired false ' && i < kStages'
plant "a stage released in one block only" hopper hopper_consumer.h \
  'arriveInBlock(&shared_.emptied[stage], laneIndex())' 'arrive(&shared_.emptied[stage])'
plant "tokens copied to one block only" hopper hopper_producer.h paired false ' ? copyBoxToBoth'
plant "a cluster that does not wait for its barriers" hopper hopper.cu 'syncCluster()' 'syncBlock()'
plant "a parity that never flips" hopper hopper_ring.h 'parity ^= 1' parity
plant "too few bytes expected" hopper hopper_producer.h stageBytes 'kTokens * kLineBytes' ');'
plant "a descriptor's strides exchanged" hopper hopper_consumer.h \
  'blockedDescriptor(weights + byte * kPanelRows, kChunkBytes, kPanelBytes)' \
  'blockedDescriptor(weights + byte * kPanelRows, kPanelBytes, kChunkBytes)'
plant "wgmma's registers in the wrong order" hopper hopper_consumer.h 'pair % 2 * 2 + row' 'pair % 2 + row * 2'
plant "matrices stored at the wrong lanes' lines" hopper hopper_consumer.h \
  'laneIndex() / 16 * 8 + laneIndex() % 8' 'laneIndex() % 16'
plant "outputs read before all are staged" hopper hopper_consumer.h 'syncTeam<kConsumers>()' $nothing ';  // the round'
plant "staged sums overwritten too soon" hopper hopper_consumer.h 'syncTeam<kConsumers>()' $nothing ';  // the last'

cat >"$work/switch.h" <<'EOT'
#include <cstdlib>
static const int kPlantedBug = std::atoi(std::getenv("PLANTED_BUG"));
EOT
others=()
for object in "${objects[@]}"; do
  [[ $object =~ /(decode.*|pipelined|hopper)[.]cu[.] ]] || others+=("$object")
done
"$compiler" -std=c++20 -O1 -w -Wno-psabi -fPIC -shared -ffp-contract=off -DWEFTLT_EMULATED \
  -I"$work" -I"$source_dir"/{library/src,library/include,clients,clients/tests} -I"$cuda_include" \
  -include switch.h -x c++ "$work"/cuda/kernels/{decode*,pipelined,hopper}.cu -x none "${others[@]}" \
  -L"$build_dir/lib" -lweftlt_emulator -o "$work/libweftlt_emulated.so"

# passes KERNEL BUG
passes() {
  (
    PLANTED_BUG=$2 LD_LIBRARY_PATH=$work "$build_dir/bin/weftlt-tests-emulated" \
      --gtest_filter="GpuKernel.IsExact*/$1" --gtest_fail_fast >"$work/log" 2>&1
    exit $?
  ) 2>/dev/null && grep -q 'PASSED  ] 1 test' "$work/log"
}

# Without this, a broken set-up would catch everything.
for kernel in decode fp8 pipelined hopper; do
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
