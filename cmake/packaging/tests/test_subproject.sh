#!/bin/bash
# Builds and runs hello in a parent that fetches rmaheap from a git URL and audits what that adds.
# Usage: test_subproject.sh C|CXX GENERATOR BUILD_SHARED_LIBS [--audit-only]

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands git make ninja c++

# Neither the user's settings nor the repository of a running hook may reach these commands.
unset "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
copy_source repository
git -C repository init --quiet --initial-branch=main
git -C repository add --all
git -C repository -c user.name=test -c user.email= commit --quiet --message "The working tree"

copy_project parent
"$CMAKE" -S parent -B build -G "$2" --log-level=WARNING -DLANGUAGE="$1" -DBUILD_SHARED_LIBS="$3" \
    -DURL="file://$work/repository" -DCMAKE_RULE_MESSAGES=OFF
[[ ${4-} != --audit-only ]] || exit 0
"$CMAKE" --build build --parallel 2
run_hello build/hello shared
run_hello build/hello_static static

strays=$(find build -name 'CPack*Config.cmake' -o -name compile_commands.json)
[[ -z $strays ]] || fail "the parent did not ask for $strays"

"$CMAKE" --install build --prefix "$work/prefix"
[[ ! -e prefix ]] || fail "installed unasked: $(find prefix -type f)"

# The audit is left out here, because installing does put CMAKE_INSTALL_LIBDIR in the cache.
sed -i '/^audit_/d' parent/CMakeLists.txt
options=()
for kind in $KINDS; do
    options+=("-DRMH_WITH_${kind^^}=ON")
done
"$CMAKE" build --log-level=WARNING -DRMH_INSTALL=ON -DCMAKE_INSTALL_LIBDIR=lib \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON -DKINDS="${KINDS// /;}" "${options[@]}"
"$CMAKE" --build build --parallel 2
for kind in $KINDS; do
    run_kind "build/$kind" "$work/build"
done
"$CMAKE" --install build --prefix "$work/prefix"
has_every_header prefix
[[ -f prefix/lib/librmaheap.so.$VERSION ]] || fail "no library of version $VERSION was installed"
