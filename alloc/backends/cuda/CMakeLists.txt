rmh_add_kind(cuda SOURCES registration.c context.c driver.c)
if(NOT TARGET rmaheap_cuda)
    return()
endif()
target_include_directories(rmaheap_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rmaheap_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# It is never unloaded, because a thread's latest error may quote its text.
target_link_options(rmaheap_cuda PRIVATE LINKER:-z,nodelete)
