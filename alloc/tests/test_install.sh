#!/bin/bash
# Installs to a temporary prefix, then builds and runs a program in each way that users can.
# Usage: CMAKE=... CC=... CFLAGS=... test_install.sh BUILD_DIR LIBDIR
set -euo pipefail
consumer=$(dirname "$0")/consumer
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
libdir=$prefix/$2
read -ra compile <<<"$CC $CFLAGS"

"$CMAKE" --install "$1" --prefix "$prefix"

echo "Through find_package"
"$CMAKE" -S "$consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$prefix"
"$CMAKE" --build "$work/build"
"$work/build/consumer"

echo "Through pkg-config"
export PKG_CONFIG_PATH=$libdir/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
flags=$(pkg-config --cflags --libs rmaheap)
if [[ $flags != *"$prefix"* ]]; then
    echo "rmaheap.pc does not point into $prefix: $flags" >&2
    exit 1
fi
read -ra shared <<<"$flags"
"${compile[@]}" -std=c11 -Wall -Wextra -Wpedantic -Werror "$consumer/main.c" "${shared[@]}" -o "$work/shared"
LD_LIBRARY_PATH=$libdir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$work/shared"

echo "Through pkg-config, with the static library"
rm "$libdir"/librmaheap.so*
read -ra static <<<"$(pkg-config --cflags --libs --static rmaheap)"
"${compile[@]}" "$consumer/main.c" "${static[@]}" -o "$work/static"
"$work/static"
