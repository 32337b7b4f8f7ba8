# Defines rmaheap::rmaheap (shared) and rmaheap::rmaheap_static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
pkg_check_modules(RMH_UCX QUIET IMPORTED_TARGET ucx>=1.13)
pkg_check_modules(RMH_URCU QUIET IMPORTED_TARGET liburcu-bp)
if(NOT RMH_UCX_FOUND OR NOT RMH_URCU_FOUND)
    set(rmaheap_FOUND FALSE)
    set(rmaheap_NOT_FOUND_MESSAGE "rmaheap needs UCX and liburcu (libucx-dev, liburcu-dev)")
    return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/rmaheap-targets.cmake)
