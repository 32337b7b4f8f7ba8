#include "layout.h"

#include "atomics/sync.h"
#include "homes.h"

#include <stdlib.h>

enum {
    MAX_PIECES = 600
};

static struct piece {
    char *address; /* NULL once its free has returned */
    size_t pages;
} pieces[MAX_PIECES];
static size_t piece_count;
static size_t frees_begun;
static size_t frees_ended;

void *take_pages(size_t pages, unsigned tolerated)
{
    return take_with(pages * PAGE, 0, RMH_NO_WAIT, tolerated);
}

void give_piece(size_t place)
{
    frees_begun++;
    give(pieces[place].address);
    sync_fence(); /* Another thread could learn of the free's end only after seeing its stores. */
    frees_ended++;
    pieces[place].address = NULL;
}

void give_piece_to(size_t place, size_t shard)
{
    move_home(shard);
    give_piece(place);
    move_home(0);
}

char *piece_address(size_t place)
{
    return pieces[place].address;
}

void lay_out(const int *lengths, size_t count)
{
    if (count > MAX_PIECES) {
        fault("a layout has more than %d pieces", MAX_PIECES);
    }
    piece_count = count;
    for (size_t i = 0; i < count; i++) {
        size_t pages = (size_t)abs(lengths[i]);
        pieces[i] = (struct piece){take_pages(pages, MUST_SUCCEED), pages};
        if (i != 0 && pieces[i].address != pieces[i - 1].address + pieces[i - 1].pages * PAGE) {
            fault("piece %zu of the layout does not follow the one before", i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] < 0) {
            give_piece(i);
        }
    }
}

void take_longest_run(void)
{
    size_t longest_run = 0;
    size_t longest_piece = 0;
    for (size_t i = 0, run = 0; i < piece_count; i++) {
        run = pieces[i].address ? 0 : run + pieces[i].pages;
        longest_run = max_size(longest_run, run);
        longest_piece = max_size(longest_piece, run != 0 ? pieces[i].pages : 0);
    }
    size_t ended_before = frees_ended;
    if (take_pages(longest_run, MAY_BE_FULL)) {
        return;
    }
    if (frees_begun == ended_before) {
        fault("a run of %zu pages is refused, although no free is joining it", longest_run);
    }
    take_pages(longest_piece, MAY_BE_AGAIN);
}
