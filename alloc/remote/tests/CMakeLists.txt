# Tests between two real processes, each run over TCP and over shared memory.

add_library(rmh_remote_link STATIC link.c)
target_link_libraries(rmh_remote_link PUBLIC rmh_test_support)

add_executable(remote_puppet puppet.c)
target_link_libraries(remote_puppet PRIVATE rmh_remote_link)

add_library(rmh_remote_pair STATIC pair.c)
target_link_libraries(rmh_remote_pair PUBLIC rmh_remote_link)
target_compile_definitions(rmh_remote_pair PRIVATE PUPPET_PATH="$<TARGET_FILE:remote_puppet>")
add_dependencies(rmh_remote_pair remote_puppet)

add_custom_target(remote-tests)
foreach(name transfers following draining loans garbage)
    add_executable(remote_${name} test_${name}.c)
    target_link_libraries(remote_${name} PRIVATE rmh_remote_pair)
    add_dependencies(remote-tests remote_${name})
    rmh_add_test(NAME remote.${name}.tcp COMMAND remote_${name} LABELS remote TIMEOUT 60
                 ENVIRONMENT UCX_TLS=tcp)
    rmh_add_test(NAME remote.${name}.shm COMMAND remote_${name} LABELS remote TIMEOUT 60
                 ENVIRONMENT UCX_TLS=sysv,posix)
endforeach()
