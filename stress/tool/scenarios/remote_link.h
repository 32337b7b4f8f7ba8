/*
 * The link between the owner of a heap and one peer process: a socket, and a UCX worker at each
 * end. Only the peer has an endpoint. One thread at a time may use a link.
 */
#ifndef STRESS_REMOTE_LINK_H
#define STRESS_REMOTE_LINK_H

#include "../scenario.h"
#include "support/endpoint.h"

struct link {
    int channel;
    ucp_worker_h worker;
    bool serves; /* the other side's transfers may need this worker, so it hardly sleeps */
    ucp_context_h context; /* these two are the peer's */
    ucp_ep_h endpoint;
};

/* Whether UCX is on loopback, and UCX_TLS leaves the choice of transport open. */
bool link_may_choose_tcp(void);

/* On the owner. Returns once the peer has connected. */
pid_t link_start_peer(struct link *link, const scenario_t *scenario, const rmh_heap_t *heap,
                      bool tcp_only);

/* On the peer. Both end with an answer. */
void link_join(struct link *link);
void link_leave(const struct link *link);

void link_progress(const struct link *link);
void link_finish(const struct link *link, ucs_status_ptr_t request, const char *action);
void link_flush(const struct link *link);

void link_send(const struct link *link, const void *bytes, size_t length);
void link_answer(const struct link *link);

/* These keep the worker, if there is one, going. The round's time limit ends a hang. */
void link_receive(const struct link *link, void *bytes, size_t length);
void *link_receive_bytes(const struct link *link, size_t length); /* for free() */
void link_await_answer(const struct link *link);

#endif
