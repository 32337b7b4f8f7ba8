#include "alloc/remote/peer/table.h"

#include "alloc/base/vm.h"
#include "atomics/sync.h"

struct slot {
    uint64_t freed;      /* how many of this slot's loans have been freed */
    uint32_t word;       /* the index of the ring's word that holds the last free */
    uint32_t unanswered; /* frees that were taken with RMH_ERR_AGAIN, and so may be repeated */
};

struct borrower {
    struct ring ring;
    struct writer *writer;
    uint64_t tail;
    uint32_t strays;
    struct slot slots[];
};

static size_t borrower_bytes(const struct ring *ring)
{
    return sizeof(struct borrower) + ring->max_loans * sizeof(struct slot);
}

rmh_status_t borrower_open(struct route *route, const struct ring *ring,
                           const struct listed_key *key, struct borrower **borrower)
{
    expects(ring->max_loans != 0);
    struct borrower *made = vm_reserve(borrower_bytes(ring));
    if (!made) {
        return fail_to_map(borrower_bytes(ring), "loans");
    }
    made->ring = *ring;
    rmh_status_t status = route->open_writer(route, ring, key, &made->writer);
    if (status != RMH_OK) {
        vm_release(made, borrower_bytes(ring));
        return status;
    }
    *borrower = made;
    return RMH_OK;
}

void borrower_close(struct borrower *borrower)
{
    if (borrower) {
        borrower->writer->close(borrower->writer);
        vm_release(borrower, borrower_bytes(&borrower->ring));
    }
}

static rmh_status_t report_stray(struct borrower *borrower)
{
    struct ring_entry count = {0, borrower->strays + (borrower->strays != UINT32_MAX)};
    bool taken;
    rmh_status_t status = borrower->writer->write(
        borrower->writer, RING_STRAY_WORD, ring_encode(&borrower->ring, 0, count), false, &taken);
    borrower->strays = taken ? count.generation : borrower->strays;
    return status;
}

rmh_status_t borrower_free(struct borrower *borrower, uint32_t slot, uint32_t generation)
{
    if (!borrower || generation == 0) {
        return fail(RMH_ERR_INVALID, "cannot free a block that is not on loan: use a descriptor "
                                     "from rmh_lend, and apply the owner's news first");
    }
    const struct ring *ring = &borrower->ring;
    if (slot >= ring->max_loans) {
        return report_stray(borrower);
    }
    struct slot *known = &borrower->slots[slot];
    if (generation == ring_generation(ring, known->freed + 1)) {
        struct ring_entry entry = {slot, generation};
        size_t index = ring_word(ring, borrower->tail);
        uint64_t word = ring_encode(ring, borrower->tail, entry);
        bool taken;
        rmh_status_t status = borrower->writer->write(borrower->writer, index, word, true, &taken);
        if (taken) {
            borrower->tail++;
            known->freed++;
            known->word = (uint32_t)index;
            known->unanswered += status != RMH_OK;
        }
        return status;
    }
    if (known->unanswered == 0) {
        return report_stray(borrower);
    }
    /* The caller is repeating a free. Only the latest can still be under way: the owner lent the
     * slot again after each earlier one had arrived. */
    rmh_status_t status = generation == ring_generation(ring, known->freed)
                              ? borrower->writer->repeat(borrower->writer, known->word)
                              : RMH_OK;
    known->unanswered -= status == RMH_OK;
    return status;
}
