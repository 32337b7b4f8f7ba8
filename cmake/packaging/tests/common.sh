# shellcheck shell=bash
# What the tests of installing share. Sourcing this file moves to an empty directory outside the
# source tree. CTest sets CMAKE, CC, VERSION, DEPENDENCY_PATH, HEADERS_OF_UCX, and in KINDS the
# kinds of registration that were built.

set -euo pipefail
export LC_ALL=C
source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
hello=$source_dir/examples/hello.c
with_ucx=true
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

skip() {
    echo "Skipped: $*"
    exit 77
}

need_commands() {
    local name
    for name in "$@"; do
        command -v "$name" >/dev/null || skip "$name is not installed"
    done
}

# copy_project NAME: that project, with the programs that it builds.
copy_project() {
    cp -r "$source_dir/cmake/packaging/tests/$1" .
    cp "$source_dir"/cmake/packaging/tests/{Hello.cmake,kind.c,on_demand.c} "$1"
    cp "$hello" "$1/hello.c"
    cat >"$1/hello.cpp" <<'END'
#include <rmaheap.hpp>
#include <ucp/api/ucp.h>
#include <string>

int main()
{
    rmh_heap_t *heap;
    if (rmh_heap_create(nullptr, &heap) != RMH_OK) {
        return 1;
    }
    {
        rmh::memory_resource resource(heap);
        std::pmr::string text("hello from registered memory", &resource);
        puts(rmh_region_of(heap, text.data()) ? text.c_str() : "not registered");
    }
    return rmh_heap_destroy(heap, 0) != RMH_OK || ucp_get_version_string() == nullptr;
}
END
}

# copy_source DIRECTORY: the working tree, without builds or history.
copy_source() {
    mkdir "$1"
    # Status 1 means that a directory changed meanwhile, as when another test leaves a cache.
    tar -C "$source_dir" -cf source.tar --exclude=__pycache__ --exclude-tag-all=CMakeCache.txt \
        --anchored --exclude=./.git --exclude='./build*' . || (($? == 1))
    tar -C "$1" -xf source.tar --no-same-owner
}

# configure_tree TREE OPTION...: as for a .deb, with this build's kinds. Optimising would add time,
# and test_abi.sh reads the debug information.
configure_tree() {
    local kind options=()
    for kind in verbs fabric cuda; do
        options+=("-DRMH_WITH_${kind^^}=$([[ $KINDS == *$kind* ]] && echo ON || echo OFF)")
    done
    "$CMAKE" -S "$source_dir" -B "$1" -G Ninja --log-level=WARNING -DCMAKE_INSTALL_PREFIX=/usr \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-g -DRMH_WERROR=ON "${options[@]}" "${@:2}"
}

# hide_modules GLOB...: from here on, pkg-config finds all but those.
hide_modules() {
    local directories directory glob modules
    modules=$(mktemp -d -p "$work")
    IFS=: read -ra directories <<<"$PKG_CONFIG_PATH:$(pkg-config --variable=pc_path pkg-config)"
    for directory in "${directories[@]}"; do
        [[ ! -d $directory ]] || cp -rsn "$directory/." "$modules" || true # -n may fail on a skip
    done
    for glob in "$@"; do
        find "$modules" -name "$glob.pc" -delete
    done
    export PKG_CONFIG_LIBDIR=$modules PKG_CONFIG_PATH=$modules
    unset CMAKE_PREFIX_PATH
}

# run_hello PROGRAM shared|static [LIBRARY_DIR]: it is linked in that way, and it works.
run_hello() {
    local linked=static output
    if [[ $(readelf --dynamic "$1") == *'[librmaheap.so.'* ]]; then
        linked=shared
    fi
    [[ $linked == "$2" ]] || fail "$1 should be $2, but is $linked"
    if readelf --dynamic "$1" | grep -E 'librmaheap-|libibverbs|libfabric'; then
        fail "$1 needs a kind that it does not use"
    fi
    output=$(LD_LIBRARY_PATH=${3:+$3:}$DEPENDENCY_PATH "$1") || fail "$1 failed"
    [[ $output == *'hello from registered memory'* ]] || fail "$1 printed '$output'"
    echo "$1: $output"
}

# run_on_demand PROGRAM [LIBRARY_DIR]: it also says why, if UCX is there but cannot be loaded.
run_on_demand() {
    local path=${2:+$2:}$DEPENDENCY_PATH output
    LD_LIBRARY_PATH=$path "$1" || fail "$1 failed"
    mkdir -p broken && touch broken/libucp.so.0
    if output=$(LD_LIBRARY_PATH=$work/broken:$path "$1" 2>&1) ||
        [[ $output != *"cannot load UCX ($work/broken/libucp.so.0"* ]]; then
        fail "without UCX, $1 printed '$output'"
    fi
}

# run_kind PROGRAM LIBRARY_DIR
run_kind() {
    if LD_LIBRARY_PATH=$2:$DEPENDENCY_PATH ldd "$1" | grep 'libuc[mps]\.'; then
        fail "$1 loads UCX"
    fi
    LD_LIBRARY_PATH=$2:$DEPENDENCY_PATH "$1" || fail "$1 failed"
}

# through_find_package PREFIX LANGUAGE LIBRARY_DIR [KINDS]
through_find_package() {
    local kind
    [[ -d consumer ]] || copy_project consumer
    "$CMAKE" -S consumer -B "found-$2" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$1" \
        -DLANGUAGE="$2" -DVERSION="$VERSION" -DKINDS="${4-}"
    grep -q "^rmaheap_DIR:PATH=$1/" "found-$2/CMakeCache.txt" || fail "found another rmaheap"
    "$CMAKE" --build "found-$2"
    run_hello "found-$2/hello" shared "$3"
    run_hello "found-$2/hello_static" static
    if [[ $2 == C ]] && $with_ucx; then
        run_on_demand found-C/on_demand "$3"
        run_on_demand found-C/on_demand_static
    fi
    for kind in ${4-}; do
        run_kind "found-$2/$kind" "$3"
    done
}

# through_pkg_config LIBRARY_DIR [KINDS]
through_pkg_config() {
    local -x PKG_CONFIG_PATH=$1/pkgconfig:$PKG_CONFIG_PATH
    local kind flags compile=("$CC" -std=c11 -Wall -Wextra -Werror)
    compile+=('-Wl,--no-as-needed') # the default of most toolchains
    cp "$hello" hello.c
    cp "$source_dir"/cmake/packaging/tests/{kind.c,on_demand.c} .
    pkg-config --exact-version="$VERSION" rmaheap || fail "rmaheap.pc is not of version $VERSION"

    read -ra flags <<<"$(pkg-config --cflags --libs rmaheap)"
    [[ ${flags[*]} == *"-L$1"* ]] || fail "rmaheap.pc does not point into $1: ${flags[*]}"
    "${compile[@]}" hello.c "${flags[@]}" -Wl,-rpath-link,"$DEPENDENCY_PATH" -o hello
    run_hello ./hello shared "$1"
    if $with_ucx; then
        "${compile[@]}" on_demand.c "${flags[@]}" -ldl -o on_demand
        run_on_demand ./on_demand "$1"
    fi

    read -ra flags <<<"$(pkg-config --cflags --libs --static rmaheap)"
    "${compile[@]}" hello.c "${flags[@]/#-lrmaheap/-l:librmaheap.a}" -o hello_static
    run_hello ./hello_static static
    if $with_ucx; then
        "${compile[@]}" on_demand.c "${flags[@]/#-lrmaheap/-l:librmaheap.a}" -o on_demand_static
        run_on_demand ./on_demand_static
    fi

    for kind in ${2-}; do
        read -ra flags <<<"$(pkg-config --cflags --libs "rmaheap-$kind")"
        "${compile[@]}" -D_GNU_SOURCE "-DKIND_$kind" kind.c "${flags[@]}" \
            -Wl,-rpath-link,"$DEPENDENCY_PATH" -o "$kind"
        run_kind "./$kind" "$1"
    done
}

# has_every_header PREFIX
has_every_header() {
    local kind
    cp -r "$source_dir/alloc/include" headers
    for kind in $KINDS; do
        cp "$source_dir/alloc/backends/$kind/rmaheap_$kind.h" headers
    done
    diff -r headers "$1/include" || fail "the installed headers differ"
}
