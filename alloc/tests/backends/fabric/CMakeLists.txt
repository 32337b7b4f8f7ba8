set(fabric ${PROJECT_SOURCE_DIR}/alloc/backends/fabric)
set(cuda ${PROJECT_SOURCE_DIR}/alloc/backends/cuda)

add_executable(fabric_modes test_modes.c mock.c)
add_executable(fabric_processes test_processes.c port.c puppet.c)

# It has the kind's sources in it, so that it can stand in for fi_version and the CUDA driver.
add_executable(fabric_providers test_providers.c mock.c ${fabric}/registration.c
               ${fabric}/providers.c ${cuda}/context.c)

# Loopback only, small buffers, and no signal handlers from the PSM library that libfabric may load.
set(environment FI_PROVIDER=tcp,ofi_rxm,shm FI_TCP_IFACE=lo FI_OFI_RXM_BUFFER_SIZE=512
                IPATH_NO_BACKTRACE=1)

foreach(name modes providers processes)
    target_include_directories(fabric_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(fabric_${name} PRIVATE rmaheap::fabric PkgConfig::CMOCKA)
    rmh_add_test(NAME fabric.${name} COMMAND fabric_${name} LABELS libfabric TIMEOUT 120
                 ENVIRONMENT ${environment})
endforeach()
