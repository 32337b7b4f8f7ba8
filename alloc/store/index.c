#include "alloc/store/index.h"

#include "alloc/base/vm.h"

static size_t node_bytes(unsigned segment)
{
    return ROW_NODES * sizeof(atom_u64) << segment;
}

static size_t segment_bytes(const struct index *index, unsigned segment)
{
    return node_bytes(segment) + index->groups_used * (bit(segment) + 1) * CACHE_LINE;
}

static void *segment_start(const struct index *index, unsigned segment)
{
    uintptr_t stored = atom_load(&index->segments[segment], SEQ_CST);
    return stored ? (void *)(stored + node_bytes(segment)) : NULL;
}

static bool map_segment(struct index *index, unsigned segment)
{
    void *start = vm_reserve(segment_bytes(index, segment));
    uintptr_t none = 0;
    if (start &&
        !atom_cas(&index->segments[segment], &none, (uintptr_t)start - node_bytes(segment))) {
        vm_release(start, segment_bytes(index, segment));
    }
    return start;
}

bool index_reserve(struct index *index, size_t nodes)
{
    size_t mapped = 0;
    for (unsigned segment = last_bit(FIRST_ROWS); segment < INDEX_SEGMENTS && mapped < nodes;
         segment++) {
        if (!segment_start(index, segment) && !map_segment(index, segment)) {
            return false;
        }
        mapped += (size_t)ROW_NODES << segment;
    }
    atom_raise(&index->capacity, mapped);
    return true;
}

void index_destroy(struct index *index)
{
    for (unsigned segment = 0; segment < INDEX_SEGMENTS; segment++) {
        if (segment_start(index, segment)) {
            vm_release(segment_start(index, segment), segment_bytes(index, segment));
        }
    }
}

size_t index_resident_bytes(const struct index *index)
{
    size_t bytes = 0;
    for (unsigned segment = 0; segment < INDEX_SEGMENTS; segment++) {
        if (segment_start(index, segment)) {
            bytes += vm_resident(segment_start(index, segment), segment_bytes(index, segment));
        }
    }
    return bytes;
}

bool index_reaches(const struct index *index, unsigned in_class, uint32_t node)
{
    uint64_t mask = bit(node % ROW_NODES);
    for (size_t row = node / ROW_NODES; atom_load(index_row(index, in_class, row), SEQ_CST) & mask;
         row = row_parent(row)) {
        if (row == 0) {
            return atom_load(&index->groups, SEQ_CST) & bit(in_class / GROUP_CLASSES);
        }
        mask = row_bit_in_parent(row);
    }
    return false;
}

void cursor_ascend(struct cursor *cursor, struct index *index, unsigned in_class)
{
    uint64_t mask = row_bit_in_parent(cursor->row);
    const atom_u64 *parent = index_row(index, in_class, row_parent(cursor->row));
    const atom_u64 *word = index_row(index, in_class, cursor->row);
    if ((uint32_t)atom_load(word, SEQ_CST) == 0) {
        index_tidy_row(index, in_class, cursor->row, word);
    }
    cursor->row = row_parent(cursor->row);
    cursor->left = (uint32_t)(cursor_read(cursor, parent) & -(2 * mask));
}

void index_tidy_group(struct index *index, unsigned group)
{
    uint64_t flagged = hint_flag(&index->groups, bit(group));
    const atom_u64 *roots = index_row(index, group * GROUP_CLASSES, 0);
    for (unsigned i = 0; i < GROUP_CLASSES; i++) {
        if ((uint32_t)atom_load(&roots[i], SEQ_CST) != 0) {
            return;
        }
    }
    hint_clear(&index->groups, flagged, bit(group));
}

uint32_t index_occupy(struct index *index, uint64_t word, index_class_fn *class_of,
                      const void *context)
{
    uint32_t node;
    struct cursor cursor = {0};
    cursor_start(&cursor, index, INDEX_VACANT);
    while (cursor_next(&cursor, index, INDEX_VACANT, &node)) {
        if (index_fill_if_vacant(index, node, word)) {
            return node;
        }
        index_move(index, node, INDEX_VACANT, class_of, context);
    }
    /* Nodes were reserved with the pools, so going round them all meets a vacant one. */
    do {
        node = (uint32_t)(atom_add(&index->fresh, 1) % atom_load(&index->capacity, SEQ_CST));
    } while (!index_fill_if_vacant(index, node, word));
    return node;
}
