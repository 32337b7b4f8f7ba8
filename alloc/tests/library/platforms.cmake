# Tests of other ways to run: loaded by dlopen, and with larger system pages.

add_executable(test_dlopen library/test_dlopen.c)
target_include_directories(test_dlopen PRIVATE . ../include)
target_link_libraries(test_dlopen PRIVATE PkgConfig::CMOCKA Threads::Threads ${CMAKE_DL_LIBS})

# The library inside a program's own shared object, linked as docs/operating.md says.
add_library(test_plugin MODULE $<TARGET_OBJECTS:rmh_objects>)
target_link_libraries(test_plugin PRIVATE PkgConfig::RMH_UCX PkgConfig::RMH_URCU Threads::Threads
                      ${CMAKE_DL_LIBS})
target_link_options(test_plugin PRIVATE LINKER:-z,nodelete)

add_dependencies(test_dlopen rmaheap test_plugin)
rmh_add_test(NAME alloc.dlopen COMMAND test_dlopen $<TARGET_FILE:rmaheap> LABELS unit)
rmh_add_test(NAME alloc.dlopen_plugin COMMAND test_dlopen $<TARGET_FILE:test_plugin> LABELS unit)

# Sanitizers must be first to see the calls that large_pages.c replaces. ci/cross has its own way.
if(RMH_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()
foreach(kib 16 64)
    add_library(large_pages_${kib} MODULE library/large_pages.c)
    target_compile_definitions(large_pages_${kib} PRIVATE "PAGE=(${kib} * 1024)")
    set(environment LD_PRELOAD=$<TARGET_FILE:large_pages_${kib}> UCX_TLS=self,tcp)
    foreach(name blocks capacity config inspect limits misuse model ownership placement provider
                 resize symmetric tight_limits trim ucx)
        rmh_add_test(NAME pages_${kib}k.${name} COMMAND test_${name} LABELS pages
                     ENVIRONMENT ${environment})
    endforeach()
    # The loader only warns if it cannot preload, so see that the size has really changed.
    rmh_add_test(NAME pages_${kib}k.info COMMAND rmh-info LABELS pages
                 ENVIRONMENT ${environment} FI_PROVIDER=shm)
    set_tests_properties(pages_${kib}k.info PROPERTIES PASS_REGULAR_EXPRESSION "page size +${kib} KiB")
endforeach()
