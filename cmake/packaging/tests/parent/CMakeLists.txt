# A project of its own, which fetches rmaheap and fails to configure if that leaves a mark on it.
cmake_minimum_required(VERSION 3.21)
project(parent LANGUAGES ${LANGUAGE})
enable_testing()

include(Audit.cmake)
include(FetchContent)
FetchContent_Declare(rmaheap GIT_REPOSITORY ${URL} GIT_TAG main)
remember_variables()
FetchContent_MakeAvailable(rmaheap)
audit_variables()
audit_directory(${rmaheap_SOURCE_DIR})
audit_interfaces()

if(KINDS)
    enable_language(C)
endif()
include(Hello.cmake)
