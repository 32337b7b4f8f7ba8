cmake_minimum_required(VERSION 3.21)
project(rmaheap VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Memory already registered for remote access through UCX")

include(cmake/Settings.cmake)
include(cmake/Mpi.cmake)

add_subdirectory(atomics)
add_subdirectory(alloc)
if(NOT RMH_LIBRARY_ONLY)
    add_subdirectory(tools)
    add_subdirectory(examples)
    add_subdirectory(stress)
    add_subdirectory(bench)
endif()
