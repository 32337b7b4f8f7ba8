/* Collecting a peer's frees, against lending, dropping the peer, allocating and waiting. */
#include "alloc/remote/owner/loans.h"
#include "alloc/remote/owner/owner.h"
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"
#include "case.h"

/* The oracle's pools are only addresses, so the ring comes from here. */
static _Alignas(PAGE) uint64_t ring_memory[PAGE / sizeof(uint64_t)];
static bool ring_is_registered;
static struct lender *lender;
static void *kept;
static void *lent;
static const struct ring ONE_LOAN = {.max_loans = 1};

static rmh_status_t acquire_ring(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    *region = (rmh_region_t){.base = ring_memory, .length = length};
    ring_is_registered = true;
    return RMH_OK;
}

static void release_ring(void *context, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    if (!ring_is_registered) {
        fault("a ring is released twice");
    }
    ring_is_registered = false;
}

static struct ring_entry lend(void *address, unsigned tolerated)
{
    struct ring_entry entry = {0};
    rmh_status_t status =
        loan_table_lend(lender_table(lender), address, &entry.slot, &entry.generation);
    if (status != RMH_OK && !(tolerated >> status & 1)) {
        fault("a block cannot be lent: %s", rmh_last_error());
    }
    return entry;
}

static void add_peer_and_fill(void)
{
    ring_memory[ring_word(&ONE_LOAN, 0)] = 0;
    rmh_provider_t oracle = heap->settings.provider;
    heap->settings.provider = (rmh_provider_t){.acquire = acquire_ring, .release = release_ring};
    if (owner_open(heap) != RMH_OK || lender_open(heap, bit(PROVIDER_KEY), 1, &lender) != RMH_OK) {
        fault("a peer cannot be added: %s", rmh_last_error());
    }
    heap->settings.provider = oracle;

    kept = take(2 * KIB, MUST_SUCCEED);
    lent = take(2 * KIB, MUST_SUCCEED);
}

static void lend_and_free_as_peer(void)
{
    forget_block(lent);
    uint64_t word = ring_encode(&ONE_LOAN, 0, lend(lent, MUST_SUCCEED));
    atom_store((atom_u64 *)&ring_memory[ring_word(&ONE_LOAN, 0)], word, SEQ_CST);
}

/* Half of the heap is kept. The other half is the peer's one loan, which it has freed. */
static void lend_half(void)
{
    add_peer_and_fill();
    lend_and_free_as_peer();
}

static void collect(void)
{
    rmh_collect(heap);
}

static void drop(void)
{
    lender_close(lender);
    lender = NULL;
}

static void lend_the_rest(void)
{
    if (lend(kept, MAY_BE_AGAIN).generation != 0) {
        forget_block(kept);
    }
}

static void take_without_waiting(void)
{
    take_with(2 * KIB, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static void drop_and_take(void)
{
    drop();
    take_without_waiting();
}

static void freed_once(void)
{
    drop();
    if (cache_set_failures(&heap->caches, RMH_ERR_NOT_LIVE) != 0) {
        fault("a loan ends twice");
    }
}

static const struct sched_case collect_lend = {
    .name = "loan-collect-lend",
    .summary = "one thread collects the only loan while another needs its slot",
    .config = ONE_PAGE_HEAP(),
    .setup = lend_half,
    .actors = {{attach, collect}, {attach, lend_the_rest}},
    .verify = freed_once,
};
SCHED_CASE(collect_lend)

static const struct sched_case collect_drop = {
    .name = "loan-collect-drop",
    .summary = "one thread collects while another drops the peer and takes its block",
    .config = ONE_PAGE_HEAP(),
    .setup = lend_half,
    .actors = {{attach, collect}, {attach, drop_and_take, true}},
    .verify = freed_once,
};
SCHED_CASE(collect_drop)

static const struct sched_case collect_full = {
    .name = "loan-collect-full",
    .summary = "the heap is not full while another thread collects its last block",
    .config = ONE_PAGE_HEAP(),
    .lengthy = true,
    .setup = lend_half,
    .actors = {{attach, collect}, {attach, take_without_waiting}},
    .verify = freed_once,
};
SCHED_CASE(collect_full)

static void wait_for_half(void)
{
    take_waiting(2 * KIB, RMH_FOREVER, MUST_SUCCEED);
}

static const struct sched_case lend_wait = {
    .name = "loan-wait",
    .summary = "the first loan is made while a wait falls asleep, and the peer's free serves it",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_CACHE),
    .lengthy = true,
    .setup = add_peer_and_fill,
    .actors = {{attach, wait_for_half, true}, {attach, lend_and_free_as_peer}},
    .verify = freed_once,
};
SCHED_CASE(lend_wait)
