/* `rmh-bench replay`: which contender suits a user's own workload. */
#include "commands.h"
#include "harness/fail.h"
#include "harness/options.h"
#include "harness/output.h"
#include "replay/print.h"

#include <math.h>
#include <stdlib.h>

/* A histogram needs no default: its shortest churn is played once. */
static const double DEFAULT_TRACE_SECONDS = 0.02;

typedef struct request {
    race_t race;
    size_t live_bytes;
    double seconds;
    bool json;
    bool describe;
} request_t;

static const struct option options[] = {
    {"contenders", required_argument, NULL, 'c'},
    {"live-bytes", required_argument, NULL, 'l'},
    {"repetitions", required_argument, NULL, 'r'},
    {"time-limit", required_argument, NULL, 't'},
    {"smallest-cap", no_argument, NULL, 's'},
    {"json", no_argument, NULL, 'j'},
    {"describe", no_argument, NULL, 'd'},
    {"seconds", required_argument, NULL, 'S'},
    {0},
};

static void apply(request_t *request, int option, char *text)
{
    race_t *race = &request->race;
    const char *names[REGISTRY_ENTRIES];
    switch (option) {
    case 'c':
        race->count = option_list("--contenders", text, names, REGISTRY_ENTRIES);
        for (size_t i = 0; i < race->count; i++) {
            race->lanes[i].contender = registry_find(&contenders, names[i]);
        }
        break;
    case 'l':
        request->live_bytes = option_size("--live-bytes", text, 64);
        break;
    case 'r':
        race->repetitions = option_number("--repetitions", text, 1, MAX_LAPS);
        break;
    case 't':
        race->time_limit = option_seconds("--time-limit", text);
        break;
    case 'S':
        request->seconds = option_seconds("--seconds", text);
        break;
    case 's':
        race->find_cap = true;
        break;
    case 'j':
        request->json = true;
        break;
    default:
        request->describe = true;
    }
}

/* The file may come before, among or after the options. */
static void read_options(request_t *request, int argc, char **argv)
{
    while (optind + 1 < argc) {
        if (request->race.path == NULL && argv[optind + 1][0] != '-') {
            request->race.path = argv[++optind];
        } else {
            int option = option_next(argc, argv, options);
            if (option != -1) {
                apply(request, option, optarg);
            }
        }
    }
    if (request->race.path == NULL) {
        refuse("replay needs a CSV file");
    }
    if (request->json && request->describe) {
        refuse("--describe has no JSON form");
    }
}

static void settle_times(request_t *request)
{
    race_t *race = &request->race;
    if (race->time_limit == 0) {
        race->time_limit = fmin(5 + 10 * request->seconds, 3600);
    }
    if (request->seconds >= race->time_limit) {
        refuse("--seconds=%g leaves no sample within --time-limit=%g", request->seconds,
               race->time_limit);
    }
    if (request->seconds == 0 && race->input.is_trace) {
        request->seconds = fmin(DEFAULT_TRACE_SECONDS, race->time_limit / 4);
    }
}

static void enter_registering_contenders(race_t *race)
{
    for (size_t i = 0; i < contenders.count; i++) {
        const contender_t *contender = contenders.entries[i].definition;
        if (contender->kind == CONTENDER_REGISTERED) {
            race->lanes[race->count++].contender = contender;
        }
    }
}

int command_replay(int argc, char **argv)
{
    static request_t request;
    race_t *race = &request.race;
    race->repetitions = 5;
    enter_registering_contenders(race);
    read_options(&request, argc, argv);
    if (!input_read(race->path, &race->input)) {
        fail("%s", race->input.error);
    }
    if (race->find_cap && !race->input.is_trace) {
        refuse("--smallest-cap needs a trace, and %s is a histogram", race->path);
    }
    if (race->find_cap && race->input.is_broken) {
        fail("%s gives no cap: %s", race->path, race->input.warning);
    }
    if (race->input.warning != NULL) {
        fprintf(stderr, "rmh-bench: warning: %s: %s\n", race->path, race->input.warning);
    }
    settle_times(&request);
    race->tape = tape_make(&race->input, request.live_bytes, request.seconds);
    output_claim();
    if (request.describe) {
        print_input(race);
        return EXIT_SUCCESS;
    }
    race_run(race);
    (request.json ? print_json : print_table)(race);
    return race->best != NULL ? EXIT_SUCCESS : EXIT_FAILURE;
}
