/* rmh_alloc_vector, while another thread takes or joins the holes that it has counted on. */
#include "homes.h"
#include "layout.h"

enum {
    CAPACITY = 4
};

static void take_vector(size_t pages, unsigned tolerated)
{
    rmh_block_t pieces[CAPACITY];
    size_t count;
    rmh_status_t status =
        rmh_alloc_vector(heap, pages * PAGE, 0, PAGE, RMH_NO_WAIT, pieces, CAPACITY, &count);
    if (status != RMH_OK && !(tolerated & 1U << status)) {
        fault("a vector that had room throughout is refused: %s", rmh_last_error());
    }
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        record_block(pieces[i]);
        bytes += pieces[i].size;
    }
    if (bytes != (status == RMH_OK ? pages * PAGE : 0)) {
        fault("a vector of %zu pages has %zu bytes (%s)", pages, bytes, rmh_status_string(status));
    }
}

static void make_two_holes(void)
{
    LAY_OUT(-3, 1, -2);
}

static void take_four_pages(void)
{
    take_vector(4, MAY_BE_AGAIN);
}

static void take_one_page(void)
{
    take_pages(1, MAY_BE_AGAIN);
}

static const struct sched_case with_room = {
    .name = "vector-room",
    .summary = "a hole shrinks under a vector, and leaves enough for it",
    .config = UNCACHED_HEAP(6),
    .lengthy = true,
    .setup = make_two_holes,
    .actors = {{attach, take_four_pages}, {attach, take_one_page}},
};
SCHED_CASE(with_room)

static void join_the_holes(void)
{
    give_piece(1);
}

static const struct sched_case joined = {
    .name = "vector-join",
    .summary = "a free joins the two holes that a vector needs",
    .config = UNCACHED_HEAP(6),
    .lengthy = true,
    .setup = make_two_holes,
    .actors = {{attach, take_four_pages}, {attach, join_the_holes}},
};
SCHED_CASE(joined)

static void stall_the_editor_of_both(void)
{
    make_two_holes();
    stall_editor(0);
}

static const struct sched_case moved = {
    .name = "vector-moves",
    .summary = "the same free goes around a stalled editor, and so moves both holes",
    .config = UNCACHED_HEAP(6),
    .lengthy = true,
    .setup = stall_the_editor_of_both,
    .actors = {{attach, take_four_pages}, {attach_to_shard_1, join_the_holes}},
    .paths = {"give_around"},
};
SCHED_CASE(moved)

static void try_for_four_pages(void)
{
    take_vector(4, MAY_BE_FULL);
}

static void try_for_two_pages(void)
{
    take_pages(2, MAY_BE_FULL);
}

static const struct sched_case rival = {
    .name = "vector-rival",
    .summary = "another thread takes a vector's last piece, so it gives back its first",
    .config = UNCACHED_HEAP(6),
    .lengthy = true,
    .setup = make_two_holes,
    .actors = {{attach, try_for_four_pages}, {attach, try_for_two_pages}},
};
SCHED_CASE(rival)
