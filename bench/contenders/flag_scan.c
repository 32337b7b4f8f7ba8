/*
 * Flag scan: a model of the design in shivini's static host allocator, never a measurement of
 * that project.
 *
 * Modelled: one registered buffer of equal power-of-two blocks, each with an atomic flag. Every
 * allocation scans from the first flag, and free takes the size. A second instance of 256 blocks
 * of 256 B serves small requests.
 *
 * Changed, in the model's favour: flags are bits, so the scan reads 64 at a time; the block size
 * suits the workload; and a full buffer is not fatal. Several blocks are claimed by CAS with
 * rollback. The original checks and then stores, which `flag-scan-racy` keeps as a known bug.
 */
#include "contender.h"
#include "harness/fail.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WORD = 64,
    SMALL_BITS = 8,
    SMALL_BLOCK = 1 << SMALL_BITS,
    SMALL_BYTES = 256 * SMALL_BLOCK,
    NARROW = 64, /* a range of sizes whose ends are at most this many times apart */
    ROOMY_BYTES = 16 << 20,
    DEFAULT_BYTES = 1 << 30
};

typedef struct instance {
    char *base;
    size_t blocks;
    unsigned block_bits;
    _Atomic uint64_t *flags;
} instance_t;

typedef bool claim_t(const instance_t *self, size_t first, size_t end);

static rmh_region_t region;
static instance_t small;
static instance_t general;

/* The flags from `at` up to `end` that lie in the same word as `at`. */
static uint64_t mask_of(size_t at, size_t end)
{
    uint64_t from = UINT64_MAX << at % WORD;
    return end / WORD > at / WORD ? from : from & ~(UINT64_MAX << end % WORD);
}

static size_t next_word(size_t at)
{
    return (at | (WORD - 1)) + 1;
}

/* The first flag from `at` that is `set`; `end` or more if there is none before `end`. */
static inline size_t find(const instance_t *self, size_t at, size_t end, bool set)
{
    _Atomic uint64_t *flags = self->flags;
    uint64_t mask = UINT64_MAX << at % WORD;
    for (size_t i = at / WORD; i * WORD < end; i++, mask = UINT64_MAX) {
        /* Relaxed: only a hint, which the claim confirms. */
        uint64_t word = atomic_load_explicit(&flags[i], memory_order_relaxed);
        word = (set ? word : ~word) & mask;
        if (word != 0) {
            return i * WORD + (size_t)__builtin_ctzll(word);
        }
    }
    return end;
}

static void clear(const instance_t *self, size_t first, size_t end)
{
    for (size_t at = first; at < end; at = next_word(at)) {
        atomic_fetch_and(&self->flags[at / WORD], ~mask_of(at, end));
    }
}

static inline bool claim_by_cas(const instance_t *self, size_t first, size_t end)
{
    for (size_t at = first; at < end; at = next_word(at)) {
        uint64_t mask = mask_of(at, end);
        uint64_t word = atomic_load(&self->flags[at / WORD]);
        do {
            if ((word & mask) != 0) {
                clear(self, first, at);
                return false;
            }
        } while (!atomic_compare_exchange_weak(&self->flags[at / WORD], &word, word | mask));
    }
    return true;
}

/* The known bug: trusts the scan. The yield is a preemption at the worst moment. */
static bool claim_by_store(const instance_t *self, size_t first, size_t end)
{
    if (end - first == 1) {
        return claim_by_cas(self, first, end);
    }
    sched_yield();
    for (size_t at = first; at < end; at = next_word(at)) {
        atomic_fetch_or(&self->flags[at / WORD], mask_of(at, end));
    }
    return true;
}

static size_t blocks_for(const instance_t *self, size_t size)
{
    return size != 0 ? ((size - 1) >> self->block_bits) + 1 : 1;
}

static inline void *scan(const instance_t *self, size_t size, claim_t *claim)
{
    size_t count = blocks_for(self, size);
    for (size_t at = 0;;) {
        at = find(self, at, self->blocks, false);
        size_t end = at + count;
        if (end > self->blocks) {
            return NULL;
        }
        size_t taken = count == 1 ? end : find(self, at, end, true);
        if (taken < end) {
            at = taken + 1;
        } else if (claim(self, at, end)) {
            return self->base + (at << self->block_bits);
        }
    }
}

static inline void *alloc_with(size_t size, claim_t *claim)
{
    void *block = size <= SMALL_BLOCK && small.blocks != 0 ? scan(&small, size, claim) : NULL;
    return block != NULL ? block : scan(&general, size, claim);
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    return alloc_with(size, claim_by_cas);
}

static void *alloc_racily(void *local, size_t size)
{
    (void)local;
    return alloc_with(size, claim_by_store);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local;
    const instance_t *self = (char *)block < general.base ? &small : &general;
    size_t first = (size_t)((char *)block - self->base) >> self->block_bits;
    clear(self, first, first + blocks_for(self, size));
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/*
 * Fastest is a block that holds any request, so that one flag serves. Where memory is limited or
 * the sizes are far apart, that wastes too much, and the least size decides.
 */
static size_t best_block(const source_settings_t *memory)
{
    size_t least = larger(memory->least_size, 1);
    bool limited = memory->fixed_bytes != 0 || memory->max_bytes != 0;
    bool narrow = memory->most_size != 0 && memory->most_size / least <= NARROW;
    size_t wanted = larger(least, SMALL_BLOCK);
    if (least == memory->most_size || (narrow && !limited)) {
        wanted = memory->most_size;
    } else if (limited) {
        wanted = least / 4;
    }
    size_t block = 64;
    while (block < wanted) {
        block *= 2;
    }
    return block;
}

/* Room for the worst rounding if that is cheap, and otherwise for the live bytes and some spare. */
static size_t buffer_bytes(const source_settings_t *memory, size_t block)
{
    if (memory->fixed_bytes != 0) {
        return memory->fixed_bytes;
    }
    size_t bytes = DEFAULT_BYTES;
    if (memory->expected_bytes != 0) {
        size_t least = larger(memory->least_size, 1);
        size_t worst = (memory->expected_bytes / least + 1) * larger(block, least);
        size_t spare = smaller(2 * memory->expected_bytes, DEFAULT_BYTES);
        size_t enough = larger(memory->expected_bytes + spare, ROOMY_BYTES);
        bytes = SMALL_BYTES + (memory->most_size <= block ? smaller(worst, enough) : enough);
    }
    /* Refused a larger mapping, UCX tries a file in shared memory, and fills every page of it. */
    bytes = smaller(bytes, (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE));
    return memory->max_bytes != 0 ? smaller(bytes, memory->max_bytes) : bytes;
}

static size_t flag_bytes(size_t blocks)
{
    return (blocks / WORD + 1) * sizeof(uint64_t);
}

static instance_t make_instance(char *base, size_t bytes, size_t block)
{
    return (instance_t){.base = base,
                        .blocks = bytes / block,
                        .block_bits = (unsigned)__builtin_ctzll(block),
                        .flags = zeroed(flag_bytes(bytes / block))};
}

static void open_model(const source_settings_t *memory)
{
    const rmh_provider_t *source = source_open(memory);
    size_t block = best_block(memory);
    size_t bytes = buffer_bytes(memory, block) / source->granularity * source->granularity;
    if (source->acquire(source->context, bytes, &region) != RMH_OK) {
        fail("cannot register a buffer of %zu bytes", bytes);
    }
    bool small_helps = block > SMALL_BLOCK && memory->least_size <= SMALL_BLOCK;
    size_t small_bytes = small_helps ? smaller(SMALL_BYTES, bytes) : 0;
    small = make_instance(region.base, small_bytes, SMALL_BLOCK);
    general = make_instance(small.base + small_bytes, bytes - small_bytes, block);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    return (uintptr_t)address - (uintptr_t)region.base < region.length ? &region : NULL;
}

static contender_usage_t usage(void)
{
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .metadata_bytes = flag_bytes(small.blocks) + flag_bytes(general.blocks),
        .registrations = source_registrations(),
    };
}

static const contender_t flag_scan = {
    .name = "flag-scan",
    .summary = "a model of the design in shivini, not a measurement of it: one buffer of equal "
               "blocks, whose atomic flags are scanned from the first",
    .kind = CONTENDER_REGISTERED,
    .open = open_model,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(flag_scan)

/* Only on request, so that no list, check or table meets it. */
__attribute__((constructor)) static void enrol_known_bug(void)
{
    static contender_t racy;
    if (getenv("RMH_BENCH_KNOWN_BUGS") != NULL) {
        racy = flag_scan;
        racy.name = "flag-scan-racy";
        racy.summary = "a known bug: flag-scan that checks its flags and then stores to them";
        racy.alloc = alloc_racily;
        registry_add(&contenders, racy.name, racy.summary, &racy);
    }
}
