/*
 * Group: how ranks reach one verdict.
 *
 * Each step of a collective call ends in a vote, which every rank sees whole. Ranks branch only
 * on what a vote has shown them, so they make the same allgathers, whatever fails on one of them.
 */
#ifndef ALLOC_GROUP_H
#define ALLOC_GROUP_H

#include <rmaheap_symmetric.h>

enum collective {
    COLLECTIVE_CREATE = 1,
    COLLECTIVE_DESTROY,
    COLLECTIVE_ALLOC,
    COLLECTIVE_REALLOC,
    COLLECTIVE_FREE,
    COLLECTIVE_GROW,
    COLLECTIVE_BARRIER,
};

/* The wire format. A rank with another byte order shows as one with another version. */
struct vote {
    uint64_t version;
    uint64_t collective;   /* must be the same on every rank; 0 in a call's later steps */
    uint64_t arguments[7]; /* must be the same on every rank */
    uint64_t status;
    uint64_t values[2]; /* for the other ranks to read */
};

struct group {
    int rank;
    int ranks;
    rmh_allgather_fn *allgather;
    void *context;
    struct ucp_worker *worker; /* to progress while waiting; may be NULL */
    struct vote *votes;        /* the latest, by rank */
    rmh_status_t broken;       /* what a failed allgather returned; it is never called again */
};

/* One message from each rank. */
struct messages {
    char *bytes; /* the caller frees it */
    size_t stride;
};

rmh_status_t group_open(struct group *group, const rmh_symmetric_config_t *config);
void group_close(struct group *group);

/* Collective. Returns RMH_ERR_INVALID if the ranks differ in call or arguments, and otherwise the
 * status and error message of the first rank that failed, if any did. */
rmh_status_t group_vote(struct group *group, struct vote vote);

static inline rmh_status_t group_agree(struct group *group, rmh_status_t status)
{
    return group_vote(group, (struct vote){.status = status});
}

/* Agrees on `status`, then gathers messages of any length. Each vote's first value is a length. */
rmh_status_t group_exchange(struct group *group, rmh_status_t status, const void *mine,
                            size_t length, struct messages *all);

static inline const void *message_from(struct messages all, int rank)
{
    return all.bytes + (size_t)rank * all.stride;
}

/* Zeroed memory with an item for each rank. On failure, returns NULL and sets `status`. */
void *group_table(const struct group *group, size_t item_bytes, rmh_status_t *status);

/* Endpoints: this rank's worker, and its endpoint to every rank, itself included. */

struct endpoints {
    struct ucp_worker *worker;
    struct ucp_ep **endpoints;
};

/* Both are collective. Close the endpoints even if opening them has failed. */
rmh_status_t endpoints_open(struct endpoints *endpoints, struct group *group,
                            struct ucp_context *context);
void endpoints_close(struct endpoints *endpoints, struct group *group);

/* Returns once this rank's transfers have arrived. */
rmh_status_t endpoints_flush(const struct endpoints *endpoints);

#endif
