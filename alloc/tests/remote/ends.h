/*
 * Ends: an owner and its peer in one process, each with a context and a worker of its own. So a
 * test decides which of them makes progress, and when. UCX_TLS chooses the transport.
 */
#ifndef RMH_TEST_ENDS_H
#define RMH_TEST_ENDS_H

#include <rmaheap_remote.h>

#include "support/endpoint.h"
#include "support/fixture.h"

typedef struct ends {
    rmh_heap_t *heap;
    ucp_worker_h owner;
    rmh_peer_t *peer;

    rmh_heap_t *other_heap; /* only for its context */
    ucp_worker_h worker;
    ucp_ep_h endpoint; /* the test makes it, and then calls ends_introduce() */
    rmh_remote_t *remote;
} ends_t;

/* A zeroed block on loan. */
struct lent {
    uint64_t *words;
    rmh_descriptor_t descriptor;
};

ends_t ends_open(rmh_heap_t *heap, ucp_context_h context, size_t max_loans);
void ends_introduce(ends_t *ends);

/* Leaves the heap, which must be sound. */
void ends_close(ends_t *ends);

void ends_progress(const ends_t *ends);

/* Progresses both until the request has ended, which it must do well. */
void ends_await(const ends_t *ends, ucs_status_ptr_t request);
void ends_flush(const ends_t *ends);

/* Carries all the news, and all the acks. */
void ends_sync(const ends_t *ends);

/* Carries the news too. */
struct lent ends_lend(const ends_t *ends, size_t size);

/* These progress both for as long as the call says RMH_ERR_AGAIN. */
rmh_target_t ends_resolve(const ends_t *ends, const struct lent *block);
void ends_free(const ends_t *ends, const struct lent *block);

#endif
