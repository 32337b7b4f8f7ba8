/*
 * Metadata for the models: pooled nodes, and tables that cost nothing until touched.
 *
 * Both last as long as the process. Neither has a lock: the model's own covers them.
 */
#ifndef BENCH_METADATA_H
#define BENCH_METADATA_H

#include "harness/fail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NODE_CHUNK_BYTES = 16 << 10
};

/* Nodes of one size. Starts zeroed. */
typedef struct nodes {
    void *spare; /* linked through their first words */
    size_t bytes;
} nodes_t;

static inline void *table_map(size_t bytes)
{
    void *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED) {
        fail("no memory for %zu bytes of metadata", bytes);
    }
    return table;
}

static inline size_t table_resident_bytes(void *table, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t pages = (bytes + page - 1) / page;
    unsigned char *resident = zeroed(pages);
    if (mincore(table, bytes, resident) != 0) {
        fail("cannot tell how much of a metadata table is resident");
    }
    size_t total = 0;
    for (size_t i = 0; i < pages; i++) {
        total += (resident[i] & 1) * page;
    }
    free(resident);
    return total;
}

static inline void nodes_give(nodes_t *nodes, void *node)
{
    memcpy(node, &nodes->spare, sizeof nodes->spare);
    nodes->spare = node;
}

/* Never NULL. The node's contents are left over from its last use. */
static inline void *nodes_take(nodes_t *nodes, size_t size)
{
    if (nodes->spare == NULL) {
        char *chunk = table_map(NODE_CHUNK_BYTES);
        nodes->bytes += NODE_CHUNK_BYTES;
        for (size_t at = size; at + size <= NODE_CHUNK_BYTES; at += size) {
            nodes_give(nodes, chunk + at);
        }
        return chunk;
    }
    void *node = nodes->spare;
    memcpy(&nodes->spare, node, sizeof nodes->spare);
    return node;
}

#endif
