#!/usr/bin/env bash
# keep_gpu_code.sh DIR NVCC ARGUMENT...
# Compiles a kernel, and leaves its PTX in DIR for check_gpu_code.sh.
set -euo pipefail
kernel=$(printf '%s\n' "$@" | sed -n 's|.*/\(.*\)[.]cu$|\1|p')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${@:2}" --keep --keep-dir "$work"
mkdir -p "$1"
mv "$work"/*.ptx "$1/$kernel.ptx"
