# Everything that the file "steps" runs.
add_custom_target(verbs-programs)
add_dependencies(verbs-programs hello embedding cache_server blob-server blob-client rmh-stress)

if(NOT CMOCKA_FOUND)
    return()
endif()

add_library(rmh_verbs_support STATIC device.c peer.c)
target_link_libraries(rmh_verbs_support PUBLIC rmh_test_support)

add_dependencies(verbs-programs test_fork remote-tests test_symmetric)

# They skip unless UCX_NET_DEVICES names a verbs device, as it does under ci/verbs.
foreach(name pinning memlock pages)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE rmh_verbs_support)
    add_dependencies(verbs-programs test_${name})
    rmh_add_test(NAME verbs_${name} COMMAND test_${name} LABELS verbs)
endforeach()

# Only ci/verbs runs it. It must start without UCX, so it does without the support libraries.
if(TARGET rmaheap::fabric)
    add_executable(test_fabric test_fabric.c ${PROJECT_SOURCE_DIR}/alloc/tests/backends/fabric/port.c)
    target_include_directories(test_fabric PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(test_fabric PRIVATE rmaheap::fabric PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
    add_dependencies(verbs-programs test_fabric)
endif()

if(TARGET rmaheap::fabric)
    add_executable(test_caller_context test_caller_context.c)
    target_link_libraries(test_caller_context PRIVATE rmh_verbs_support rmaheap::fabric)
    add_dependencies(verbs-programs test_caller_context)
endif()

if(NOT TARGET rmaheap::verbs)
    return()
endif()

add_library(rmh_verbs_wire STATIC wire.c)
target_link_libraries(rmh_verbs_wire PUBLIC rmh_verbs_support rmaheap::verbs)
add_dependencies(verbs-programs verbs_loans)

# They skip without the two devices of ci/verbs.
foreach(name domains queue_pairs)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE rmh_verbs_wire)
    add_dependencies(verbs-programs test_${name})
    rmh_add_test(NAME verbs_${name} COMMAND test_${name} LABELS verbs)
endforeach()
target_sources(test_domains PRIVATE ${PROJECT_SOURCE_DIR}/alloc/tools/probe_verbs.c)
target_include_directories(test_domains PRIVATE ${PROJECT_SOURCE_DIR})
