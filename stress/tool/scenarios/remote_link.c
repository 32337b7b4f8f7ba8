#include "remote_link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

enum {
    SHORT_NAP_US = 10,
    LONG_NAP_US = 10000
};

/* The owner's first message. The address of its UCX worker follows. */
struct handshake {
    uint64_t tcp_only;
    uint64_t address_length;
};

static const ucp_request_param_t defaults;

void require_ucx(ucs_status_t status, const char *action)
{
    if (status != UCS_OK) {
        fault("UCX could not %s: %s", action, ucs_status_string(status));
    }
}

static void start_worker(struct link *link, ucp_context_h context)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    require_ucx(ucp_worker_create(context, &params, &link->worker), "create a worker");
}

void link_send(const struct link *link, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            send(link->channel, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            fault("the other process has gone");
        }
    }
}

/* Yielding instead would cost a whole time slice on a busy machine. */
static void nap(int channel, long microseconds)
{
    ppoll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1,
          &(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

void link_progress(const struct link *link)
{
    if (ucp_worker_progress(link->worker) == 0) {
        nap(-1, SHORT_NAP_US);
    }
}

static void pass_time(const struct link *link)
{
    if (!link->worker || ucp_worker_progress(link->worker) == 0) {
        nap(link->channel, link->serves ? SHORT_NAP_US : LONG_NAP_US);
    }
}

void link_receive(const struct link *link, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = recv(link->channel, (char *)bytes + done, length - done, MSG_DONTWAIT);
        if (count > 0) {
            done += (size_t)count;
        } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
            pass_time(link);
        } else {
            fault("the other process has gone");
        }
    }
}

void link_answer(const struct link *link)
{
    link_send(link, "", 1);
}

void link_await_answer(const struct link *link)
{
    char answer;
    link_receive(link, &answer, sizeof answer);
}

static ucp_context_h open_context(bool tcp_only)
{
    ucp_config_t *config;
    require_ucx(ucp_config_read(NULL, NULL, &config), "read its settings");
    if (!getenv("UCX_NET_DEVICES")) {
        require_ucx(ucp_config_modify(config, "NET_DEVICES", "lo"), "keep to loopback");
    }
    if (tcp_only) {
        require_ucx(ucp_config_modify(config, "TLS", "tcp"), "keep to TCP");
    }
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_RMA};
    ucp_context_h context;
    require_ucx(ucp_init(&params, config, &context), "open the peer's context");
    ucp_config_release(config);
    return context;
}

void *link_receive_bytes(const struct link *link, size_t length)
{
    void *bytes = must_calloc(length, 1);
    link_receive(link, bytes, length);
    return bytes;
}

void link_finish(const struct link *link, ucs_status_ptr_t request, const char *action)
{
    while (request_pending(request)) {
        link_progress(link);
    }
    require_ucx(request_end(request), action);
}

bool link_may_choose_tcp(void)
{
    const char *devices = getenv("UCX_NET_DEVICES");
    return (!devices || strcmp(devices, "lo") == 0) && !getenv("UCX_TLS");
}

pid_t link_start_peer(struct link *link, const scenario_t *scenario, const rmh_heap_t *heap,
                      bool tcp_only)
{
    pid_t peer = spawn_peer(scenario, &link->channel);
    link->serves = true;
    start_worker(link, rmh_heap_ucp_context(heap));

    ucp_address_t *address;
    size_t length;
    require_ucx(ucp_worker_get_address(link->worker, &address, &length), "give its address");
    link_send(link, &(struct handshake){tcp_only, length}, sizeof(struct handshake));
    link_send(link, address, length);
    ucp_worker_release_address(link->worker, address);
    link_await_answer(link);
    return peer;
}

void link_flush(const struct link *link)
{
    link_finish(link, ucp_ep_flush_nbx(link->endpoint, &defaults), "flush");
}

void link_join(struct link *link)
{
    struct handshake handshake;
    link_receive(link, &handshake, sizeof handshake);
    link->context = open_context(handshake.tcp_only);
    start_worker(link, link->context);
    void *address = link_receive_bytes(link, handshake.address_length);
    require_ucx(endpoint_connect(link->worker, address, &link->endpoint), "connect to the owner");
    free(address);
    link_flush(link);
    link_answer(link);
}

void link_leave(const struct link *link)
{
    link_finish(link, ucp_ep_close_nbx(link->endpoint, &defaults), "disconnect");
    ucp_worker_destroy(link->worker);
    ucp_cleanup(link->context);
    link_answer(link);
}
