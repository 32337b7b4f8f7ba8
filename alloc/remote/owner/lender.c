#include "alloc/remote/owner/loans.h"

#include "alloc/base/vm.h"
#include "alloc/core/slow.h"
#include "alloc/remote/owner/owner.h"
#include "alloc/remote/wire/ring.h"

/* A lender's gate is these flags, plus VISITOR for each collector that is inside. */
enum {
    TAKEN = 1,     /* it has a ring, or is getting one */
    OPEN = 2,      /* collectors may use the ring */
    ABANDONED = 4, /* shut; the table is to be closed once no collector is inside */
    VISITOR = 8,
};

/* A lender is reused, and stays listed until the heap ends, so collectors need no read section. */
struct lender {
    atom_u64 gate;
    struct lender *next;
    rmh_heap_t *heap;
    struct loan_table *table;
};

static struct lender *first_lender(const rmh_heap_t *heap)
{
    return atom_load(&owner_of(heap)->lenders, SEQ_CST);
}

static void leave(struct lender *lender)
{
    expects(atom_load(&lender->gate, SEQ_CST) >= VISITOR);
    atom_sub(&lender->gate, (uint64_t)VISITOR);
}

/* Returns whether the gate was open. If so, the caller may use the table until it calls leave(). */
static bool enter(struct lender *lender)
{
    if (!(atom_load(&lender->gate, SEQ_CST) & OPEN)) {
        return false;
    }
    bool open = atom_add(&lender->gate, VISITOR) & OPEN;
    if (!open) {
        leave(lender);
    }
    return open;
}

size_t lenders_collect(rmh_heap_t *heap, struct cache *cache)
{
    size_t freed = 0;
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        if (enter(lender)) {
            freed += loan_table_collect(lender->table, cache);
            leave(lender);
        }
    }
    return freed;
}

bool lenders_have_loans(rmh_heap_t *heap)
{
    bool lent = false;
    for (struct lender *lender = first_lender(heap); lender && !lent; lender = lender->next) {
        if (enter(lender)) {
            lent = loan_table_has_loans(lender->table);
            leave(lender);
        }
    }
    return lent;
}

size_t rmh_collect(rmh_heap_t *heap)
{
    if (!heap) {
        return 0;
    }
    struct slow slow;
    slow_begin(&slow, heap, thread_find_cache(&heap->caches));
    size_t freed = slow_collect(&slow, slow.cache);
    slow_end(&slow, RMH_OK);
    return freed;
}

/* Closes the table of each abandoned lender whose collectors have all left. */
static void release_abandoned(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        uint64_t gate = TAKEN | ABANDONED;
        if (atom_equals(&lender->gate, gate) && atom_cas(&lender->gate, &gate, TAKEN)) {
            loan_table_close(lender->table);
            atom_sub(&lender->gate, (uint64_t)TAKEN);
        }
    }
}

void lenders_destroy(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap), *next; lender; lender = next) {
        next = lender->next;
        if (atom_load(&lender->gate, SEQ_CST) & TAKEN) {
            loan_table_close(lender->table);
        }
        vm_release(lender, sizeof *lender);
    }
}

static struct lender *take_lender(rmh_heap_t *heap)
{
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
        made->next = first_lender(heap);
        while (!atom_cas(&owner_of(heap)->lenders, &made->next, made)) {
        }
    }
    return made;
}

rmh_status_t lender_open(rmh_heap_t *heap, uint64_t chosen, size_t max_loans,
                         struct lender **lender)
{
    *lender = NULL;
    if (max_loans == 0) {
        return RMH_OK;
    }
    if (max_loans > RING_LOANS_MAX) {
        return fail(RMH_ERR_INVALID, "max_loans is {count}: the limit is {count}", max_loans,
                    RING_LOANS_MAX);
    }
    expects(owner_of(heap));
    release_abandoned(heap);
    struct loan_table *table;
    rmh_status_t status = loan_table_open(heap, chosen, max_loans, &table);
    if (status != RMH_OK) {
        return status;
    }
    *lender = take_lender(heap);
    if (!*lender) {
        loan_table_close(table);
        return fail_to_map(sizeof **lender, "loans");
    }
    (*lender)->table = table;
    atom_add(&(*lender)->gate, OPEN);
    return RMH_OK;
}

void lender_close(struct lender *lender)
{
    if (!lender) {
        return;
    }
    expects((atom_load(&lender->gate, SEQ_CST) & (OPEN | ABANDONED)) == OPEN);
    /* Once the gate shuts, no collector can find the peer's frees. Count them as in flight until
     * they are taken back, so that nobody reports a full heap meanwhile. */
    struct op op = cache_set_op(&lender->heap->caches, NULL);
    in_flight_begin(&op, ANY_BYTES);
    atom_sub(&lender->gate, (uint64_t)OPEN);
    loan_table_take_back(lender->table);
    in_flight_end(&op);

    struct backoff wait = {0};
    while (atom_load(&lender->gate, SEQ_CST) >= VISITOR &&
           backoff_pause(&wait, COLLECTOR_TIMEOUT)) {
    }
    atom_add(&lender->gate, ABANDONED);
    release_abandoned(lender->heap);
}

struct loan_table *lender_table(const struct lender *lender)
{
    return lender ? lender->table : NULL;
}
