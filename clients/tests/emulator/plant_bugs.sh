#!/usr/bin/env bash
# plant_bugs.sh SOURCE_DIR BUILD_DIR COMPILER CUDA_INCLUDE_DIR OBJECT...
#
# Shows that the emulator has teeth. Each bug below is planted in a copy of the kernels, the library
# is linked again with that one object changed, and the tests must then fail.
set -euo pipefail
source_dir=$1 build_dir=$2 compiler=$3 cuda_include=$4
objects=("${@:5}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
escaped=0

# passes KERNEL FILE OLD NEW: whether the kernel's tests pass with OLD replaced by NEW.
passes() {
  rm -rf "$work/cuda" && mkdir "$work/cuda"
  cp -r "$source_dir/library/src/cuda/kernels" "$work/cuda"
  local file=$work/cuda/kernels/$2 text others=() object
  text=$(<"$file")
  [[ $text == *"$3"* ]] || { echo "$2 no longer has: $3" && exit 1; }
  printf '%s\n' "${text/"$3"/"$4"}" >"$file"

  for object in "${objects[@]}"; do [[ $object == */$1.cu.* ]] || others+=("$object"); done
  "$compiler" -std=c++20 -O1 -w -Wno-psabi -fPIC -shared -ffp-contract=off -DWEFTLT_EMULATED \
    -I"$work" -I"$source_dir"/{library/src,library/include,clients,clients/tests} -I"$cuda_include" \
    -x c++ "$work/cuda/kernels/$1.cu" -x none "${others[@]}" \
    -L"$build_dir/lib" -lweftlt_emulator -o "$work/libweftlt_emulated.so" || exit 1
  (
    LD_LIBRARY_PATH=$work "$build_dir/bin/weftlt-tests-emulated" --gtest_filter="GpuKernel.*/$1" \
      --gtest_fail_fast >"$work/log" 2>&1
    exit $?
  ) 2>/dev/null && grep -q 'PASSED  ] 1 test' "$work/log"
}

# plant DESCRIPTION KERNEL FILE OLD NEW
plant() {
  if passes "${@:2}"; then
    echo "ESCAPED: $1"
    escaped=1
  else
    echo "caught: $1"
  fi
}

# Without this, a broken set-up would catch everything.
for kernel in decode pipelined hopper; do
  passes $kernel $kernel.cu namespace namespace || { cat "$work/log" && exit 1; }
done

plant "no barrier before the warps' sums are added" decode decode.cu 'syncBlock();' ''
plant "a fragment's registers in the wrong order" decode decode_products.h \
  'top.at[0], bottom.at[0], top.at[1]' 'top.at[0], top.at[1], bottom.at[0]'
plant "a token read past its end" decode piece_reader.h '+ i >= length_' '+ i > length_'
plant "a row stored past the end of D" decode epilogue.h 'place.count >= kRun &&' ''
plant "a wait for too few copies" pipelined pipelined.cu 'Copies<kStages - 2>' 'Copies<kStages - 1>'
plant "sums written over a stage in use" pipelined pipelined.cu "syncBlock();  // the sums" '//'
plant "a misaligned asynchronous copy" pipelined piece_reader.h 'if (!aligned(line))' 'if (false)'
plant "a stage released while wgmma reads it" hopper hopper.cu 'waitForWgmma<1>' 'waitForWgmma<2>'
plant "a producer that does not wait" hopper hopper.cu \
  'waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);' ''
plant "a parity that never flips" hopper hopper.cu 'parity ^= 1' ''
plant "too few bytes expected" hopper hopper.cu 'sizeof stage)' 'sizeof stage.panels)'
plant "a descriptor's strides exchanged" hopper hopper.cu \
  'kChunkBytes, kPanelBytes)' 'kPanelBytes, kChunkBytes)'
plant "a weight read past its padding" hopper hopper.cu 'half = endsInHalfStage' 'half = false'
plant "staged sums overwritten too soon" hopper hopper.cu 'syncFirst<kConsumers>();  // the' '//'
plant "a zero point of the wrong row" decode widening.h '>> 8 * i & 0xFF' '& 0xFF'
plant "widened stages that change places too soon" pipelined pipelined.cu 'syncBlock();  // the two' '//'
plant "scales written over a stage in use" hopper hopper.cu \
  'waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
      WEFTLT_UNROLLED' ''
exit $escaped
