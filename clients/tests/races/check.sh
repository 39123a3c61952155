#!/usr/bin/env bash
# check.sh SOURCE_DIR COMPILER OBJECT...
# Runs stress.cpp under ThreadSanitizer. What threads share is built again with it, on the portable
# kernels, and the library's other objects are used as they are.
set -euo pipefail
source=$1/library/src
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

shared=(core/{thread_pool,log} cpu/{driver,product,parallel,pack_tokens,scratch,copy,copy_block} api/handle)
untouched=()
for object in "${@:3}"; do
  name=${object##*/src/}
  [[ " ${shared[*]} " == *" ${name%.cpp.o} "* ]] || untouched+=("$object")
done
sources=("${shared[@]}" cpu/{machine,routines} plan/{devices,kernel_table} cpu/kernels/{multiply,evaluate,unit})
sources=("${sources[@]/#/$source/}")

# The other instruction sets are never chosen, so their symbols may stay undefined.
"$2" -std=c++20 -O1 -g1 -fsanitize=thread -Wno-psabi -no-pie -I"$source" -I"$1/library/include" \
  -DWEFTLT_ISA=scalar -DWEFTLT_VECTOR_BYTES=16 -DWEFTLT_KEEP_LOOPS \
  -Wl,--unresolved-symbols=ignore-in-object-files \
  "$(dirname "$0")/stress.cpp" "${sources[@]/%/.cpp}" "${untouched[@]}" -o "$work/stress"
# Older runtimes cannot cope with wide address randomisation.
fixed=(setarch -R)
"${fixed[@]}" true 2>/dev/null || fixed=()
WEFTLT_MAX_ISA=scalar TSAN_OPTIONS=halt_on_error=1 "${fixed[@]}" "$work/stress"
