# The library's own sources, built with the scheduler in place of atomics/sync.c.
# Threads take turns here, so sanitizers would add time and find nothing.
if(RMH_SANITIZE)
    return()
endif()

# Assertions would add steps of their own.
get_directory_property(definitions COMPILE_DEFINITIONS)
list(FILTER definitions EXCLUDE REGEX RMH_ASSERTIONS)
set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "${definitions}")

file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
add_executable(rmh-sched main.c case.c engine.c exhaustive.c fault.c homes.c layout.c
               mappings.c memo.c oracle.c priority.c quarantine.c seam.c store_buffer.c ${cases})
target_include_directories(rmh-sched PRIVATE .)
target_compile_definitions(rmh-sched PRIVATE RMH_SEAM_SCHEDULED)
target_compile_options(rmh-sched PRIVATE -Wno-missing-field-initializers)
target_link_libraries(rmh-sched PRIVATE rmh_sources rmh_support)
target_link_options(rmh-sched PRIVATE
    LINKER:--wrap=calloc,--wrap=pool_destroy,--wrap=vm_page_size
    LINKER:--wrap=vm_reserve,--wrap=vm_release)

foreach(mode exhaustive random freeze freeze-two)
    rmh_add_test(NAME sched.${mode} COMMAND rmh-sched --mode ${mode} --brief
                 LABELS sched TIMEOUT 600)
endforeach()
set_tests_properties(sched.exhaustive PROPERTIES COST 200) # the longest test, so it starts first

rmh_add_test(NAME sched_bound LABELS unit
             COMMAND rmh-sched --case last-resort --mode exhaustive --preemptions 4294967296)
set_tests_properties(sched_bound PROPERTIES PASS_REGULAR_EXPRESSION "too large")
