#include "link.h"
#include "support/endpoint.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    NAP_NS = 100 * 1000
};

static void send_address(const struct link *link)
{
    ucp_address_t *address;
    struct message message = {0};
    require(ucp_worker_get_address(link->worker, &address, &message.length) == UCS_OK);
    require(message.length <= sizeof message.bytes);
    memcpy(message.bytes, address, message.length);
    ucp_worker_release_address(link->worker, address);
    link_send(link, &message);
}

void link_open(struct link *link, int socket, ucp_context_h context)
{
    link->socket = socket;
    link->worker = worker_open(context);
    send_address(link);

    struct message other;
    link_receive(link, &other);
    require(endpoint_connect(link->worker, other.bytes, &link->endpoint) == UCS_OK);

    /* Neither goes on until both are connected, so a test may then stop the other process. */
    link_flush(link);
    link_send(link, &other);
    link_receive(link, &other);
}

void link_close(struct link *link)
{
    ucp_worker_destroy(link->worker);
    close(link->socket);
}

void link_send(const struct link *link, const struct message *message)
{
    require(send(link->socket, message, sizeof *message, MSG_NOSIGNAL) == sizeof *message);
}

void link_receive(const struct link *link, struct message *message)
{
    ssize_t count;
    while ((count = recv(link->socket, message, sizeof *message, MSG_DONTWAIT)) < 0) {
        require(errno == EAGAIN || errno == EINTR);
        link_progress(link);
    }
    bool other_process_lives = count == sizeof *message;
    require(other_process_lives);
}

void link_progress(const struct link *link)
{
    if (ucp_worker_progress(link->worker) == 0) {
        ppoll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1,
              &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

void link_await(const struct link *link, ucs_status_ptr_t request)
{
    while (request_pending(request)) {
        link_progress(link);
    }
    require(request_end(request) == UCS_OK);
}

void link_flush(const struct link *link)
{
    link_await(link, ucp_ep_flush_nbx(link->endpoint, &(ucp_request_param_t){0}));
}
