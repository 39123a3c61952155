#!/usr/bin/env bash
# check_fetch.sh SOURCE_DIR
# Builds a static weftLt through FetchContent from a git URL, and then installs and uses that.
set -euo pipefail
source_dir=$1
source "$source_dir/clients/tests/consumer/build.sh"

make_repository
build_consumer fetched -DWEFTLT_URL="file://$work/repository" -DBUILD_SHARED_LIBS=OFF -DWEFTLT_CUDA=OFF \
  "${quick_library[@]}"
cmake --install "$work/fetched" --prefix "$work/prefix"
test -e "$work/prefix/lib/libweftlt.a"
use_prefix "$work/prefix"
