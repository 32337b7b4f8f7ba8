/* blob-client: reads its options, then runs the workload or sends the server a command. */
#include "client/jobs.h"
#include "common/context.h"
#include "common/net.h"
#include "common/options.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct settings {
    struct sockaddr_in server;
    uint64_t threads;
    const char *stats;
    uint64_t cap; /* 0 to leave it */
    workload_t workload;
} settings_t;

static atomic_bool stop;

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    atomic_store(&stop, true);
}

/* Stop between operations, so that there is a report. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static settings_t read_settings(int argc, char **argv)
{
    const char *host = "127.0.0.1";
    const char *repeat = "no";
    uint64_t port = 0;
    settings_t settings = {
        .threads = 4,
        .stats = "no",
        .workload = {
            .operations = 2000, .keys = 1024, .max_size = 1 << 20, .seed = 1, .stop = &stop}};
    workload_t *workload = &settings.workload;
    const option_t options[] = {
        {"--host", "the server's IPv4 address", .text = &host},
        {"--port", "the port that the server printed; required", &port, 1, UINT16_MAX, NULL},
        {"--threads", "threads, each with a connection", &settings.threads, 1, 256, NULL},
        {"--operations", "operations for each thread", &workload->operations, 1, UINT64_MAX, NULL},
        {"--warm-up", "operations for each thread before the count starts", &workload->warm_up, 0,
         UINT64_MAX, NULL},
        {"--repeat", "each-line: run and report once for each line of input", .text = &repeat},
        {"--keys", "how many keys to draw from", &workload->keys, 1, UINT64_MAX, NULL},
        {"--max-size", "bytes in the largest blob", &workload->max_size, 1, MAX_BLOB_BYTES, NULL},
        {"--seed", "seed of the workload", &workload->seed, 0, UINT64_MAX, NULL},
        {"--stats", "text or json: only print the server's statistics", .text = &settings.stats},
        {"--set-max-bytes", "only change the cap of a cache", &settings.cap, 1, SIZE_MAX, NULL},
        {0},
    };
    options_parse(argc, argv, "Writes, reads and deletes blobs, and checks every byte read.",
                  options);
    if (strcmp(settings.stats, "no") != 0 && strcmp(settings.stats, "text") != 0 &&
        strcmp(settings.stats, "json") != 0) {
        errx(EXIT_USAGE, "--stats takes text, json or no, not '%s'", settings.stats);
    }
    workload->each_line = strcmp(repeat, "each-line") == 0;
    if (!workload->each_line && strcmp(repeat, "no") != 0) {
        errx(EXIT_USAGE, "--repeat takes each-line or no, not '%s'", repeat);
    }
    if (port == 0) {
        errx(EXIT_USAGE, "--port is required; try --help");
    }
    if (!net_address(host, (uint16_t)port, &settings.server)) {
        errx(EXIT_USAGE, "--host takes an IPv4 address, not '%s'", host);
    }
    return settings;
}

static bool set_cap(connection_t *connection, uint64_t cap)
{
    reply_t reply;
    status_t status =
        connection_call(connection, (request_t){.operation = OP_SET_CAP, .size = cap}, &reply);
    if (status == STATUS_BAD_SIZE) {
        warnx("cannot change the cap: %.*s", (int)reply.payload_length,
              (const char *)connection->payload);
        return false;
    }
    return connection_succeeded(status);
}

static bool print_stats(connection_t *connection, bool json)
{
    bool printed = connection_succeeded(connection_report(connection, json, stdout));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warn("cannot write the statistics");
        return false;
    }
    return printed;
}

static bool send_commands(ucp_context_h context, const settings_t *settings)
{
    connection_t connection;
    if (!connection_succeeded(connection_open(&connection, context, &settings->server))) {
        return false;
    }
    bool passed = settings->cap == 0 || set_cap(&connection, settings->cap);
    if (passed && strcmp(settings->stats, "no") != 0) {
        passed = print_stats(&connection, strcmp(settings->stats, "json") == 0);
    }
    connection_close(&connection);
    return passed;
}

int main(int argc, char **argv)
{
    settings_t settings = read_settings(argc, argv);
    catch_signals();
    ucp_context_h context;
    ucs_status_t status = context_open(net_is_loopback(&settings.server), &context);
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "cannot start UCX: %s", ucs_status_string(status));
    }
    bool passed = settings.cap == 0 && strcmp(settings.stats, "no") == 0
                      ? jobs_run(context, &settings.server, settings.threads, &settings.workload)
                      : send_commands(context, &settings);
    ucp_cleanup(context);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
