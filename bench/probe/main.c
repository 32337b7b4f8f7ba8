/* rmh-probe: fixed work on the library alone, for the figures that are counted and not timed. */
#include "harness/fail.h"
#include "probes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char USAGE[] =
    "Usage: rmh-probe pair SIZE rmh_free|rmh_free_sized\n"
    "       rmh-probe churn\n"
    "       rmh-probe handoff\n"
    "       rmh-probe uncached LEAST_SIZE MOST_SIZE\n"
    "       rmh-probe scale cached|slabs|pages|runs base|blocks|pools|heap|threads\n"
    "       rmh-probe growing aligned|pools COUNT\n"
    "       rmh-probe crowded WORK COUNT\n"
    "       rmh-probe resident LEAST_SIZE MOST_SIZE LIVE_BYTES\n"
    "       rmh-probe each PROBE , PROBE , ...\n";

static uint32_t read_bytes(const char *text, uint32_t least)
{
    char *end;
    unsigned long long bytes = strtoull(text, &end, 10);
    if (*end != '\0' || bytes < least || bytes > UINT32_MAX) {
        fail("'%s' is not a number from %u to %u", text, least, UINT32_MAX);
    }
    return (uint32_t)bytes;
}

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static int run(int argc, char **argv)
{
    if (argc == 4 && is(argv[1], "pair") &&
        (is(argv[3], "rmh_free") || is(argv[3], "rmh_free_sized"))) {
        probe_pair(read_bytes(argv[2], 1), is(argv[3], "rmh_free_sized"));
    } else if (argc == 2 && is(argv[1], "churn")) {
        probe_churn();
    } else if (argc == 2 && is(argv[1], "handoff")) {
        probe_handoff();
    } else if (argc == 4 && is(argv[1], "uncached")) {
        uint32_t least = read_bytes(argv[2], 1);
        probe_uncached(least, read_bytes(argv[3], least));
    } else if (argc == 4 && is(argv[1], "scale")) {
        probe_scale(argv[2], argv[3]);
    } else if (argc == 4 && is(argv[1], "growing") &&
               (is(argv[2], "aligned") || is(argv[2], "pools"))) {
        probe_growing(is(argv[2], "aligned"), read_bytes(argv[3], 1));
    } else if (argc == 4 && is(argv[1], "crowded")) {
        probe_crowded(argv[2], read_bytes(argv[3], 1));
    } else if (argc == 5 && is(argv[1], "resident")) {
        uint32_t least = read_bytes(argv[2], 1);
        probe_resident(least, read_bytes(argv[3], least), read_bytes(argv[4], 1));
    } else {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

/*
 * Runs each probe in a child, since valgrind takes longer to start than most probes take to run.
 * What a child prints, errors included, is followed by a line with its id and its wait status.
 */
static int run_each(int argc, char **argv)
{
    for (int before = 0, end = 1; end < argc; before = end++) {
        while (end < argc && !is(argv[end], ",")) {
            end++;
        }
        pid_t child = fork();
        if (child == 0) {
            dup2(STDOUT_FILENO, STDERR_FILENO);
            return run(end - before, argv + before);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child) {
            fail("cannot run a probe in a child process");
        }
        printf("ended %d %d\n", (int)child, status);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    return argc > 2 && is(argv[1], "each") ? run_each(argc - 1, argv + 1) : run(argc, argv);
}
