# These build and run programs of their own, so one native, plain build is enough.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR RMH_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT RMH_INSTALL)
    return()
endif()

# The programs use the same dependencies as this build, wherever those were found.
set(environment CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} VERSION=${PROJECT_VERSION}
    PKG_CONFIG_PATH=${RMH_UCX_LIBDIR}/pkgconfig:${RMH_URCU_LIBDIR}/pkgconfig
    DEPENDENCY_PATH=${RMH_UCX_LIBDIR}:${RMH_URCU_LIBDIR})

function(rmh_add_packaging_test name script)
    rmh_add_test(NAME packaging.${name} LABELS packaging ENVIRONMENT ${environment}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
endfunction()

rmh_add_packaging_test(install test_install.sh ${PROJECT_BINARY_DIR}/alloc ${CMAKE_INSTALL_LIBDIR})
rmh_add_packaging_test(c_parent test_subproject.sh C Ninja ON)
rmh_add_packaging_test(cxx_parent test_subproject.sh CXX "Unix Makefiles" OFF)
rmh_add_packaging_test(audit test_audit.sh)
rmh_add_packaging_test(deb test_deb.sh)

find_program(RMH_ABIDW abidw)
if(RMH_ABIDW)
    rmh_add_packaging_test(abi ../abi check $<TARGET_FILE:rmaheap>)
    rmh_add_test(NAME packaging.abi_faults LABELS packaging
                 ENVIRONMENT CC=${CMAKE_C_COMPILER} PYTHONDONTWRITEBYTECODE=1
                 COMMAND /usr/bin/python3 -m pytest -q -p no:cacheprovider
                         ${CMAKE_CURRENT_SOURCE_DIR}/test_abi.py)
else()
    message(STATUS "abidw not found: the check of the ABI is left out")
endif()
