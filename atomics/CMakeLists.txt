# Sources rather than a library, because each build of the seam compiles them anew.
# sync.c stands apart so that a scheduler can replace it.
add_library(rmh_atomics INTERFACE)
target_sources(rmh_atomics INTERFACE runs.c)
target_include_directories(rmh_atomics INTERFACE ${PROJECT_SOURCE_DIR})

add_library(rmh_sync INTERFACE)
target_sources(rmh_sync INTERFACE sync.c)
target_link_libraries(rmh_sync INTERFACE PkgConfig::RMH_URCU Threads::Threads)

if(CMOCKA_FOUND AND NOT RMH_LIBRARY_ONLY)
    add_subdirectory(tests)
endif()
