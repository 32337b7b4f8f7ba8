# rmh-cores, the model of cache coherence. Its hooks are gcc's, and its limits are for this build.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU
   OR NOT CMAKE_BUILD_TYPE STREQUAL Release OR RMH_SANITIZE)
    return()
endif()

# The linker drops what no workload reaches, so the parts that only peers use are not compiled.
get_target_property(modelled rmh_sources INTERFACE_SOURCES)
list(FILTER modelled EXCLUDE REGEX "/alloc/(remote|symmetric|backends)/")
add_library(rmh_modelled OBJECT ${modelled} ${PROJECT_SOURCE_DIR}/atomics/runs.c
            ${PROJECT_SOURCE_DIR}/alloc/backends/ucx/absent.c
            contenders/locked_fit.c contenders/rmaheap.c harness/source.c)
target_compile_options(rmh_modelled PRIVATE
    -O1 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0
    -include ${CMAKE_CURRENT_LIST_DIR}/redirect.h)
set_target_properties(rmh_modelled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(rmh-cores cores/hooks.c cores/machine.c cores/main.c cores/sync.c
               harness/fail.c harness/measure.c harness/registry.c harness/sample.c
               harness/script.c workloads/churn.c workloads/full.c)
foreach(target rmh_modelled rmh-cores)
    target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/alloc/include)
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections -fno-lto
                                             -fcf-protection=none)
    target_link_libraries(${target} PRIVATE rmh_support)
endforeach()
target_link_libraries(rmh-cores PRIVATE rmh_modelled Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_definitions(rmh-cores PRIVATE refuse=bench_refuse) # The library has one too.
target_link_options(rmh-cores PRIVATE LINKER:--gc-sections)
add_dependencies(rmh-bench rmh-cores)

# Transfers per operation on 32 cores. The limits are about a third above what the library takes,
# and more for the tiny count of `small`, since any edit changes how the cores interleave.
set(guarded small values large full-large)
set(limits 0.01 8.5 10.5 34)
foreach(workload limit IN ZIP_LISTS guarded limits)
    rmh_add_test(NAME bench_cores_${workload} LABELS bench
                 COMMAND rmh-cores ${workload} rmaheap 32 ${limit})
endforeach()
# A model that saw no transfers would pass those, so one lock for all cores must fail such a limit.
rmh_add_test(NAME bench_cores_sees_a_lock LABELS bench COMMAND rmh-cores large locked-fit 32 10.5)
set_tests_properties(bench_cores_sees_a_lock PROPERTIES PASS_REGULAR_EXPRESSION "must take at most")
