/*
 * Interposition: counts one thread's calls to locks and to UCX's memory functions.
 *
 * A program that links interpose.c defines those functions itself, so the dynamic linker sends
 * every library's calls here first. Each call is then passed on unchanged.
 */
#ifndef RMH_TEST_INTERPOSE_H
#define RMH_TEST_INTERPOSE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct outside_calls {
    size_t locks;
    size_t ucx; /* all of the kinds below, and queries */
    size_t maps;
    size_t unmaps;
    size_t key_packs;
    size_t key_releases;
} outside_calls_t;

extern _Thread_local outside_calls_t outside_calls;

/* While set, ucp_mem_map fails as it does on a NIC past RLIMIT_MEMLOCK. */
extern _Thread_local bool refuse_ucp_mem_map;

/* While set, ucp_rkey_pack fails. */
extern _Thread_local bool refuse_ucp_rkey_pack;

#endif
