add_link_options(LINKER:--no-as-needed) # the default of most toolchains

# The program in LANGUAGE, linked with each library.
if(LANGUAGE STREQUAL C)
    set(source hello.c)
else()
    set(source hello.cpp)
    set(CMAKE_CXX_STANDARD 17)
endif()
add_executable(hello ${source})
target_link_libraries(hello PRIVATE rmaheap::rmaheap)
add_executable(hello_static ${source})
target_link_libraries(hello_static PRIVATE rmaheap::rmaheap_static)

if(LANGUAGE STREQUAL C AND TARGET rmh::ucx)
    add_executable(on_demand on_demand.c)
    target_link_libraries(on_demand PRIVATE rmaheap::rmaheap ${CMAKE_DL_LIBS})
    add_executable(on_demand_static on_demand.c)
    target_link_libraries(on_demand_static PRIVATE rmaheap::rmaheap_static)
endif()

# A program for each of KINDS.
foreach(kind IN LISTS KINDS)
    add_executable(${kind} kind.c)
    target_compile_definitions(${kind} PRIVATE KIND_${kind})
    target_link_libraries(${kind} PRIVATE rmaheap::${kind})
endforeach()
