set(alloc ${PROJECT_SOURCE_DIR}/alloc)
add_library(rmh_info_objects OBJECT host.c needs.c pinning.c ${alloc}/base/size_text.c
            ${alloc}/memory/shm.c ${alloc}/memory/system.c)
target_include_directories(rmh_info_objects PUBLIC ${PROJECT_SOURCE_DIR})

add_executable(rmh-info info.c built.c kinds.c $<IF:$<BOOL:${RMH_WITH_UCX}>,ucx.c,without_ucx.c>)
target_link_libraries(rmh-info PRIVATE rmh_info_objects rmaheap::rmaheap)

set(built "")
if(RMH_WITH_UCX)
    set(built ucx)
endif()
foreach(kind verbs fabric cuda)
    if(TARGET rmaheap::${kind})
        string(TOUPPER ${kind} capitals)
        target_sources(rmh-info PRIVATE probe_${kind}.c)
        target_link_libraries(rmh-info PRIVATE rmaheap::${kind})
        target_compile_definitions(rmh-info PRIVATE HAVE_${capitals})
        list(APPEND built ${kind})
    endif()
endforeach()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rmh-info PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}
                      INSTALL_RPATH_USE_LINK_PATH ON)
if(RMH_INSTALL)
    install(TARGETS rmh-info)
endif()

rmh_add_test(NAME tools.info LABELS unit ENVIRONMENT FI_PROVIDER=tcp FI_TCP_IFACE=lo
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/info.sh $<TARGET_FILE:rmh-info> ${built})

if(CMOCKA_FOUND)
    add_executable(test_info_limits tests/test_limits.c)
    target_link_libraries(test_info_limits PRIVATE rmh_info_objects rmh_test_support)
    rmh_add_test(NAME tools.limits COMMAND test_info_limits LABELS unit)

    add_executable(test_info_kinds tests/test_kinds.c kinds.c)
    target_link_libraries(test_info_kinds PRIVATE rmh_info_objects rmh_test_support)
    rmh_add_test(NAME tools.kinds COMMAND test_info_kinds LABELS unit)
endif()
