#include "remote_link.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

enum {
    SHORT_NAP_US = 10,
    LONG_NAP_US = 10000
};

void require_ucx(ucs_status_t status, const char *action)
{
    if (status != UCS_OK) {
        fault("UCX could not %s: %s", action, ucs_status_string(status));
    }
}

void link_start_worker(struct link *link, ucp_context_h context)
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

static uint64_t pattern_word(uint64_t seed, uint64_t index)
{
    return seed + index * UINT64_C(0x9e3779b97f4a7c15);
}

void pattern_write(uint64_t *span, uint64_t first, uint64_t count, uint64_t seed)
{
    for (uint64_t i = first; i < first + count; i++) {
        span[i] = pattern_word(seed, i);
    }
}

void pattern_check(const uint64_t *span, uint64_t first, uint64_t count, uint64_t seed,
                   const struct order *order, const char *what)
{
    for (uint64_t i = first; i < first + count; i++) {
        if (span[i] != pattern_word(seed, i)) {
            fault("%s: the word at %#" PRIx64 " is %#" PRIx64 ", not %#" PRIx64, what,
                  order->address + i * sizeof *span, span[i], pattern_word(seed, i));
        }
    }
}
