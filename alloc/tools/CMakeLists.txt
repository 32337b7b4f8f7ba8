set(alloc ${PROJECT_SOURCE_DIR}/alloc)
add_library(rmh_info_objects OBJECT host.c needs.c pinning.c ${alloc}/base/size_text.c
            ${alloc}/backends/ucx/shm.c ${alloc}/memory/system.c)
target_include_directories(rmh_info_objects PUBLIC ${alloc}/include ${PROJECT_SOURCE_DIR})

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
