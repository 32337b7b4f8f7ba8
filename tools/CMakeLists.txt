add_executable(rmh-info info.c host.c ${PROJECT_SOURCE_DIR}/alloc/base/size_text.c)
target_include_directories(rmh-info PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rmh-info PRIVATE rmaheap::rmaheap)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rmh-info PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}
                      INSTALL_RPATH_USE_LINK_PATH ON)
if(RMH_INSTALL)
    install(TARGETS rmh-info)
endif()

rmh_add_test(NAME tools.info LABELS unit
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/info.sh $<TARGET_FILE:rmh-info>)
