#!/bin/bash
# Builds everything with RMH_WITH_UCX=OFF where UCX cannot be found, installs it and uses it.
# Usage: test_without_ucx.sh TREE DEFAULT_LIBRARY
# It leaves its build in TREE, so that test_deb.sh has little to compile.

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands ninja
tree=$1

hide_modules 'ucx*'
# The compiler looks in CPATH before its own directories.
(cd "$HEADERS_OF_UCX" && find uc[mpst] -name '*.h') | while read -r header; do
    mkdir -p "hidden/${header%/*}"
    echo '#error UCX is hidden' >"hidden/$header"
done
export CPATH=$work/hidden${CPATH:+:$CPATH}
if "$CC" -fsyntax-only -I"$source_dir/alloc/include" "$source_dir/examples/hello.c" 2>/dev/null; then
    fail "UCX's headers are not hidden"
fi

rm -rf "$tree"
if configure_tree "$tree" &>log || ! grep -q RMH_WITH_UCX=OFF log; then
    fail "a default build does not say what to do without UCX: $(cat log)"
fi
configure_tree "$tree" -DRMH_WITH_UCX=OFF
"$CMAKE" --build "$tree" --parallel 2
"$tree/examples/pinned_provider" || (($? == 77))

"$CMAKE" --install "$tree" --prefix "$work/prefix"
libdir=$work/prefix/$(sed -n 's/^CMAKE_INSTALL_LIBDIR:PATH=//p' "$tree/CMakeCache.txt")
if grep -E 'lib(uc[mpst])\.|-luc[mpst]\b' "$tree/build.ninja"; then
    fail "the build links UCX"
fi
symbols() {
    nm --dynamic --defined-only --with-symbol-versions --format=just-symbols "$1"
}
diff <(symbols "$2") <(symbols "$libdir/librmaheap.so") || fail "the exported symbols differ"

for file in "$libdir"/librmaheap*.so prefix/bin/rmh-info; do
    [[ $(readelf --dynamic "$file") != *'[libuc'* ]] || fail "$file needs UCX"
done
FI_PROVIDER=shm prefix/bin/rmh-info --size 1M >log || fail "rmh-info failed: $(cat log)"
grep -E '^  UCX +not built$' log || fail "rmh-info does not say that UCX is missing: $(cat log)"

hello=$source_dir/cmake/packaging/tests/without_ucx.c
with_ucx=false
through_find_package "$work/prefix" C "$libdir" "$KINDS"
through_pkg_config "$libdir"
