#include "alloc/remote/lender.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/remote/ring.h"
#include "atomics/backoff.h"

/* A lender's gate is these flags, plus VISITOR for each collector that is inside. */
enum {
    TAKEN = 1,     /* it has a ring, or is getting one */
    OPEN = 2,      /* collectors may use the ring */
    ABANDONED = 4, /* closed around a collector; the ring is still to be released */
    VISITOR = 8,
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

static size_t collect_all(rmh_heap_t *heap, struct cache *cache)
{
    size_t freed = 0;
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        if (atom_load(&lender->gate, SEQ_CST) & OPEN) {
            freed +=
                atom_add(&lender->gate, VISITOR) & OPEN ? book_collect(lender->book, cache) : 0;
            atom_sub(&lender->gate, (uint64_t)VISITOR);
        }
    }
    return freed;
}

size_t rmh_collect(rmh_heap_t *heap)
{
    return heap ? collect_all(heap, thread_find_cache(&heap->caches)) : 0;
}

static void release_abandoned(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap); lender; lender = lender->next) {
        uint64_t gate = TAKEN | ABANDONED;
        if (atom_equals(&lender->gate, gate) && atom_cas(&lender->gate, &gate, TAKEN)) {
            book_close(lender->book);
            atom_sub(&lender->gate, (uint64_t)TAKEN);
        }
    }
}

static void destroy_all(rmh_heap_t *heap)
{
    for (struct lender *lender = first_lender(heap), *next; lender; lender = next) {
        next = lender->next;
        if (atom_load(&lender->gate, SEQ_CST) & TAKEN) {
            book_close(lender->book);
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
    struct book *book;
    rmh_status_t status = book_open(heap, max_loans, &book);
    if (status != RMH_OK) {
        return status;
    }
    *lender = take_lender(heap);
    if (!*lender) {
        book_close(book);
        return fail_to_map(sizeof **lender, "loans");
    }
    (*lender)->book = book;
    atom_add(&(*lender)->gate, OPEN);
    return RMH_OK;
}

void lender_close(struct lender *lender)
{
    if (!lender) {
        return;
    }
    /* From here on, what the peer has freed is out of every collector's sight. */
    struct call call = cache_set_call(&lender->heap->caches, NULL);
    in_flight_begin(&call);
    atom_sub(&lender->gate, (uint64_t)OPEN);
    book_take_back(lender->book);
    in_flight_end(&call);

    struct backoff wait = {0};
    while (atom_load(&lender->gate, SEQ_CST) >= VISITOR &&
           backoff_pause(&wait, COLLECTOR_PATIENCE)) {
    }
    atom_add(&lender->gate, ABANDONED);
    release_abandoned(lender->heap);
}

struct book *lender_book(const struct lender *lender)
{
    return lender ? lender->book : NULL;
}
