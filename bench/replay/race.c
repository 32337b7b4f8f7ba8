#include "race.h"

#include <math.h>
#include <string.h>

enum {
    CAP_STEP = 4096,
    MOST_DOUBLINGS = 10
};
static const double LEAST_NOISE = 0.03;

static void keep_most(size_t *most, const sample_t *sample, const char *figure)
{
    *most = (size_t)fmax((double)*most, sample_get(sample, figure));
}

static void run_lap(const race_t *race, lane_t *lane)
{
    lane->outcome = play_spawn(race->tape, lane->contender, 0, race->time_limit, &lane->sample);
    if (lane->outcome == PLAYED) {
        const sample_t *sample = &lane->sample;
        lane->seconds[lane->count] = sample_get(sample, "seconds");
        lane->times[lane->count++] = sample_get(sample, "ns_per_operation");
        lane->cut_short |= sample_get(sample, "cut_short") != 0;
        keep_most(&lane->registered_bytes, sample, "registered_bytes");
        keep_most(&lane->metadata_bytes, sample, "metadata_bytes");
        keep_most(&lane->requested_bytes, sample, "requested_bytes");
        keep_most(&lane->rounded_bytes, sample, "rounded_bytes");
    }
}

static bool fits(const race_t *race, const lane_t *lane, size_t cap)
{
    sample_t sample;
    return play_spawn(race->tape, lane->contender, cap, race->time_limit, &sample) == PLAYED &&
           sample_get(&sample, "registered_bytes") <= (double)cap;
}

/* To within 1% or one step. `low` is always too small, and blocks may pack tighter than rounded. */
static size_t smallest_cap(const race_t *race, const lane_t *lane)
{
    size_t low = (race->tape->peak.requested_bytes - 1) / CAP_STEP;
    size_t high = (race->tape->peak.rounded_bytes + CAP_STEP - 1) / CAP_STEP;
    for (int doublings = 0; !fits(race, lane, high * CAP_STEP); doublings++) {
        if (doublings == MOST_DOUBLINGS) {
            return 0;
        }
        low = high;
        high *= 2;
    }
    while (high - low > 1 && high - low > high / 100) {
        size_t middle = (low + high) / 2;
        if (fits(race, lane, middle * CAP_STEP)) {
            high = middle;
        } else {
            low = middle;
        }
    }
    /* The user's heap may start at an address that is further from an aligned one. */
    size_t alignment = race->tape->most_alignment;
    return high * CAP_STEP + (alignment > CAP_STEP ? alignment - CAP_STEP : 0);
}

static bool competes(const lane_t *lane)
{
    return lane->outcome == PLAYED && lane->contender->kind != CONTENDER_IDLE;
}

static void finish(race_t *race, lane_t *lane)
{
    double sorted[MAX_LAPS];
    memcpy(sorted, lane->times, sizeof sorted);
    lane->time = summarise(sorted, lane->count);
    if (competes(lane) && (race->best == NULL || lane->time.median < race->best->time.median)) {
        race->best = lane;
    }
    if (race->find_cap && lane->contender->kind == CONTENDER_REGISTERED) {
        lane->smallest_cap = smallest_cap(race, lane);
    }
}

void race_run(race_t *race)
{
    for (size_t repetition = 0; repetition < race->repetitions; repetition++) {
        for (size_t turn = 0; turn < race->count; turn++) {
            lane_t *lane = &race->lanes[(repetition + turn) % race->count];
            if (lane->outcome == PLAYED) {
                run_lap(race, lane);
            }
        }
    }
    for (size_t i = 0; i < race->count; i++) {
        if (race->lanes[i].outcome == PLAYED) {
            finish(race, &race->lanes[i]);
        }
    }
}

bool race_is_tie(const race_t *race, const lane_t *lane)
{
    const lane_t *best = race->best;
    if (best == NULL || lane == best || !competes(lane)) {
        return false;
    }
    double noise = fmax(LEAST_NOISE, best->time.spread + lane->time.spread);
    return lane->time.median <= best->time.median * (1 + noise);
}
