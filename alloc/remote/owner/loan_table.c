#include "alloc/remote/owner/loans.h"

#include "alloc/base/vm.h"
#include "alloc/blocks/block.h"
#include "alloc/core/notice.h"
#include "alloc/memory/provider.h"
#include "alloc/remote/owner/owner.h"
#include "alloc/remote/owner/ring_memory.h"
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"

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

struct loan_table {
    rmh_heap_t *heap;
    struct ring ring;
    struct ring_memory *memory;
    rmh_region_t region; /* the memory's, with the keys below */
    uint64_t chosen;     /* a bit for each key that the peer is sent */
    rmh_keys_t keys[RMH_REGISTRATIONS_MAX];

    /* Only the thread that is calling on this rmh_peer_t writes these three. */
    uint32_t slots_used;
    uint64_t idle; /* the first slot that can be lent again, plus 1; or 0 */
    atom_u64 lent; /* loans made so far; any thread may read it */

    _Alignas(CACHE_LINE) atom_u64 head; /* the position of the next entry to claim */
    atom_u64 settled;                   /* how many claimed entries have been acted on */
    atom_u64 returned;                  /* like `idle`, for the slots that collectors give back */
    atom_u64 frees;
    atom_u64 refused;
    atom_u64 refused_word; /* the garbage that was counted last */
    _Alignas(CACHE_LINE) struct loan loans[];
};

static uint64_t read_word(const struct loan_table *table, size_t index)
{
    expects(index < ring_bytes(&table->ring) / sizeof(uint64_t));
    return atom_load((const atom_u64 *)table->region.base + index, SEQ_CST);
}

/* Whether the entry names the slot's current loan or, if the slot is not lent, its next one. */
static bool is_due(const struct loan_table *table, struct ring_entry entry, uint64_t state)
{
    return entry.generation == ring_generation(&table->ring, state / NUMBER + !(state & LENT));
}

static void return_slot(struct loan_table *table, uint32_t slot)
{
    expects(slot < table->ring.max_loans);
    uint64_t link = atom_load(&table->returned, RELAXED);
    do {
        atom_store(&table->loans[slot].value, link, RELAXED);
    } while (!atom_cas(&table->returned, &link, slot + UINT64_C(1)));
}

/* Acts on an entry that this thread has claimed. Returns the block whose loan ended, or NULL. */
static void *settle(struct loan_table *table, struct ring_entry entry)
{
    expects(entry.slot < table->ring.max_loans);
    struct loan *loan = &table->loans[entry.slot];
    for (uint64_t state = atom_load(&loan->state, SEQ_CST); is_due(table, entry, state);) {
        if (!atom_cas(&loan->state, &state, state & LENT ? state - LENT : state + NUMBER)) {
            continue;
        }
        if (!(state & LENT)) {
            break;
        }
        void *address = (void *)atom_load(&loan->value, RELAXED);
        atom_add(&table->frees, 1);
        return_slot(table, entry.slot);
        return address;
    }
    atom_add(&table->refused, 1);
    return NULL;
}

/* Tries to claim and settle the entry at the head. Returns false if no valid entry is there. */
static bool collect_one(struct loan_table *table, struct cache *cache, struct op *op, size_t *freed)
{
    uint64_t head = atom_load(&table->head, SEQ_CST);
    uint64_t word = read_word(table, ring_word(&table->ring, head));
    struct ring_entry entry;
    bool written = ring_decode(&table->ring, head, word, &entry);
    if (written && entry.slot < table->ring.max_loans &&
        is_due(table, entry, atom_load(&table->loans[entry.slot].state, SEQ_CST))) {
        in_flight_begin(op, ANY_BYTES);
        if (atom_cas(&table->head, &head, head + 1)) {
            void *address = settle(table, entry);
            atom_add(&table->settled, 1);
            *freed += address && block_free_lent(table->heap, address, cache);
        }
        return true;
    }
    if (atom_load(&table->head, SEQ_CST) != head) {
        return true;
    }
    if (written && !atom_equals(&table->refused_word, word) &&
        atom_swap(&table->refused_word, word) != word) {
        atom_add(&table->refused, 1);
    }
    return false;
}

size_t loan_table_collect(struct loan_table *table, struct cache *cache)
{
    struct op op = cache_set_op(&table->heap->caches, NULL);
    size_t freed = 0;
    uint32_t left = table->ring.max_loans;
    while (left-- != 0 && collect_one(table, cache, &op, &freed)) {
    }
    in_flight_end(&op);
    return freed;
}

static size_t loan_table_bytes(size_t max_loans)
{
    return sizeof(struct loan_table) + max_loans * sizeof(struct loan);
}

/* Attaches the chosen registrations. The provider's key came with the ring's memory. */
static rmh_status_t attach_ring(const struct settings *settings, struct loan_table *table)
{
    table->region = table->memory->region;
    table->ring.address = (uintptr_t)table->region.base;
    rmh_region_t *region = &table->region;
    rmh_status_t status = registrations_attach(settings, table->chosen, region, table->keys);
    size_t key_length = status == RMH_OK ? keys_write(settings, table->chosen, region, NULL) : 0;
    if (key_length > NEWS_KEY_MAX) {
        registrations_detach(settings, table->chosen, region);
        return fail(
            RMH_ERR_UNSUPPORTED,
            "cannot lend: the keys of the peer's ring have {size}, and the limit is {size}; "
            "use fewer devices (UCX_NET_DEVICES), or choose fewer registrations",
            key_length, NEWS_KEY_MAX);
    }
    return status;
}

rmh_status_t loan_table_open(rmh_heap_t *heap, uint64_t chosen, size_t max_loans,
                             struct loan_table **opened)
{
    expects(max_loans != 0 && max_loans <= RING_LOANS_MAX);
    struct loan_table *table = vm_reserve(loan_table_bytes(max_loans));
    if (!table) {
        return fail_to_map(loan_table_bytes(max_loans), "loans");
    }
    table->heap = heap;
    table->chosen = chosen;
    table->ring.max_loans = (uint32_t)max_loans;
    table->ring.salt = (uint32_t)(atom_add(&owner_of(heap)->rings, 1) + 1) * SALT_STEP;
    rmh_status_t status = ring_memory_open(heap, ring_bytes(&table->ring), &table->memory);
    if (status == RMH_OK && (status = attach_ring(&heap->settings, table)) != RMH_OK) {
        ring_memory_close(heap, table->memory);
    }
    if (status != RMH_OK) {
        vm_release(table, loan_table_bytes(max_loans));
        return status;
    }
    *opened = table;
    return RMH_OK;
}

void loan_table_close(struct loan_table *table)
{
    registrations_detach(&table->heap->settings, table->chosen, &table->region);
    ring_memory_close(table->heap, table->memory);
    vm_release(table, loan_table_bytes(table->ring.max_loans));
}

void loan_table_take_back(struct loan_table *table)
{
    for (uint32_t slot = 0; slot < table->slots_used; slot++) {
        struct loan *loan = &table->loans[slot];
        if (atom_and(&loan->state, ~(uint64_t)LENT) & LENT) {
            block_free_lent(table->heap, (void *)atom_load(&loan->value, RELAXED), NULL);
        }
    }
}

size_t loan_table_write_handshake(const struct loan_table *table, unsigned char *handshake)
{
    if (handshake) {
        ring_write_handshake(&table->ring, handshake);
        handshake += RING_HANDSHAKE_BYTES;
    }
    return RING_HANDSHAKE_BYTES +
           keys_write(&table->heap->settings, table->chosen, &table->region, handshake);
}

static bool has_slot(struct loan_table *table)
{
    if (table->idle == 0 && !atom_equals(&table->returned, 0)) {
        table->idle = atom_swap(&table->returned, 0);
    }
    return table->idle != 0 || table->slots_used < table->ring.max_loans;
}

static uint32_t take_slot(struct loan_table *table)
{
    expects(table->idle != 0 || table->slots_used < table->ring.max_loans);
    if (table->idle == 0) {
        return table->slots_used++;
    }
    uint32_t slot = (uint32_t)(table->idle - 1);
    table->idle = atom_load(&table->loans[slot].value, RELAXED);
    return slot;
}

static void collect_own(struct loan_table *table)
{
    loan_table_collect(table, thread_find_cache(&table->heap->caches));
}

/* Whether every entry that has been claimed has also been settled. */
static bool is_settled(struct loan_table *table)
{
    uint64_t settled = atom_load(&table->settled, SEQ_CST);
    return settled == atom_load(&table->head, SEQ_CST);
}

/* Makes sure that a slot is free. RMH_ERR_FULL is given only if no collector is about to free one.
 */
static rmh_status_t find_slot(struct loan_table *table)
{
    if (has_slot(table)) {
        return RMH_OK;
    }
    collect_own(table);
    for (struct backoff wait = {0};;) {
        bool settled = is_settled(table);
        if (has_slot(table)) {
            return RMH_OK;
        }
        if (settled) {
            return fail(RMH_ERR_FULL,
                        "cannot lend: the peer holds all its {count} loans; wait for it to free "
                        "one, or raise max_loans",
                        table->ring.max_loans);
        }
        if (!backoff_pause(&wait, COLLECTOR_TIMEOUT)) {
            return fail(RMH_ERR_AGAIN, "cannot lend now: another thread is still collecting the "
                                       "peer's frees; try again");
        }
    }
}

rmh_status_t loan_table_lend(struct loan_table *table, void *address, uint32_t *slot,
                             uint32_t *generation)
{
    if (!table) {
        return fail(RMH_ERR_FULL, "cannot lend: the peer was added with max_loans 0");
    }
    rmh_status_t status = find_slot(table);
    if (status != RMH_OK) {
        return status;
    }
    if (!span_is_live(&table->heap->store.map, (uintptr_t)address)) {
        return fail_not_a_block(table->heap, "lend", address);
    }
    status = rmh_retain(table->heap, address, NULL);
    if (status != RMH_OK) {
        return status;
    }
    *slot = take_slot(table);
    atom_store(&table->lent, atom_load(&table->lent, RELAXED) + 1, RELAXED);
    struct loan *loan = &table->loans[*slot];
    expects(!(atom_load(&loan->state, SEQ_CST) & LENT));
    atom_store(&loan->value, (uintptr_t)address,
               RELAXED); /* the add below publishes this and `lent` */
    *generation = ring_generation(&table->ring, atom_add(&loan->state, NUMBER + LENT) / NUMBER + 1);
    notice_tell_of_loan(table->heap);
    return RMH_OK;
}

bool loan_table_has_loans(const struct loan_table *table)
{
    uint64_t frees = atom_load(&table->frees, SEQ_CST);
    return atom_load(&table->lent, SEQ_CST) != frees;
}

/* RMH_ERR_BUSY while the loan lasts, and RMH_ERR_INVALID if the slot has never had it. */
static rmh_status_t loan_status(const struct loan_table *table, uint32_t slot, uint32_t generation)
{
    if (slot >= table->slots_used || generation == 0) {
        return RMH_ERR_INVALID;
    }
    uint64_t state = atom_load(&table->loans[slot].state, SEQ_CST);
    uint64_t latest = ring_generation(&table->ring, state / NUMBER);
    uint64_t age = (latest + UINT32_MAX - generation) % UINT32_MAX;
    if (age >= state / NUMBER) {
        return RMH_ERR_INVALID;
    }
    return age == 0 && state & LENT ? RMH_ERR_BUSY : RMH_OK;
}

rmh_status_t loan_table_ended(struct loan_table *table, uint32_t slot, uint32_t generation)
{
    rmh_status_t status = table ? loan_status(table, slot, generation) : RMH_ERR_INVALID;
    if (status == RMH_ERR_BUSY) {
        collect_own(table);
        status = loan_status(table, slot, generation);
    }
    if (status == RMH_ERR_INVALID) {
        return fail(status, "the descriptor names no loan to this peer: pass one from rmh_lend");
    }
    return status == RMH_OK ? status : fail(status, "the peer has not yet freed the block");
}

void loan_table_stats(const struct loan_table *table, rmh_peer_stats_t *stats)
{
    if (!table) {
        stats->loans = stats->frees = stats->refused_frees = 0;
        return;
    }
    struct ring_entry strays = {0};
    ring_decode(&table->ring, 0, read_word(table, RING_STRAY_WORD), &strays);
    stats->frees = atom_load(&table->frees, SEQ_CST);
    stats->loans = atom_load(&table->lent, RELAXED) - stats->frees;
    stats->refused_frees = atom_load(&table->refused, SEQ_CST) + strays.generation;
}
