#!/usr/bin/env bash
# Installs the package from a wheel and from a git URL. Each must run the example once the sources
# are gone, and load neither librmaheap nor static TLS.

set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A repository of the working tree, since the checkout may have no history.
mkdir -p source/bindings
cp -r "$root"/{CMakeLists.txt,alloc,atomics,cmake} source
cp -r "$root/bindings/python" source/bindings
rm -rf source/bindings/python/build
git init --quiet source
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit --quiet --no-gpg-sign -m Sources

unset PYTHONPATH LD_LIBRARY_PATH
export CMAKE_ARGS=-DCMAKE_BUILD_TYPE=None CFLAGS="-O0 -g0" # for a short test
pip_install() {
    /usr/bin/python3 -m pip --isolated --quiet install --no-index --no-build-isolation \
        --cache-dir "$work/cache" "$@"
}
# For a URL that names a commit, pip keeps the wheel that it builds, which saves a second build.
commit=$(git -C source rev-parse HEAD)
pip_install --target from-git "git+file://$work/source@$commit#subdirectory=bindings/python"
pip_install --target from-wheel "$(find cache -name 'rmaheap-*-cp311-abi3-*.whl')"
cp source/bindings/python/examples/lru_cache.py .
rm -rf source

for site in from-wheel from-git; do
    PYTHONPATH=$site /usr/bin/python3 lru_cache.py
    PYTHONPATH=$site /usr/bin/python3 -c 'import rmaheap; assert rmaheap.Heap().alloc(1).keys["memh"]'
    ls "$site"/rmaheap/{py.typed,_core.pyi}
    dynamic=$(readelf --dynamic "$site/rmaheap/_core.abi3.so")
    if [[ $dynamic != *liburcu-bp.so* || $dynamic =~ librmaheap|libucp|STATIC_TLS ]]; then
        echo "$site must need liburcu, and not librmaheap, UCX or static TLS: $dynamic"
        exit 1
    fi
done
