set(cuda ${PROJECT_SOURCE_DIR}/alloc/backends/cuda)
rmh_add_kind(verbs MODULE libibverbs SOURCES registration.c region.c refusal.c transport.c
             ${cuda}/dmabuf.c ${cuda}/context.c ${cuda}/driver.c)
if(NOT TARGET rmaheap_verbs)
    return()
endif()
target_include_directories(rmaheap_verbs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rmaheap_verbs PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The tests that need a device are in stress/verbs.
if(TARGET rmh_test_support)
    add_executable(test_verbs_arguments tests/test_arguments.c)
    target_link_libraries(test_verbs_arguments PRIVATE rmaheap::verbs rmh_test_support)
    rmh_add_test(NAME kinds.verbs COMMAND test_verbs_arguments LABELS unit)

    # It replaces some of libibverbs' functions, for the kind too.
    add_executable(test_verbs_drivers tests/test_drivers.c
                   ${PROJECT_SOURCE_DIR}/alloc/tests/devices/gpu.c)
    target_include_directories(test_verbs_drivers PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(test_verbs_drivers PRIVATE rmaheap::verbs rmh_test_support
                          ${CMAKE_DL_LIBS})
    set_target_properties(test_verbs_drivers PROPERTIES ENABLE_EXPORTS ON)
    add_dependencies(test_verbs_drivers stand_in_driver)
    rmh_add_test(NAME kinds.verbs_drivers COMMAND test_verbs_drivers $<TARGET_FILE:stand_in_driver>
                 LABELS unit)
endif()
