/*
 * rmaheap's remote half: how peers address, follow and free a heap's blocks. See docs/remote.md.
 *
 * The process with the heap is the owner, and keeps an rmh_peer_t for each process that it serves.
 * That process keeps an rmh_remote_t for its endpoint to the owner. The application carries the
 * bytes between them, reliably and in order; all of them are checked on arrival.
 *
 * One thread at a time may use an rmh_peer_t or an rmh_remote_t. Calls on the heap may overlap it.
 */
#ifndef RMAHEAP_REMOTE_H
#define RMAHEAP_REMOTE_H

#include <rmaheap.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct ucp_ep;     /* what a ucp_ep_h points to */
struct ucp_rkey;   /* ucp_rkey_h */
struct ucp_worker; /* ucp_worker_h */

typedef struct rmh_peer rmh_peer_t;
typedef struct rmh_remote rmh_remote_t;

enum {
    RMH_DESCRIPTOR_BYTES = 48,
    RMH_NEWS_BYTES = 4096, /* a buffer of this size always takes some of the news */
    RMH_ACK_BYTES = 32,
};

/* Names a block or a part of one. The bytes are the wire format, and mean the same on any host. */
typedef struct rmh_descriptor {
    unsigned char bytes[RMH_DESCRIPTOR_BYTES];
} rmh_descriptor_t;

/* On the owner. */

/* Describes `length` bytes at `address`, all inside one live block. Wait-free; no UCX call. */
rmh_status_t rmh_describe(const rmh_heap_t *heap, const void *address, size_t length,
                          rmh_descriptor_t *descriptor);

/*
 * `max_loans` is the most blocks that the peer may hold on loan at once, and may be 0. Loans take a
 * ring, and are RMH_ERR_UNSUPPORTED if the provider neither gives nor adopts the host's memory.
 */
rmh_status_t rmh_peer_add(rmh_heap_t *heap, size_t max_loans, rmh_peer_t **peer);

/*
 * The same for a peer that is sent the keys of the heap's `registrations` instead of UCX's: a bit
 * for each, or RMH_ALL_REGISTRATIONS. Under RMH_NO_UCX, rmh_peer_add does this with all of them.
 */
rmh_status_t rmh_peer_add_with(rmh_heap_t *heap, uint64_t registrations, size_t max_loans,
                               rmh_peer_t **peer);

/*
 * Forgets a peer, and frees what it held on loan, which it must no longer read or write. A free of
 * its that arrives later is harmless. Destroying the heap drops the peers that are left.
 */
void rmh_peer_drop(rmh_peer_t *peer);

/*
 * Writes the next message about pools that have come or gone, or sets `length` to 0 if there is
 * none, which is cheap. Send them all before a descriptor that may need them.
 */
rmh_status_t rmh_peer_news(rmh_peer_t *peer, void *buffer, size_t capacity, size_t *length);

/* Takes the peer's answer to news, and deregisters the retired pools that now no peer knows. */
rmh_status_t rmh_peer_acknowledge(rmh_peer_t *peer, const void *ack, size_t length);

/*
 * Hands the caller's reference to the block that starts at `address` over to the peer, which ends
 * it with rmh_remote_free; the caller must not free it too. RMH_ERR_FULL if the peer holds
 * max_loans already.
 */
rmh_status_t rmh_lend(rmh_peer_t *peer, void *address, size_t length, rmh_descriptor_t *descriptor);

/* RMH_OK if the peer has freed the block that rmh_lend gave it, and RMH_ERR_BUSY if not yet. */
rmh_status_t rmh_loan_ended(rmh_peer_t *peer, const rmh_descriptor_t *descriptor);

/*
 * Frees the blocks that peers have freed, and returns how many. The heap also does so by itself
 * before it grows or fails.
 */
size_t rmh_collect(rmh_heap_t *heap);

typedef struct rmh_peer_stats {
    size_t struct_size;   /* the caller sets it to sizeof(rmh_peer_stats_t) */
    size_t loans;         /* not yet collected */
    size_t retired_pools; /* that wait for this peer's acknowledgement */
    uint64_t frees;
    uint64_t refused_frees; /* repeated, forged or late */
    uint64_t refused_acks;
} rmh_peer_stats_t;

rmh_status_t rmh_peer_stats(rmh_peer_t *peer, rmh_peer_stats_t *stats);

/* On the peer. */

/* What ucp_put_nbx, ucp_get_nbx and ucp_atomic_op_nbx need. This struct will never grow. */
typedef struct rmh_target {
    uint64_t address;
    struct ucp_rkey *rkey;
    void *pointer; /* the same bytes, where this process's CPU can reach them; else NULL */
    size_t length; /* from `address` to the end of what was described or asked for */
} rmh_target_t;

/* `endpoint` belongs to `worker`, and both must outlive the table. It may still be connecting. */
rmh_status_t rmh_remote_create(struct ucp_worker *worker, struct ucp_ep *endpoint,
                               rmh_remote_t **remote);

/* A way to the owner other than UCX, such as a queue pair. One thread at a time calls it. */
typedef struct rmh_transport {
    size_t struct_size; /* sizeof(rmh_transport_t) */
    void *context;
    size_t registration; /* the index, in the owner's list, of the one that it leads to */
    uint32_t kind;       /* of that registration */

    /*
     * Starts a write of the 8 bytes of `word`, which must not overtake any write or atomic that has
     * completed on this transport. RMH_ERR_AGAIN if there is no room for it now.
     */
    rmh_status_t (*write)(void *context, uint64_t address, uint64_t key, uint64_t word);
    void (*close)(void *context); /* optional; the table's destruction calls it */
} rmh_transport_t;

/* A table whose frees go by `transport`. The owner must have used rmh_peer_add_with. After a
 * failure, `close` has not been called. */
rmh_status_t rmh_remote_create_on(const rmh_transport_t *transport, rmh_remote_t **remote);

void rmh_remote_destroy(rmh_remote_t *remote);

/*
 * Takes one message of news. If `ack_length` is then not 0, send `ack` to the owner. Transfers on
 * a pool that the news retires must have been flushed: they had to be, before the owner freed their
 * blocks. rmh_remote_free sees to that for loans.
 */
rmh_status_t rmh_remote_apply(rmh_remote_t *remote, const void *news, size_t length,
                              unsigned char ack[RMH_ACK_BYTES], size_t *ack_length);

/*
 * Resolves `length` bytes from `offset` into what a descriptor names, with bounds checked.
 * RMH_ERR_STALE if its pool has been retired, and RMH_ERR_AGAIN if the news of it has yet to come
 * or the endpoint has yet to connect.
 */
rmh_status_t rmh_resolve(rmh_remote_t *remote, const rmh_descriptor_t *descriptor, size_t offset,
                         size_t length, rmh_target_t *target);

/* What an RDMA read, write or atomic needs outside UCX. This struct will never grow. */
typedef struct rmh_keyed_target {
    uint64_t address; /* an offset, where the registration wants one */
    uint64_t key;
    size_t length;
    const void *packed; /* as in rmh_keys_t; good until its pool is retired */
    size_t packed_length;
} rmh_keyed_target_t;

/* rmh_resolve, for any of the owner's registrations whose keys this peer is sent. */
rmh_status_t rmh_resolve_key(rmh_remote_t *remote, const rmh_descriptor_t *descriptor,
                             size_t offset, size_t length, size_t registration,
                             rmh_keyed_target_t *target);

/*
 * Frees a lent block with a one-sided write. The caller's transfers on it must have completed, but
 * need no flush: the write never overtakes those of the table's endpoint. It leaves as the worker
 * is progressed; after RMH_OK, flush the endpoint to be sure that it has arrived. RMH_ERR_AGAIN
 * means progress the worker and repeat.
 */
rmh_status_t rmh_remote_free(rmh_remote_t *remote, const rmh_descriptor_t *descriptor);

/* Deferred free, on any heap and from any thread. */

/*
 * Gives up the caller's reference like rmh_free, but the block stays live until rmh_drained. Any
 * free of that reference meanwhile, deferred or not, is RMH_ERR_NOT_LIVE. Lock-free.
 */
rmh_status_t rmh_free_deferred(rmh_heap_t *heap, void *address);

/* Says that no transfer can reach the block any more, which completes one deferred free of it. */
rmh_status_t rmh_drained(rmh_heap_t *heap, void *address);

/*
 * RMH_OK: the free is complete. RMH_ERR_IO: the flush failed, so the block is still deferred; call
 * rmh_drained once the endpoint is closed.
 */
typedef void rmh_flushed_fn(void *context, void *address, rmh_status_t status);

/*
 * A deferred free that a flush of `endpoint` completes, or of all of `worker` if that is NULL.
 * After RMH_OK, `flushed` runs exactly once: before this returns, or as the worker is progressed.
 * The heap and the worker must last until then. After an error, nothing has changed.
 */
rmh_status_t rmh_free_after_flush(rmh_heap_t *heap, void *address, struct ucp_worker *worker,
                                  struct ucp_ep *endpoint, rmh_flushed_fn *flushed, void *context);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
