#include "alloc/core/backlog.h"

/* An entry's size word is the size times this, plus log2 of the alignment. */
enum {
    SIZE_STEP = 64
};

/* One block is left as an unaligned one that is sure to hold it, so the largest serves them all. */
static size_t entry_size(const struct need *need)
{
    const struct request *request = &need->request;
    if (request->alignment <= PAGE_BYTES) {
        return round_up(request->size, request->alignment);
    }
    return need->count == 1 ? request_pool_bytes(request) : request->size;
}

static uint64_t size_word(const struct need *need)
{
    bool is_aligned = need->count > 1 && need->request.alignment > PAGE_BYTES;
    return entry_size(need) * SIZE_STEP + (is_aligned ? first_bit(need->request.alignment) : 0);
}

static enum backlog_slot slot_of(const struct need *need, bool refused)
{
    if (!need_may(need, MAY_RECYCLE)) {
        return BACKLOG_PIECE;
    }
    if (need->count > 1) {
        return BACKLOG_BATCH;
    }
    return refused ? BACKLOG_REFUSED : BACKLOG_BLOCK;
}

static struct backlog_entry *entry_of(rmh_heap_t *heap, size_t size, enum backlog_slot slot)
{
    expects(size != 0 && last_bit(size) < SIZE_DOUBLINGS);
    return &heap->backlog.entries[last_bit(size)][slot];
}

void backlog_leave(rmh_heap_t *heap, const struct need *need, bool refused)
{
    expects(need->count != 0);
    size_t size = entry_size(need);
    enum backlog_slot slot = slot_of(need, refused);
    struct backlog_entry *entry = entry_of(heap, size, slot);
    if (slot == BACKLOG_BLOCK) {
        atom_raise(&entry->size, size_word(need));
    } else {
        atom_store(&entry->size, size_word(need), SEQ_CST);
    }
    if (atom_load(&entry->count, SEQ_CST) != need->count) {
        atom_store(&entry->count, need->count, SEQ_CST);
    }
    if (!(atom_load(&heap->backlog.doublings, SEQ_CST) & bit(last_bit(size)))) {
        atom_or(&heap->backlog.doublings, bit(last_bit(size)));
    }
}

static uint64_t take(atom_u64 *word)
{
    return atom_load(word, SEQ_CST) != 0 ? atom_swap(word, 0) : 0;
}

void backlog_take_each(rmh_heap_t *heap, void (*serve)(void *context, struct need need),
                       void *context)
{
    expects(atom_load(&heap->maintenance.busy, RELAXED));
    for (uint64_t rows = take(&heap->backlog.doublings); rows; rows &= ~bit(last_bit(rows))) {
        for (enum backlog_slot slot = 0; slot < BACKLOG_SLOTS; slot++) {
            struct backlog_entry *entry = &heap->backlog.entries[last_bit(rows)][slot];
            size_t count = take(&entry->count);
            if (count == 0) {
                continue;
            }
            uint64_t word =
                slot == BACKLOG_BLOCK ? take(&entry->size) : atom_load(&entry->size, SEQ_CST);
            struct terms terms = {slot == BACKLOG_PIECE ? 0 : MAY_RECYCLE, NO_WAITING};
            if (word != 0) {
                serve(context,
                      need_for(heap, word / SIZE_STEP, bit(word % SIZE_STEP), count, terms));
            }
        }
    }
}

void backlog_set_status(rmh_heap_t *heap, const struct need *need, rmh_status_t status)
{
    size_t size = entry_size(need);
    uint64_t word =
        status == RMH_OK ? 0 : size * need->count * STATUS_COUNT + status % STATUS_COUNT;
    atom_store(&entry_of(heap, size, slot_of(need, false))->status, word, SEQ_CST);
}

rmh_status_t backlog_take_status(rmh_heap_t *heap, const struct need *need)
{
    size_t size = entry_size(need);
    atom_u64 *status = &entry_of(heap, size, slot_of(need, false))->status;
    uint64_t word = atom_load(status, SEQ_CST);
    bool ours = word / STATUS_COUNT == size * need->count && atom_cas(status, &word, 0);
    return ours ? (rmh_status_t)(word % STATUS_COUNT) : RMH_OK;
}
