# The report is Python, so a sanitized build has nothing to add to its tests.
execute_process(COMMAND /usr/bin/python3 -c "import matplotlib, pytest"
                RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
if(missing)
    message(STATUS "matplotlib or pytest not found: the report's tests are left out")
elseif(NOT RMH_SANITIZE)
    rmh_add_test(NAME bench_report LABELS bench
                 COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider
                         ${CMAKE_CURRENT_SOURCE_DIR}/tests
                 ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
    # The limits on instructions are for this build.
    if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_C_COMPILER_ID STREQUAL GNU)
        rmh_add_test(NAME bench_counts LABELS bench
                     COMMAND /usr/bin/python3 -B -m report.guard ${PROJECT_BINARY_DIR}
                     ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
    endif()
endif()
