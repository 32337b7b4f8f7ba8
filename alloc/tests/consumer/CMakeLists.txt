# A project of its own, which test_install.sh builds against the installed library.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

find_package(rmaheap REQUIRED)
add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE rmaheap::rmaheap)
