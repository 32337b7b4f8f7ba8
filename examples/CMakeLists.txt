add_executable(pinned_provider pinned_provider.c)
target_link_libraries(pinned_provider PRIVATE rmaheap::rmaheap)
rmh_add_test(NAME pinned_provider COMMAND pinned_provider LABELS unit)

add_executable(restart restart.c)
target_link_libraries(restart PRIVATE rmaheap::rmaheap)
rmh_add_test(NAME restart COMMAND restart LABELS unit)

add_subdirectory(verbs)
add_subdirectory(fabric)
add_subdirectory(io_uring)

if(NOT RMH_WITH_UCX)
    return()
endif()

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE rmaheap::rmaheap PkgConfig::RMH_UCX)

# hello fails unless the peer reads what the owner wrote.
rmh_add_test(NAME hello_tcp COMMAND hello LABELS remote ENVIRONMENT UCX_TLS=tcp)
rmh_add_test(NAME hello_shm COMMAND hello LABELS remote ENVIRONMENT UCX_TLS=sysv,posix)

add_executable(embedding embedding.c)
target_link_libraries(embedding PRIVATE rmaheap::rmaheap PkgConfig::RMH_UCX)

# embedding fails unless every byte comes back, across growth and trim.
rmh_add_test(NAME embedding_tcp COMMAND embedding LABELS remote TIMEOUT 60 ENVIRONMENT UCX_TLS=tcp)
rmh_add_test(NAME embedding_shm COMMAND embedding LABELS remote TIMEOUT 60
             ENVIRONMENT UCX_TLS=sysv,posix)

add_executable(cache_server cache_server.c)
target_link_libraries(cache_server PRIVATE rmaheap::rmaheap PkgConfig::RMH_UCX)

# cache_server fails unless every byte comes back, from one block and from pieces.
rmh_add_test(NAME cache_server_tcp COMMAND cache_server LABELS remote TIMEOUT 60
             ENVIRONMENT UCX_TLS=tcp)
rmh_add_test(NAME cache_server_shm COMMAND cache_server LABELS remote TIMEOUT 60
             ENVIRONMENT UCX_TLS=sysv,posix)

add_subdirectory(blobstore)
add_subdirectory(mpi)
