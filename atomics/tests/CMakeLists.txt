add_executable(test_runs test_runs.c)
target_link_libraries(test_runs PRIVATE rmh_atomics rmh_sync rmh_test_support)
rmh_add_test(NAME atomics.runs COMMAND test_runs LABELS unit)
