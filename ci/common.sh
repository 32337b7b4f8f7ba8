# shellcheck shell=bash
# What the commands in ci/ share: Debian package lists, and functions. Sourcing this file moves
# to the top of the source tree.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}

# Each list is what its step needs on top of "build".
declare -A packages=(
    [build]="gcc libc6-dev cmake ninja-build pkgconf libucx-dev liburcu-dev"
    [kinds]="libibverbs-dev libfabric-dev liburing-dev"
    [bench]="g++ binutils libbenchmark-dev libjemalloc-dev libcsv-dev libbsd-dev"
    [peers]="libmimalloc-dev libtcmalloc-minimal4"
    [report]="python3 python3-matplotlib python3-pytest valgrind"
    [test]="binutils clang llvm libclang-rt-dev libcmocka-dev python3 libopenmpi-dev openmpi-bin iproute2"
    [packaging]="abigail-tools dpkg-dev file git make g++ python3"
    [lint]="clang-format clang-tidy shellcheck python3 python3-flake8 python3-mypy"
    [python]="git python3-dev python3-numpy python3-pip python3-pytest python3-setuptools python3-wheel"
    [fresh]="debootstrap git"
    [rust]="cargo rustc rust-clippy rustfmt bindgen git"
    [gpu]="libcmocka-dev"
    [cross]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
    [verbs]="qemu-system-x86 busybox-static kmod cpio iproute2 ibverbs-providers libcmocka-dev python3"
)

step() {
    printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# The comment that opens the running script is its help.
show_help() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "ci/${0##*/}"
}

# For an argument that the command has no use for: answers --help, and refuses anything else.
unexpected_argument() {
    if [[ $1 == --help || $1 == -h ]]; then
        show_help
        exit 0
    fi
    echo "${0##*/}: unknown argument '$1'; try --help" >&2
    exit 2
}

is_installed() {
    # shellcheck disable=SC2016 # the variable is dpkg-query's
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null && sudo "$@"
    fi
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3 -o Dpkg::Use-Pty=0)
    as_root "${apt[@]}" update && as_root "${apt[@]}" install --no-install-recommends "$@" >/dev/null
}

# need LIST...: installs what is missing from the named package lists, or says what to install.
need() {
    local list package wanted=() missing=()
    for list in "$@"; do
        read -ra wanted <<<"${wanted[*]} ${packages[$list]}"
    done
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. Needed, by Debian's names: ${wanted[*]}" >&2
        return
    fi
    for package in "${wanted[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]} > 0)); then
        step "Installing ${missing[*]}"
        apt_install "${missing[@]}" || fail "cannot install packages. Run this as root, then try again:
    apt-get update && apt-get install --no-install-recommends ${missing[*]}"
    fi
}

# configure PRESET: with gcc, unless the preset names a compiler.
configure() {
    CC=gcc CXX=g++ cmake --preset "$1" --log-level=WARNING
}

# cargo_in DIRECTORY ARGUMENT...: runs Debian's Cargo there, and keeps its files under build/.
cargo_in() {
    env --chdir="$1" PATH="/usr/bin:$PATH" CARGO_HOME="$PWD/build/rust/home" \
        CARGO_TARGET_DIR="$PWD/build/rust/target" cargo "${@:2}"
}

# libraries_in PREFIX LIBRARY: prints the directory under the prefix that has it, if there is one.
libraries_in() {
    local file
    for file in "$1"/{lib,lib64,lib/*-linux-gnu}/"$2".so.*; do
        if [[ -e $file ]]; then
            dirname "$file"
            return
        fi
    done
}

# prefix_named CALLER DIR: prints the full path of a prefix with UCX, which the caller named so.
prefix_named() {
    local prefix
    prefix=$(cd "$1" && realpath --canonicalize-missing -- "$2")
    [[ -d $prefix ]] || fail "'$2' is not a directory"
    [[ $(libraries_in "$prefix" libucp) ]] || fail "'$2' has no libucp: install UCX under it"
    echo "$prefix"
}

# origin_of LIBRARY PROGRAM: prints the file that the program loads for it, if any.
origin_of() {
    ldd "$2" | sed -n "s/^\t$1\.so[.0-9]* => \(.*\) (0x.*/\1/p" |
        xargs --delimiter='\n' --no-run-if-empty realpath --
}

# check_ucx PROGRAM PREFIX: without this, a prefix that lacks a library would pass on the system's.
check_ucx() {
    local library path
    for library in libucp libuct libucs libucm; do
        path=$(origin_of "$library" "$1")
        [[ $path == "$2"/* ]] ||
            fail "$library is loaded from ${path:-nowhere}: install it under $2, and unset LD_LIBRARY_PATH"
        echo "$library: $path"
    done
}

# Debian 12's sanitizers crash at start-up on kernels that randomise 32 bits of each address.
without_randomised_addresses() {
    if setarch --addr-no-randomize true 2>/dev/null; then
        setarch --addr-no-randomize "$@"
    else
        "$@"
    fi
}
