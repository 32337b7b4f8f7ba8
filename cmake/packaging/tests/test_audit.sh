#!/bin/bash
# The parent's audit names each kind of leak, when rmaheap is made to have them all.

# shellcheck source=cmake/packaging/tests/common.sh
source "$(dirname "$0")/common.sh"
need_commands ninja

declare -A leaks=(
    ['variable CMAKE_BUILD_TYPE']='set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)'
    ['variable CMAKE_C_FLAGS']='set(CMAKE_C_FLAGS -Wall PARENT_SCOPE)'
    ['variable CMAKE_INSTALL_LIBDIR']='include(GNUInstallDirs)'
    ['variable CMAKE_PROJECT_VERSION']='project(rmaheap VERSION 1 LANGUAGES C)'
    ['variable CPACK_SOURCE_TGZ']='include(CPack)'
    ['variable RMH_EXTRA']='option(RMH_EXTRA "" ON)'
    ['dependency benchmark']='find_package(benchmark QUIET)'
    ['test unasked']='add_test(NAME unasked COMMAND true)'
    ['target objects']='add_custom_target(objects)'
    ['flag -Wshadow']='target_compile_options(rmaheap INTERFACE -Wshadow)'
)
copy_source leaky
printf '%s\n' "${leaks[@]}" >>leaky/CMakeLists.txt
copy_project parent

if "$CMAKE" -S parent -B build -G Ninja -DLANGUAGE=C -DURL=unused \
    -DFETCHCONTENT_SOURCE_DIR_RMAHEAP="$work/leaky" >log 2>&1; then
    fail "the audit passed"
fi
for leak in "${!leaks[@]}"; do
    grep -Fx "  leak: $leak" log || fail "the audit missed the $leak: $(cat log)"
done
