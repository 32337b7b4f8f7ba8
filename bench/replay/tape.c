#include "tape.h"
#include "harness/fail.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ARRIVALS = 200000, /* of a histogram's churn; the first half warms up */
    TICKS = 1 << 16    /* between two arrivals */
};

typedef struct event {
    uint64_t time;
    call_t step;
    bool late; /* at one time, earlier blocks are freed before any is allocated */
} event_t;

typedef struct agenda {
    event_t *events;
    size_t count;
} agenda_t;

static tape_t *map(int file, int protection)
{
    off_t length = lseek(file, 0, SEEK_END);
    void *tape = mmap(NULL, (size_t)length, protection, MAP_SHARED, file, 0);
    if (tape == MAP_FAILED) {
        fail("cannot map the tape: %s", strerror(errno));
    }
    return tape;
}

const tape_t *tape_open(int file)
{
    return map(file, PROT_READ);
}

static tape_t *create(size_t blocks)
{
    int file = memfd_create("tape", 0);
    if (file < 0 || ftruncate(file, (off_t)(sizeof(tape_t) + 2 * blocks * sizeof(call_t))) != 0) {
        fail("cannot make the tape: %s", strerror(errno));
    }
    tape_t *tape = map(file, PROT_READ | PROT_WRITE);
    tape->file = file;
    return tape;
}

static int compare(const void *left, const void *right)
{
    const event_t *a = left;
    const event_t *b = right;
    if (a->time != b->time) {
        return a->time < b->time ? -1 : 1;
    }
    if (a->late != b->late) {
        return a->late ? 1 : -1;
    }
    if (a->step.block != b->step.block) {
        return a->step.block < b->step.block ? -1 : 1;
    }
    return (int)a->step.frees - (int)b->step.frees;
}

static call_t new_block(tape_t *tape, uint64_t size)
{
    return (call_t){.block = (uint32_t)tape->blocks++, .size = (uint32_t)size};
}

static call_t freeing(call_t step)
{
    step.frees = 1;
    return step;
}

static void add_lifetime(agenda_t *agenda, call_t step, uint64_t lower, uint64_t upper)
{
    agenda->events[agenda->count++] = (event_t){lower, step, true};
    agenda->events[agenda->count++] = (event_t){upper, freeing(step), lower == upper};
}

/* Appends the agenda in order of time. Steps from `from` up to `to` are the timed ones. */
static void record(tape_t *tape, agenda_t *agenda, uint64_t from, uint64_t to)
{
    qsort(agenda->events, agenda->count, sizeof(event_t), compare);
    for (size_t i = 0; i < agenda->count; i++) {
        tape->steps[tape->count++] = agenda->events[i].step;
        tape->timed_from = agenda->events[i].time < from ? tape->count : tape->timed_from;
        tape->timed_to = agenda->events[i].time <= to ? tape->count : tape->timed_to;
    }
    free(agenda->events);
}

static void survey(tape_t *tape)
{
    size_t live = 0;
    tape->peak_bytes = tape->most_size = 0;
    tape->least_size = SIZE_MAX;
    for (size_t i = 0; i < tape->count; i++) {
        size_t size = tape->steps[i].size;
        size_t rounded = (size + 63) / 64 * 64;
        live = tape->steps[i].frees ? live - rounded : live + rounded;
        if (live > tape->peak_bytes) {
            tape->peak_bytes = live;
            tape->peak_step = i;
        }
        tape->least_size = size < tape->least_size ? size : tape->least_size;
        tape->most_size = size > tape->most_size ? size : tape->most_size;
    }
}

static void scale_sizes(tape_t *tape, size_t live_bytes)
{
    survey(tape);
    double factor = (double)live_bytes / (double)tape->peak_bytes;
    if ((double)tape->most_size * factor > MAX_BLOCK_BYTES) {
        refuse("--live-bytes would take this trace's largest block past the limit of 1 GiB");
    }
    for (size_t i = 0; i < tape->count; i++) {
        tape->steps[i].size = (uint32_t)ceil(tape->steps[i].size * factor);
    }
}

static tape_t *from_trace(const input_t *input, size_t live_bytes)
{
    tape_t *tape = create(input->count);
    tape->is_trace = true;
    agenda_t agenda = {.events = zeroed(2 * input->count * sizeof(event_t))};
    for (size_t i = 0; i < input->count; i++) {
        const entry_t *entry = &input->entries[i];
        add_lifetime(&agenda, new_block(tape, entry->size), entry->lower, entry->upper);
    }
    record(tape, &agenda, 0, UINT64_MAX);
    if (live_bytes != 0) {
        scale_sizes(tape, live_bytes);
    }
    return tape;
}

/* A histogram's steady state: sizes arrive by `rate`, and stay as long as keeps `live` true. */
typedef struct churn {
    const input_t *input;
    double *rate_below; /* running sums, with the total last */
    double blocks_per_live;
    unsigned short random[3];
    tape_t *tape;
    agenda_t agenda;
    call_t *survivors; /* blocks that outlast the churn */
    size_t survivor_count;
} churn_t;

static const entry_t *draw_entry(churn_t *churn)
{
    size_t low = 0;
    size_t high = churn->input->count - 1;
    double point = erand48(churn->random) * churn->rate_below[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (churn->rate_below[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return &churn->input->entries[low];
}

/* By Little's law, the mean lifetime is the number live over the rate of arrival. */
static void schedule_free(churn_t *churn, const entry_t *entry, call_t step, uint64_t born)
{
    double share = entry->rate / churn->rate_below[churn->input->count - 1];
    double mean = share > 0 ? entry->live * churn->blocks_per_live / share : INFINITY;
    double ticks = -log(1 - erand48(churn->random)) * mean * TICKS;
    if ((double)born + ticks < (double)ARRIVALS * TICKS) {
        churn->agenda.events[churn->agenda.count++] =
            (event_t){born + (uint64_t)ticks, freeing(step), true};
    } else {
        churn->survivors[churn->survivor_count++] = freeing(step);
    }
}

/* Bytes too few for a block pass to the next size, so the total is near what was asked. */
static void populate(churn_t *churn, size_t most)
{
    tape_t *tape = churn->tape;
    double owed = 0;
    for (size_t i = 0; i < churn->input->count; i++) {
        const entry_t *entry = &churn->input->entries[i];
        owed += entry->live * churn->blocks_per_live * (double)entry->size;
        while (entry->live > 0 && owed >= (double)entry->size && tape->count < most) {
            call_t step = new_block(tape, entry->size);
            schedule_free(churn, entry, step, 0);
            /* Shuffled as it grows, so that sizes are mixed as in a heap that has run a while. */
            size_t other = (size_t)(erand48(churn->random) * (double)(tape->count + 1));
            tape->steps[tape->count++] = tape->steps[other];
            tape->steps[other] = step;
            owed -= (double)entry->size;
        }
    }
}

static void run_churn(churn_t *churn, size_t population)
{
    tape_t *tape = churn->tape;
    churn->agenda.events = zeroed((population + 2 * (size_t)ARRIVALS) * sizeof(event_t));
    churn->survivors = zeroed((population + ARRIVALS) * sizeof(call_t));
    populate(churn, population);
    for (uint64_t time = 0; time < (uint64_t)ARRIVALS * TICKS; time += TICKS) {
        const entry_t *entry = draw_entry(churn);
        call_t step = new_block(tape, entry->size);
        churn->agenda.events[churn->agenda.count++] = (event_t){time, step, true};
        schedule_free(churn, entry, step, time);
    }
    record(tape, &churn->agenda, (uint64_t)ARRIVALS / 2 * TICKS, UINT64_MAX);
    memcpy(tape->steps + tape->count, churn->survivors, churn->survivor_count * sizeof(call_t));
    tape->count += churn->survivor_count;
    free(churn->survivors);
}

static tape_t *from_histogram(const input_t *input, size_t live_bytes)
{
    churn_t churn = {
        .input = input, .rate_below = zeroed(input->count * sizeof(double)), .random = {1, 2, 3}};
    double rate = 0;
    double live = 0;
    double bytes = 0;
    for (size_t i = 0; i < input->count; i++) {
        rate += input->entries[i].rate;
        live += input->entries[i].live;
        bytes += input->entries[i].live * (double)input->entries[i].size;
        churn.rate_below[i] = rate;
    }
    double wanted = (double)live_bytes / bytes * live;
    size_t population = (size_t)ceil(fmin(wanted, MAX_LIVE_BLOCKS));
    churn.blocks_per_live = fmin(wanted, MAX_LIVE_BLOCKS) / live;
    churn.tape = create(population + ARRIVALS);
    churn.tape->bounded = wanted > MAX_LIVE_BLOCKS;
    run_churn(&churn, population);
    free(churn.rate_below);
    return churn.tape;
}

const tape_t *tape_make(const input_t *input, size_t live_bytes)
{
    tape_t *tape = input->is_trace
                       ? from_trace(input, live_bytes)
                       : from_histogram(input, live_bytes != 0 ? live_bytes : DEFAULT_LIVE_BYTES);
    survey(tape);
    return tape;
}
