#include "layout.h"

#include <stdlib.h>

enum {
    MAX_PIECES = 600
};

static struct piece {
    char *address; /* NULL once its free has returned */
    size_t pages;
} pieces[MAX_PIECES];
static size_t piece_count;

void *take_pages(size_t pages, unsigned tolerated)
{
    return take_with(pages * PAGE, 0, RMH_NO_WAIT, tolerated);
}

void give_piece(size_t place)
{
    give(pieces[place].address);
    pieces[place].address = NULL;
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
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < piece_count; i++) {
        run = pieces[i].address ? 0 : run + pieces[i].pages;
        longest = max_size(longest, run);
    }
    take_pages(longest, MAY_BE_AGAIN);
}
