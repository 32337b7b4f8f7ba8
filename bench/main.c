/* rmh-bench: rmaheap against other allocators. This file picks the command and gives the help. */
#include "commands/commands.h"
#include "eviction/policy.h"
#include "harness/output.h"
#include "harness/registry.h"
#include "replay/play.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: rmh-bench table [OPTION]...   the short comparison, as Markdown\n"
    "       rmh-bench [FLAG]...           every row, through Google Benchmark\n"
    "       rmh-bench run OPTION...       one row in this process, for a profiler\n"
    "       rmh-bench replay FILE ...     your own CSV histogram or trace\n"
    "       rmh-bench remote [OPTION]...  one sample of descriptors, or of peers' frees\n"
    "       rmh-bench eviction [OPTION]...  ways to make room in a cache's full heap\n"
    "       rmh-bench check               every workload briefly, for correctness\n"
    "\n"
    "An operation allocates a block, touches its first byte and frees a block. Times are\n"
    "wall-clock, per operation of one thread. Every sample has a process of its own.\n"
    "\n"
    "Options of table:\n"
    "  --workloads=A,B     default " TABLE_WORKLOADS "\n"
    "  --contenders=A,B    ratios are to the first; default\n"
    "                      " TABLE_CONTENDERS "\n"
    "  --threads=N,M       default " TABLE_THREADS "\n"
    "  --repetitions=N     default " TABLE_REPETITIONS "\n"
    "  --time=SECONDS      of each sample; default " TABLE_SECONDS "\n"
    "  --time-limit=SECONDS  that a sample may take beyond --time; default " TIME_LIMIT "\n"
    "  --seed=N            of the first repetition's sizes and slots; default 1\n"
    "  --cache-bytes=SIZE  as for run, on the contenders that have the setting\n"
    "\n"
    "Options of replay, for a recorded trace, size,rate[,live] or id,lower,upper,size[,alignment]\n"
    "(a file of up to 256 MiB, with lines of up to 64 KiB):\n"
    "  --contenders=A,B    default: all that register memory\n"
    "  --live-bytes=SIZE   scale to this; default 64M for a histogram\n"
    "  --repetitions=N     default 5\n"
    "  --seconds=S         time each sample for at least this long\n"
    "  --time-limit=SECONDS  of each sample; default 5, plus ten times --seconds\n"
    "  --smallest-cap      find the smallest fixed heap that completes a trace\n"
    "  --describe          print only what was read\n"
    "  --json              print the results as JSON\n"
    "\n"
    "Options of remote, which times descriptors unless --live is given:\n"
    "  --live=N            time the collection of a peer's frees beside N live blocks\n"
    "  --contender=NAME    rmaheap (default) or owner-collected\n"
    "  --time=SECONDS      of each figure, at least; default 0.05\n"
    "\n"
    "Options of eviction, whose keys are worth ten heaps and whose heap needs no memory:\n"
    "  --heap=SIZE         default 64G\n"
    "  --largest=SIZE      values are log-uniform from 16K to this; default 64M\n"
    "  --zipf=S,T          exponents of the keys' popularity; default 0.8,0.99\n"
    "  --policies=A,B      default: all\n"
    "  --warm-up=N         N times as many requests as keys come first; default 4\n"
    "  --requests=N        and then N times as many are measured; default 2\n"
    "  --seed=N            default 1\n"
    "  --json              print the results as JSON\n"
    "\n"
    "Flags: all of Google Benchmark's. Rows are named WORKLOAD/CONTENDER/threads:N.\n"
    "  --benchmark_filter=REGEX  --benchmark_list_tests  --benchmark_min_time=SECONDS\n"
    "  --benchmark_repetitions=N  --benchmark_enable_random_interleaving\n"
    "  --benchmark_format=json  --benchmark_out=FILE\n"
    "  --time-limit=SECONDS  as for table, beyond the minimum time, whose default is " SUITE_SECONDS
    "\n"
    "  --cache-bytes=SIZE    as for table\n"
    "Threads double from 1 up to the cores; twice the cores is marked `oversubscribed`.\n"
    "Server workloads double likewise, and always run on 1, 2 and 16 threads. They touch no\n"
    "block, and every contender gets address space with nothing behind it.\n"
    "A row at its limit is marked `timed_out`, is killed if it does not stop, and is not rerun.\n"
    "\n"
    "Options of run, which exits with 77 if the contender is skipped:\n"
    "  --workload=NAME     required\n"
    "  --contender=NAME    default rmaheap\n"
    "  --threads=N         default 1, or 2 where the workload needs pairs\n"
    "  --operations=N      per thread; or else\n"
    "  --time=SECONDS      default 0.5\n"
    "  --time-limit=SECONDS  stop early, where the workload can; default none. It starts after\n"
    "                      the pages of medium, large, phases and handoff-big are faulted in\n"
    "  --cold              do not warm up\n"
    "  --seed=N            default 1\n"
    "  --max-bytes=N       cap on registered memory\n"
    "  --cache-bytes=SIZE  most that a thread caches: rmaheap's cache_bytes, or for jemalloc-ucx\n"
    "                      the tcache_max and slots that hold no more of the workload's sizes\n"
    "  --delay-us=N        make each registration take this much longer\n"
    "  --prefault          touch every page while registering it\n"
    "To count the instructions of the timed operations alone:\n"
    "  valgrind --tool=callgrind --trace-children=yes --toggle-collect='timed_round*' \\\n"
    "      rmh-bench run --workload=pair --operations=1000000\n";

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {{"table", command_table},   {"run", command_run},
                {"check", command_check},   {"replay", command_replay},
                {"remote", command_remote}, {"eviction", command_eviction},
                {PLAY_COMMAND, play_main}};

static void list(const char *title, const registry_t *registry)
{
    printf("\n%s:\n", title);
    for (size_t i = 0; i < registry->count; i++) {
        printf("  %-18s  %s\n", registry->entries[i].name, registry->entries[i].summary);
    }
}

static void list_policies(void)
{
    puts("\nPolicies of eviction:");
    for (size_t i = 0; i < POLICIES; i++) {
        printf("  %-18s  %s\n", policies[i].name, policies[i].summary);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            output_claim();
            fputs(usage, stdout);
            list("Workloads, with sizes drawn uniformly unless they say otherwise", &workloads);
            list("Contenders", &contenders);
            list_policies();
            return EXIT_SUCCESS;
        }
    }
    for (size_t i = 0; argc > 1 && i < sizeof commands / sizeof commands[0]; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            return commands[i].run(argc, argv);
        }
    }
    return command_suite(argc, argv);
}
