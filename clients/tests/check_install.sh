#!/usr/bin/env bash
# check_install.sh BUILD_DIR SOURCE_DIR
# Installs, moves the prefix, and builds a C program against it with CMake and with pkg-config.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/first"
mv "$work/first" "$work/prefix"
"$work/prefix/bin/weftlt-bench" --version

cat >"$work/CMakeLists.txt" <<EOF
cmake_minimum_required(VERSION 3.22)
project(consumer C)
find_package(weftlt 0.1 REQUIRED)
add_executable(consumer "$2/samples/plain_c.c")
target_link_libraries(consumer PRIVATE weftlt::weftlt)
EOF
cmake -S "$work" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/build"
"$work/build/consumer"

read -ra flags < <(PKG_CONFIG_PATH="$work/prefix/lib/pkgconfig" pkg-config --cflags --libs weftlt)
cc -std=c99 -pedantic -Wall -Werror "$2/samples/plain_c.c" "${flags[@]}" -o "$work/by_pkg_config"
LD_LIBRARY_PATH="$work/prefix/lib" "$work/by_pkg_config"
