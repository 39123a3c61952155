#!/usr/bin/env bash
# run.sh FUZZER READER
# A short seeded run, or one of WEFTLT_FUZZ_SECONDS. A finding is saved in the current folder.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/corpus"
length=(-seed=1 -runs=3000)
[[ -z ${WEFTLT_FUZZ_SECONDS:-} ]] || length=("-max_total_time=$WEFTLT_FUZZ_SECONDS")
WEFTLT_FUZZ_READER=$2 WEFTLT_FUZZ_FOLDER=$work WEFTLT_FUZZ_PINNED=$(dirname "$0")/../pinned \
  "$1" "${length[@]}" -timeout=20 -max_len=16384 -close_fd_mask=1 -verbosity=0 -print_final_stats=1 "$work/corpus"
