# The tests that need a device are in stress/verbs.

add_executable(test_verbs_arguments test_arguments.c)
target_link_libraries(test_verbs_arguments PRIVATE rmaheap::verbs rmh_test_support)
rmh_add_test(NAME kinds.verbs COMMAND test_verbs_arguments LABELS unit)

# It replaces some of libibverbs' functions, for the kind too.
add_executable(test_verbs_drivers test_drivers.c ../cuda/gpu.c)
target_include_directories(test_verbs_drivers PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_verbs_drivers PRIVATE rmaheap::verbs rmh_test_support
                      ${CMAKE_DL_LIBS})
set_target_properties(test_verbs_drivers PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(test_verbs_drivers stand_in_driver)
rmh_add_test(NAME kinds.verbs_drivers COMMAND test_verbs_drivers $<TARGET_FILE:stand_in_driver>
             LABELS unit)
