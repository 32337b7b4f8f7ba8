/* blob-server: sets the service up, runs it until a signal comes, and takes it down. */
#include "common/context.h"
#include "common/net.h"
#include "common/options.h"
#include "server/acceptor.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

typedef struct settings {
    const char *host;
    uint64_t port;
    buffers_settings_t buffers;
    uint64_t max_connections;
} settings_t;

static settings_t read_settings(int argc, char **argv)
{
    const char *mode = "store";
    settings_t settings = {
        .host = "127.0.0.1",
        .buffers = {.max_bytes = 1 << 30, .headroom_bytes = 4 << 20, .wait_ms = 250},
        .max_connections = 64};
    const option_t options[] = {
        {"--host", "IPv4 address to listen on", .text = &settings.host},
        {"--port", "port to listen on; 0 picks a free one", &settings.port, 0, UINT16_MAX, NULL},
        {"--mode", "at the cap, a store refuses writes and a cache evicts", .text = &mode},
        {"--max-bytes", "cap on registered memory", &settings.buffers.max_bytes, 1, SIZE_MAX, NULL},
        {"--headroom-bytes", "a store keeps it for overwrites; an eighth of the cap at most",
         &settings.buffers.headroom_bytes, 0, SIZE_MAX, NULL},
        {"--wait-ms", "how long a write waits for room at the cap", &settings.buffers.wait_ms, 0,
         30000, NULL},
        {"--max-connections", "most connections, and so threads, at once",
         &settings.max_connections, 1, MAX_CONNECTIONS, NULL},
        {0},
    };
    options_parse(argc, argv, "Keeps blobs that trusted clients write and read through UCX.",
                  options);
    settings.buffers.cache = strcmp(mode, "cache") == 0;
    if (!settings.buffers.cache && strcmp(mode, "store") != 0) {
        errx(EXIT_USAGE, "--mode takes store or cache, not '%s'", mode);
    }
    return settings;
}

/* Must run before any thread starts, UCX's too, so that all inherit the mask. Ends at a 0. */
static int watch_signals(const int *numbers)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (; *numbers != 0; numbers++) {
        sigaddset(&signals, *numbers);
    }
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0) {
        err(EXIT_FAILURE, "cannot watch for signals");
    }
    return fd;
}

static store_t open_store(ucp_context_h context, const settings_t *settings)
{
    store_t store = {.buffers = buffers_open(context, &settings->buffers)};
    store.index = index_create(store.buffers, settings->buffers.cache);
    if (store.buffers == NULL || store.index == NULL) {
        errx(EXIT_FAILURE, "cannot create the store");
    }
    if (settings->buffers.cache) {
        store.cache = cache_create(store.buffers, store.index, settings->buffers.wait_ms);
        if (store.cache == NULL) {
            errx(EXIT_FAILURE, "cannot create the cache");
        }
    }
    return store;
}

static service_t open_service(bool loopback, const settings_t *settings)
{
    /* Nobody reads stop_fd, so after one signal it stays readable for every thread. */
    service_t service = {.stop_fd = watch_signals((int[]){SIGINT, SIGTERM, 0}),
                         .report_fd = watch_signals((int[]){SIGUSR1, 0})};
    ucs_status_t status = context_open(loopback, &service.context);
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "cannot start UCX: %s", ucs_status_string(status));
    }
    service.store = open_store(service.context, settings);
    return service;
}

static void print_summary(const totals_t *totals, const buffers_stats_t *stats)
{
    printf("served %" PRIu64 " requests from %" PRIu64 " connections, on %zu threads at most\n",
           totals->tally.requests, totals->connections, totals->peak_threads);
    printf("freed %" PRIu64 " blocks from other threads, took back %" PRIu64 " leases\n",
           totals->tally.foreign_frees, totals->tally.leases_taken_back);
    printf("stopped with %" PRIu64 " registrations, %.1f MiB registered, %zu live blocks\n",
           stats->registrations, (double)stats->registered_bytes / (1 << 20), stats->live_blocks);
}

static bool close_service(const service_t *service, const totals_t *totals)
{
    if (service->store.cache != NULL) {
        cache_report(service->store.cache, stdout);
        cache_destroy(service->store.cache);
    }
    index_destroy(service->store.index);
    buffers_stats_t stats = buffers_stats(service->store.buffers);
    print_summary(totals, &stats);
    close(service->stop_fd);
    close(service->report_fd);
    if (!buffers_close(service->store.buffers)) {
        return false;
    }
    ucp_cleanup(service->context); /* the context outlives the heap */
    return true;
}

int main(int argc, char **argv)
{
    settings_t settings = read_settings(argc, argv);
    struct sockaddr_in address;
    if (!net_address(settings.host, (uint16_t)settings.port, &address)) {
        errx(EXIT_USAGE, "--host takes an IPv4 address, not '%s'", settings.host);
    }
    int listener = net_listen(&address);
    if (listener < 0) {
        err(EXIT_FAILURE, "cannot listen on %s:%" PRIu64, settings.host, settings.port);
    }
    service_t service = open_service(net_is_loopback(&address), &settings);
    printf("listening on %s:%d\n", settings.host, ntohs(address.sin_port));
    fflush(stdout);

    totals_t totals = acceptor_run(&service, listener, settings.max_connections);
    close(listener);
    return close_service(&service, &totals) ? EXIT_SUCCESS : EXIT_FAILURE;
}
