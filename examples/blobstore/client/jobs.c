#include "client/jobs.h"

#include "client/pattern.h"
#include "client/report.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef struct job {
    pthread_t thread;
    workload_t workload;
    connection_t connection;
    void *scratch;
    counts_t counts;
    bool passed;
} job_t;

static bool open_job(job_t *job, ucp_context_h context, const struct sockaddr_in *server)
{
    /* Another client's blobs may be of any size. Pages that stay untouched cost nothing. */
    job->scratch = malloc(MAX_BLOB_BYTES);
    if (job->scratch == NULL) {
        warn("cannot allocate a buffer");
        return false;
    }
    if (!connection_succeeded(connection_open(&job->connection, context, server))) {
        free(job->scratch);
        return false;
    }
    return true;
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
    sum->missed_reads += counts->missed_reads;
    sum->refusals += counts->refusals;
    sum->verified_bytes += counts->verified_bytes;
}

static bool run_together(job_t *jobs, size_t threads, const workload_t *workload, counts_t *sum)
{
    uint64_t seeds = workload->seed;
    size_t started = 0;
    for (; started < threads; started++) {
        job_t *job = &jobs[started];
        job->counts = (counts_t){0};
        job->workload = *workload;
        job->workload.seed = pattern_next(&seeds);
        if (pthread_create(&job->thread, NULL, run_job, job) != 0) {
            warnx("cannot start thread %zu; lower --threads", started + 1);
            break;
        }
    }
    bool passed = started == threads;
    for (size_t i = 0; i < started; i++) {
        pthread_join(jobs[i].thread, NULL);
        passed &= jobs[i].passed;
        add_counts(sum, &jobs[i].counts);
    }
    return passed;
}

static bool warm_up(job_t *jobs, size_t threads, const workload_t *workload)
{
    workload_t first = *workload;
    first.operations = workload->warm_up;
    first.seed = ~workload->seed;
    return first.operations == 0 || run_together(jobs, threads, &first, &(counts_t){0});
}

static bool measure(job_t *jobs, size_t threads, const workload_t *workload)
{
    counts_t sum = {0};
    double start = now();
    if (!run_together(jobs, threads, workload, &sum)) {
        return false;
    }
    report_counts(&sum, now() - start);
    return true;
}

/* Lets a benchmark give several clients turns. */
static bool measure_each_line(job_t *jobs, size_t threads, const workload_t *workload)
{
    workload_t turn = *workload;
    puts("ready");
    for (int letter; fflush(stdout) == 0 && !*workload->stop && (letter = getchar()) != EOF;) {
        if (letter == '\n') {
            if (!measure(jobs, threads, &turn)) {
                return false;
            }
            turn.seed++;
        }
    }
    return true;
}

bool jobs_run(ucp_context_h context, const struct sockaddr_in *server, size_t threads,
              const workload_t *workload)
{
    job_t *jobs = calloc(threads, sizeof *jobs);
    if (jobs == NULL) {
        warn("cannot allocate %zu jobs", threads);
        return false;
    }
    printf("seed %" PRIu64 "\n", workload->seed);
    fflush(stdout);

    size_t opened = 0;
    while (opened < threads && open_job(&jobs[opened], context, server)) {
        opened++;
    }
    bool passed = opened == threads && warm_up(jobs, threads, workload) &&
                  (workload->each_line ? measure_each_line : measure)(jobs, threads, workload);
    if (passed) {
        report_transport(&jobs[0].connection);
    }
    for (size_t i = 0; i < opened; i++) {
        connection_close(&jobs[i].connection);
        free(jobs[i].scratch);
    }
    free(jobs);
    return passed;
}
