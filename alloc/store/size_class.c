#include "alloc/store/size_class.h"

#include "atomics/sync.h"

#define SLAB_BYTES (64 * KIB) /* or one unit, if that is more */
#define BATCH_BYTES_MAX MIB

enum {
    EXACT_WASTE_SHARE = 64
};

/* The blocks in a unit (size_class.h). The loop ends by 64, which fill whole pages at any size. */
static size_t unit_blocks(size_t size)
{
    for (size_t blocks = 1;; blocks++) {
        size_t bytes = round_up(blocks * size, PAGE_BYTES);
        if (bytes - blocks * size <= (size_is_standard(size) ? 0 : bytes / EXACT_WASTE_SHARE)) {
            return blocks;
        }
    }
}

static struct size_class describe(size_t size)
{
    expects(size != 0 && size % BLOCK_MIN == 0);
    size_t unit = unit_blocks(size);
    size_t batch_bytes = size % PAGE_BYTES != 0
                             ? SLAB_BYTES
                             : min_size(max_size(8 * size, SLAB_BYTES), BATCH_BYTES_MAX);
    size_t batch = max_size(round_down(min_size(SLAB_BLOCKS_MAX, batch_bytes / size), unit), unit);
    return (struct size_class){(uint32_t)size, (uint16_t)divide_up(unit * size, PAGE_BYTES),
                               (uint8_t)unit, (uint8_t)batch};
}

void classes_init(struct classes *classes, size_t bytes_max,
                  const size_t exact_sizes[RMH_EXACT_SIZES_MAX])
{
    expects(count_bits(bytes_max) == 1 && bytes_max >= SLAB_BLOCK_MAX &&
            bytes_max <= CLASS_BYTES_MAX);
    classes->bytes_max = bytes_max;
    struct size_class *next = &classes->all[CLASS_NONE + 1];
    for (size_t last = 0; last < bytes_max; last = next++->size) {
        size_t size = standard_size(standard_class(last + 1));
        for (size_t i = 0; i < RMH_EXACT_SIZES_MAX; i++) {
            size = exact_sizes[i] > last ? min_size(size, exact_sizes[i]) : size;
        }
        *next = describe(size);
    }
}
