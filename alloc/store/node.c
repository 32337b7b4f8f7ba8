#include "alloc/store/node.h"

#include "alloc/base/vm.h"

#define NODE_CHUNK_BYTES (CHUNK_NODES * sizeof(struct node))
#define STACK_VERSION (UINT64_C(1) << 32)

_Static_assert(sizeof(struct node) == CACHE_LINE / 2, "no node lies across two cache lines");

static size_t mapped_chunks(const struct nodes *nodes)
{
    return atom_load(&nodes->capacity, SEQ_CST) / CHUNK_NODES;
}

bool nodes_reserve(struct nodes *nodes, size_t count)
{
    size_t chunks = min_size(divide_up(count, CHUNK_NODES), NODE_CHUNKS - 1);
    for (size_t chunk; (chunk = mapped_chunks(nodes)) < chunks;) {
        struct node *mapped = vm_reserve(NODE_CHUNK_BYTES);
        struct node *none = NULL;
        if (!mapped) {
            return false;
        }
        if (!atom_cas(&nodes->chunks[chunk], &none, mapped)) {
            vm_release(mapped, NODE_CHUNK_BYTES);
        }
        atom_raise(&nodes->capacity, (chunk + 1) * CHUNK_NODES);
    }
    return true;
}

void nodes_destroy(struct nodes *nodes)
{
    for (size_t chunk = 0; chunk < mapped_chunks(nodes); chunk++) {
        vm_release(atom_load(&nodes->chunks[chunk], RELAXED), NODE_CHUNK_BYTES);
    }
}

size_t nodes_resident_bytes(const struct nodes *nodes)
{
    size_t bytes = 0;
    for (size_t chunk = 0; chunk < mapped_chunks(nodes); chunk++) {
        bytes += vm_resident(atom_load(&nodes->chunks[chunk], RELAXED), NODE_CHUNK_BYTES);
    }
    return bytes;
}

/* Acquire: pairs with the release in every store to `next`, for the chunk of the node it names. */
static uint32_t next_of(const struct nodes *nodes, uint32_t node)
{
    return atom_load(&node_at(nodes, node)->next, ACQUIRE);
}

static uint64_t stack_with_top(uint64_t stack, uint32_t top)
{
    return round_down(stack, STACK_VERSION) + STACK_VERSION + top;
}

/* Returns the first node, or 0. If others pop meanwhile, the version fails the CAS. */
static uint32_t pop_returned(struct nodes *nodes)
{
    uint64_t stack = atom_load(&nodes->returned, SEQ_CST);
    while ((uint32_t)stack != 0) {
        uint32_t rest = (uint32_t)stack;
        for (size_t i = 0; i < NODE_BATCH; i++) {
            rest = next_of(nodes, rest);
        }
        if (atom_cas(&nodes->returned, &stack, stack_with_top(stack, rest))) {
            break;
        }
    }
    return (uint32_t)stack;
}

/* Returns the first of a batch of consecutive nodes, or 0. The batch with node 0 is never used. */
static uint32_t take_unused(struct nodes *nodes)
{
    uint64_t used = atom_load(&nodes->used, SEQ_CST);
    do {
        if (used + NODE_BATCH >= atom_load(&nodes->capacity, SEQ_CST)) {
            return 0;
        }
    } while (!atom_cas(&nodes->used, &used, used + NODE_BATCH));
    return (uint32_t)used + NODE_BATCH;
}

uint32_t nodes_take_batch(struct nodes *nodes, uint16_t shard)
{
    uint32_t first = pop_returned(nodes);
    bool linked = first != 0;
    while (first == 0 && (first = take_unused(nodes)) == 0) {
        /* The pools' reserve runs out only if stalled editors keep many nodes from being reused. */
        if (!nodes_reserve(nodes, atom_load(&nodes->capacity, SEQ_CST) + 1)) {
            sync_pause(0);
        }
    }
    for (uint32_t number = first, left = NODE_BATCH; left != 0; left--) {
        struct node *node = node_at(nodes, number);
        expects(node->listed_class == 0 && atom_load(&node->shard, RELAXED) == 0);
        number = linked ? next_of(nodes, number) : number + 1;
        atom_store(&node->shard, shard, RELAXED);
        atom_store(&node->next, left == 1 ? 0 : number, RELEASE);
    }
    return first;
}

uint32_t nodes_return_batch(struct nodes *nodes, uint32_t first)
{
    struct node *last = NULL;
    uint32_t rest = first;
    for (size_t i = 0; i < NODE_BATCH; i++) {
        expects(rest != 0);
        last = node_at(nodes, rest);
        atom_store(&last->shard, 0, RELAXED);
        rest = next_of(nodes, rest);
    }
    uint64_t stack = atom_load(&nodes->returned, SEQ_CST);
    do {
        atom_store(&last->next, (uint32_t)stack, RELEASE);
    } while (!atom_cas(&nodes->returned, &stack, stack_with_top(stack, first)));
    return rest;
}
