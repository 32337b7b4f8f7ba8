# A project of its own, which uses the installed library.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES ${LANGUAGE})

find_package(rmaheap ${VERSION} EXACT REQUIRED)
include(Hello.cmake)
