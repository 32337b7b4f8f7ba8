get_directory_property(built DIRECTORY ../../tools DEFINITION built)
rmh_add_test(NAME tools.info LABELS unit ENVIRONMENT FI_PROVIDER=tcp FI_TCP_IFACE=lo
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/info.sh $<TARGET_FILE:rmh-info> ${built})

if(CMOCKA_FOUND)
    add_executable(test_info_limits test_limits.c)
    target_link_libraries(test_info_limits PRIVATE rmh_info_objects rmh_test_support)
    rmh_add_test(NAME tools.limits COMMAND test_info_limits LABELS unit)

    add_executable(test_info_kinds test_kinds.c ../../tools/kinds.c)
    target_link_libraries(test_info_kinds PRIVATE rmh_info_objects rmh_test_support)
    rmh_add_test(NAME tools.kinds COMMAND test_info_kinds LABELS unit)
endif()
