/*
 * Writes to a block through a UCX endpoint that leads back to its own worker. Each call has a
 * worker to itself, so calls share nothing and need no lock.
 */
#ifndef ALLOC_UCX_LOOP_H
#define ALLOC_UCX_LOOP_H

#include <rmaheap.h>

#include <ucp/api/ucp.h>

/* A NULL `from` writes zeros. The bytes have arrived when it returns. */
ucs_status_t ucx_loop_write(ucp_context_h context, const rmh_block_t *to, const void *from,
                            size_t length);

#endif
