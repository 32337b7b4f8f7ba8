# Tests of an owner and a peer, each run over TCP and over shared memory.

add_library(rmh_remote_link STATIC link.c)
target_link_libraries(rmh_remote_link PUBLIC rmh_test_support)

add_executable(remote_puppet puppet.c)
target_link_libraries(remote_puppet PRIVATE rmh_remote_link)

add_library(rmh_remote_pair STATIC pair.c)
target_link_libraries(rmh_remote_pair PUBLIC rmh_remote_link)
set(puppet $<TARGET_FILE:remote_puppet>)
if(CMAKE_CROSSCOMPILING_EMULATOR) # An emulated program can start only the host's programs.
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT emulated_puppet CONTENT "#!/bin/sh\nexec '${emulator}' '${puppet}'\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(puppet ${CMAKE_CURRENT_BINARY_DIR}/emulated_puppet)
endif()
target_compile_definitions(rmh_remote_pair PRIVATE PUPPET_PATH="${puppet}")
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

# Both ends in one process. A listener needs TCP, also where shared memory then takes over.
foreach(name ordering connecting contexts dropping)
    add_executable(remote_${name} test_${name}.c ends.c)
    target_link_libraries(remote_${name} PRIVATE rmh_test_support)
    add_dependencies(remote-tests remote_${name})
    rmh_add_test(NAME remote.${name}.tcp COMMAND remote_${name} LABELS remote TIMEOUT 60
                 ENVIRONMENT UCX_TLS=tcp)
    rmh_add_test(NAME remote.${name}.shm COMMAND remote_${name} LABELS remote TIMEOUT 60
                 ENVIRONMENT UCX_TLS=tcp,sysv,posix)
endforeach()

# UCX unmaps a file in /dev/shm in another way than System V memory.
rmh_add_test(NAME remote.dropping.posix COMMAND remote_dropping LABELS remote TIMEOUT 60
             ENVIRONMENT UCX_TLS=tcp,posix)

add_executable(remote_ring_memory test_ring_memory.c)
target_link_libraries(remote_ring_memory PRIVATE rmh_test_support)
add_dependencies(remote-tests remote_ring_memory)
rmh_add_test(NAME remote.ring_memory COMMAND remote_ring_memory LABELS remote TIMEOUT 60)

set(instrumented 0)
if(RMH_SANITIZE OR CMAKE_CROSSCOMPILING_EMULATOR)
    set(instrumented 1)
endif()
foreach(target remote_dropping remote_ring_memory)
    target_sources(${target} PRIVATE late.c)
    target_compile_definitions(${target} PRIVATE RMH_INSTRUMENTED=${instrumented})
endforeach()
