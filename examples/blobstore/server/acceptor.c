#include "server/acceptor.h"

#include "common/net.h"
#include "server/report.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    RETRY_MS = 100,
    MAINTAIN_MS = 50
};

/* The thread writes `tally` and `finished`; the rest is the acceptor's. */
typedef struct seat {
    bool taken;
    atomic_bool finished;
    pthread_t thread;
    const service_t *service;
    int socket;
    tally_t tally;
} seat_t;

typedef struct acceptor {
    seat_t seats[MAX_CONNECTIONS];
    size_t limit;
    size_t threads;
    totals_t totals;
} acceptor_t;

static void *converse(void *argument)
{
    seat_t *seat = argument;
    seat->tally = conversation_run(seat->service, seat->socket);
    atomic_store(&seat->finished, true);
    return NULL;
}

static void vacate(acceptor_t *acceptor, seat_t *seat)
{
    pthread_join(seat->thread, NULL);
    seat->taken = false;
    acceptor->threads--;
    tally_t *sum = &acceptor->totals.tally;
    sum->requests += seat->tally.requests;
    sum->foreign_frees += seat->tally.foreign_frees;
    sum->leases_taken_back += seat->tally.leases_taken_back;
}

/* Also joins the threads that have finished. */
static seat_t *find_seat(acceptor_t *acceptor)
{
    seat_t *vacant = NULL;
    for (size_t i = 0; i < acceptor->limit; i++) {
        seat_t *seat = &acceptor->seats[i];
        if (seat->taken && atomic_load(&seat->finished)) {
            vacate(acceptor, seat);
        }
        if (!seat->taken) {
            vacant = seat;
        }
    }
    return vacant;
}

static bool admit(acceptor_t *acceptor, const service_t *service, int socket)
{
    seat_t *seat = find_seat(acceptor);
    if (seat == NULL) {
        return false;
    }
    *seat = (seat_t){.service = service, .socket = socket};
    if (pthread_create(&seat->thread, NULL, converse, seat) != 0) {
        return false;
    }
    seat->taken = true;
    acceptor->totals.connections++;
    if (++acceptor->threads > acceptor->totals.peak_threads) {
        acceptor->totals.peak_threads = acceptor->threads;
    }
    return true;
}

static void accept_one(acceptor_t *acceptor, const service_t *service, int listener)
{
    int socket = net_accept(listener);
    if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        warn("cannot accept a connection");
        poll(NULL, 0, RETRY_MS); /* the listener is still readable, so do not spin */
    }
    if (socket >= 0 && !admit(acceptor, service, socket)) {
        conversation_refuse(socket);
    }
}

static void report_on_signal(const service_t *service)
{
    struct signalfd_siginfo taken;
    if (read(service->report_fd, &taken, sizeof taken) > 0) {
        report_write(service->store.buffers, service->store.cache, stdout, false);
    }
}

totals_t acceptor_run(const service_t *service, int listener, size_t limit)
{
    acceptor_t acceptor = {.limit = limit};
    buffers_t *buffers = service->store.buffers;
    enum {
        STOP,
        LISTENER,
        REPORT,
        BELL,
        WATCHED
    };
    struct pollfd fds[] = {[STOP] = {.fd = service->stop_fd, .events = POLLIN},
                           [LISTENER] = {.fd = listener, .events = POLLIN},
                           [REPORT] = {.fd = service->report_fd, .events = POLLIN},
                           [BELL] = {.fd = buffers_bell(buffers), .events = POLLIN}};
    while (fds[STOP].revents == 0) {
        if (service->store.cache != NULL) {
            cache_maintain(service->store.cache);
        }
        buffers_maintain(buffers);
        if (poll(fds, WATCHED, MAINTAIN_MS) <= 0 || fds[STOP].revents != 0) {
            continue;
        }
        if (fds[LISTENER].revents != 0) {
            accept_one(&acceptor, service, listener);
        }
        if (fds[REPORT].revents != 0) {
            report_on_signal(service);
        }
    }
    buffers_stop(buffers);
    for (size_t i = 0; i < limit; i++) {
        if (acceptor.seats[i].taken) {
            vacate(&acceptor, &acceptor.seats[i]);
        }
    }
    return acceptor.totals;
}
