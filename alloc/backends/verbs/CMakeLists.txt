set(cuda ${PROJECT_SOURCE_DIR}/alloc/backends/cuda)
rmh_add_kind(verbs MODULE libibverbs SOURCES registration.c transport.c ${cuda}/context.c
             ${cuda}/driver.c)
if(NOT TARGET rmaheap_verbs)
    return()
endif()
target_include_directories(rmaheap_verbs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rmaheap_verbs PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
