/* The move that compares a vector with one block of its size, and with its pieces as blocks. */
#include "model.h"

/* Whether the heap serves the vector's size as blocks of `piece` bytes and one for the rest. */
static bool served_as_blocks(request_t vector, size_t piece)
{
    size_t live = model.blocks.count;
    request_t block = {.alignment = vector.alignment, .flags = vector.flags, .count = 1};
    rmh_status_t status = RMH_OK;
    for (size_t left = vector.size; left != 0 && status == RMH_OK; left -= block.size) {
        block.size = left < piece ? left : piece;
        status = allocate(block);
        status = status == RMH_ERR_AGAIN ? see_through(block) : status;
    }
    while (model.blocks.count > live) {
        blocks_free_at(&model.blocks, model.heap, model.blocks.count - 1);
    }
    return status == RMH_OK;
}

/* A length of whole pages that cuts the vector into pieces which its arguments allow. */
static size_t random_piece(request_t vector)
{
    size_t pieces = one_in(2) ? vector.capacity : 1 + random_below(&dice, vector.capacity);
    size_t unit = vector.alignment > 4 * KIB ? vector.alignment : 4 * KIB;
    size_t piece = (vector.size + pieces - 1) / pieces;
    piece = piece > vector.min_piece ? piece : vector.min_piece;
    return (piece + unit - 1) / unit * unit;
}

void compare_a_vector_with_blocks(void)
{
    request_t request = random_vector();
    rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
    bool block_would_grow = said == RMH_ERR_AGAIN && may_wait(request) && !provider_has_a_limit() &&
                            !model.peers[0] && !model.peers[1];
    rmh_status_t got = allocate(request);
    if (said == RMH_OK || block_would_grow) {
        expect(model.pieces == 1);
    } else if (said != RMH_ERR_AGAIN) {
        expect(model.pieces != 1 || depends_on_new_addresses(request));
        expect(request.capacity > 1 || got == said);
    }
    expect(got != RMH_ERR_TOO_BIG || said == RMH_ERR_TOO_BIG);

    got = got == RMH_ERR_AGAIN ? see_through(request) : got;
    seen.split_vectors += model.pieces > 1;
    /* What a provider still grants depends on the lengths that it was asked for before. */
    if (got != RMH_OK && !provider_refused(got)) {
        size_t acquired = model.fake.acquired;
        expect(!served_as_blocks(request, random_piece(request)) ||
               (model.fake.acquired != acquired && depends_on_new_addresses(request)));
    }
}
