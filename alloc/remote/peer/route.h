/*
 * Route: a table's way to the owner, by a UCX endpoint (backends/ucx) or by another transport.
 * The table and the borrower keep the rules, and a route only opens keys and writes words.
 */
#ifndef ALLOC_ROUTE_H
#define ALLOC_ROUTE_H

#include "alloc/base/error.h"
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"

/* One of the owner's keys, as UCX needs it. Zeroed, it stands for none. */
struct key {
    struct ucp_rkey *rkey;
    unsigned char *pointer; /* to `base` in this process, or NULL */
    uint64_t base;
    unsigned char *packed; /* until `rkey` is final */
    size_t packed_length;
    struct ucp_rkey *early; /* what served until then */
};

/* Writes the words of one ring, which are named by their index. */
struct writer {
    /*
     * With `ordered`, the word lands after every write and atomic that has completed on the route.
     * `*taken` says whether it will land. If so, RMH_ERR_AGAIN means that a flush would not yet
     * cover it, and `repeat` gives the answer anew.
     */
    rmh_status_t (*write)(struct writer *writer, size_t index, uint64_t word, bool ordered,
                          bool *taken);
    rmh_status_t (*repeat)(struct writer *writer, size_t index);

    /* Does not wait. Words that are under way keep what they need until they land. */
    void (*close)(struct writer *writer);
};

struct route {
    size_t registration; /* of the owner's, that it leads to; or ANY_REGISTRATION */
    uint32_t kind;

    /* NULL on a route whose keys are plain numbers. After a failure to open, the key is zeroed. */
    rmh_status_t (*open_state)(struct route *route, const struct listed_key *listed,
                               struct key *key);
    rmh_status_t (*use_key)(struct route *route, struct key *key); /* while it is still packed */
    void (*close_key)(const struct key *key);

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
