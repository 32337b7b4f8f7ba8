# The manual is the same in every build, so a sanitized one has nothing to add to these tests.
if(RMH_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

include(CheckLanguage)
check_language(CXX)
execute_process(COMMAND /usr/bin/python3 -c "import pytest"
                RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
if(missing OR NOT CMAKE_CXX_COMPILER)
    message(STATUS "pytest or a C++ compiler not found: the manual's tests are left out")
    return()
endif()

list(JOIN RMH_UCX_CFLAGS " " ucx_flags)
rmh_add_test(NAME docs.manual LABELS docs
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-manual --cc=${CMAKE_C_COMPILER}
                     --cxx=${CMAKE_CXX_COMPILER} --flags=${ucx_flags})
rmh_add_test(NAME docs.check LABELS docs
             COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider
                     ${CMAKE_CURRENT_SOURCE_DIR}/tests)
