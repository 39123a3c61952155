#!/usr/bin/env bash
# gpu_check.sh [--out FOLDER] [--seconds N] [--build FOLDER] [--rehearse] [STAGE...]
#
# Everything that needs a GPU, from programs that are already built, and with no network. The stages
# are tests, sanitizer, graphs, python, sweep and profile. Those that are named share the seconds.
# --rehearse runs the same commands on the CPU, on small layers and without NVIDIA's tools.
#
# Writes FOLDER/report.txt and a log of each step. Exits with 1 if a step failed or ran out of time,
# and with 77 if there is no GPU.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$here out=$PWD/gpu-check seconds=570 backend=cuda stages=()
declare -A shares=([tests]=25 [sanitizer]=20 [graphs]=4 [python]=10 [sweep]=35 [profile]=6)

refuse() { echo "gpu-check: $1" >&2 && exit 2; }
while (($#)); do
  case $1 in
    --out | --build | --seconds) (($# > 1)) || refuse "$1 needs a value" && declare "${1#--}=$2" && shift ;;
    --rehearse) backend=cpu ;;
    *) [[ $1 && ${shares[$1]:-} ]] && stages+=("$1") || refuse "\"$1\" is no option, nor one of: ${!shares[*]}" ;;
  esac
  shift
done
[[ $seconds =~ ^[1-9][0-9]*$ ]] || refuse "--seconds must be a whole number from 1 up"
((${#stages[@]})) || stages=(tests sanitizer graphs python sweep profile)
mkdir -p "$out" && : >"$out/report.txt" || refuse "$out cannot be written"
out=$(realpath "$out") bin=$(realpath "$build/bin")
python_tests=$here/python/tests
[[ -d $python_tests ]] || python_tests=$here/../python/tests
export LD_LIBRARY_PATH=$bin/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/local/cuda/lib64
export WEFTLT_TEST_BACKEND=$backend RC_PARAMS='seed=1 max_success=200'

say() { echo "$@" | tee -a "$out/report.txt"; }

# step NAME SHOWN COMMAND...: reports the output's lines that match SHOWN, or, on failure, its end.
# It may take half of what its stage has left, so that a hang leaves time for the others.
step() {
  local log=$out/$1.log limit=$(((deadline - SECONDS + 1) / 2)) start=$SECONDS status=124 verdict
  : >"$log"
  if ((limit > 0)); then
    timeout -k 5 "$limit" "${@:3}" >"$log" 2>&1
    status=$?
  fi
  case $status in
    0) verdict=passed ;;
    124 | 137) verdict="OUT OF TIME" ;;
    *) verdict=FAILED ;;
  esac
  say "== $1: $verdict, $((SECONDS - start)) s$(echo && if ((status)); then tail -40 "$log"; else grep -E "$2" "$log"; fi)"
}

# beside STEP...: the same, while other steps run.
beside() {
  while (($(jobs -rp | wc -l) >= $(nproc) / 2 + 1)); do wait -n; done
  step "$@" &
}

# Each suite and each family of kernels has its own process, since one fault ends all work in it.
tests() {
  local name run=("$bin/weftlt-tests" --gtest_brief=1)
  beside self-test . "$bin/weftlt-bench" --self-test --backend $backend
  for name in decode fp8 pipelined hopper; do
    beside "$name" '^$^' "${run[@]}" --gtest_filter="GpuKernel.*/$name"
  done
  for name in $("${run[@]}" --gtest_list_tests --gtest_filter='-Cpu*:GpuKernel.*' | grep -oE '^[A-Za-z/]+[.]'); do
    beside "${name//[.\/]/}" '^$^' "${run[@]}" --gtest_filter="$name*"
  done
  for name in pad_and_swizzle bias_relu fused_swiglu custom_epilogue elementwise_swiglu permute \
    plain_c quantised_weight grouped_experts; do
    beside $name '^$^' "$bin/$name" --backend $backend
  done
  beside ptx '^$^' env CUDA_FORCE_PTX_JIT=1 "${run[@]}" --gtest_filter='GpuKernel.IsExact*/decode'
}

sanitizer() {
  local tool part others='Repack.Copies*:Permute.Applies*:Elementwise.Gates*/f16:Quantize.Writes*/uint4g64'
  for tool in memcheck racecheck synccheck; do
    local checker=(compute-sanitizer --tool $tool --error-exitcode 1)
    [[ $backend == cuda ]] || checker=()
    for part in decode fp8 pipelined hopper; do
      beside $tool-$part SUMMARY "${checker[@]}" "$bin/weftlt-tests" \
        --gtest_filter="GpuKernel.IsExact*/$part:GpuKernel.Splits*/$part"
    done
    beside $tool-others SUMMARY "${checker[@]}" "$bin/weftlt-tests" --gtest_filter="$others"
  done
}

# Each alone, so that the captured call is the first of its process.
graphs() {
  local name
  for name in AHandleMadeAndFirstUsed ACapturedGroupedCall TakesMemoryThatTheCapturedGraph; do
    beside $name '^$^' "$bin/weftlt-tests" --gtest_filter="Gpu.$name*"
  done
}

python() {
  local name
  for name in linear tensor gpu; do
    beside python-$name 'passed|skipped' env PYTHONPATH="$bin/../python" WEFTLT_BIN="$bin" python3 -m pytest \
      -q -p no:cacheprovider -k "$backend or gpu" "$python_tests/test_$name.py"
  done
}

# timed NAME MODEL TOKENS FLAG...: beside cuBLASLt's best algo, each of our first three kernels.
timed() {
  local size=(--model "$2" --tokens "$3" --peer cublaslt)
  [[ $2 != qwen3-30b-a3b ]] || size=("${size[@]:0:4}")  # cuBLASLt has no experts
  [[ $backend == cuda ]] || size=(--model smollm2-135m --tokens 2 --rotating 0)
  step "$1" . "$bin/weftlt-bench" --backend $backend "${size[@]}" --rounds 3 --requested_solution 3 \
    --verify "${@:4}"
}

sweep() {
  local wide=(--layers gate_up,down) fp8=(-r f8_r --c_type bf16_r --scaleA 1 --scaleB 1)
  timed llama-3-8b llama-3-8b 1,16,32,64,128,256,512,4096
  timed swiglu llama-3-8b 1,16,512,4096 --layers gate_up --activation_type swiglu
  timed int4 llama-3-8b 1,16,64,2048 "${wide[@]}" --a_type i4_r --scaleA 3 --scaleABlockRowSize 128
  timed fp8 llama-3-8b 16,128,4096 "${wide[@]}" "${fp8[@]}"
  timed fp8-fast llama-3-8b 4096 "${wide[@]}" "${fp8[@]}" --fast_accum
  timed odd odd 1,16,64,512,4096
  local tokens peer=(--peer cublaslt)
  [[ $backend == cuda ]] || peer=(--iters 1)
  for tokens in 16 2048; do
    step plain-$tokens . "$bin/weftlt-bench" --backend $backend --transA T -r bf16_r -m 4096 -k 4096 \
      -n $tokens --bias_vector --verify "${peer[@]}"
  done
  timed experts qwen3-30b-a3b 1,64,1024 --layers gate_up --activation_type swiglu
  timed llama-3-70b llama-3-70b 1,16,128,4096
  step elementwise . "$bin/weftlt-bench" --backend $backend -f elementwise -r bf16_r --rounds 1
}

profile() {
  local name flags profiler
  for name in decode int4 prefill; do
    flags=(-n 1)
    [[ $name != int4 ]] || flags+=(--a_type i4_r --scaleA 3)
    [[ $name != prefill ]] || flags=(-n 2048)
    profiler=(ncu --set detailed -k 'regex:decodeKernel|hopperKernel|pipelinedKernel' -c 1)
    [[ $backend == cuda ]] || profiler=()
    step ncu-$name 'Duration|Throughput|Occupancy' "${profiler[@]}" "$bin/weftlt-bench" --backend $backend \
      --transA T --swizzleA -r bf16_r -m 4096 -k 4096 --iters 1 "${flags[@]}"
  done
}

say "$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null)"
if ! reason=$("$bin/weftlt-bench" --backend $backend --iters 1 2>&1); then
  say "$reason"
  [[ $reason != *"no CUDA device"* ]] || exit 77
fi

# A stage's time that is left over goes to those after it.
shares_left=0
for stage in "${stages[@]}"; do ((shares_left += shares[$stage])); done
for stage in "${stages[@]}"; do
  deadline=$((SECONDS + (seconds - SECONDS) * shares[$stage] / shares_left))
  ((shares_left -= shares[$stage]))
  "$stage"
  wait
done
failures=$(grep -cE '^== .*: (FAILED|OUT OF TIME)' "$out/report.txt")
say "$failures steps did not pass, in $SECONDS s."
((failures == 0))
