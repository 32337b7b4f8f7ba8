#!/bin/bash
# Installs, moves the prefix, then builds and runs hello through find_package and pkg-config.
# Usage: test_install.sh BUILD_DIR LIBDIR

# shellcheck source=packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands ninja c++

"$CMAKE" --install "$1" --prefix "$work/first"
mv first prefix
has_every_header prefix
through_find_package "$work/prefix" C "$work/prefix/$2"
through_find_package "$work/prefix" CXX "$work/prefix/$2"
through_pkg_config "$work/prefix/$2"
