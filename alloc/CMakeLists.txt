# The allocator as sources, for each build of the seam to compile in its own way.
add_library(rmh_sources INTERFACE)
target_sources(rmh_sources INTERFACE
    base/error.c base/size_text.c base/sized.c base/version.c base/vm.c
    store/hole.c store/holes.c store/holes_give.c store/index.c store/map.c store/pool.c store/pool_list.c
    store/slab.c store/span.c store/store.c
    cache/cache.c cache/cache_set.c cache/exchange.c cache/state.c cache/stream.c cache/thread.c
    provider/provider.c provider/ucx.c provider/ucx_log.c provider/ucx_bytes.c provider/ucx_loop.c
    provider/ucx_pool.c provider/host.c provider/nodes.c provider/pages.c provider/placement.c
    provider/range.c
    heap/adopt.c heap/fits.c heap/hoard.c heap/cap.c heap/step.c heap/maintain.c
    heap/alloc.c heap/free.c heap/handle.c heap/resize.c heap/room.c
    heap/check.c heap/growth.c heap/heap.c heap/lookup.c heap/reserve.c heap/settings.c
    heap/stats.c heap/supply.c heap/trace.c heap/track.c heap/trim.c heap/walk.c
    remote/defer.c
    remote/book.c remote/borrower.c remote/lender.c remote/ring.c
    remote/descriptor.c remote/directory.c remote/news.c remote/peer.c remote/table.c
    remote/told.c remote/wire.c heap/hold.c
    symmetric/blocks.c symmetric/group.c symmetric/grow.c symmetric/mesh.c symmetric/segment.c
    symmetric/slice.c symmetric/symmetric.c symmetric/translate.c symmetric/window.c
    inspect/census.c inspect/json.c inspect/report.c inspect/text.c)
target_include_directories(rmh_sources INTERFACE include)
target_link_libraries(rmh_sources INTERFACE rmh_atomics PkgConfig::RMH_UCX Threads::Threads
                      ${CMAKE_DL_LIBS})

add_library(rmh_objects OBJECT)
target_link_libraries(rmh_objects PRIVATE rmh_sources rmh_sync)
target_compile_options(rmh_objects PRIVATE -fno-lto -fno-plt -falign-functions=64)
set_target_properties(rmh_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)

# It is never unloaded, because threads run its destructor when they end.
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/rmaheap.map)
add_library(rmaheap SHARED $<TARGET_OBJECTS:rmh_objects>)
target_link_options(rmaheap PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)
set_target_properties(rmaheap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${version_script} INSTALL_RPATH_USE_LINK_PATH ON)

# One object whose internal names are local, so that they cannot clash with a program's.
add_custom_command(OUTPUT rmaheap.o
    COMMAND ${CMAKE_LINKER} -r -o rmaheap.o $<TARGET_OBJECTS:rmh_objects>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden rmaheap.o
    DEPENDS rmh_objects $<TARGET_OBJECTS:rmh_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_library(rmaheap_static STATIC rmaheap.o)
set_target_properties(rmaheap_static PROPERTIES OUTPUT_NAME rmaheap LINKER_LANGUAGE C)

foreach(target rmaheap rmaheap_static)
    add_library(rmaheap::${target} ALIAS ${target})
    target_include_directories(${target} PUBLIC
        $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    # Programs pass the heap's handles to UCX, so they get it too.
    target_link_libraries(${target} PUBLIC PkgConfig::RMH_UCX
                          PRIVATE PkgConfig::RMH_URCU Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

if(RMH_INSTALL)
    include(${PROJECT_SOURCE_DIR}/cmake/Install.cmake)
endif()

if(CMAKE_C_COMPILER_ID STREQUAL Clang AND RMH_SANITIZE AND NOT RMH_LIBRARY_ONLY)
    add_subdirectory(remote/fuzz)
endif()

if(CMOCKA_FOUND AND NOT RMH_LIBRARY_ONLY)
    add_subdirectory(tests)
    add_subdirectory(symmetric/tests)
    add_subdirectory(remote/tests)
endif()
