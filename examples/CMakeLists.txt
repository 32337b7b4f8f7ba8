add_executable(hello hello.c)
target_link_libraries(hello PRIVATE rmaheap::rmaheap PkgConfig::RMH_UCX)

# hello fails unless the peer reads what the owner wrote.
rmh_add_test(NAME hello_tcp COMMAND hello LABELS remote ENVIRONMENT UCX_TLS=tcp)
rmh_add_test(NAME hello_shm COMMAND hello LABELS remote ENVIRONMENT UCX_TLS=sysv,posix)

add_subdirectory(blobstore)
