/*
 * `rmh-bench table`: the short comparison, as Markdown.
 *
 * Within a row the contenders take turns, each repetition starting with a
 * different one, so that a change in the machine's load falls on all alike.
 */
#include "commands.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/spawn.h"
#include "harness/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ITEMS = REGISTRY_ENTRIES,
    MAX_REPETITIONS = 1000,
    CELL_WIDTH = 13
};

typedef struct column {
    const contender_t *contender;
    sample_t probe;                /* says whether it is skipped */
    double times[MAX_REPETITIONS]; /* of the current row */
    size_t count;
    bool timed_out;
} column_t;

typedef struct table {
    column_t columns[MAX_ITEMS];
    const workload_t *workloads[MAX_ITEMS];
    unsigned threads[MAX_ITEMS];
    size_t column_count;
    size_t workload_count;
    size_t thread_count;
    size_t repetitions;
    double seconds;
    double time_limit;
    uint64_t seed;
    size_t cache_bytes;
} table_t;

static const struct option options[] = {
    {"workloads", required_argument, NULL, 'w'},
    {"contenders", required_argument, NULL, 'c'},
    {"threads", required_argument, NULL, 'n'},
    {"repetitions", required_argument, NULL, 'r'},
    {"time", required_argument, NULL, 't'},
    {"time-limit", required_argument, NULL, 'l'},
    {"seed", required_argument, NULL, 's'},
    {"cache-bytes", required_argument, NULL, 'b'},
    {0},
};

static void apply(table_t *table, int option, char *text)
{
    const char *items[MAX_ITEMS];
    switch (option) {
    case 'w':
        table->workload_count = option_list("--workloads", text, items, MAX_ITEMS);
        for (size_t i = 0; i < table->workload_count; i++) {
            table->workloads[i] = registry_find(&workloads, items[i]);
            if (table->workloads[i]->is_check) {
                refuse("%s is a check, and has no speed to compare", items[i]);
            }
        }
        break;
    case 'c':
        table->column_count = option_list("--contenders", text, items, MAX_ITEMS);
        for (size_t i = 0; i < table->column_count; i++) {
            table->columns[i].contender = registry_find(&contenders, items[i]);
        }
        break;
    case 'n':
        table->thread_count = option_list("--threads", text, items, MAX_ITEMS);
        for (size_t i = 0; i < table->thread_count; i++) {
            table->threads[i] = (unsigned)option_number("--threads", items[i], 1, MAX_THREADS);
        }
        break;
    case 'r':
        table->repetitions = option_number("--repetitions", text, 1, MAX_REPETITIONS);
        break;
    case 't':
        table->seconds = option_seconds("--time", text);
        break;
    case 'l':
        table->time_limit = option_seconds("--time-limit", text);
        break;
    case 'b':
        table->cache_bytes = option_size("--cache-bytes", text, MOST_CACHE_GIB);
        break;
    default:
        table->seed = option_number("--seed", text, 0, UINT64_MAX);
    }
}

static void read_options(table_t *table, int argc, char **argv)
{
    apply(table, 'w', (char[]){TABLE_WORKLOADS});
    apply(table, 'c', (char[]){TABLE_CONTENDERS});
    apply(table, 'n', (char[]){TABLE_THREADS});
    apply(table, 'r', (char[]){TABLE_REPETITIONS});
    apply(table, 't', (char[]){TABLE_SECONDS});
    apply(table, 'l', (char[]){TIME_LIMIT});
    table->seed = DEFAULT_SEED;
    for (int option; (option = option_next(argc, argv, options)) != -1;) {
        apply(table, option, optarg);
    }
}

static void take_sample(const plan_t *plan, sample_t *sample)
{
    if (!spawn_measure(plan, sample)) {
        fail("the table is incomplete");
    }
}

static void probe(column_t *column)
{
    plan_t plan = {
        .workload = registry_find(&workloads, "pair"),
        .contender = column->contender,
        .threads = 1,
        .operations = 1,
        .cold = true,
    };
    take_sample(&plan, &column->probe);
}

static bool is_skipped(const column_t *column)
{
    return column->probe.skipped[0] != '\0';
}

static void measure_cell(column_t *column, const plan_t *plan)
{
    sample_t sample;
    take_sample(plan, &sample);
    column->timed_out = sample_get(&sample, "timed_out") != 0;
    if (!column->timed_out) {
        column->times[column->count++] = sample_get(&sample, "ns_per_operation");
    }
}

/* Returns whether any contender could run the row. */
static bool measure_row(table_t *table, plan_t plan)
{
    bool measured = false;
    for (size_t i = 0; i < table->column_count; i++) {
        table->columns[i].count = 0;
        table->columns[i].timed_out = false;
    }
    for (size_t repetition = 0; repetition < table->repetitions; repetition++) {
        for (size_t turn = 0; turn < table->column_count; turn++) {
            column_t *column = &table->columns[(repetition + turn) % table->column_count];
            plan.contender = column->contender;
            plan.seed = table->seed + repetition;
            if (!is_skipped(column) && !column->timed_out && plan_applies(&plan)) {
                measure_cell(column, &plan);
                measured = true;
            }
        }
    }
    return measured;
}

static bool has_ratio(const table_t *table, size_t index)
{
    return index > 0 && table->columns[index].contender->kind != CONTENDER_IDLE;
}

static void print_heading(const table_t *table)
{
    printf("| %-14s | Threads |", "Workload");
    for (size_t i = 0; i < table->column_count; i++) {
        printf(" %*s |%s", CELL_WIDTH, table->columns[i].contender->name,
               has_ratio(table, i) ? "  Ratio |" : "");
    }
    printf("\n|:---------------|--------:|");
    for (size_t i = 0; i < table->column_count; i++) {
        printf("--------------:|%s", has_ratio(table, i) ? "-------:|" : "");
    }
    putchar('\n');
}

/* Returns the median, or 0 if the contender did not run. */
static double print_time(column_t *column)
{
    if (column->timed_out) {
        printf(" %*s |", CELL_WIDTH, "timed out");
        return 0;
    }
    if (column->count == 0) {
        printf(" %*s |", CELL_WIDTH, is_skipped(column) ? "skipped" : "n/a");
        return 0;
    }
    summary_t summary = summarise(column->times, column->count);
    char cell[64];
    snprintf(cell, sizeof cell, "%.1f ±%.0f%%", summary.median, summary.spread * 100);
    printf(" %*s |", CELL_WIDTH + 1, cell); /* the sign takes two bytes */
    return summary.median;
}

static void print_row(table_t *table, const plan_t *row)
{
    printf("| %-14s | %6u%c |", row->workload->name, row->threads,
           row->threads > usable_cores() ? '*' : ' ');
    double first = print_time(&table->columns[0]);
    for (size_t i = 1; i < table->column_count; i++) {
        double median = print_time(&table->columns[i]);
        if (has_ratio(table, i) && first > 0 && median > 0) {
            printf(" %5.2f× |", median / first);
        } else if (has_ratio(table, i)) {
            printf("        |");
        }
    }
    putchar('\n');
    fflush(stdout);
}

static void print_legend(const table_t *table)
{
    printf("\nWall-clock nanoseconds for one thread to allocate, touch and free a block: the "
           "median of %zu\ninterleaved runs of %g s from seed %" PRIu64
           ", ± half the interquartile range. A ratio is the time\nto its left over %s's, so above "
           "1 means that %s is faster.\n",
           table->repetitions, table->seconds, table->seed, table->columns[0].contender->name,
           table->columns[0].contender->name);
    for (size_t i = 0; i < table->workload_count; i++) {
        if (table->workloads[i]->is_server) {
            puts("Server workloads touch no block, and get address space with nothing behind it. "
                 "On a full\nheap, the time is per block stored.");
            break;
        }
    }
    for (size_t i = 0; i < table->thread_count; i++) {
        if (table->threads[i] > usable_cores()) {
            printf("A star marks more threads than cores, of which there are %u.\n",
                   usable_cores());
            break;
        }
    }
    if (table->cache_bytes != 0) {
        printf("Contenders that have the setting cache at most %zu bytes a thread.\n",
               table->cache_bytes);
    }
    putchar('\n');
    for (size_t i = 0; i < table->workload_count; i++) {
        printf("- %s: %s.\n", table->workloads[i]->name, table->workloads[i]->summary);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        const column_t *column = &table->columns[i];
        printf("- %s: %s%s.\n", column->contender->name, is_skipped(column) ? "skipped: " : "",
               is_skipped(column) ? column->probe.skipped : column->contender->summary);
    }
}

int command_table(int argc, char **argv)
{
    static table_t table;
    read_options(&table, argc, argv);
    output_claim();
    for (size_t i = 0; i < table.column_count; i++) {
        probe(&table.columns[i]);
    }
    size_t rows = 0;
    for (size_t w = 0; w < table.workload_count; w++) {
        for (size_t t = 0; t < table.thread_count; t++) {
            plan_t row = {.workload = table.workloads[w],
                          .threads = table.threads[t],
                          .seconds = table.seconds,
                          .time_limit = table.seconds + table.time_limit,
                          .grace = GRACE_SECONDS,
                          .memory.cache_bytes = table.cache_bytes};
            if (!measure_row(&table, row)) {
                continue;
            }
            if (rows++ == 0) {
                print_heading(&table);
            }
            print_row(&table, &row);
        }
    }
    if (rows == 0) {
        refuse("no row can run: each contender is skipped, or the threads suit no workload");
    }
    print_legend(&table);
    return EXIT_SUCCESS;
}
