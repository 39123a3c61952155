#!/usr/bin/env bash
# gpu_check.sh [tests] [sanitizer] [sweep]
#
# Everything that needs a GPU, within ten minutes with its build, and with no network. Writes
# build/gpu-check/report.txt. Exits with 1 if a step failed or ran out of time, and with 77 if there
# is no GPU.
set -uo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
out=$root/build/gpu-check
bin=$out/bin
report=$out/report.txt
deadline=${WEFTLT_GPU_CHECK_SECONDS:-570}
failed=0

(($#)) || set -- tests sanitizer sweep
for part in "$@"; do
  [[ $part =~ ^(tests|sanitizer|sweep)$ ]] && continue
  echo "gpu-check: \"$part\" is not one of tests, sanitizer and sweep" >&2
  exit 2
done

say() { echo "$@" | tee -a "$report"; }

# step NAME SECONDS SHOWN COMMAND...: reports the output's lines that match SHOWN, or, on failure,
# its end. The whole output is in NAME.log.
step() {
  local log=$out/$1.log limit=$((deadline - SECONDS < $2 ? deadline - SECONDS : $2)) start=$SECONDS
  local status=124 verdict
  : >"$log"
  if ((limit > 0)); then
    timeout -k 5 "$limit" "${@:4}" >"$log" 2>&1
    status=$?
  fi
  case $status in
    0) verdict=passed ;;
    124 | 137) verdict="OUT OF TIME" ;;
    *) verdict=FAILED ;;
  esac
  say "== $1: $verdict, $((SECONDS - start)) s"
  if ((status == 0)); then grep -E "$3" "$log"; else tail -40 "$log"; fi | tee -a "$report"
  ((status == 0)) || failed=1
  return "$status"
}

build() {
  local kit=$root/build/gpu-kit
  if [[ -e $kit.tar.gz ]]; then
    mkdir -p "$kit" && tar -C "$kit" -xzf "$kit.tar.gz" || return
  fi
  step configure 60 '^$^' cmake -S "$root" -B "$out" -G Ninja -DCMAKE_PREFIX_PATH="$kit" \
    -DWEFTLT_CUDA=ON -DWEFTLT_BUILD_TESTS=ON -DWEFTLT_DEVICE_TESTS_ONLY=ON &&
    step build 400 '^$^' cmake --build "$out" -j "$(nproc)"
}

tests() {
  step tests 150 'PASSED|SKIPPED' "$bin/weftlt-tests" --gtest_filter='-Cpu*' --gtest_brief=1
  # Alone, so that the captured call is the first of its process.
  step capture 30 PASSED "$bin/weftlt-tests" --gtest_filter='Gpu.AHandleMade*'
  for sample in pad_and_swizzle bias_relu fused_swiglu custom_epilogue elementwise_swiglu permute \
    plain_c quantised_weight grouped_experts; do
    step $sample 15 . "$bin/$sample" --backend cuda
  done
}

sanitizer() {
  local tool filter='GpuKernel.*:Gpu.DecodeSplits*:Epilogue.Gates*/bf16:Repack.Copies*'
  filter+=':Permute.Applies*:Elementwise.Gates*/f16:Composed.Relu*/f16'
  filter+=':Grouped.Gives*/bf16:Quantize.Writes*/uint4g64'
  for tool in memcheck racecheck synccheck; do
    step $tool 45 'SUMMARY' compute-sanitizer --tool $tool --error-exitcode 1 \
      "$bin/weftlt-tests" --gtest_filter="$filter"
  done
}

sweep() {
  local bench=("$bin/weftlt-bench" --backend cuda --peer cublaslt --rounds 3 --requested_solution 5)
  step odd 30 . "${bench[@]}" --model odd --tokens 1,16,64,512,4096 --verify
  step llama-3-8b 90 . "${bench[@]}" --model llama-3-8b --tokens 1,16,64,512,4096
  step swiglu 45 . "${bench[@]}" --model llama-3-8b --layers gate_up --tokens 1,16,512,4096 \
    --activation_type swiglu --verify
  local layer=(--model llama-3-8b --layers gate_up,down --verify)
  step fp8 45 . "${bench[@]}" "${layer[@]}" --tokens 16,4096 -r f8_r --c_type bf16_r --scaleA 1 --scaleB 1
  step fp8-fast 30 . "${bench[@]}" "${layer[@]}" --tokens 4096 -r f8_r --c_type bf16_r --fast_accum
  step int4 30 . "${bench[@]}" "${layer[@]}" --tokens 1,16 --a_type i4_r --scaleA 3 --scaleABlockRowSize 128
  step experts 45 . "$bin/weftlt-bench" --backend cuda --model qwen3-30b-a3b --layers gate_up \
    --tokens 1,64,1024 --activation_type swiglu --rounds 3 --verify
  step elementwise 15 . "$bin/weftlt-bench" --backend cuda -f elementwise -r bf16_r --verify
  step permutations 30 '^ ' "$bin/weftlt-bench" --backend cuda -f permute -r f32_r --verify
  step llama-3-70b 120 . "${bench[@]}" --model llama-3-70b --tokens 1,16,512,4096
}

mkdir -p "$out"
: >"$report"
say "$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null)"
build || exit 1
if ! reason=$("$bin/weftlt-bench" --backend cuda --iters 1 2>&1) && [[ $reason == *"no CUDA device"* ]]; then
  say "Skipped. $reason"
  exit 77
fi

export WEFTLT_TEST_BACKEND=cuda RC_PARAMS='seed=1 max_success=200'
for part in "$@"; do "$part"; done
say "$( ((failed)) && echo "Some steps did not pass" || echo "All steps passed"), in $SECONDS s."
exit $failed
