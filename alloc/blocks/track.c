#include "alloc/blocks/track.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/blocks/trace.h"

#include <errno.h>

struct gauge {
    atom_u64 now;
    atom_u64 peak;
};

struct tracker {
    struct gauge requested;
    struct gauge live;
    atom_u64 ticks; /* the trace's clock: one for each alloc, resize and free */
    bool recording;
    struct trace trace;
};

static void gauge_raise(struct gauge *gauge, uint64_t bytes)
{
    atom_raise(&gauge->peak, atom_add(&gauge->now, bytes) + bytes);
}

static uint64_t next_tick(struct tracker *tracker)
{
    expects(tracker->recording);
    return atom_add(&tracker->ticks, 1) + 1;
}

/* Relaxed, here and below: only a block's holder touches its side words. */
static bool put_word(struct map *map, enum side_table table, uintptr_t address, uint64_t value)
{
    atom_u64 *word = span_side_word(map, table, address);
    if (word) {
        atom_store(word, value, RELAXED);
    }
    return word != NULL;
}

/* It needs the block's size, since a free of bare pages has ended their span by now. */
static uint64_t take_word(struct map *map, enum side_table table, uintptr_t address, size_t usable)
{
    atom_u64 *word = map_side_word(map, table, address, usable);
    uint64_t value = word ? atom_load(word, RELAXED) : 0;
    if (value) {
        atom_store(word, 0, RELAXED);
    }
    return value;
}

rmh_status_t track_create(const struct settings *settings, struct tracker **tracker)
{
    *tracker = NULL;
    if (!(settings->flags & RMH_TRACK)) {
        return RMH_OK;
    }
    struct tracker *made = vm_reserve(sizeof *made);
    if (!made) {
        return fail_to_map(sizeof *made, "tracking");
    }
    made->recording = settings->trace_path != NULL;
    rmh_status_t status = made->recording ? trace_open(&made->trace, settings->trace_path) : RMH_OK;
    if (status != RMH_OK) {
        vm_release(made, sizeof *made);
        return status;
    }
    *tracker = made;
    return RMH_OK;
}

void track_start(struct tracker *tracker)
{
    if (tracker && tracker->recording) {
        trace_start(&tracker->trace);
    }
}

rmh_status_t track_finish(struct tracker *tracker)
{
    return tracker && tracker->recording ? trace_finish(&tracker->trace) : RMH_OK;
}

void track_destroy(struct tracker *tracker)
{
    if (!tracker) {
        return;
    }
    if (tracker->recording) {
        trace_close(&tracker->trace);
    }
    vm_release(tracker, sizeof *tracker);
}

struct tracked track_totals(const struct tracker *tracker)
{
    if (!tracker) {
        return (struct tracked){0};
    }
    return (struct tracked){.requested_bytes = atom_load(&tracker->requested.now, RELAXED),
                            .peak_requested_bytes = atom_load(&tracker->requested.peak, RELAXED),
                            .peak_live_bytes = atom_load(&tracker->live.peak, RELAXED)};
}

static void count_in(struct tracker *tracker, struct map *map, uintptr_t address, size_t requested,
                     size_t usable)
{
    expects(requested <= usable);
    bool kept = put_word(map, SIDE_REQUESTED, address, requested);
    gauge_raise(&tracker->live, usable);
    gauge_raise(&tracker->requested, kept && requested ? requested : usable);
}

static void count_out(struct tracker *tracker, struct map *map, uintptr_t address, size_t usable)
{
    expects(usable != 0 && usable % BLOCK_MIN == 0);
    uint64_t requested = take_word(map, SIDE_REQUESTED, address, usable);
    atom_sub(&tracker->requested.now, requested ? requested : usable);
    atom_sub(&tracker->live.now, usable);
}

void track_alloc(struct tracker *tracker, struct map *map, uintptr_t address, size_t requested,
                 size_t alignment, size_t usable)
{
    count_in(tracker, map, address, requested, usable);
    if (!tracker->recording) {
        return;
    }
    uint64_t birth = next_tick(tracker);
    if (put_word(map, SIDE_BIRTH, address, birth)) {
        trace_row(&tracker->trace, birth, birth, requested ? requested : usable, alignment,
                  "alloc");
    } else {
        trace_stop(&tracker->trace, ENOMEM);
    }
}

void track_resize(struct tracker *tracker, struct map *map, uintptr_t address, size_t was_usable,
                  size_t requested, size_t alignment, size_t usable)
{
    count_out(tracker, map, address, was_usable);
    count_in(tracker, map, address, requested, usable);
    const atom_u64 *birth = tracker->recording ? span_side_word(map, SIDE_BIRTH, address) : NULL;
    if (birth) {
        trace_row(&tracker->trace, next_tick(tracker), atom_load(birth, RELAXED),
                  requested ? requested : usable, alignment, "resize");
    }
}

void track_free(struct tracker *tracker, struct map *map, uintptr_t address, size_t usable)
{
    count_out(tracker, map, address, usable);
    uint64_t birth = tracker->recording ? take_word(map, SIDE_BIRTH, address, usable) : 0;
    if (birth) {
        trace_row(&tracker->trace, next_tick(tracker), birth, 0, 0, "free");
    }
}
