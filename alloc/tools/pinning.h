/*
 * Pinning: the locked memory that a heap needs. The kernel charges every registration in full, and
 * UCX registers each pool on every NIC that it uses: twice, with relaxed ordering.
 */
#ifndef TOOLS_PINNING_H
#define TOOLS_PINNING_H

#include <stdbool.h>
#include <stddef.h>

/* A connected worker's queues and buffers, for each registration: as measured on Soft-RoCE. */
#define WORKER_BYTES ((size_t)48 << 20)

enum {
    DOMAINS_MAX = 256
};

/* Starts zeroed. */
struct nics {
    size_t count;
    bool seen[DOMAINS_MAX];
};

/* Takes a "resource" line of ucp_context_print_info(). Ports of one NIC share its registrations. */
void pinning_note_resource(struct nics *nics, const char *line);

/* Whether UCX would choose it, by its settings and the processor. `root` is "" except in tests. */
bool pinning_is_relaxed(const char *root);

/* How often each byte is charged: as a trial of `registered` bytes shows, if it pinned them. */
size_t pinning_charges(size_t nics, bool relaxed, size_t registered, size_t pinned);

/* SIZE_MAX if it is too large to count. */
size_t pinning_need(size_t charges, size_t heap_bytes, size_t workers);

#endif
