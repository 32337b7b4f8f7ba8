find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
    message(STATUS "Google Benchmark not found: rmh-bench is left out")
    return()
endif()
enable_language(CXX)

# Contenders and workloads enrol themselves, so a new file is all that either needs.
file(GLOB entries CONFIGURE_DEPENDS contenders/*.c workloads/*.c)
include(contenders/absent.cmake)
find_file(BSD_TREE_HEADER bsd/sys/tree.h)
if(NOT BSD_TREE_HEADER)
    leave_out_contender(locked-trees "libbsd's headers were not installed at build time")
endif()
include(contenders/private_jemalloc.cmake)
if(NOT TARGET private-jemalloc)
    list(FILTER entries EXCLUDE REGEX "/jemalloc_hooks[.]c$")
endif()
include(contenders/ucs.cmake)
add_executable(rmh-bench
    main.c
    commands/check.c
    commands/run.c
    commands/suite.c
    commands/table.c
    harness/deadline.c
    harness/distance.c
    harness/fail.c
    harness/histogram.c
    harness/keymap.c
    harness/measure.c
    harness/options.c
    harness/output.c
    harness/preload.c
    harness/process.c
    harness/registry.c
    harness/sample.c
    harness/script.c
    harness/skip.c
    harness/source.c
    harness/spawn.c
    harness/summary.c
    harness/sweep.c
    harness/team.c
    shim/shim.cpp
    ${entries})
target_include_directories(rmh-bench PRIVATE .)
# Without the PLT, a linked contender is one indirect jump away, as a preloaded one is.
# Alignment keeps the harness's cost from moving with unrelated edits.
target_compile_options(rmh-bench PRIVATE -fno-plt -falign-functions=64 -falign-loops=64)
if(RMH_SANITIZE)
    target_compile_definitions(rmh-bench PRIVATE BENCH_SANITIZED)
endif()
target_link_libraries(rmh-bench PRIVATE rmh_support rmaheap::rmaheap benchmark::benchmark
                                        Threads::Threads ${CMAKE_DL_LIBS} m)
if(TARGET private-jemalloc)
    target_link_libraries(rmh-bench PRIVATE private-jemalloc)
else()
    target_compile_definitions(rmh-bench PRIVATE BENCH_NO_PRIVATE_JEMALLOC="${no_private_jemalloc}")
endif()
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rmh-bench PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
if(RMH_INSTALL)
    install(TARGETS rmh-bench)
endif()
include(replay/replay.cmake)
include(remote/remote.cmake)
include(eviction/eviction.cmake)
include(probe/probe.cmake)
include(peak/peak.cmake)
include(cores/cores.cmake)

rmh_add_test(NAME bench_contenders COMMAND rmh-bench check LABELS bench)
rmh_add_test(NAME bench_commands LABELS bench
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/commands.sh $<TARGET_FILE:rmh-bench>)
rmh_add_test(NAME bench_peers LABELS bench
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/peers.sh $<TARGET_FILE:rmh-bench>)
add_subdirectory(blobstore)
if(CMOCKA_FOUND)
    add_executable(test_bench_harness tests/test_harness.c harness/fail.c harness/keymap.c
                                      harness/script.c harness/summary.c harness/sweep.c
                                      contenders/jemalloc_cache.c)
    target_include_directories(test_bench_harness PRIVATE .)
    target_link_libraries(test_bench_harness PRIVATE rmh_support rmaheap::rmaheap PkgConfig::CMOCKA m)
    rmh_add_test(NAME bench_harness COMMAND test_bench_harness LABELS bench)
    add_executable(test_bench_histogram tests/test_histogram.c harness/histogram.c)
    target_include_directories(test_bench_histogram PRIVATE .)
    target_link_libraries(test_bench_histogram PRIVATE PkgConfig::CMOCKA)
    rmh_add_test(NAME bench_histogram COMMAND test_bench_histogram LABELS bench)
endif()
add_subdirectory(report)
