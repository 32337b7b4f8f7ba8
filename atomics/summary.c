#include "atomics/summary.h"

#include "atomics/bits.h"

enum {
    FANOUT = 16
};

/*
 * A node is its bound, a flag and a version. Lowering takes three steps: set LOWERING, measure,
 * and CAS the result in. A raise clears the flag, which fails that CAS; or it looked before the
 * flag was set, and then the measurement saw what it added. The version keeps one thread's flag
 * from passing for another's.
 */
#define LOWERING (UINT64_C(1) << 16)
#define VERSION_ONE (UINT64_C(1) << 17)

static unsigned bound_of(uint64_t node)
{
    return node & SUMMARY_MAX;
}

static uint64_t settled(uint64_t node, unsigned bound)
{
    return (node & ~(VERSION_ONE - 1)) | bound;
}

static size_t parent_of(size_t index)
{
    return (index - 1) / FANOUT;
}

static size_t children_begin(size_t index)
{
    return index * FANOUT + 1;
}

static size_t children_end(const struct summary *summary, size_t index)
{
    return min_size(children_begin(index + 1), summary->node_count);
}

static size_t inner_nodes(size_t groups)
{
    size_t count = 0;
    for (size_t width = 1; width < groups; width *= FANOUT) {
        count += width;
    }
    return count;
}

size_t summary_words(size_t bits)
{
    size_t groups = divide_up(bits, GROUP_BITS);
    return inner_nodes(groups) + groups;
}

void summary_init(struct summary *summary, size_t bits, atom_u64 *memory)
{
    summary->nodes = memory;
    summary->first_group = (uint32_t)inner_nodes(divide_up(bits, GROUP_BITS));
    summary->node_count = (uint32_t)summary_words(bits);
}

static void raise_node(atom_u64 *node, unsigned value)
{
    uint64_t old = atom_load(node, SEQ_CST);
    while (bound_of(old) < value || (old & LOWERING)) {
        if (atom_cas(node, &old, settled(old, (unsigned)max_size(bound_of(old), value)))) {
            return;
        }
    }
}

void summary_raise(struct summary *summary, size_t group, unsigned value)
{
    /* Always go on to the root: whoever raised a node before us may be frozen just above it. */
    size_t index = summary->first_group + group;
    raise_node(&summary->nodes[index], value);
    while (index != 0) {
        index = parent_of(index);
        raise_node(&summary->nodes[index], value);
    }
}

static unsigned measure_node(struct summary *summary, size_t index, struct summary_query *query)
{
    if (index >= summary->first_group) {
        return query->measure(query, index - summary->first_group);
    }
    size_t bound = 0;
    for (size_t child = children_begin(index); child < children_end(summary, index); child++) {
        bound = max_size(bound, bound_of(atom_load(&summary->nodes[child], SEQ_CST)));
    }
    return (unsigned)bound;
}

/* One attempt is enough: a bound that stays too high costs only time. */
static void lower_node(struct summary *summary, size_t index, uint64_t seen,
                       struct summary_query *query)
{
    atom_u64 *node = &summary->nodes[index];
    uint64_t flagged = (seen + VERSION_ONE) | LOWERING;
    if (atom_cas(node, &seen, flagged)) {
        uint64_t lowered = settled(flagged, measure_node(summary, index, query));
        atom_cas(node, &flagged, lowered);
    }
}

static size_t search_node(struct summary *summary, size_t index, uint64_t seen,
                          struct summary_query *query)
{
    size_t found = NOT_FOUND;
    if (index >= summary->first_group) {
        found = query->find(query, index - summary->first_group);
    } else {
        size_t end = children_end(summary, index);
        for (size_t child = children_begin(index); child < end && found == NOT_FOUND; child++) {
            uint64_t node = atom_load(&summary->nodes[child], SEQ_CST);
            if (bound_of(node) >= query->need) {
                found = search_node(summary, child, node, query);
            }
        }
    }
    if (found == NOT_FOUND) {
        lower_node(summary, index, seen, query);
    }
    return found;
}

size_t summary_search(struct summary *summary, struct summary_query *query)
{
    uint64_t root = atom_load(&summary->nodes[0], SEQ_CST);
    return bound_of(root) >= query->need ? search_node(summary, 0, root, query) : NOT_FOUND;
}

unsigned summary_reach(const struct summary *summary, size_t group)
{
    size_t reach = summary_bound(summary);
    for (size_t index = summary->first_group + group; index != 0; index = parent_of(index)) {
        reach = min_size(reach, bound_of(atom_load(&summary->nodes[index], SEQ_CST)));
    }
    return (unsigned)reach;
}
