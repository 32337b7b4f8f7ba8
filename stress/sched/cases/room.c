/* The notice of room, asked for while the free that makes the room is under way. */
#include "case.h"

static void *held;
static unsigned notices;
static unsigned calls_returned;

static void count_notice(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    notices += event == RMH_EVENT_ROOM;
    if (notices > 1) {
        fault("one request brings two notices");
    }
}

static void fill_the_heap(void)
{
    notices = 0;
    calls_returned = 0;
    take(2 * KIB, MUST_SUCCEED);
    held = take(2 * KIB, MUST_SUCCEED);
}

/* This cannot wait for `verify`: a thread's exit would make up for a lost notice. */
static void note_return(void)
{
    if (++calls_returned == 2 && notices == 0) {
        fault("the notice is lost: there is room, and both calls have returned");
    }
}

static void free_held(void)
{
    give(held);
    note_return();
}

static void ask_for_notice(void)
{
    if (rmh_notify_room(heap, 2 * KIB) != RMH_OK) {
        fault("rmh_notify_room: %s", rmh_last_error());
    }
    note_return();
}

static const struct sched_case cached = {
    .name = "room-cached",
    .summary = "a notice is asked for while a block is freed into another thread's cache",
    .config = ONE_PAGE_HEAP(.on_event = count_notice),
    .actors = {{fill_the_heap, free_held}, {attach, ask_for_notice, true}},
    .paths = {"cache_drained"},
};
SCHED_CASE(cached)

static const struct sched_case cached_fenced = {
    .name = "room-cached-fenced",
    .summary = "the same on a heap that may not use membarrier",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_MEMBARRIER, .on_event = count_notice),
    .no_membarrier = true,
    .actors = {{fill_the_heap, free_held}, {attach, ask_for_notice, true}},
    .paths = {"cache_drained"},
};
SCHED_CASE(cached_fenced)

static const struct sched_case uncached = {
    .name = "room-uncached",
    .summary = "a notice is asked for while a block is freed into its slab",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_CACHE, .on_event = count_notice),
    .actors = {{fill_the_heap, free_held}, {attach, ask_for_notice, true}},
};
SCHED_CASE(uncached)

static void cache_the_room(void)
{
    fill_the_heap();
    give(held);
}

static void flush(void)
{
    rmh_cache_flush(heap);
    note_return();
}

static const struct sched_case flushed = {
    .name = "room-flushed",
    .summary = "a notice is asked for while another thread flushes the room out of its cache",
    .config = ONE_PAGE_HEAP(.on_event = count_notice),
    .actors = {{cache_the_room, flush}, {attach, ask_for_notice, true}},
};
SCHED_CASE(flushed)
