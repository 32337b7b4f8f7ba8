# A project of its own, which uses the installed library.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES ${LANGUAGE})

separate_arguments(KINDS)
find_package(rmaheap ${VERSION} EXACT REQUIRED COMPONENTS ${KINDS} OPTIONAL_COMPONENTS unknown)
include(Hello.cmake)
