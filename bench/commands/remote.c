/* `rmh-bench remote`: one sample of the remote half's costs, as lines of a name and a value. */
#include "commands.h"
#include "harness/fail.h"
#include "harness/options.h"
#include "harness/output.h"
#include "remote/costs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LIVE = 10000000
};

static const struct option options[] = {
    {"live", required_argument, NULL, 'l'},
    {"contender", required_argument, NULL, 'c'},
    {"time", required_argument, NULL, 't'},
    {0},
};

static const lending_t *find_design(const char *name)
{
    if (strcmp(name, lending_rmaheap.name) == 0) {
        return &lending_rmaheap;
    }
    if (strcmp(name, lending_owner_collected.name) != 0) {
        refuse("--contender takes rmaheap or owner-collected, not '%s'", name);
    }
    return &lending_owner_collected;
}

static void print_descriptors(descriptor_costs_t costs)
{
    output_claim();
    printf("describe_ns %.2f\nresolve_ns %.2f\nunpack_ns %.2f\n", costs.describe_ns,
           costs.resolve_ns, costs.unpack_ns);
}

static void print_collection(collection_costs_t costs)
{
    output_claim();
    printf("pass_ns %.2f\nblock_ns %.2f\nregistered_bytes %zu\n", costs.pass_ns, costs.block_ns,
           costs.registered_bytes);
}

int command_remote(int argc, char **argv)
{
    const lending_t *design = &lending_rmaheap;
    size_t live = 0;
    double seconds = 0.05;
    for (int option; (option = option_next(argc, argv, options)) != -1;) {
        if (option == 'l') {
            live = option_number("--live", optarg, 1, MOST_LIVE);
        } else if (option == 'c') {
            design = find_design(optarg);
        } else {
            seconds = option_seconds("--time", optarg);
        }
    }
    if (live != 0) {
        print_collection(measure_collection(design, live, seconds));
    } else if (design == &lending_rmaheap) {
        print_descriptors(measure_descriptors(seconds));
    } else {
        refuse("%s has no descriptors, so it needs --live", design->name);
    }
    return EXIT_SUCCESS;
}
