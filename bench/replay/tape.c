#include "tape.h"
#include "churn.h"
#include "harness/fail.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

_Static_assert(MAX_ROWS <= 1 << BLOCK_BITS, "every row of a trace needs a number");

typedef struct event {
    uint64_t time;
    call_t step;
    bool late; /* at one time, earlier blocks are freed before any is allocated */
} event_t;

static tape_t *map(int file, int protection, int flags)
{
    off_t length = lseek(file, 0, SEEK_END);
    void *tape = mmap(NULL, (size_t)length, protection, MAP_SHARED | flags, file, 0);
    if (tape == MAP_FAILED) {
        fail("cannot map the tape: %s", strerror(errno));
    }
    return tape;
}

const tape_t *tape_open(int file)
{
    /* Mapped in advance, so that no page fault of the tape is timed. */
    return map(file, PROT_READ, MAP_POPULATE);
}

static tape_t *create(size_t blocks)
{
    int file = memfd_create("tape", 0);
    size_t length = sizeof(tape_t) + blocks * (2 * sizeof(call_t) + sizeof(uint8_t));
    if (file < 0 || ftruncate(file, (off_t)length) != 0) {
        fail("cannot make the tape: %s", strerror(errno));
    }
    tape_t *tape = map(file, PROT_READ | PROT_WRITE, 0);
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

static void record_trace(const input_t *input, tape_t *tape)
{
    event_t *events = zeroed(2 * input->count * sizeof *events);
    uint8_t *logarithms = (uint8_t *)&tape->steps[2 * input->count];
    for (size_t i = 0; i < input->count; i++) {
        const entry_t *entry = &input->entries[i];
        if (entry->alignment > 1) {
            logarithms[i] = (uint8_t)__builtin_ctzll(entry->alignment);
            tape->most_alignment = MAX(tape->most_alignment, entry->alignment);
        }
        call_t step = {.block = i, .size = entry->size};
        events[2 * i] = (event_t){entry->lower, step, true};
        step.frees = 1;
        events[2 * i + 1] = (event_t){entry->upper, step, entry->lower == entry->upper};
    }
    tape->blocks = input->count;
    tape->count = tape->timed_to = 2 * input->count;
    qsort(events, tape->count, sizeof *events, compare);
    for (size_t i = 0; i < tape->count; i++) {
        tape->steps[i] = events[i].step;
    }
    free(events);
}

peak_t tape_peak(const tape_t *tape, size_t to)
{
    peak_t peak = {0};
    size_t requested = 0;
    size_t rounded = 0;
    for (size_t i = 0; i < to; i++) {
        size_t size = tape->steps[i].size;
        size_t unit = MAX(ROUNDING_BYTES, tape_alignment(tape, tape->steps[i]));
        size_t whole = (size + unit - 1) & -unit;
        requested = tape->steps[i].frees ? requested - size : requested + size;
        rounded = tape->steps[i].frees ? rounded - whole : rounded + whole;
        if (requested > peak.requested_bytes) {
            peak.requested_bytes = requested;
            peak.step = i;
        }
        peak.rounded_bytes = rounded > peak.rounded_bytes ? rounded : peak.rounded_bytes;
    }
    return peak;
}

static void survey(tape_t *tape)
{
    tape->peak = tape_peak(tape, tape->count);
    tape->most_size = 0;
    tape->least_size = SIZE_MAX;
    for (size_t i = 0; i < tape->count; i++) {
        size_t size = tape->steps[i].size;
        tape->least_size = size < tape->least_size ? size : tape->least_size;
        tape->most_size = size > tape->most_size ? size : tape->most_size;
    }
}

static void scale_sizes(tape_t *tape, size_t live_bytes)
{
    survey(tape);
    double factor = (double)live_bytes / (double)tape->peak.requested_bytes;
    if ((double)tape->most_size * factor > (double)MAX_BLOCK_BYTES) {
        refuse("--live-bytes would take this trace's largest block past the limit of " BLOCK_LIMIT);
    }
    for (size_t i = 0; i < tape->count; i++) {
        tape->steps[i].size = (uint64_t)ceil((double)tape->steps[i].size * factor);
    }
}

static tape_t *from_trace(const input_t *input, size_t live_bytes)
{
    tape_t *tape = create(input->count);
    tape->is_trace = true;
    record_trace(input, tape);
    if (live_bytes != 0) {
        scale_sizes(tape, live_bytes);
    }
    return tape;
}

static tape_t *from_histogram(const input_t *input, size_t live_bytes, double seconds)
{
    churn_plan_t plan =
        churn_plan(input, live_bytes != 0 ? live_bytes : DEFAULT_LIVE_BYTES, seconds);
    tape_t *tape = create(plan.population + plan.arrivals);
    tape->bounded = plan.bounded;
    churn_record(&plan, tape);
    return tape;
}

const tape_t *tape_make(const input_t *input, size_t live_bytes, double seconds)
{
    tape_t *tape = input->is_trace ? from_trace(input, live_bytes)
                                   : from_histogram(input, live_bytes, seconds);
    tape->seconds = seconds;
    survey(tape);
    return tape;
}
