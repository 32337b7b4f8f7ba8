/* Ranks: forked processes, and an allgather over sockets. The parent never touches UCX. */
#ifndef RMH_TEST_RANKS_H
#define RMH_TEST_RANKS_H

#include <rmaheap_symmetric.h>

enum {
    RANKS = 3
};

/* Runs `body` on every rank, with a configuration that names it. Returns how many ranks failed. */
int ranks_run(void (*body)(rmh_symmetric_config_t config));

#endif
