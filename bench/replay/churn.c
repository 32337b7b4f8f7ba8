#include "churn.h"
#include "harness/fail.h"

#include <math.h>
#include <stdlib.h>

enum {
    WARM_UP_ARRIVALS = 100000,
    LEAST_TIMED_ARRIVALS = 100000,
    MOST_TIMED_ARRIVALS = 8000000, /* 16 B of tape each */
    ARRIVALS_PER_SECOND = 12500000
};

_Static_assert(MAX_LIVE_BLOCKS + WARM_UP_ARRIVALS + MOST_TIMED_ARRIVALS <= 1 << BLOCK_BITS,
               "every block needs a number");

/* Time counts arrivals. */
typedef struct departure {
    double time;
    call_t step;
} departure_t;

typedef struct churn {
    const churn_plan_t *plan;
    tape_t *tape;
    double *rate_below; /* running sums, with the total last */
    unsigned short random[3];
    departure_t *due; /* a binary heap, with the earliest first */
    size_t due_count;
    call_t *survivors; /* blocks that outlast the churn */
    size_t survivor_count;
    uint32_t *spare_numbers; /* reused, so that a player's table does not grow with the churn */
    size_t spare_count;
} churn_t;

static void push_departure(churn_t *churn, departure_t departure)
{
    size_t at = churn->due_count++;
    for (; at > 0 && departure.time < churn->due[(at - 1) / 2].time; at = (at - 1) / 2) {
        churn->due[at] = churn->due[(at - 1) / 2];
    }
    churn->due[at] = departure;
}

static call_t pop_departure(churn_t *churn)
{
    departure_t *due = churn->due;
    call_t first = due[0].step;
    departure_t last = due[--churn->due_count];
    size_t at = 0;
    for (size_t child = 1; child < churn->due_count; at = child, child = 2 * child + 1) {
        child += due[child + 1].time < due[child].time;
        if (last.time <= due[child].time) {
            break;
        }
        due[at] = due[child];
    }
    due[at] = last;
    return first;
}

static const entry_t *draw_entry(churn_t *churn)
{
    const input_t *input = churn->plan->input;
    size_t low = 0;
    size_t high = input->count - 1;
    double point = erand48(churn->random) * churn->rate_below[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (churn->rate_below[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return &input->entries[low];
}

/* By Little's law, the mean lifetime is the number live over the rate of arrival. */
static double draw_lifetime(churn_t *churn, const entry_t *entry)
{
    double share = entry->rate / churn->rate_below[churn->plan->input->count - 1];
    double mean = share > 0 ? entry->live * churn->plan->blocks_per_live / share : INFINITY;
    return -log(1 - erand48(churn->random)) * mean;
}

/* Returns the block's allocation, and schedules its free. */
static call_t new_block(churn_t *churn, const entry_t *entry, size_t now)
{
    call_t step = {.block = churn->spare_count > 0 ? churn->spare_numbers[--churn->spare_count]
                                                   : (uint32_t)churn->tape->blocks++,
                   .size = entry->size};
    departure_t departure = {(double)now + draw_lifetime(churn, entry), step};
    departure.step.frees = 1;
    if (departure.time < (double)churn->plan->arrivals) {
        push_departure(churn, departure);
    } else {
        churn->survivors[churn->survivor_count++] = departure.step;
    }
    return step;
}

/* Bytes too few for a block pass to the next size, so the total is near what was asked. */
static void populate(churn_t *churn)
{
    const churn_plan_t *plan = churn->plan;
    tape_t *tape = churn->tape;
    double owed = 0;
    for (size_t i = 0; i < plan->input->count; i++) {
        const entry_t *entry = &plan->input->entries[i];
        owed += entry->live * plan->blocks_per_live * (double)entry->size;
        while (entry->live > 0 && owed >= (double)entry->size && tape->count < plan->population) {
            call_t step = new_block(churn, entry, 0);
            /* Shuffled as it grows, so that sizes are mixed as in a heap that has run a while. */
            size_t other = (size_t)(erand48(churn->random) * (double)(tape->count + 1));
            tape->steps[tape->count++] = tape->steps[other];
            tape->steps[other] = step;
            owed -= (double)entry->size;
        }
    }
}

static void advance(churn_t *churn, size_t from, size_t to)
{
    tape_t *tape = churn->tape;
    for (size_t now = from; now < to; now++) {
        tape->steps[tape->count++] = new_block(churn, draw_entry(churn), now);
        while (churn->due_count > 0 && churn->due[0].time < (double)(now + 1)) {
            call_t step = pop_departure(churn);
            tape->steps[tape->count++] = step;
            churn->spare_numbers[churn->spare_count++] = step.block;
        }
    }
}

churn_plan_t churn_plan(const input_t *input, size_t live_bytes, double seconds)
{
    double live = 0;
    double bytes = 0;
    for (size_t i = 0; i < input->count; i++) {
        live += input->entries[i].live;
        bytes += input->entries[i].live * (double)input->entries[i].size;
    }
    double wanted = (double)live_bytes / bytes * live;
    double blocks = fmin(wanted, MAX_LIVE_BLOCKS);
    double timed = fmax(seconds * ARRIVALS_PER_SECOND, LEAST_TIMED_ARRIVALS);
    return (churn_plan_t){.input = input,
                          .blocks_per_live = blocks / live,
                          .population = (size_t)ceil(blocks),
                          .arrivals = WARM_UP_ARRIVALS + (size_t)fmin(timed, MOST_TIMED_ARRIVALS),
                          .bounded = wanted > MAX_LIVE_BLOCKS};
}

void churn_record(const churn_plan_t *plan, tape_t *tape)
{
    const input_t *input = plan->input;
    size_t most = plan->population + plan->arrivals;
    churn_t churn = {.plan = plan,
                     .tape = tape,
                     .rate_below = zeroed(input->count * sizeof(double)),
                     .random = {1, 2, 3},
                     .due = zeroed(most * sizeof(departure_t)),
                     .survivors = zeroed(most * sizeof(call_t)),
                     .spare_numbers = zeroed(most * sizeof(uint32_t))};
    double rate = 0;
    for (size_t i = 0; i < input->count; i++) {
        rate += input->entries[i].rate;
        churn.rate_below[i] = rate;
    }
    populate(&churn);
    advance(&churn, 0, WARM_UP_ARRIVALS);
    tape->timed_from = tape->count;
    advance(&churn, WARM_UP_ARRIVALS, plan->arrivals);
    tape->timed_to = tape->count;
    for (size_t i = 0; i < churn.survivor_count; i++) {
        tape->steps[tape->count++] = churn.survivors[i];
    }
    free(churn.rate_below);
    free(churn.due);
    free(churn.survivors);
    free(churn.spare_numbers);
}
