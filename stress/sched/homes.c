#include "alloc/cache/thread.h"
#include "alloc/core/heap.h"

/* After those, whose parameters would shadow `heap`. */
#include "homes.h"

static struct shard *stalled[MAX_THREADS];
static size_t stalled_count;

static struct shard *ordinary_shard(size_t index)
{
    struct shards *shards = &heap->store.shards;
    struct holes *holes = &heap->store.ordinary.holes;
    for (size_t number = 1;; number++) {
        if (number > atom_load(&shards->last, SEQ_CST)) {
            shards_add(shards, holes);
        }
        if (atom_load(&shards->all[number].holes, SEQ_CST) == holes && index-- == 0) {
            return &shards->all[number];
        }
    }
}

void move_home(size_t shard)
{
    attach();
    thread_cache(&heap->caches)->home.shard = ordinary_shard(shard);
}

void attach_to_shard_1(void)
{
    move_home(1);
}

void attach_to_shard_2(void)
{
    move_home(2);
}

static void stall(struct shard *shard)
{
    if (stalled_count == MAX_THREADS || !shard_try_enter(&heap->store.shards, shard)) {
        fault("the case stalls too many editors, or one twice");
    }
    stalled[stalled_count++] = shard;
}

void stall_editor(size_t shard)
{
    stall(ordinary_shard(shard));
}

void stall_headroom_editor(void)
{
    stall(heap->store.headroom.holes.first);
}

void resume_editors(void)
{
    while (stalled_count != 0) {
        shard_leave(stalled[--stalled_count]);
    }
}

size_t nodes_ever_used(void)
{
    return atom_load(&heap->store.shards.nodes.used, SEQ_CST);
}
