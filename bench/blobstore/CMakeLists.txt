# The blob server on other allocators, for the end-to-end rows.
function(add_blob_server name)
    add_executable(blob-server-${name} ../harness/fail.c ../harness/source.c unmaintained.c
                   ${ARGN})
    target_include_directories(blob-server-${name} PRIVATE ..)
    target_link_libraries(blob-server-${name} PRIVATE blob-server-core rmaheap::rmaheap)
    foreach(transport tcp shm)
        # Enough buffers that a client's keys age out when each has its own.
        rmh_add_test(NAME blob_${name}_${transport} LABELS bench remote TIMEOUT 120
                     COMMAND ${PROJECT_SOURCE_DIR}/examples/blobstore/demo
                             $<TARGET_FILE_DIR:blob-client> --transport ${transport}
                             --server $<TARGET_FILE:blob-server-${name}>
                             --threads 1 --operations 500 --keys 64)
    endforeach()
endfunction()

add_blob_server(register-each buffers_register_each.c)

find_library(JEMALLOC_LIBRARY libjemalloc.so.2)
if(JEMALLOC_LIBRARY AND NOT RMH_SANITIZE)
    add_blob_server(jemalloc buffers_jemalloc.c ../contenders/jemalloc_hooks.c ../harness/keymap.c)
    target_link_libraries(blob-server-jemalloc PRIVATE ${JEMALLOC_LIBRARY})
else()
    message(STATUS "jemalloc is missing or a sanitizer is on: blob-server-jemalloc is left out")
endif()

rmh_add_test(NAME replay_recorded LABELS bench remote TIMEOUT 120
             COMMAND ${PROJECT_SOURCE_DIR}/bench/tests/recorded.sh $<TARGET_FILE:rmh-bench>
                     ${PROJECT_SOURCE_DIR}/examples/blobstore/demo $<TARGET_FILE_DIR:blob-client>)
