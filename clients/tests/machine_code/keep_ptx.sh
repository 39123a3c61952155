#!/usr/bin/env bash
# keep_ptx.sh DIR NVCC ARGUMENT...
# Compiles a kernel, and leaves its PTX in DIR for check.py: the latest, if there are two.
set -euo pipefail
kernel=$(printf '%s\n' "$@" | sed -n 's|.*/\(.*\)[.]cu$|\1|p')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${@:2}" --keep --keep-dir "$work"
mkdir -p "$1"
made=("$work"/*.ptx)
mv "${made[-1]}" "$1/$kernel.ptx"
