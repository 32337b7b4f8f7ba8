set(cuda ${PROJECT_SOURCE_DIR}/alloc/backends/cuda)
rmh_add_kind(fabric MODULE libfabric
             SOURCES registration.c providers.c transport.c ${cuda}/context.c ${cuda}/driver.c)
if(NOT TARGET rmaheap::fabric)
    return()
endif()
target_include_directories(rmaheap_fabric PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rmaheap_fabric PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
