#!/bin/bash
# Installs, moves the prefix, then builds and runs hello and a program for each kind through
# find_package and pkg-config.
# Usage: test_install.sh BUILD_DIR LIBDIR

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands ninja c++

"$CMAKE" --install "$1/alloc" --prefix "$work/first"
"$CMAKE" --install "$1/alloc/backends" --prefix "$work/first"
mv first prefix
has_every_header prefix
through_find_package "$work/prefix" C "$work/prefix/$2" "$KINDS"
through_pkg_config "$work/prefix/$2" "$KINDS"

# Only those who ask for a kind need its dependency, and they are told what is missing.
hide_modules libibverbs libfabric
through_find_package "$work/prefix" CXX "$work/prefix/$2"
PKG_CONFIG_PATH=$work/prefix/$2/pkgconfig pkg-config --cflags --libs --static rmaheap

refused() {
    if "$CMAKE" found-CXX -DKINDS="$1" &>log || ! tr -s ' \n' ' ' <log | grep -qF "$2"; then
        fail "the component $1 was not refused with '$2': $(cat log)"
    fi
}
refused nic "the component nic is unknown or was not built"
[[ $KINDS != *verbs* ]] || refused verbs "the component verbs needs libibverbs"
