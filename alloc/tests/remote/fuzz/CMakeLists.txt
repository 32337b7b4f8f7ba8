# libFuzzer targets for all that a peer can send. They have sanitizers of their own, so they compile
# the sources that they need anew.

foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_directory_property(options ${property})
    list(FILTER options EXCLUDE REGEX "^-fsanitize=")
    set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
set(alloc ${PROJECT_SOURCE_DIR}/alloc)
add_compile_options(-g -ffunction-sections)
add_link_options(LINKER:--gc-sections)
include_directories(${PROJECT_SOURCE_DIR} ${alloc}/include)

set(targets ack descriptor news ring table)
set(codecs ${alloc}/base/error.c ${alloc}/base/size_text.c ${alloc}/remote/wire/news.c
    ${alloc}/remote/wire/ring.c ${alloc}/remote/wire/wire.c)

# It runs during the build, and so has no sanitizer.
add_executable(write_seeds write_seeds.c ${codecs})
list(TRANSFORM targets APPEND .seed OUTPUT_VARIABLE seeds)
add_custom_command(OUTPUT ${seeds} COMMAND write_seeds DEPENDS write_seeds)
add_custom_target(fuzzers ALL DEPENDS ${seeds})

add_library(rmh_fuzzed STATIC ${codecs} ${alloc}/base/vm.c ${alloc}/backends/ucx/log.c
            ${alloc}/remote/peer/borrower.c
            ${alloc}/remote/peer/directory.c ${alloc}/remote/peer/table.c
            ${alloc}/backends/ucx/route.c ${alloc}/backends/ucx/writer.c)
target_compile_options(rmh_fuzzed PUBLIC -fsanitize=fuzzer,address,undefined
                       -fno-sanitize-recover=all)
target_link_options(rmh_fuzzed PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(rmh_fuzzed PUBLIC PkgConfig::RMH_UCX)

foreach(target ${targets})
    add_executable(fuzz_${target} fuzz_${target}.c)
    target_link_libraries(fuzz_${target} PRIVATE rmh_fuzzed)
    add_dependencies(fuzzers fuzz_${target})
    rmh_add_test(NAME fuzz.${target} LABELS fuzz
                 COMMAND fuzz_${target} -seed=1 -runs=20000 -seed_inputs=${target}.seed)
endforeach()
