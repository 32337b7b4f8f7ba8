# The target private-jemalloc: the system's static jemalloc with "private_" before each public
# name, so that linking it replaces no malloc. Without it, no_private_jemalloc says why.
find_library(JEMALLOC_ARCHIVE libjemalloc_pic.a)
if(RMH_SANITIZE)
    set(no_private_jemalloc "a sanitizer cannot follow jemalloc in this build")
    return()
elseif(NOT JEMALLOC_ARCHIVE OR NOT CMAKE_OBJCOPY)
    set(no_private_jemalloc "libjemalloc_pic.a or objcopy was not installed when this was built")
    message(WARNING "The contender jemalloc-ucx will be skipped: ${no_private_jemalloc}")
    return()
endif()

set(renames aligned_alloc calloc dallocx free mallctl mallctlbymib mallctlnametomib malloc
    malloc_conf malloc_conf_2_conf_harder malloc_message malloc_stats_print malloc_usable_size
    mallocx memalign nallocx posix_memalign pvalloc rallocx realloc sallocx sdallocx valloc xallocx
    free_sized free_aligned_sized __malloc_hook __free_hook __realloc_hook __memalign_hook)
list(TRANSFORM renames REPLACE "^(.+)$" "--redefine-sym=\\1=private_\\1")
set(archive ${CMAKE_CURRENT_BINARY_DIR}/libprivate_jemalloc.a)
# Its operators new and delete must not serve the program's C++ either.
add_custom_command(OUTPUT ${archive} DEPENDS ${JEMALLOC_ARCHIVE} VERBATIM
                   COMMAND ${CMAKE_OBJCOPY} ${renames} --strip-debug --wildcard
                           --localize-symbol=_Zn[wa]* --localize-symbol=_Zd[la]*
                           ${JEMALLOC_ARCHIVE} ${archive})
add_custom_target(rename-jemalloc DEPENDS ${archive})
add_library(private-jemalloc INTERFACE)
add_dependencies(private-jemalloc rename-jemalloc)
target_link_libraries(private-jemalloc INTERFACE ${archive} Threads::Threads ${CMAKE_DL_LIBS} m)
