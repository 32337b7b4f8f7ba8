# The blob server on other allocators, and their client, for the end-to-end rows. See standin.h.
add_executable(blob-client-standin ${PROJECT_SOURCE_DIR}/examples/blobstore/client/main.c
               ../harness/fail.c standin_client.c)
target_include_directories(blob-client-standin PRIVATE ..)
target_link_libraries(blob-client-standin PRIVATE blob-client-core)
target_link_options(blob-client-standin PRIVATE LINKER:--wrap=connection_release)

function(add_blob_server name)
    add_executable(blob-server-${name} ../harness/fail.c ../harness/source.c unmaintained.c
                   cache_oldest_first.c standin_server.c ${ARGN})
    target_include_directories(blob-server-${name} PRIVATE ..)
    target_link_libraries(blob-server-${name} PRIVATE blob-server-core)
    target_link_options(blob-server-${name} PRIVATE LINKER:--wrap=store_serve)
    add_dependencies(blob-server-${name} blob-client-standin)
    foreach(transport tcp shm)
        # Enough buffers that a client's keys age out when each has its own.
        rmh_add_test(NAME blob_${name}_${transport} LABELS bench remote TIMEOUT 120
                     COMMAND ${PROJECT_SOURCE_DIR}/examples/blobstore/demo
                             $<TARGET_FILE_DIR:blob-client> --transport ${transport}
                             --server $<TARGET_FILE:blob-server-${name}>
                             --client $<TARGET_FILE:blob-client-standin>
                             --threads 1 --operations 500 --keys 64)
    endforeach()
    rmh_add_test(NAME blob_${name}_cache LABELS bench remote TIMEOUT 120
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-cache $<TARGET_FILE_DIR:blob-client>
                         $<TARGET_FILE:blob-server-${name}> $<TARGET_FILE:blob-client-standin>)
endfunction()

add_blob_server(register-each buffers_register_each.c)

if(TARGET private-jemalloc)
    add_blob_server(jemalloc buffers_jemalloc.c ../contenders/jemalloc_hooks.c ../harness/keymap.c)
    target_link_libraries(blob-server-jemalloc PRIVATE private-jemalloc)
elseif(NOT RMH_SANITIZE)
    message(WARNING "The contender blob-server-jemalloc will be skipped: ${no_private_jemalloc}")
endif()

# Linking mimalloc replaces malloc, which a sanitizer needs for itself.
find_library(BLOB_MIMALLOC_LIBRARY mimalloc)
if(BLOB_MIMALLOC_LIBRARY AND NOT RMH_SANITIZE)
    include(CheckSymbolExists)
    set(CMAKE_REQUIRED_LIBRARIES ${BLOB_MIMALLOC_LIBRARY})
    check_symbol_exists(mi_heap_new_in_arena mimalloc.h BLOB_MIMALLOC_HAS_ARENAS)
    unset(CMAKE_REQUIRED_LIBRARIES)
endif()
if(BLOB_MIMALLOC_HAS_ARENAS AND NOT RMH_SANITIZE)
    add_blob_server(mimalloc buffers_mimalloc.c)
    target_link_libraries(blob-server-mimalloc PRIVATE ${BLOB_MIMALLOC_LIBRARY})
elseif(NOT RMH_SANITIZE)
    message(WARNING "The contender blob-server-mimalloc will be skipped: mimalloc is missing or old")
endif()

rmh_add_test(NAME blob_take_turns LABELS bench remote TIMEOUT 120
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-turns $<TARGET_FILE_DIR:blob-client>)

rmh_add_test(NAME replay_recorded LABELS bench remote TIMEOUT 120
             COMMAND ${PROJECT_SOURCE_DIR}/bench/tests/recorded.sh $<TARGET_FILE:rmh-bench>
                     ${PROJECT_SOURCE_DIR}/examples/blobstore/demo $<TARGET_FILE_DIR:blob-client>)
