if(RMH_SANITIZE MATCHES thread)
    target_sources(blob-server PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/software_puts.c)
endif()

foreach(transport tcp shm)
    # Small pools, so that a short run makes the heap grow many times.
    rmh_add_test(NAME blob_demo_${transport} LABELS remote TIMEOUT 120
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-demo $<TARGET_FILE_DIR:blob-client>
                         ${transport}
                 ENVIRONMENT RMH_MAX_POOL_BYTES=4194304)
    rmh_add_test(NAME blob_cache_demo_${transport} LABELS remote TIMEOUT 120
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-cache $<TARGET_FILE_DIR:blob-client>
                         ${transport})
endforeach()
rmh_add_test(NAME blob_options LABELS remote
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-options $<TARGET_FILE_DIR:blob-client>)

if(NOT CMOCKA_FOUND)
    return()
endif()

add_executable(blob-holder holder.c)
target_link_libraries(blob-holder PRIVATE blob-client-core)

add_library(blob-fixture STATIC fixture.c process.c)
target_link_libraries(blob-fixture PUBLIC blob-client-core PkgConfig::CMOCKA)
target_compile_definitions(blob-fixture PUBLIC BLOB_SERVER="$<TARGET_FILE:blob-server>"
                           BLOB_CLIENT="$<TARGET_FILE:blob-client>"
                           BLOB_HOLDER="$<TARGET_FILE:blob-holder>")

foreach(subject formats requests lifetime pressure cache cap reuse)
    add_executable(test_blob_${subject} test_${subject}.c)
    target_link_libraries(test_blob_${subject} PRIVATE blob-fixture)
    add_dependencies(test_blob_${subject} blob-server blob-client blob-holder)
endforeach()

rmh_add_test(NAME blob_formats COMMAND test_blob_formats LABELS remote)
rmh_add_test(NAME blob_pressure COMMAND test_blob_pressure LABELS remote TIMEOUT 120
             ENVIRONMENT UCX_TLS=tcp)
foreach(subject requests lifetime reuse)
    rmh_add_test(NAME blob_${subject}_tcp COMMAND test_blob_${subject} LABELS remote TIMEOUT 120
                 ENVIRONMENT UCX_TLS=tcp)
    rmh_add_test(NAME blob_${subject}_shm COMMAND test_blob_${subject} LABELS remote TIMEOUT 120
                 ENVIRONMENT UCX_TLS=sysv,posix)
endforeach()
# The other cases do not depend on the transport.
rmh_add_test(NAME blob_cache_tcp COMMAND test_blob_cache evicted_* LABELS remote TIMEOUT 120
             ENVIRONMENT UCX_TLS=tcp)
rmh_add_test(NAME blob_cache_shm COMMAND test_blob_cache LABELS remote TIMEOUT 120
             ENVIRONMENT UCX_TLS=sysv,posix)
rmh_add_test(NAME blob_cap COMMAND test_blob_cap LABELS remote TIMEOUT 120
             ENVIRONMENT UCX_TLS=tcp,sysv,posix)
