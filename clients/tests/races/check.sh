#!/usr/bin/env bash
# check.sh BUILD_DIR COMPILER
set -euo pipefail
cmake -S "$(dirname "$0")" -B "$1" -G Ninja -DCMAKE_CXX_COMPILER="$2"
cmake --build "$1" -j "$(nproc)"

# Older runtimes cannot cope with wide address randomisation.
fixed=(setarch -R)
"${fixed[@]}" true 2>/dev/null || fixed=()
TSAN_OPTIONS=halt_on_error=1 "${fixed[@]}" "$1/stress"
