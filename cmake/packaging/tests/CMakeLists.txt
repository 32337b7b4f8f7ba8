# These build and run programs of their own, so one native, plain build is enough.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR RMH_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT RMH_INSTALL)
    return()
endif()

# The programs use the same dependencies as this build, wherever those were found.
set(libraries ${RMH_UCX_LIBDIR} ${RMH_URCU_LIBDIR} ${RMH_VERBS_LIBDIR} ${RMH_FABRIC_LIBDIR})
list(REMOVE_DUPLICATES libraries)
list(JOIN libraries : library_path)
list(JOIN libraries /pkgconfig: module_path)
set(kinds "")
foreach(kind verbs fabric cuda)
    if(TARGET rmaheap::${kind})
        list(APPEND kinds ${kind})
    endif()
endforeach()
list(JOIN kinds " " kind_words)
set(environment CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} VERSION=${PROJECT_VERSION}
    PKG_CONFIG_PATH=${module_path}/pkgconfig DEPENDENCY_PATH=${library_path}
    HEADERS_OF_UCX=${RMH_UCX_INCLUDEDIR} "KINDS=${kind_words}")

function(rmh_add_packaging_test name script)
    rmh_add_test(NAME packaging.${name} LABELS packaging ENVIRONMENT ${environment}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
endfunction()

rmh_add_packaging_test(install test_install.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
# Compiling the library is most of the cost here, so only the harder of the two parents does it.
rmh_add_packaging_test(c_parent test_subproject.sh C Ninja OFF --audit-only)
rmh_add_packaging_test(cxx_parent test_subproject.sh CXX "Unix Makefiles" ON)
rmh_add_packaging_test(audit test_audit.sh)

# These three take turns in one tree, and so share most objects.
set(tree ${CMAKE_CURRENT_BINARY_DIR}/tree)
rmh_add_packaging_test(without_ucx test_without_ucx.sh ${tree} $<TARGET_FILE:rmaheap>)
rmh_add_packaging_test(deb test_deb.sh ${tree})
rmh_add_packaging_test(abi test_abi.sh ${tree} ${CMAKE_CURRENT_BINARY_DIR}/releases)
set_tests_properties(packaging.deb PROPERTIES DEPENDS packaging.without_ucx)
set_tests_properties(packaging.abi PROPERTIES DEPENDS "packaging.without_ucx;packaging.deb")
