# The allocator as sources, for each build of the seam to compile in its own way.
add_library(rmh_sources INTERFACE)
file(GLOB sources CONFIGURE_DEPENDS */*.c remote/*/*.c)
list(FILTER sources EXCLUDE REGEX "/alloc/(tests|tools)/[^/]*$")
if(RMH_WITH_UCX)
    file(GLOB ucx_sources CONFIGURE_DEPENDS backends/ucx/*.c)
    list(FILTER ucx_sources EXCLUDE REGEX "/absent.c$")
    list(APPEND sources ${ucx_sources})
    set(rmh_ucx_scope GLOBAL)
    include(${PROJECT_SOURCE_DIR}/cmake/UcxAsNeeded.cmake)
    set(ucx rmh::ucx)
else()
    list(FILTER sources EXCLUDE REGEX "/alloc/symmetric/[^/]*$")
    list(APPEND sources backends/ucx/absent.c)
    set(ucx "")
endif()
target_sources(rmh_sources INTERFACE ${sources} backends/cuda/context.c backends/cuda/driver.c)
target_include_directories(rmh_sources INTERFACE include)
target_link_libraries(rmh_sources INTERFACE rmh_atomics ${ucx} Threads::Threads ${CMAKE_DL_LIBS})

add_library(rmh_objects OBJECT)
target_link_libraries(rmh_objects PRIVATE rmh_sources rmh_sync)
target_compile_options(rmh_objects PRIVATE -fno-lto -fno-plt -falign-functions=64)
if(RMH_MEMORY_CHECKERS)
    include(CheckIncludeFile)
    check_include_file(valgrind/memcheck.h RMH_HAS_MEMCHECK_H)
    if(NOT RMH_HAS_MEMCHECK_H)
        unset(RMH_HAS_MEMCHECK_H CACHE)
        message(FATAL_ERROR "RMH_MEMORY_CHECKERS needs valgrind/memcheck.h: install valgrind")
    endif()
    target_compile_definitions(rmh_objects PRIVATE RMH_MEMORY_CHECKERS)
endif()
set_target_properties(rmh_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)

# It is never unloaded, because threads run its destructor when they end.
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/rmaheap.map)
add_library(rmaheap SHARED $<TARGET_OBJECTS:rmh_objects>)
target_link_options(rmaheap PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)
set_target_properties(rmaheap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${version_script} INSTALL_RPATH_USE_LINK_PATH ON)
# It loads UCX on demand, through its run path if UCX is under another prefix.
target_link_directories(rmaheap PRIVATE ${RMH_UCX_LIBRARY_DIRS})
if(RMH_WERROR AND NOT RMH_SANITIZE) # This catches a function that backends/ucx/calls.c lacks.
    target_link_options(rmaheap PRIVATE LINKER:--no-undefined)
endif()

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
    # Programs pass the heap's handles to UCX, so those that call it get it.
    target_link_libraries(${target} INTERFACE ${ucx}
                          PRIVATE PkgConfig::RMH_URCU Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

if(RMH_INSTALL)
    rmh_install_library()
endif()
