/*
 * Jobs: the workload on several threads, each with a connection and a seed of its own.
 *
 * All connections are open before the clock starts.
 */
#ifndef BLOB_JOBS_H
#define BLOB_JOBS_H

#include "client/workload.h"

/* Prints the seed and the totals. False, with the cause on stderr, if any job failed. */
bool jobs_run(ucp_context_h context, const struct sockaddr_in *server, size_t threads,
              const workload_t *workload);

#endif
