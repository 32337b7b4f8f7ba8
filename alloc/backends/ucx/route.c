/* The route over a UCX endpoint. */
#include <rmaheap_ucx.h>

#include "alloc/backends/ucx/writer.h"

#include <stdlib.h>

struct ucx_route {
    struct route route;
    struct connection connection;
};

static const struct connection *connection_of(const struct route *route)
{
    return &((const struct ucx_route *)route)->connection;
}

static rmh_status_t open_state(struct route *route, const struct listed_key *listed,
                               struct key *key)
{
    return listed->packed_length != 0 ? key_open(key, connection_of(route), listed) : RMH_OK;
}

static rmh_status_t use_key(struct route *route, struct key *key)
{
    return key_make_usable(key, connection_of(route));
}

static rmh_status_t open_writer(struct route *route, const struct ring *ring,
                                const struct listed_key *key, struct writer **writer)
{
    if (key->packed_length == 0) {
        return fail(RMH_ERR_INVALID, "the news is malformed: its ring has no packed key");
    }
    return writer_open(connection_of(route), ring, key, writer);
}

static void close_route(struct route *route)
{
    connection_close(connection_of(route));
    free(route);
}

static rmh_status_t create(const char *call, ucp_worker_h worker, ucp_ep_h endpoint,
                           size_t registration, rmh_remote_t **remote)
{
    if (!remote) {
        return fail_null(call, "remote");
    }
    *remote = NULL;
    if (!worker || !endpoint) {
        return fail_null(call, worker ? "endpoint" : "worker");
    }
    struct ucx_route *made = malloc(sizeof *made);
    if (!made) {
        return fail_to_create_table();
    }
    *made = (struct ucx_route){
        {registration, RMH_KIND_UCX, open_state, use_key, key_close, open_writer, close_route},
        connection_open(endpoint)};
    rmh_status_t status = table_create(&made->route, remote);
    if (status != RMH_OK) {
        close_route(&made->route);
    }
    return status;
}

rmh_status_t rmh_remote_create(struct ucp_worker *worker, struct ucp_ep *endpoint,
                               rmh_remote_t **remote)
{
    return create("rmh_remote_create", worker, endpoint, ANY_REGISTRATION, remote);
}

rmh_status_t rmh_ucx_remote_create(struct ucp_worker *worker, struct ucp_ep *endpoint,
                                   size_t registration, rmh_remote_t **remote)
{
    if (remote && registration >= RMH_REGISTRATIONS_MAX) {
        *remote = NULL;
        return fail(RMH_ERR_INVALID, "the registration is {count}: it must be below {count}",
                    registration, RMH_REGISTRATIONS_MAX);
    }
    return create("rmh_ucx_remote_create", worker, endpoint, registration, remote);
}
