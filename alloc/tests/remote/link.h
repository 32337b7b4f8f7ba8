/*
 * Link: the socket between the two test processes, and the orders that cross it.
 *
 * Whoever waits for a message progresses its worker, so transfers that need their target finish.
 */
#ifndef RMH_TEST_LINK_H
#define RMH_TEST_LINK_H

#include <rmaheap_remote.h>
#include <ucp/api/ucp.h>

#include "support/check.h"

enum verb {
    ORDER_APPLY,    /* takes the news in `bytes`, and answers with the ack */
    ORDER_RESOLVE,  /* answers with the address in `value` */
    ORDER_PUT,      /* writes the byte `value` over the range */
    ORDER_GET,      /* answers with the range's bytes */
    ORDER_ADD,      /* adds `value` atomically, and answers with the word as it was */
    ORDER_STORE,    /* as a put, by the direct pointer; RMH_ERR_UNSUPPORTED if there is none */
    ORDER_FREE,     /* answers once the free has arrived */
    ORDER_SCRIBBLE, /* writes `bytes` at the address `value`, by the key in `key` */
    ORDER_OFFER,    /* fills a block of its own with the byte `value`; answers with its key */
    ORDER_QUIT,
};

/* An order, and then the answer to it. */
struct message {
    enum verb verb;
    rmh_status_t status;
    rmh_descriptor_t descriptor;
    size_t offset;
    size_t length;
    uint64_t value;
    unsigned char key[512];
    unsigned char bytes[RMH_NEWS_BYTES];
};

struct link {
    int socket;
    ucp_worker_h worker;
    ucp_ep_h endpoint;
};

/* Both processes call it. Each gets a worker, and an endpoint to the other. */
void link_open(struct link *link, int socket, ucp_context_h context);
void link_close(struct link *link);

void link_send(const struct link *link, const struct message *message);
void link_receive(const struct link *link, struct message *message);

/* Progresses the worker, and lets the other process run if there was nothing to do. */
void link_progress(const struct link *link);

/* Waits for what a ucp_*_nbx call returned, which must succeed. */
void link_await(const struct link *link, ucs_status_ptr_t request);
void link_flush(const struct link *link);

#endif
