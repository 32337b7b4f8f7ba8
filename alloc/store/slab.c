#include "alloc/store/slab.h"

static struct slab_words *words_at(const struct map *map, uintptr_t base)
{
    return &map_leaf(map, base)->slabs[leaf_page(base)];
}

static uint64_t shape_of(struct slab slab)
{
    return slab.pages | (uint64_t)slab.blocks << 32 | (uint64_t)slab.size_class << 48;
}

struct slab slab_at(const struct map *map, uintptr_t base)
{
    /* Relaxed: an owner of a block got it through the slab's word, after the shape was written. */
    uint64_t shape = atom_load(&words_at(map, base)->shape, RELAXED);
    return (struct slab){base, (uint32_t)shape, (uint16_t)(shape >> 32), (uint16_t)(shape >> 48)};
}

uint64_t slab_free_bits(const struct map *map, struct slab slab)
{
    return atom_load(&words_at(map, slab.base)->free_bits, SEQ_CST);
}

/* Where the signpost on an address's page points. */
static uintptr_t follow_signpost(struct leaf *leaf, uintptr_t address)
{
    size_t pages = atom_load(&leaf->to_slab[leaf_page(address)], RELAXED);
    return round_down(address, PAGE_BYTES) - pages * PAGE_BYTES;
}

unsigned slab_cache_class(const struct map *map, struct slab slab)
{
    return map_pool(map, slab.base)->kind == POOL_HEADROOM ? CLASS_NONE : slab.size_class;
}

static void set_signpost(struct map *map, struct slab slab, unsigned cache_class, uintptr_t address)
{
    struct leaf *leaf = map_leaf(map, address);
    size_t page = leaf_page(address);
    atom_store(&leaf->classes[page], (uint8_t)cache_class, RELAXED);
    atom_store(&leaf->to_slab[page], (uint32_t)((address - slab.base) / PAGE_BYTES), RELAXED);
}

/*
 * Signposts stand where blocks start, and on the pages reached from the slab's base by adding the
 * lowest set bit of the address again and again. Clearing the lowest set bit again and again, from
 * any page of the slab, meets one of those, as in a Fenwick tree. So both walks are logarithmic.
 */
static void set_signposts(struct map *map, struct slab slab)
{
    uintptr_t end = slab.base + slab.pages * PAGE_BYTES;
    unsigned cache_class = slab_cache_class(map, slab);
    size_t stride = max_size(slab_block_size(slab), PAGE_BYTES);
    for (uintptr_t at = slab.base + stride; at < end; at += stride) {
        set_signpost(map, slab, cache_class, at);
    }
    for (uintptr_t at = slab.base; at < end; at += at & -at) {
        set_signpost(map, slab, cache_class, at);
    }
}

struct slab slab_of_block(const struct map *map, uintptr_t address)
{
    return slab_at(map, follow_signpost(map_leaf(map, address), address));
}

struct slab slab_around(const struct map *map, uintptr_t address)
{
    /* Signposts are never cleared. A stale one leads to no slab, or to one that ends too soon. */
    for (uintptr_t at = round_down(address, PAGE_BYTES); at && map_leaf(map, at); at &= at - 1) {
        struct slab slab = slab_of_block(map, at);
        if (address - slab.base < slab.pages * PAGE_BYTES) {
            return slab;
        }
    }
    return (struct slab){0};
}

bool slab_next(const struct map *map, const struct pool *pool, size_t *page, struct slab *slab)
{
    /* A taken page with no slab is one that some thread is claiming or releasing. */
    while ((*page = runs_next_taken(&pool->pages, *page)) < pool->pages.length) {
        *slab = slab_at(map, pool_address(pool, *page));
        *page += max_size(slab->pages, 1);
        if (slab->blocks) {
            return true;
        }
    }
    return false;
}

struct batch slab_create(struct map *map, uintptr_t base, size_t pages, unsigned size_class)
{
    struct slab slab = {base, (uint32_t)pages, 1, (uint16_t)size_class};
    if (size_class != CLASS_NONE && size_class < CLASS_SHARED_END) {
        slab.blocks = (uint16_t)(pages * PAGE_BYTES / class_size(size_class));
    }
    set_signposts(map, slab);
    atom_store(&words_at(map, base)->shape, shape_of(slab), RELAXED);
    return (struct batch){slab, low_bits(slab.blocks)};
}

bool slab_resize(struct map *map, struct slab slab, size_t pages, struct transit *transit)
{
    struct pool *pool = map_pool(map, slab.base);
    size_t old_end = pool_page(pool, slab.base) + slab.pages;
    size_t new_end = pool_page(pool, slab.base) + pages;
    transit_open(transit);
    if (new_end > old_end &&
        (new_end > pool->pages.length || !runs_claim(&pool->pages, old_end, new_end - old_end))) {
        return false;
    }
    /* The shape first, so that no page is ever free and still inside a slab. */
    slab_create(map, slab.base, pages, CLASS_NONE);
    map_mark_live(map, slab.base);
    if (new_end < old_end) {
        runs_release(&pool->pages, new_end, old_end - new_end);
    }
    return true;
}

atom_u64 *slab_side_word(struct map *map, enum side_table table, uintptr_t address)
{
    /* The words of one slab lie together, so large blocks do not each make a page resident. */
    struct slab slab = slab_of_block(map, address);
    /* The loser of a double free may find that the slab is gone. */
    size_t index = slab.blocks > 1 ? (address - slab.base) / slab_block_size(slab) : 0;
    return map_side_word(map, table, slab.base + index * BLOCK_MIN);
}

bool slab_take(struct map *map, struct pool *pool, unsigned size_class, struct batch *batch,
               struct transit *transit)
{
    struct hints *hints = &pool->slabs[size_class];
    for (size_t page; (page = hints_find(hints)) != NOT_FOUND;) {
        uintptr_t base = pool_address(pool, page);
        transit_open(transit);
        /* The hint goes first: a release after the swap must find it clear, and set it. */
        hints_clear(hints, page);
        batch->bits = atom_swap(&words_at(map, base)->free_bits, 0);
        if (!batch->bits) {
            transit_note(transit, EVENT_STALE_HINT);
            continue;
        }
        /* Only now is the slab sure to stay. It may be a successor of the one that was hinted. */
        batch->slab = slab_at(map, base);
        if (batch->slab.size_class == size_class) {
            transit_note(transit, EVENT_SLAB_REUSED);
            return true;
        }
        transit_note(transit, EVENT_WRONG_CLASS);
        slab_release(map, *batch, transit);
    }
    return false;
}

/* Returns whether the slab became wholly free, in which case the caller now owns all of it. */
static bool return_bits(atom_u64 *word, uint64_t bits, uint64_t all)
{
    if (bits == all) {
        return true;
    }
    /* One CAS both returns and retires. In two steps, the second could hit a successor. */
    uint64_t old = atom_load(word, RELAXED);
    while (!atom_cas(word, &old, (old | bits) == all ? 0 : old | bits)) {
    }
    return (old | bits) == all;
}

void slab_release(struct map *map, struct batch batch, struct transit *transit)
{
    struct slab slab = batch.slab;
    struct slab_words *words = words_at(map, slab.base);
    struct pool *pool = map_pool(map, slab.base);
    size_t page = pool_page(pool, slab.base);

    transit_open(transit);
    if (return_bits(&words->free_bits, batch.bits, low_bits(slab.blocks))) {
        /* Relaxed: the release of the pages orders it before their next claim. */
        atom_store(&words->shape, 0, RELAXED);
        runs_release(&pool->pages, page, slab.pages);
        transit_note(transit, EVENT_SLAB_RETIRED);
    } else {
        /* Even if others were free already: whoever freed those may not have got this far. */
        hints_set(&pool->slabs[slab.size_class], page);
    }
}
