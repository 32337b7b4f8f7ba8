/*
 * Tags: a word of the caller's for each live block, in SIDE_TAGS.
 *
 * The word counts only while the block's state has the mark, and a free clears every mark. So
 * nothing ever has to clear the word, and a block without the mark never has it read.
 */
#include "alloc/blocks/marks.h"

#include "alloc/base/error.h"

static rmh_status_t fail_freed(uintptr_t start)
{
    return fail(RMH_ERR_NOT_LIVE, "cannot tag {hex}: another thread has freed the block", start);
}

rmh_status_t rmh_set_tag(rmh_heap_t *heap, const void *address, uint64_t tag)
{
    rmh_block_t block;
    rmh_status_t status =
        heap ? rmh_block_of(heap, address, &block) : fail_null("rmh_set_tag", "heap");
    if (status != RMH_OK) {
        return status;
    }
    struct map *map = &heap->store.map;
    uintptr_t start = (uintptr_t)block.address;
    uint8_t state = span_state_now(map, start);
    if (state == BLOCK_FREE) {
        return fail_freed(start);
    }
    if (tag == 0 && !state_has(state, BLOCK_TAGGED)) {
        return RMH_OK;
    }
    atom_u64 *word = map_side_word(map, SIDE_TAGS, start, block.size);
    if (!word) {
        return fail(RMH_ERR_NO_MEMORY,
                    "cannot map the table of tags: raise the limit on address space (ulimit -v)");
    }
    /* Release: pairs with tag_of(), so whoever finds the tag sees what it names. */
    atom_store(word, tag, RELEASE);
    return span_mark(map, start, BLOCK_TAGGED) ? RMH_OK : fail_freed(start);
}

rmh_status_t rmh_get_tag(const rmh_heap_t *heap, const void *address, uint64_t *tag)
{
    if (!heap || !tag) {
        return fail_null("rmh_get_tag", heap ? "tag" : "heap");
    }
    rmh_block_t block;
    rmh_status_t status = rmh_block_of(heap, address, &block);
    if (status == RMH_OK) {
        const struct map *map = &heap->store.map;
        uintptr_t start = (uintptr_t)block.address;
        *tag = tag_of(map, start, block.size, span_state_now(map, start));
    }
    return status;
}
