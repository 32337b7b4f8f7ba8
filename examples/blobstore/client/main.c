/* blob-client: runs the workload on several threads, each with a connection of its own. */
#include "client/pattern.h"
#include "client/report.h"
#include "common/context.h"
#include "common/net.h"
#include "common/options.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct settings {
    struct sockaddr_in server;
    uint64_t threads;
    const char *stats;
    workload_t workload;
} settings_t;

typedef struct job {
    pthread_t thread;
    workload_t workload;
    connection_t connection;
    void *scratch;
    counts_t counts;
    bool passed;
} job_t;

static atomic_bool stop;

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    atomic_store(&stop, true);
}

/* Stop between operations: over TCP, dying in the middle of one can make UCX abort the server. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static settings_t read_settings(int argc, char **argv)
{
    const char *host = "127.0.0.1";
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
        {"--keys", "how many keys to draw from", &workload->keys, 1, UINT64_MAX, NULL},
        {"--max-size", "bytes in the largest blob", &workload->max_size, 1, MAX_BLOB_BYTES, NULL},
        {"--seed", "seed of the workload", &workload->seed, 0, UINT64_MAX, NULL},
        {"--stats", "text or json: only print the server's statistics", .text = &settings.stats},
        {0},
    };
    options_parse(argc, argv, "Writes, reads and deletes blobs, and checks every byte read.",
                  options);
    if (strcmp(settings.stats, "no") != 0 && strcmp(settings.stats, "text") != 0 &&
        strcmp(settings.stats, "json") != 0) {
        errx(EXIT_USAGE, "--stats takes text, json or no, not '%s'", settings.stats);
    }
    if (port == 0) {
        errx(EXIT_USAGE, "--port is required; try --help");
    }
    if (!net_address(host, (uint16_t)port, &settings.server)) {
        errx(EXIT_USAGE, "--host takes an IPv4 address, not '%s'", host);
    }
    return settings;
}

static bool open_job(job_t *job, ucp_context_h context, const struct sockaddr_in *server)
{
    /* Another client's blobs may be of any size. Pages that stay untouched cost nothing. */
    job->scratch = malloc(MAX_BLOB_BYTES);
    if (job->scratch == NULL) {
        warn("cannot allocate a buffer");
        return false;
    }
    status_t status = connection_open(&job->connection, context, server);
    if (status != STATUS_OK) {
        free(job->scratch);
        if (status != STATUS_BROKEN) {
            warnx("%s", status_string(status));
        }
    }
    return status == STATUS_OK;
}

static void *run_job(void *argument)
{
    job_t *job = argument;
    job->passed = workload_run(&job->workload, &job->connection, job->scratch, &job->counts);
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void add_counts(counts_t *sum, const counts_t *counts)
{
    sum->writes += counts->writes;
    sum->reads += counts->reads;
    sum->deletes += counts->deletes;
    sum->misses += counts->misses;
    sum->refusals += counts->refusals;
    sum->verified_bytes += counts->verified_bytes;
}

static bool run_jobs(job_t *jobs, const settings_t *settings)
{
    double start = now();
    uint64_t seeds = settings->workload.seed;
    size_t started = 0;
    for (; started < settings->threads; started++) {
        job_t *job = &jobs[started];
        job->workload = settings->workload;
        job->workload.seed = pattern_next(&seeds);
        if (pthread_create(&job->thread, NULL, run_job, job) != 0) {
            warnx("cannot start thread %zu; lower --threads", started + 1);
            break;
        }
    }
    bool passed = started == settings->threads;
    counts_t sum = {0};
    for (size_t i = 0; i < started; i++) {
        pthread_join(jobs[i].thread, NULL);
        passed &= jobs[i].passed;
        add_counts(&sum, &jobs[i].counts);
    }
    if (passed) {
        report_counts(&sum, now() - start);
        report_transport(&jobs[0].connection);
    }
    return passed;
}

static bool print_stats(ucp_context_h context, const settings_t *settings)
{
    connection_t connection;
    status_t status = connection_open(&connection, context, &settings->server);
    if (status == STATUS_OK) {
        status = connection_report(&connection, strcmp(settings->stats, "json") == 0, stdout);
        connection_close(&connection);
    }
    if (status != STATUS_OK && status != STATUS_BROKEN) {
        warnx("%s", status_string(status));
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warn("cannot write the statistics");
        return false;
    }
    return status == STATUS_OK;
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
    if (strcmp(settings.stats, "no") != 0) {
        bool printed = print_stats(context, &settings);
        ucp_cleanup(context);
        return printed ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    job_t *jobs = calloc(settings.threads, sizeof *jobs);
    if (jobs == NULL) {
        err(EXIT_FAILURE, "cannot allocate %" PRIu64 " jobs", settings.threads);
    }
    printf("seed %" PRIu64 "\n", settings.workload.seed);
    fflush(stdout);

    size_t opened = 0;
    while (opened < settings.threads && open_job(&jobs[opened], context, &settings.server)) {
        opened++;
    }
    bool passed = opened == settings.threads && run_jobs(jobs, &settings);
    for (size_t i = 0; i < opened; i++) {
        connection_close(&jobs[i].connection);
        free(jobs[i].scratch);
    }
    free(jobs);
    ucp_cleanup(context);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
