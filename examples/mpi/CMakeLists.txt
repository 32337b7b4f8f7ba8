if(NOT RMH_MPI_FOUND)
    return()
endif()

add_executable(hash_table hash_table.c)
target_link_libraries(hash_table PRIVATE rmaheap::rmaheap PkgConfig::RMH_MPI)

# hash_table fails unless every rank reads the right sum for every key.
rmh_add_mpi_test(hash_table $<TARGET_FILE:hash_table>)
