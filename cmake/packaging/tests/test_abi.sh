#!/bin/bash
# Each library's ABI has only grown since the last release, which is built from git history.
# Usage: test_abi.sh TREE RELEASE_TREE
# If test_deb.sh has left its objects in TREE, only the release is compiled, and that only once.

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands abidiff abidw git ninja
tree=$1
release=72b5f9e119fd4cace5ac7e54d1e97939e6800fad # 0.2.0
old=$2/$release

git -C "$source_dir" cat-file -e "$release" 2>/dev/null ||
    skip "this tree's git history lacks the last release, $release"
if [[ ! -d $old ]]; then
    git -C "$source_dir" archive --prefix="$release/" --output="$work/release.tar" "$release"
    mkdir -p "$2"
    tar -C "$2" -xf release.tar --no-same-owner
fi
source_dir=$old configure_tree "$old/build" -DRMH_LIBRARY_ONLY=ON -DRMH_WERROR=OFF
configure_tree "$tree" -DRMH_LIBRARY_ONLY=ON -DRMH_WITH_UCX=ON

# describe NAME BUILD: installs the build in NAME, and describes each library's public types there.
describe() {
    local library
    "$CMAKE" --build "$2" --parallel 2 >log || fail "$2 does not build: $(cat log)"
    "$CMAKE" --install "$2" --prefix "$work/$1" >/dev/null
    find "$1" -name 'librmaheap*.so' | while read -r library; do
        abidw --headers-dir "$1/include" --drop-private-types --exported-interfaces-only \
            --out-file "$1/${library##*/}.xml" "$library"
    done
}
describe old "$old/build"
describe new "$tree"

for description in old/*.xml; do
    echo "Comparing $(basename "$description" .xml)"
    "$source_dir/cmake/packaging/tests/cut_growth.py" "$description" "new/${description#old/}" >cut.xml
    abidiff --no-default-suppression --no-added-syms "$description" cut.xml ||
        fail "programs built against $release would break"
done

# abidiff sees no macro and no unnamed enum, so a program prints the release's constants.
{
    echo '#include <stdio.h>'
    find old/include -name '*.h' ! -name rmaheap_mpi.h -printf '#include <%f>\n'
    echo 'int main(void) {'
    sed -En 's/^ *(RMH_\w+) = .*/\1/p; s/^#define (RMH_\w+) +\S.*/\1/p' old/include/*.h |
        sed -E '/^RMH_VERSION/d; s/.*/printf("& %lld\\n", (long long)&);/'
    echo '}'
} >constants.c
read -ra flags <<<"$(pkg-config --cflags ucx) $(pkg-config --cflags libfabric libibverbs 2>/dev/null)"
for side in old new; do
    "$CC" "${flags[@]}" -I"$side/include" constants.c -o "$side/constants"
done
diff <(old/constants) <(new/constants) || fail "a constant of $release has changed"
echo "$(new/constants | wc -l) constants are unchanged"
