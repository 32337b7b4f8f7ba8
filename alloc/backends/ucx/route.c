/* The route over a UCX endpoint, and the owner's keys as they are unpacked on it. */
#include "alloc/backends/ucx/route.h"

#include <rmaheap_ucx.h>

#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/log.h"
#include "atomics/sync.h"

#include <stdlib.h>

/* UCX unpacks a key without knowing its length, so zeros follow it. */
enum {
    KEY_PADDING = 32 * 1024
};

static rmh_status_t fail_to_copy(void)
{
    return fail(RMH_ERR_NO_MEMORY, "cannot copy the owner's key: free memory");
}

static rmh_status_t unpack(struct unpacked_key *key, const struct connection *connection)
{
    expects(key->packed);
    unsigned char *padded = calloc(key->packed_length + KEY_PADDING, 1);
    if (!padded) {
        return fail_to_copy();
    }
    memcpy(padded, key->packed, key->packed_length);
    ucp_rkey_h rkey;
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t status = ucp_ep_rkey_unpack(connection->endpoint, padded, &rkey);
    if (status == UCS_OK) {
        key->handle = rkey;
        key->pointer = ucx_cpu_pointer(rkey, key->base);
    }
    ucx_log_resume();
    free(padded);
    if (status != UCS_OK) {
        return fail(status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_INVALID,
                    "cannot unpack the owner's key for {hex}: {text}; the endpoint must lead to a "
                    "worker of the heap's context",
                    key->base, ucs_status_string(status));
    }
    return RMH_OK;
}

rmh_status_t key_settle(struct unpacked_key *key, const struct connection *connection)
{
    if (!key->packed) {
        return RMH_OK;
    }
    ucs_status_t state = connection_state(connection);
    if (state == UCS_INPROGRESS) {
        return fail(
            RMH_ERR_AGAIN,
            "the endpoint to the owner is still connecting: progress the worker and repeat");
    }
    if (state != UCS_OK) {
        return fail(RMH_ERR_IO, "the endpoint to the owner has failed to connect: {text}",
                    ucs_status_string(state));
    }
    rmh_status_t status = unpack(key, connection);
    if (status == RMH_OK) {
        free(key->packed);
        key->packed = NULL;
    }
    return status;
}

rmh_status_t key_open(struct unpacked_key *key, const struct connection *connection,
                      const struct listed_key *listed)
{
    expects(listed->packed_length != 0);
    size_t length = listed->packed_length;
    *key = (struct unpacked_key){
        .base = listed->remote_base, .packed = malloc(length), .packed_length = length};
    if (!key->packed) {
        return fail_to_copy();
    }
    memcpy(key->packed, listed->packed, length);
    rmh_status_t status =
        connection_state(connection) == UCS_OK ? key_settle(key, connection) : RMH_OK;
    if (status != RMH_OK) {
        key_close(key);
        *key = (struct unpacked_key){0};
    }
    return status;
}

void key_close(const struct unpacked_key *key)
{
    if (key->early && key->early != key->handle) {
        ucp_rkey_destroy(key->early);
    }
    if (key->handle) {
        ucp_rkey_destroy(key->handle);
    }
    free(key->packed);
}

struct ucx_route {
    struct route route;
    struct connection connection;
};

static const struct connection *connection_of(const struct route *route)
{
    return &((const struct ucx_route *)route)->connection;
}

static rmh_status_t open_key(struct route *route, const struct listed_key *listed,
                             struct unpacked_key *key)
{
    return listed->packed_length != 0 ? key_open(key, connection_of(route), listed) : RMH_OK;
}

/* As key_settle(), but before UCX 1.16 a connecting endpoint gets an early handle, which works but
 * may be slow. */
static rmh_status_t use_key(struct route *route, struct unpacked_key *key)
{
    expects(key->packed);
    const struct connection *connection = connection_of(route);
    /* From 1.16, a key is tied to the transports that it was unpacked for. */
    if (connection_state(connection) != UCS_INPROGRESS || ucx_is_at_least(1, 16)) {
        return key_settle(key, connection);
    }
    rmh_status_t status = key->handle ? RMH_OK : unpack(key, connection);
    key->early = key->handle;
    return status;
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
        {registration, RMH_KIND_UCX, open_key, use_key, key_close, open_writer, close_route},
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
