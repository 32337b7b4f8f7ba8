/*
 * A stand-in for rmaheap's remote half, for blob servers that have no heap.
 *
 * It is linked in place of the library's calls, on both sides. The server chooses which keys the
 * client keeps unpacked: the MAX_KEYS most recently used. News is a key's place in that table and
 * then the packed key. A loan ends with a request. Both sides run on one host, in its byte order.
 */
#ifndef BENCH_BLOBSTORE_STANDIN_H
#define BENCH_BLOBSTORE_STANDIN_H

#include <rmaheap_remote.h>

enum {
    MAX_KEYS = 256,
    TAG_LOAN = 1 /* in OP_RELEASE: `lease` names a loan */
};

/* What a descriptor holds. */
typedef struct whereabouts {
    uint64_t address;
    uint64_t length;
    uint64_t key;
    uint64_t loan;
} whereabouts_t;

_Static_assert(sizeof(whereabouts_t) <= RMH_DESCRIPTOR_BYTES, "it must fit in a descriptor");

#endif
