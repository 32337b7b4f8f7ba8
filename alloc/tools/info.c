/* rmh-info: says whether a heap will work here, with these settings, and if not, what to fix. */
#include "alloc/base/size_text.h"
#include "alloc/tools/kinds.h"
#include "alloc/tools/needs.h"
#include "alloc/tools/pinning.h"
#include "alloc/tools/ucx.h"

#include <rmaheap.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRIAL_BYTES ((size_t)64 << 20)

enum {
    EXIT_USAGE = 2,
    WORKERS_MAX = 1000000,
};

static const char HELP[] =
    "Usage: rmh-info [--size SIZE] [--workers N]\n"
    "Shows UCX's version and transports, this host's limits, and the settings that a heap takes\n"
    "from the environment. Then registers memory as a trial, and says what to fix. It also lists\n"
    "the kinds of registration that were built, and tries each device that they find.\n"
    "\n"
    "  --size SIZE  how much to register, such as 1G (default: 64M, or what the caps allow)\n"
    "  --workers N  how many UCX workers to allow for in what is needed (default: 1)\n"
    "  --help       show this text\n"
    "\n"
    "Exits with 0 if the trial succeeds, 1 if it fails, and 2 for a bad option. The devices of\n"
    "verbs, libfabric and CUDA have no say in that.\n";

struct trial {
    size_t size; /* 0 until it is chosen */
    rmh_status_t status;
    char error[512];
    bool has_heap;
    struct needs needs;
    rmh_stats_t stats;
};

static _Noreturn void refuse(const char *argument, const char *problem)
{
    fprintf(stderr, "rmh-info: \"%s\": %s; see --help\n", argument, problem);
    exit(EXIT_USAGE);
}

static size_t read_size(const char *text)
{
    size_t size = 0;
    const char *problem = size_parse(text, &size);
    if (problem || size == 0) {
        refuse(text, problem ? problem : "the size must be above zero");
    }
    return size;
}

static size_t read_workers(const char *text)
{
    char *end;
    size_t workers = strtoul(text, &end, 10);
    if (end == text || *end || workers > WORKERS_MAX) {
        refuse(text, "the workers must be a number from 0 to a million");
    }
    return workers;
}

static void read_options(int count, char **arguments, struct trial *trial)
{
    for (int i = 1; i < count; i++) {
        const char *option = arguments[i];
        if (strcmp(option, "--help") == 0) {
            exit(fputs(HELP, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        }
        bool is_size = strcmp(option, "--size") == 0;
        if (!is_size && strcmp(option, "--workers") != 0) {
            refuse(option, "unknown option");
        }
        if (++i == count) {
            refuse(option, is_size ? "it needs a size" : "it needs a number");
        }
        if (is_size) {
            trial->size = read_size(arguments[i]);
        } else {
            trial->needs.workers = read_workers(arguments[i]);
        }
    }
}

static void print_environment(void)
{
    printf("Environment\n");
    bool any = false;
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "RMH_", 4) == 0 || strncmp(*entry, "UCX_", 4) == 0) {
            printf("  %s\n", *entry);
            any = true;
        }
    }
    if (!any) {
        printf("  no RMH_ or UCX_ variable is set\n");
    }
}

static size_t within(size_t size, size_t cap)
{
    return cap && cap < size ? cap : size;
}

/* If the heap was created with pools, the trial fits in them, since it may be unable to grow. */
static size_t default_size(const rmh_stats_t *stats)
{
    size_t size = within(TRIAL_BYTES, stats->max_pool_bytes);
    if (stats->largest_fit_bytes) {
        return within(size, stats->largest_fit_bytes);
    }
    return within(size, stats->max_bytes ? stats->max_bytes - stats->registered_bytes : 0);
}

static bool passed(struct trial *trial, rmh_status_t status)
{
    if (status != RMH_OK && trial->status == RMH_OK) {
        trial->status = status;
        snprintf(trial->error, sizeof trial->error, "%s", rmh_last_error());
    }
    return status == RMH_OK;
}

static void run_trial(struct trial *trial)
{
    rmh_heap_t *heap;
    rmh_config_t config = {.struct_size = sizeof config, .flags = ucx_version() ? 0 : RMH_NO_UCX};
    if (!passed(trial, rmh_heap_create(&config, &heap))) {
        return;
    }
    trial->has_heap = true;
    ucx_print_transports(heap, &trial->needs);
    passed(trial, rmh_heap_stats(heap, &trial->stats));
    trial->size = trial->size ? trial->size : default_size(&trial->stats);
    rmh_block_t block;
    if (passed(trial, rmh_reserve(heap, trial->size, 1))) {
        passed(trial, rmh_alloc_block(heap, trial->size, 0, 0, &block));
    }
    passed(trial, rmh_heap_stats(heap, &trial->stats));
    trial->needs.pinned = host_pinned();
    trial->needs.registered = trial->stats.registered_bytes;
    trial->needs.capped = trial->stats.max_bytes != 0;
    trial->needs.heap_bytes = trial->needs.capped ? trial->stats.max_bytes : trial->size;
    passed(trial, rmh_heap_report(heap, stdout, RMH_FORMAT_TEXT));
    passed(trial, rmh_heap_destroy(heap, RMH_FORCE));
}

static void print_kinds(const struct trial *trial)
{
    const char *outcome = trial->status == RMH_OK ? "passed" : "failed; see the trial below";
    printf("Kinds of registration\n" LABEL "%s\n", "UCX", ucx_version() ? outcome : "not built");
    for (const struct kind *kind = KINDS; kind->name; kind++) {
        kind_try(stdout, kind, trial->size ? trial->size : TRIAL_BYTES);
    }
}

static void print_advice(const struct trial *trial)
{
    const rmh_stats_t *stats = &trial->stats;
    if (ucx_version() && trial->needs.nics == 0) {
        printf("  note: no RDMA transport is in use, so the trial says little about pinning; if\n"
               "        there is a device, check UCX_TLS, UCX_NET_DEVICES and /dev/infiniband\n");
    }
    if (stats->pools && stats->placement & ~stats->placement_obtained & ~RMH_PLACE_STRICT) {
        printf("  note: the placement obtained is not all that was asked for; compare it with the\n"
               "        huge pages and NUMA nodes above\n");
    }
}

int main(int count, char **arguments)
{
    struct trial trial = {.needs = {.workers = 1, .relaxed = pinning_is_relaxed("")},
                          .stats.struct_size = sizeof trial.stats};
    read_options(count, arguments, &trial);
    struct limits limits = host_limits("");
    printf("UCX\n" LABEL "%s\n", "version", ucx_version() ? ucx_version() : "not built");
    host_print(&limits);
    print_environment();
    /* The trial's heap must not overwrite the trace file of a server with the same settings. */
    unsetenv("RMH_TRACE_PATH");
    run_trial(&trial);
    if (!ucx_version()) {
        trial.needs.workers = 0;
    } else if (trial.has_heap) {
        needs_print_locked(stdout, &trial.needs);
    }
    print_kinds(&trial);
    if (trial.status == RMH_OK) {
        printf("Trial\n  passed: allocated %s of registered memory\n",
               size_format(trial.size).text);
    } else {
        printf("Trial\n  FAILED: %s\n", trial.error);
    }
    if (trial.has_heap || trial.status == RMH_ERR_REGISTER) {
        needs_print_notes(stdout, &trial.needs, &limits);
    }
    if (trial.has_heap) {
        print_advice(&trial);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "rmh-info: cannot write to standard output\n");
        return EXIT_FAILURE;
    }
    return trial.status == RMH_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
