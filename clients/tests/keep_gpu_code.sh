#!/usr/bin/env bash
# keep_gpu_code.sh DIR NVCC ARGUMENT...
# Compiles a kernel, and leaves its PTX and ptxas's report in DIR for check_gpu_code.sh.
set -euo pipefail
kernel=$(printf '%s\n' "$@" | sed -n 's|.*/\(.*\)[.]cu$|\1|p')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

status=0
"${@:2}" -Xptxas -v --keep --keep-dir "$work" 2>"$work/report" || status=$?
grep -vE '^ptxas info|bytes stack frame' "$work/report" >&2 || true
((status == 0)) || exit $status
mkdir -p "$1"
mv "$work/report" "$1/$kernel.report"
cat "$work"/*.ptx >"$1/$kernel.ptx"
