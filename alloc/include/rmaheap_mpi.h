/* Runs a symmetric heap over an MPI communicator. All inline: the library does not link to MPI. */
#ifndef RMAHEAP_MPI_H
#define RMAHEAP_MPI_H

#include <rmaheap_symmetric.h>

#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <ucp/api/ucp.h>

/* An rmh_allgather_fn whose context points to an MPI_Comm. It yields the core while it waits. */
static inline rmh_status_t rmh_mpi_allgather(void *context, const void *mine, void *all,
                                             size_t length, struct ucp_worker *worker)
{
    if (length > INT_MAX) {
        return RMH_ERR_TOO_BIG;
    }
    MPI_Request request;
    int done = 0;
    int result = MPI_Iallgather(mine, (int)length, MPI_BYTE, all, (int)length, MPI_BYTE,
                                *(MPI_Comm *)context, &request);
    while (result == MPI_SUCCESS && !done) {
        result = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!done && !(worker && ucp_worker_progress(worker))) {
            sched_yield();
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test has ended the request */
    return result == MPI_SUCCESS ? RMH_OK : RMH_ERR_IO;
}

/* A configuration for the ranks of `*communicator`, which must outlive the symmetric heap. */
static inline rmh_symmetric_config_t rmh_mpi_config(MPI_Comm *communicator)
{
#ifdef __cplusplus
    rmh_symmetric_config_t config = {};
#else
    rmh_symmetric_config_t config = {0};
#endif
    config.struct_size = sizeof config;
    config.allgather = rmh_mpi_allgather;
    config.allgather_context = communicator;
    MPI_Comm_rank(*communicator, &config.rank);
    MPI_Comm_size(*communicator, &config.ranks);
    return config;
}

#endif
