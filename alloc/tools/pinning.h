/*
 * Pinning: the locked memory that a heap needs. The kernel charges every registration in full, and
 * UCX registers each pool on every NIC that it uses: twice, with relaxed ordering.
 */
#ifndef TOOLS_PINNING_H
#define TOOLS_PINNING_H

#include <stdbool.h>
#include <stddef.h>

/* What a connected worker pins for queues and buffers, per registration. Measured on Soft-RoCE. */
#define WORKER_BYTES ((size_t)48 << 20)

enum {
    DOMAINS_MAX = 256
};

/* The NICs found so far, by the number of their UCX memory domain. Zero it before use. */
struct nics {
    size_t count;
    bool seen[DOMAINS_MAX];
};

/* Counts the NIC in a "resource" line of ucp_context_print_info(), once for all its ports. */
void pinning_note_resource(struct nics *nics, const char *line);

/* Whether UCX would use relaxed ordering here. `root` is "" except in tests. */
bool pinning_is_relaxed(const char *root);

/*
 * How many times each byte counts against the limit: what the trial pinned over what it registered.
 * If it pinned less than it registered, the answer is estimated from the NICs.
 */
size_t pinning_charges(size_t nics, bool relaxed, size_t registered, size_t pinned);

/* The locked bytes that a heap and its workers need, or SIZE_MAX if that overflows. */
size_t pinning_need(size_t charges, size_t heap_bytes, size_t workers);

#endif
