# `rmh-bench eviction` and its test.
target_sources(rmh-bench PRIVATE commands/eviction.c eviction/policy.c eviction/print.c
                                 eviction/requests.c eviction/serve.c)
rmh_add_test(NAME bench_eviction LABELS bench
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/eviction.sh $<TARGET_FILE:rmh-bench>)
if(RMH_SANITIZE MATCHES thread) # It has one thread.
    set_tests_properties(bench_eviction PROPERTIES DISABLED ON)
endif()
