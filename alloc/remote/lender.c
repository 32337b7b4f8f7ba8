#include "alloc/remote/lender.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/heap/block.h"
#include "alloc/provider/provider.h"
#include "alloc/remote/ring.h"
#include "atomics/backoff.h"

#include <string.h>

#define COLLECTOR_PATIENCE (10 * MILLISECOND)
#define SALT_STEP UINT32_C(0x9e3779b1) /* spreads successive salts far apart */

/* A lender's gate is these flags, plus VISITOR for each collector that is inside. */
enum {
    TAKEN = 1,     /* it has a ring, or is getting one */
    OPEN = 2,      /* collectors may use the ring */
    ABANDONED = 4, /* closed around a collector; the ring is still to be released */
    VISITOR = 8,
};

/* A loan's state is LENT or not, plus NUMBER for each loan that its slot has had. */
enum {
    LENT = 1,
    NUMBER = 2,
};

struct loan {
    atom_u64 state;
    atom_u64 value; /* the block's address while lent, and then a link: the next slot plus 1 */
};

/* What a lender has while it is open. */
struct book {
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

/* Stays listed until the heap ends, and is used again, so collectors need no read section. */
struct lender {
    atom_u64 gate;
    struct lender *next;
    rmh_heap_t *heap;
    struct book *book;
};

static struct lender *first_lender(const rmh_heap_t *heap)
{
    return (struct lender *)atom_load(&heap->loans.lenders, SEQ_CST);
}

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
static bool collect_one(struct lender *lender, struct cache *cache, struct transit *transit,
                        size_t *freed)
{
    struct book *book = lender->book;
    uint64_t head = atom_load(&book->head, SEQ_CST);
    uint64_t word = read_word(book, ring_word(&book->ring, head));
    struct ring_entry entry;
    bool written = ring_decode(&book->ring, head, word, &entry);
    if (written && entry.slot < book->ring.max_loans &&
        is_due(book, entry, atom_load(&book->loans[entry.slot].state, SEQ_CST))) {
        transit_open(transit);
        if (atom_cas(&book->head, &head, head + 1)) {
            void *address = settle(book, entry);
            atom_add(&book->settled, 1);
            *freed += address && block_free_lent(lender->heap, address, cache);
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

/* Reads no more than the peer could have freed when it began, however fast the peer writes. */
static size_t collect_ring(struct lender *lender, struct cache *cache)
{
    struct transit transit = thread_transit(&lender->heap->caches, NULL);
    size_t freed = 0;
    uint32_t left = lender->book->ring.max_loans;
    while (left-- != 0 && collect_one(lender, cache, &transit, &freed)) {
    }
    transit_close(&transit);
    return freed;
}

static size_t collect_all(rmh_heap_t *heap, struct cache *cache)
{
    size_t freed = 0;
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        if (atom_load(&lender->gate, SEQ_CST) & OPEN) {
            freed += atom_add(&lender->gate, VISITOR) & OPEN ? collect_ring(lender, cache) : 0;
            atom_sub(&lender->gate, (uint64_t)VISITOR);
        }
    }
    return freed;
}

size_t rmh_collect(rmh_heap_t *heap)
{
    return heap ? collect_all(heap, thread_find_cache(&heap->caches)) : 0;
}

static size_t book_bytes(size_t max_loans)
{
    return sizeof(struct book) + max_loans * sizeof(struct loan);
}

static rmh_status_t fail_to_map(size_t bytes)
{
    return fail(RMH_ERR_NO_MEMORY,
                "cannot map {size} of address space for loans: raise the limit (ulimit -v)", bytes);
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

static void close_book(struct book *book)
{
    provider_release(&book->provider, &book->region);
    vm_release(book, book_bytes(book->ring.max_loans));
}

static void release_abandoned(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        uint64_t gate = TAKEN | ABANDONED;
        if (atom_equals(&lender->gate, gate) && atom_cas(&lender->gate, &gate, TAKEN)) {
            close_book(lender->book);
            atom_sub(&lender->gate, (uint64_t)TAKEN);
        }
    }
}

static void destroy_all(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap), *next; lender; lender = next) {
        next = lender->next;
        if (atom_load(&lender->gate, SEQ_CST) & TAKEN) {
            close_book(lender->book);
        }
        vm_release(lender, sizeof *lender);
    }
}

static struct lender *take_lender(rmh_heap_t *heap)
{
    static const struct loan_hooks HOOKS = {collect_all, destroy_all};

    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        uint64_t gate = 0;
        if (atom_equals(&lender->gate, gate) && atom_cas(&lender->gate, &gate, TAKEN)) {
            return lender;
        }
    }
    struct lender *made = vm_reserve(sizeof *made);
    if (made) {
        made->heap = heap;
        atom_add(&made->gate, TAKEN);
        atom_swap(&heap->loans.hooks, (uintptr_t)&HOOKS);
        uint64_t first = atom_load(&heap->loans.lenders, SEQ_CST);
        do {
            made->next = (struct lender *)first;
        } while (!atom_cas(&heap->loans.lenders, &first, (uintptr_t)made));
    }
    return made;
}

rmh_status_t lender_open(rmh_heap_t *heap, size_t max_loans, struct lender **lender)
{
    *lender = NULL;
    if (max_loans == 0) {
        return RMH_OK;
    }
    if (max_loans > RING_LOANS_MAX) {
        return fail(RMH_ERR_INVALID, "max_loans is {count}: the limit is {count}", max_loans,
                    RING_LOANS_MAX);
    }
    release_abandoned(heap);
    struct book *book = vm_reserve(book_bytes(max_loans));
    if (!book) {
        return fail_to_map(book_bytes(max_loans));
    }
    book->ring.max_loans = (uint32_t)max_loans;
    book->ring.salt = (uint32_t)(atom_add(&heap->loans.rings, 1) + 1) * SALT_STEP;
    rmh_status_t status = register_ring(heap, book);
    if (status != RMH_OK) {
        vm_release(book, book_bytes(max_loans));
        return status;
    }
    *lender = take_lender(heap);
    if (!*lender) {
        close_book(book);
        return fail_to_map(sizeof **lender);
    }
    (*lender)->book = book;
    atom_add(&(*lender)->gate, OPEN);
    return RMH_OK;
}

static void take_back_loans(rmh_heap_t *heap, struct book *book)
{
    for (uint32_t slot = 0; slot < book->slots_used; slot++) {
        struct loan *loan = &book->loans[slot];
        if (atom_and(&loan->state, ~(uint64_t)LENT) & LENT) {
            block_free_lent(heap, (void *)atom_load(&loan->value, RELAXED), NULL);
        }
    }
}

void lender_close(struct lender *lender)
{
    if (!lender) {
        return;
    }
    /* From here on, what the peer has freed is out of every collector's sight. */
    struct transit transit = thread_transit(&lender->heap->caches, NULL);
    transit_open(&transit);
    atom_sub(&lender->gate, (uint64_t)OPEN);
    take_back_loans(lender->heap, lender->book);
    transit_close(&transit);

    struct backoff wait = {0};
    while (atom_load(&lender->gate, SEQ_CST) >= VISITOR &&
           backoff_pause(&wait, COLLECTOR_PATIENCE)) {
    }
    atom_add(&lender->gate, ABANDONED);
    release_abandoned(lender->heap);
}

size_t lender_greeting_bytes(const struct lender *lender)
{
    return lender ? RING_GREETING_BYTES + lender->book->region.rkey_length : 0;
}

void lender_greet(const struct lender *lender, unsigned char *greeting)
{
    if (lender) {
        const rmh_region_t *region = &lender->book->region;
        ring_write_greeting(&lender->book->ring, greeting);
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

static void collect_own(struct lender *lender)
{
    collect_ring(lender, thread_find_cache(&lender->heap->caches));
}

/* Whether every entry that has been claimed has also been settled. */
static bool is_settled(struct book *book)
{
    uint64_t settled = atom_load(&book->settled, SEQ_CST);
    return settled == atom_load(&book->head, SEQ_CST);
}

static rmh_status_t find_slot(struct lender *lender)
{
    struct book *book = lender->book;
    if (has_slot(book)) {
        return RMH_OK;
    }
    collect_own(lender);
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

rmh_status_t lender_lend(struct lender *lender, void *address, uint32_t *slot, uint32_t *generation)
{
    if (!lender) {
        return fail(RMH_ERR_FULL, "cannot lend: the peer was added with max_loans 0");
    }
    rmh_status_t status = find_slot(lender);
    if (status != RMH_OK) {
        return status;
    }
    if (!map_leaf_of_live(&lender->heap->store.map, (uintptr_t)address)) {
        return fail_not_a_block(lender->heap, "lend", address);
    }
    status = rmh_retain(lender->heap, address, NULL);
    if (status != RMH_OK) {
        return status;
    }
    struct book *book = lender->book;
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

rmh_status_t lender_ended(struct lender *lender, uint32_t slot, uint32_t generation)
{
    rmh_status_t status = lender ? loan_status(lender->book, slot, generation) : RMH_ERR_INVALID;
    if (status == RMH_ERR_BUSY) {
        collect_own(lender);
        status = loan_status(lender->book, slot, generation);
    }
    if (status == RMH_ERR_INVALID) {
        return fail(status, "the descriptor names no loan to this peer: pass one from rmh_lend");
    }
    return status == RMH_OK ? status : fail(status, "the peer has not yet freed the block");
}

void lender_stats(const struct lender *lender, rmh_peer_stats_t *stats)
{
    if (!lender) {
        stats->loans = stats->frees = stats->refused_frees = 0;
        return;
    }
    const struct book *book = lender->book;
    struct ring_entry strays = {0};
    ring_decode(&book->ring, 0, read_word(book, RING_STRAY_WORD), &strays);
    stats->frees = atom_load(&book->frees, SEQ_CST);
    stats->loans = book->lent - stats->frees;
    stats->refused_frees = atom_load(&book->refused, SEQ_CST) + strays.generation;
}
