/* The route over a transport of the caller's, which keeps each write in order by itself. */
#include "alloc/base/sized.h"
#include "alloc/memory/provider.h"
#include "alloc/remote/peer/route.h"

#include <stdlib.h>

/* A table has one ring at most, so its writer is part of the route. */
struct transport_route {
    struct route route;
    struct writer writer;
    rmh_transport_t transport;
    uint64_t ring_address;
    uint64_t ring_key;
};

static rmh_status_t write_word(struct writer *writer, size_t index, uint64_t word, bool ordered,
                               bool *taken)
{
    (void)ordered;
    const struct transport_route *self =
        (void *)((char *)writer - offsetof(struct transport_route, writer));
    struct callback callback = callback_enter();
    rmh_status_t status = self->transport.write(
        self->transport.context, self->ring_address + index * sizeof word, self->ring_key, word);
    *taken = status == RMH_OK;
    struct cause cause;
    if (!callback_leave(callback, status, &cause)) {
        return status;
    }
    return fail(status,
                cause.error_number ? "cannot write a free to the owner: {text} ({errno})"
                                   : "cannot write a free to the owner: {text}",
                cause_text(cause, status), cause.error_number);
}

static void close_writer(struct writer *writer)
{
    (void)writer;
}

static rmh_status_t open_writer(struct route *route, const struct ring *ring,
                                const struct listed_key *key, struct writer **writer)
{
    expects(key->kind == route->kind);
    (void)ring;
    struct transport_route *self = (struct transport_route *)route;
    self->ring_address = key->remote_base;
    self->ring_key = key->remote_key;
    *writer = &self->writer;
    return RMH_OK;
}

static void close_route(struct route *route)
{
    struct transport_route *self = (struct transport_route *)route;
    if (self->transport.close) {
        struct callback callback = callback_enter();
        self->transport.close(self->transport.context);
        callback_leave_void(callback);
    }
    free(self);
}

rmh_status_t rmh_remote_create_on(const rmh_transport_t *transport, rmh_remote_t **remote)
{
    if (!remote) {
        return fail_null("rmh_remote_create_on", "remote");
    }
    *remote = NULL;
    if (!transport) {
        return fail_null("rmh_remote_create_on", "transport");
    }
    rmh_transport_t copy;
    rmh_status_t status = sized_read("rmh_transport_t", &copy, sizeof copy, transport);
    if (status != RMH_OK) {
        return status;
    }
    if (!copy.write || copy.kind == RMH_KIND_LOCAL || copy.registration >= RMH_REGISTRATIONS_MAX) {
        return fail(
            RMH_ERR_INVALID,
            "the transport needs a write function, a kind, and a registration below {count}",
            RMH_REGISTRATIONS_MAX);
    }
    struct transport_route *self = malloc(sizeof *self);
    if (!self) {
        return fail_to_create_table();
    }
    *self = (struct transport_route){
        .route = {copy.registration, copy.kind, .open_writer = open_writer, .close = close_route},
        .writer = {.write = write_word, .close = close_writer},
        .transport = copy,
    };
    status = table_create(&self->route, remote);
    if (status != RMH_OK) {
        free(self);
    }
    return status;
}
