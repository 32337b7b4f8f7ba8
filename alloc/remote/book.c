#include "alloc/remote/book.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/heap/block.h"
#include "alloc/provider/provider.h"
#include "alloc/remote/ring.h"
#include "atomics/backoff.h"

#include <string.h>

#define SALT_STEP UINT32_C(0x9e3779b1) /* spreads successive salts far apart */

/* A loan's state is LENT or not, plus NUMBER for each loan that its slot has had. */
enum {
    LENT = 1,
    NUMBER = 2,
};

struct loan {
    atom_u64 state;
    atom_u64 value; /* the block's address while lent, and then a link: the next slot plus 1 */
};

struct book {
    rmh_heap_t *heap;
    struct ring ring;
    rmh_region_t region;
    rmh_provider_t provider;
    struct ucx_source source;

    /* For the peer's thread alone. */
    uint32_t slots_used;
    uint64_t idle; /* a link to slots that can be lent */
    uint64_t lent;

    _Alignas(CACHE_LINE) atom_u64 head;
    atom_u64 settled;  /* of the entries before the head */
    atom_u64 returned; /* a link to slots whose loans have ended */
    atom_u64 frees;
    atom_u64 refused;
    atom_u64 refused_word; /* the garbage that was counted last */
    _Alignas(CACHE_LINE) struct loan loans[];
};

static uint64_t read_word(const struct book *book, size_t index)
{
    return atom_load((const atom_u64 *)book->region.base + index, SEQ_CST);
}

/* Whether the entry names the slot's loan, or if it has none, the next. */
static bool is_due(const struct book *book, struct ring_entry entry, uint64_t state)
{
    return entry.generation == ring_generation(&book->ring, state / NUMBER + !(state & LENT));
}

static void return_slot(struct book *book, uint32_t slot)
{
    uint64_t link = atom_load(&book->returned, RELAXED);
    do {
        atom_store(&book->loans[slot].value, link, RELAXED);
    } while (!atom_cas(&book->returned, &link, slot + UINT64_C(1)));
}

/* Acts on an entry that this thread has claimed. Returns the block whose loan ended, or NULL. */
static void *settle(struct book *book, struct ring_entry entry)
{
    struct loan *loan = &book->loans[entry.slot];
    for (uint64_t state = atom_load(&loan->state, SEQ_CST); is_due(book, entry, state);) {
        if (!atom_cas(&loan->state, &state, state & LENT ? state - LENT : state + NUMBER)) {
            continue;
        }
        if (!(state & LENT)) {
            break;
        }
        void *address = (void *)atom_load(&loan->value, RELAXED);
        atom_add(&book->frees, 1);
        return_slot(book, entry.slot);
        return address;
    }
    atom_add(&book->refused, 1);
    return NULL;
}

/* Returns false once the ring has nothing more. */
static bool collect_one(struct book *book, struct cache *cache, struct call *call, size_t *freed)
{
    uint64_t head = atom_load(&book->head, SEQ_CST);
    uint64_t word = read_word(book, ring_word(&book->ring, head));
    struct ring_entry entry;
    bool written = ring_decode(&book->ring, head, word, &entry);
    if (written && entry.slot < book->ring.max_loans &&
        is_due(book, entry, atom_load(&book->loans[entry.slot].state, SEQ_CST))) {
        in_flight_begin(call);
        if (atom_cas(&book->head, &head, head + 1)) {
            void *address = settle(book, entry);
            atom_add(&book->settled, 1);
            *freed += address && block_free_lent(book->heap, address, cache);
        }
        return true;
    }
    if (atom_load(&book->head, SEQ_CST) != head) {
        return true;
    }
    if (written && !atom_equals(&book->refused_word, word) &&
        atom_swap(&book->refused_word, word) != word) {
        atom_add(&book->refused, 1);
    }
    return false;
}

size_t book_collect(struct book *book, struct cache *cache)
{
    struct call call = cache_set_call(&book->heap->caches, NULL);
    size_t freed = 0;
    uint32_t left = book->ring.max_loans;
    while (left-- != 0 && collect_one(book, cache, &call, &freed)) {
    }
    in_flight_end(&call);
    return freed;
}

static size_t book_bytes(size_t max_loans)
{
    return sizeof(struct book) + max_loans * sizeof(struct loan);
}

static rmh_status_t register_ring(const rmh_heap_t *heap, struct book *book)
{
    size_t unit = heap->settings.pool_unit;
    book->provider = heap->settings.provider;
    if (book->provider.context == &heap->ucx) {
        book->source.context = heap->ucx.context; /* and none of the heap's placement */
        book->provider.context = &book->source;
        unit = vm_page_size();
    }
    size_t bytes = ring_bytes(&book->ring);
    rmh_status_t status = provider_acquire(&book->provider, round_up(bytes, unit), &book->region);
    if (status != RMH_OK) {
        return status;
    }
    if (book->region.memory_type != 0) {
        provider_release(&book->provider, &book->region);
        return fail(RMH_ERR_UNSUPPORTED, "cannot lend: a peer's ring must be in the host's memory, "
                                         "and this provider gives another kind");
    }
    memset(book->region.base, 0, bytes);
    book->ring.address = (uintptr_t)book->region.base;
    return RMH_OK;
}

rmh_status_t book_open(rmh_heap_t *heap, size_t max_loans, struct book **opened)
{
    struct book *book = vm_reserve(book_bytes(max_loans));
    if (!book) {
        return fail_to_map(book_bytes(max_loans), "loans");
    }
    book->heap = heap;
    book->ring.max_loans = (uint32_t)max_loans;
    book->ring.salt = (uint32_t)(atom_add(&heap->loans.rings, 1) + 1) * SALT_STEP;
    rmh_status_t status = register_ring(heap, book);
    if (status != RMH_OK) {
        vm_release(book, book_bytes(max_loans));
        return status;
    }
    *opened = book;
    return RMH_OK;
}

void book_close(struct book *book)
{
    provider_release(&book->provider, &book->region);
    vm_release(book, book_bytes(book->ring.max_loans));
}

void book_take_back(struct book *book)
{
    for (uint32_t slot = 0; slot < book->slots_used; slot++) {
        struct loan *loan = &book->loans[slot];
        if (atom_and(&loan->state, ~(uint64_t)LENT) & LENT) {
            block_free_lent(book->heap, (void *)atom_load(&loan->value, RELAXED), NULL);
        }
    }
}

size_t book_greeting_bytes(const struct book *book)
{
    return book ? RING_GREETING_BYTES + book->region.rkey_length : 0;
}

void book_greet(const struct book *book, unsigned char *greeting)
{
    if (book) {
        const rmh_region_t *region = &book->region;
        ring_write_greeting(&book->ring, greeting);
        if (region->rkey_length != 0) {
            memcpy(greeting + RING_GREETING_BYTES, region->rkey, region->rkey_length);
        }
    }
}

static bool has_slot(struct book *book)
{
    if (book->idle == 0 && !atom_equals(&book->returned, 0)) {
        book->idle = atom_swap(&book->returned, 0);
    }
    return book->idle != 0 || book->slots_used < book->ring.max_loans;
}

static uint32_t take_slot(struct book *book)
{
    if (book->idle == 0) {
        return book->slots_used++;
    }
    uint32_t slot = (uint32_t)(book->idle - 1);
    book->idle = atom_load(&book->loans[slot].value, RELAXED);
    return slot;
}

static void collect_own(struct book *book)
{
    book_collect(book, thread_find_cache(&book->heap->caches));
}

/* Whether every entry that has been claimed has also been settled. */
static bool is_settled(struct book *book)
{
    uint64_t settled = atom_load(&book->settled, SEQ_CST);
    return settled == atom_load(&book->head, SEQ_CST);
}

static rmh_status_t find_slot(struct book *book)
{
    if (has_slot(book)) {
        return RMH_OK;
    }
    collect_own(book);
    for (struct backoff wait = {0};;) {
        bool settled = is_settled(book);
        if (has_slot(book)) {
            return RMH_OK;
        }
        if (settled) {
            return fail(RMH_ERR_FULL,
                        "cannot lend: the peer holds all its {count} loans; wait for it to free "
                        "one, or raise max_loans",
                        book->ring.max_loans);
        }
        if (!backoff_pause(&wait, COLLECTOR_PATIENCE)) {
            return fail(RMH_ERR_AGAIN, "cannot lend now: another thread is still collecting the "
                                       "peer's frees; try again");
        }
    }
}

rmh_status_t book_lend(struct book *book, void *address, uint32_t *slot, uint32_t *generation)
{
    if (!book) {
        return fail(RMH_ERR_FULL, "cannot lend: the peer was added with max_loans 0");
    }
    rmh_status_t status = find_slot(book);
    if (status != RMH_OK) {
        return status;
    }
    if (!span_live_state(&book->heap->store.map, (uintptr_t)address)) {
        return fail_not_a_block(book->heap, "lend", address);
    }
    status = rmh_retain(book->heap, address, NULL);
    if (status != RMH_OK) {
        return status;
    }
    *slot = take_slot(book);
    book->lent++;
    struct loan *loan = &book->loans[*slot];
    atom_store(&loan->value, (uintptr_t)address, RELAXED); /* published by the next line */
    *generation = ring_generation(&book->ring, atom_add(&loan->state, NUMBER + LENT) / NUMBER + 1);
    return RMH_OK;
}

/* RMH_ERR_BUSY while the loan lasts, and RMH_ERR_INVALID if the slot has never had it. */
static rmh_status_t loan_status(const struct book *book, uint32_t slot, uint32_t generation)
{
    if (slot >= book->slots_used || generation == 0) {
        return RMH_ERR_INVALID;
    }
    uint64_t state = atom_load(&book->loans[slot].state, SEQ_CST);
    uint64_t latest = ring_generation(&book->ring, state / NUMBER);
    uint64_t age = (latest + UINT32_MAX - generation) % UINT32_MAX;
    if (age >= state / NUMBER) {
        return RMH_ERR_INVALID;
    }
    return age == 0 && state & LENT ? RMH_ERR_BUSY : RMH_OK;
}

rmh_status_t book_ended(struct book *book, uint32_t slot, uint32_t generation)
{
    rmh_status_t status = book ? loan_status(book, slot, generation) : RMH_ERR_INVALID;
    if (status == RMH_ERR_BUSY) {
        collect_own(book);
        status = loan_status(book, slot, generation);
    }
    if (status == RMH_ERR_INVALID) {
        return fail(status, "the descriptor names no loan to this peer: pass one from rmh_lend");
    }
    return status == RMH_OK ? status : fail(status, "the peer has not yet freed the block");
}

void book_stats(const struct book *book, rmh_peer_stats_t *stats)
{
    if (!book) {
        stats->loans = stats->frees = stats->refused_frees = 0;
        return;
    }
    struct ring_entry strays = {0};
    ring_decode(&book->ring, 0, read_word(book, RING_STRAY_WORD), &strays);
    stats->frees = atom_load(&book->frees, SEQ_CST);
    stats->loans = book->lent - stats->frees;
    stats->refused_frees = atom_load(&book->refused, SEQ_CST) + strays.generation;
}
