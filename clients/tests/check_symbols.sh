#!/usr/bin/env bash
# check_symbols.sh LIBRARY OBJECT...
# The library exports only its API and needs no CUDA library, and each
# per-ISA object defines nothing that another could.
set -euo pipefail

defined() { nm --defined-only --demangle "$@" | cut -d' ' -f3-; }

exports=$(defined --dynamic "$1")
grep -qx weftLtMatmul <<<"$exports"
if grep -v '^weftLt' <<<"$exports"; then
  echo "$1 exports the symbols above" >&2
  exit 1
fi

if objdump -p "$1" | grep -iE 'NEEDED.*lib(cu|nv)'; then
  echo "$1 would not load on a machine without CUDA" >&2
  exit 1
fi

for object in "${@:2}"; do
  isa=$(grep -o 'weftlt_[a-z0-9]*\.dir' <<<"$object" | sed 's/weftlt_//; s/\.dir//')
  symbols=$(defined --extern-only "$object")
  if grep -v -e "weftlt::cpu::$isa::" -e '^DW\.ref\.' <<<"$symbols"; then
    echo "The $isa unit defines the symbols above, which code for older CPUs could end up calling" >&2
    exit 1
  fi
done
