/* Allocates nothing, so its time is the harness's own cost. */
#include "contender.h"

static void *attach(unsigned index)
{
    static struct {
        _Alignas(128) char byte;
    } lines[MAX_THREADS];
    return &lines[index];
}

static void *alloc_block(void *line, size_t size)
{
    (void)size;
    return line;
}

static void free_block(void *line, void *block, size_t size)
{
    (void)line;
    (void)block;
    (void)size;
}

static const contender_t nothing = {
    .name = "nothing",
    .summary = "the harness's own cost, which every other time includes",
    .kind = CONTENDER_IDLE,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(nothing)
