/*
 * Route: a table's way to the owner, by a UCX endpoint (backends/ucx) or by the caller's transport.
 * The table and the borrower keep the rules, and a route only opens keys and writes words.
 */
#ifndef ALLOC_ROUTE_H
#define ALLOC_ROUTE_H

#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"

/* One of the owner's packed keys, as a route has opened it. Zeroed, it stands for no key. */
struct unpacked_key {
    void *handle;           /* the route's own, which becomes the `rkey` of a target */
    unsigned char *pointer; /* to `base` in this process, or NULL */
    uint64_t base;
    unsigned char *packed; /* a copy of the key, kept until `handle` is final */
    size_t packed_length;
    void *early; /* a handle that served before the final one, or NULL */
};

/* Writes the words of one ring, which are named by their index. */
struct writer {
    /*
     * With `ordered`, the word lands after every write and atomic that has completed on the route.
     * `*taken` says whether it will land. If so, RMH_ERR_AGAIN means that a flush would not yet
     * cover it, and the caller asks `repeat` until it does.
     */
    rmh_status_t (*write)(struct writer *writer, size_t index, uint64_t word, bool ordered,
                          bool *taken);
    rmh_status_t (*repeat)(struct writer *writer, size_t index);

    /* Returns at once. Words that are under way keep what they need until they land. */
    void (*close)(struct writer *writer);
};

struct route {
    size_t registration; /* the index of the owner's key to use, or ANY_REGISTRATION */
    uint32_t kind;

    /* NULL on a route whose keys are plain numbers. After a failure to open, the key is zeroed. */
    rmh_status_t (*open_key)(struct route *route, const struct listed_key *listed,
                             struct unpacked_key *key);
    rmh_status_t (*use_key)(struct route *route,
                            struct unpacked_key *key); /* called only while `packed` is set */
    void (*close_key)(const struct unpacked_key *key);

    /* The writer writes only while the route lasts. */
    rmh_status_t (*open_writer)(struct route *route, const struct ring *ring,
                                const struct listed_key *key, struct writer **writer);
    void (*close)(struct route *route);
};

/* Makes a table that owns the route. After a failure the route is still the caller's. */
rmh_status_t table_create(struct route *route, rmh_remote_t **remote);

static inline rmh_status_t fail_to_create_table(void)
{
    return fail(RMH_ERR_NO_MEMORY, "cannot create a table of pools: free memory");
}

#endif
