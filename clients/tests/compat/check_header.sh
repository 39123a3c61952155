#!/usr/bin/env bash
# check_header.sh INCLUDE_DIR LIBRARY CUDA_INCLUDE_DIR
# The library is compiled with its own declarations of cuBLASLt, and programs with the toolkit's.
# So every function of the toolkit's must be there, and what both declare must agree.
set -euo pipefail
ours=$1/weftlt/compat/cublaslt_standalone.h theirs=$3/cublasLt.h
flags=(-I"$1" -I"$1/weftlt/compat" -isystem "$3")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

declared=$(c++ -E -P "${flags[@]}" -x c++ - <<<'#include <cublasLt.h>')
{
  echo '#include <cublas_v2.h>'
  echo '#include <cublasLt.h>'
  echo 'void* functions[] = {'
  cpp -fpreprocessed -dD -P -w "$theirs" | grep -oP '\bcublasLt\w+(?=\()' | sort -u | sed 's/.*/(void*)\&&,/'
  echo '};'
  grep -oP '\b[A-Z][A-Za-z0-9_]+ =\s+\d+' -z "$ours" | tr '\0\n' '\n ' | while read -r name _ value; do
    if grep -qw "$name" <<<"$declared"; then echo "static_assert($name == $value);"; fi
  done
  # A second declaration of a C function compiles only if its signature is the same.
  echo 'extern "C" {'
  grep -ozP '(?m)^(cublasStatus_t|const char\*|size_t|unsigned) cublasLt[^;{]+;' "$ours" |
    while read -rd '' function; do
      name=${function%%(*}
      if grep -qw "${name##* }" "$theirs"; then echo "$function"; fi
    done
  echo '}'
  echo 'int main() {}'
} >"$work/program.cpp"

[[ $(grep -c static_assert "$work/program.cpp") -gt 150 ]]
c++ -std=c++17 "${flags[@]}" "$work/program.cpp" "$2" -o "$work/program"
