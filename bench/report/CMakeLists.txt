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
endif()
