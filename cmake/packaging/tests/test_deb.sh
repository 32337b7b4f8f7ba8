#!/bin/bash
# Makes the .deb, checks what it declares, then unpacks it and runs hello against it.
# Usage: test_deb.sh TREE

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands dpkg-shlibdeps file ninja
dpkg --search "${DEPENDENCY_PATH%%:*}/libucp.so" &>/dev/null || skip "UCX is not Debian's"

# The package must be readable by all, whoever makes it.
umask 077
# If test_without_ucx.sh has left its objects in the tree, only UCX's part is compiled.
rm -rf "$1"/{CMakeCache.txt,*.deb}
configure_tree "$1" -DRMH_LIBRARY_ONLY=ON
"$CMAKE" --build "$1" --parallel 2 --target package
deb=$1/rmaheap_${VERSION}_$(dpkg --print-architecture).deb
dpkg --info "$deb"

depends=", $(dpkg --field "$deb" Depends),"
for package in libc6 libucx0 'liburcu[0-9]+(t64)?' libucx-dev liburcu-dev pkgconf; do
    [[ $depends =~ ,\ ${package}[\ ,] ]] || fail "does not depend on $package"
done
[[ ! $depends =~ lib(ibverbs|fabric)-dev ]] || fail "it depends on the headers of a kind"
[[ $(dpkg --info "$deb" triggers) == 'activate-noawait ldconfig' ]] || fail "no ldconfig trigger"
for kind in '' $KINDS; do
    dpkg --info "$deb" shlibs | grep -Fx "librmaheap${kind:+-$kind} 0 rmaheap (>= $VERSION)" ||
        fail "wrong shlibs"
done
if dpkg --contents "$deb" | grep -Ev '^(drwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root .* \./usr/'; then
    fail "those have the wrong mode, owner or place"
fi

dpkg -x "$deb" root
libdir=$work/root/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
[[ $(readlink "$libdir/librmaheap.so") == librmaheap.so.0 &&
    $(readlink "$libdir/librmaheap.so.0") == "librmaheap.so.$VERSION" ]] ||
    fail "no soname links in $libdir"
[[ $(readelf --dynamic "$libdir/librmaheap.so") != *PATH\)* ]] || fail "the library has a run path"
has_every_header root/usr
through_find_package "$work/root/usr" C "$libdir"
through_pkg_config "$libdir" "$KINDS"
