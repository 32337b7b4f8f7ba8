# The package in the build tree, for its tests and its benchmark. Users build it with pip.
execute_process(COMMAND /usr/bin/python3 -c "import sysconfig; print(sysconfig.get_path('include'))"
                OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
execute_process(COMMAND /usr/bin/python3 -c "import setuptools, numpy, pip, pytest, tomllib, wheel"
                RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
if(missing OR NOT EXISTS ${headers}/Python.h)
    message(STATUS "Python 3.11, its headers or a module not found: the binding is left out")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(rmh_python MODULE ${sources})
target_include_directories(rmh_python SYSTEM PRIVATE ${headers})
target_link_libraries(rmh_python PRIVATE rmaheap_static)
target_link_options(rmh_python PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
set_target_properties(rmh_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY rmaheap C_VISIBILITY_PRESET hidden)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} rmaheap/*.py)
foreach(module ${modules})
    configure_file(${module} ${module} COPYONLY)
endforeach()

rmh_add_test(NAME python.binding LABELS python
             COMMAND /usr/bin/python3 -B -X dev -m pytest -q -p no:cacheprovider
                     ${CMAKE_CURRENT_SOURCE_DIR}/tests
             ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
rmh_add_test(NAME python.install LABELS python
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/test_install.sh)
