#include "alloc/store/index.h"

#include "alloc/base/vm.h"

static size_t node_bytes(unsigned segment)
{
    return ROW_NODES * sizeof(atom_u64) << segment;
}

static size_t segment_bytes(unsigned segment)
{
    return node_bytes(segment) + INDEX_GROUPS * (bit(segment) + 1) * CACHE_LINE;
}

static void *segment_start(const struct index *index, unsigned segment)
{
    uintptr_t stored = atom_load(&index->segments[segment], SEQ_CST);
    return stored ? (void *)(stored + node_bytes(segment)) : NULL;
}

static bool map_segment(struct index *index, unsigned segment)
{
    void *start = vm_reserve(segment_bytes(segment));
    uintptr_t none = 0;
    if (start &&
        !atom_cas(&index->segments[segment], &none, (uintptr_t)start - node_bytes(segment))) {
        vm_release(start, segment_bytes(segment));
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
            vm_release(segment_start(index, segment), segment_bytes(segment));
        }
    }
}

size_t index_resident_bytes(const struct index *index)
{
    size_t bytes = 0;
    for (unsigned segment = 0; segment < INDEX_SEGMENTS; segment++) {
        if (segment_start(index, segment)) {
            bytes += vm_resident(segment_start(index, segment), segment_bytes(segment));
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
            return true;
        }
        mask = row_bit_in_parent(row);
    }
    return false;
}

void cursor_ascend(struct cursor *cursor, struct index *index, unsigned in_class)
{
    expects(cursor->row != 0);
    uint64_t mask = row_bit_in_parent(cursor->row);
    const atom_u64 *parent = index_row(index, in_class, row_parent(cursor->row));
    const atom_u64 *word = index_row(index, in_class, cursor->row);
    if ((uint32_t)atom_load(word, SEQ_CST) == 0) {
        index_tidy_row(index, in_class, cursor->row, word);
    }
    cursor->row = row_parent(cursor->row);
    cursor->left = (uint32_t)(atom_load(parent, SEQ_CST) & -(2 * mask));
}

static bool fill_if_vacant(struct index *index, uint32_t node, uint64_t word)
{
    uint64_t vacant = 0;
    return atom_cas(index_node(index, node), &vacant, word);
}

uint32_t index_occupy(struct index *index, uint64_t word, index_class_fn *class_of,
                      const void *context)
{
    expects(word != 0);
    uint32_t node;
    struct cursor cursor = cursor_start(index, INDEX_VACANT);
    while (cursor_next(&cursor, index, INDEX_VACANT, &node)) {
        if (fill_if_vacant(index, node, word)) {
            return node;
        }
        index_move(index, node, INDEX_VACANT, class_of, context);
    }
    /* Nodes were reserved with the pools, so going round them all meets a vacant one. */
    do {
        node = (uint32_t)(atom_add(&index->fresh, 1) % atom_load(&index->capacity, SEQ_CST));
    } while (!fill_if_vacant(index, node, word));
    return node;
}
