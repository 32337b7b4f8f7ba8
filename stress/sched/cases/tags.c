/* Tags, which lead from a hole's edges to its node: a late writer must displace no newer one. */
#include "alloc/store/map.h"
#include "layout.h"

static void take_two_pages(void)
{
    take_pages(2, MUST_SUCCEED);
}

/* The other free uses up the node that the take left vacant, so the pages return in another. */
static void move_two_pages_to_a_new_node(void)
{
    void *pages = take_pages(2, MUST_SUCCEED);
    give_piece(0);
    give(pages);
}

static void lay_out_a_hole_alone_in_its_cell(void)
{
    LAY_OUT(1, CELL_PAGES, -4);
}

static const struct sched_case cell = {
    .name = "tag-cell",
    .summary = "a take writes a cell's tag after its edge has passed to another node",
    .config = UNCACHED_HEAP(CELL_PAGES + 5),
    .setup = lay_out_a_hole_alone_in_its_cell,
    .actors = {{attach, take_two_pages}, {attach, move_two_pages_to_a_new_node}},
    .paths = {"claim_lost"},
};
SCHED_CASE(cell)

static void lay_out_a_crowded_cell(void)
{
    LAY_OUT(1, 1, -1, 1, -4);
}

static const struct sched_case page = {
    .name = "tag-page",
    .summary = "the same for a page's tag, in a cell whose own tags another hole has",
    .config = UNCACHED_HEAP(8),
    .setup = lay_out_a_crowded_cell,
    .actors = {{attach, take_two_pages}, {attach, move_two_pages_to_a_new_node}},
    .paths = {"claim_lost"},
};
SCHED_CASE(page)

/* The second cell's tag for a first page names the hole's node, which starts in the first cell. */
static void lay_out_a_hole_across_cells(void)
{
    LAY_OUT(CELL_PAGES - 4, -10, 1, 2);
}

static void move_the_edge_across(void)
{
    take_pages(6, MUST_SUCCEED);
}

static void free_last(void)
{
    give_piece(3);
}

static const struct sched_case revived = {
    .name = "tag-revived",
    .summary = "a stale tag comes true again just as another hole takes it over",
    .config = UNCACHED_HEAP(CELL_PAGES + 9),
    .setup = lay_out_a_hole_across_cells,
    .actors = {{attach, move_the_edge_across}, {attach, free_last}},
};
SCHED_CASE(revived)

static void lay_out_a_block_between_crowded_holes(void)
{
    LAY_OUT(-1, 1, -4, 1, -8);
}

static void free_between_the_holes(void)
{
    give_piece(3);
}

static const struct sched_case held = {
    .name = "tag-held",
    .summary = "a take writes a page's tag while its node is held, and its pages are in another",
    .config = UNCACHED_HEAP(15),
    .setup = lay_out_a_block_between_crowded_holes,
    .actors = {{attach, take_two_pages}, {attach, free_between_the_holes}},
    .paths = {"claim_lost"},
};
SCHED_CASE(held)
