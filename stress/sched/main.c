/* rmh-sched: runs the library's own code under a deterministic scheduler. */
#include "explore.h"
#include "support/decimal.h"

#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "Usage: rmh-sched [options]\n"
    "Runs the allocator under a deterministic scheduler. Exits with 1 at the first fault.\n"
    "  --case NAME        one case; default: all\n"
    "  --mode MODE        exhaustive, random, freeze or freeze-two; default: all four\n"
    "  --preemptions N    the bound for exhaustive, up to 64; default: 2\n"
    "  --brief            lowers that bound by one for the cases that take longest, gives\n"
    "                     small cases 100 random seeds, freezes no thread before a load, and\n"
    "                     tries a third of the pairs of steps in freeze-two\n"
    "  --seed N           the first seed for the modes but exhaustive; default: 1\n"
    "  --count N          seeds per case; default: 300 for random, 2 for freeze, 1 for freeze-two\n"
    "  --schedule TEXT    replays one schedule of --case, as a fault printed it\n"
    "  --list             names the cases\n";

enum mode {
    EXHAUSTIVE,
    RANDOM,
    FREEZE,
    FREEZE_TWO,
    MODES
};
static const char *const MODE_NAMES[MODES] = {"exhaustive", "random", "freeze", "freeze-two"};

struct options {
    const char *name;
    const char *mode;
    const char *schedule;
    uint64_t preemptions;
    uint64_t seed;
    uint64_t count;
    bool brief;
    bool list;
};

extern const struct sched_case *const __start_sched_cases[];
extern const struct sched_case *const __stop_sched_cases[];

static _Noreturn void refuse(const char *problem, const char *text)
{
    fprintf(stderr, "rmh-sched: %s '%s'; try --help\n", problem, text);
    exit(2);
}

static uint64_t number(const char *text, uint64_t most)
{
    uint64_t value;
    if (!decimal_parse(text, &value)) {
        refuse("not a number:", text);
    }
    if (value > most) {
        refuse("too large:", text);
    }
    return value;
}

static struct options parse(int argc, char **argv)
{
    static const struct option KNOWN[] = {
        {"case", 1, NULL, 'c'},        {"mode", 1, NULL, 'm'},
        {"preemptions", 1, NULL, 'p'}, {"seed", 1, NULL, 's'},
        {"count", 1, NULL, 'n'},       {"schedule", 1, NULL, 'r'},
        {"list", 0, NULL, 'l'},        {"help", 0, NULL, 'h'},
        {"brief", 0, NULL, 'b'},       {0},
    };
    struct options options = {.preemptions = 2, .seed = 1};
    for (int letter; (letter = getopt_long(argc, argv, "", KNOWN, NULL)) != -1;) {
        switch (letter) {
        case 'c':
            options.name = optarg;
            break;
        case 'm':
            options.mode = optarg;
            break;
        case 'p':
            options.preemptions = number(optarg, MAX_SWITCHES);
            break;
        case 's':
            options.seed = number(optarg, UINT64_MAX);
            break;
        case 'n':
            options.count = number(optarg, SIZE_MAX);
            break;
        case 'r':
            options.schedule = optarg;
            break;
        case 'b':
            options.brief = true;
            break;
        case 'l':
            options.list = true;
            break;
        case 'h':
            fputs(USAGE, stdout);
            exit(0);
        default:
            exit(2);
        }
    }
    if (optind < argc) {
        refuse("unexpected argument", argv[optind]);
    }
    if (options.schedule && !options.name) {
        refuse("--case is needed to replay", options.schedule);
    }
    return options;
}

static size_t explore(const struct sched_case *sched_case, enum mode mode,
                      const struct options *options)
{
    if (mode == RANDOM) {
        size_t seeds = options->brief && !sched_case->large ? 100 : 300;
        return explore_random(sched_case, options->seed, options->count ? options->count : seeds);
    }
    if (mode == FREEZE) {
        return explore_freeze(sched_case, options->seed, options->count ? options->count : 2,
                              options->brief);
    }
    if (mode == FREEZE_TWO) {
        size_t seeds = sched_case->two_frozen ? max_size(options->count, 1) : 0;
        return explore_freeze_two(sched_case, options->seed, seeds, options->brief);
    }
    if (sched_case->large) {
        return 0;
    }
    unsigned bound = (unsigned)options->preemptions;
    bound -= options->brief && sched_case->lengthy && bound != 0;
    case_forget_paths();
    size_t runs = explore_exhaustive(sched_case, bound);
    if (bound >= 2) {
        case_require_paths(sched_case);
    }
    return runs;
}

static void run_case(const struct sched_case *sched_case, const struct options *options,
                     size_t *totals)
{
    bool mode_known = false;
    for (enum mode mode = 0; mode < MODES; mode++) {
        if (!options->mode || strcmp(options->mode, MODE_NAMES[mode]) == 0) {
            mode_known = true;
            size_t runs = explore(sched_case, mode, options);
            printf("%-22s %-10s %9zu\n", sched_case->name, MODE_NAMES[mode], runs);
            fflush(stdout);
            totals[mode] += runs;
        }
    }
    if (!mode_known) {
        refuse("unknown mode", options->mode);
    }
}

/* Only one thread runs at a time, and handing over is cheapest on one core. */
static void stay_on_this_core(void)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv)
{
    struct options options = parse(argc, argv);
    fault_init(argv[0]);
    stay_on_this_core();

    size_t totals[MODES] = {0};
    size_t cases = 0;
    for (const struct sched_case *const *next = __start_sched_cases; next < __stop_sched_cases;
         next++) {
        if (options.name && strcmp(options.name, (*next)->name) != 0) {
            continue;
        }
        cases++;
        if (options.list) {
            printf("%-22s %s\n", (*next)->name, (*next)->summary);
        } else if (!options.schedule) {
            run_case(*next, &options, totals);
        } else if (!explore_replay(*next, options.schedule)) {
            refuse("not a schedule:", options.schedule);
        }
    }
    if (cases == 0) {
        refuse("no case is named", options.name);
    }
    if (options.schedule) {
        puts("no fault in that schedule");
    } else if (!options.list) {
        printf("no fault in %zu cases: %zu schedules with up to %" PRIu64
               " preemptions, %zu random "
               "schedules and %zu freeze points from seed %" PRIu64 "\n",
               cases, totals[EXHAUSTIVE], options.preemptions, totals[RANDOM],
               totals[FREEZE] + totals[FREEZE_TWO], options.seed);
    }
    return 0;
}
