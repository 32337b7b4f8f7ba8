/*
 * Owner-collected pools: a model of the design in Itoyori, never a measurement of that project.
 *
 * Modelled: an unsynchronised instance per thread. Its size classes are cut from 2 MiB chunks of
 * an address-ordered first-fit list, which also serves larger requests. A 48-byte header links
 * each object into a list of the live. Another thread frees by setting a flag in the header, and
 * the owner walks the list when its bytes pass a threshold.
 *
 * Left out, in the model's favour: the flag is a store, not a network put with its flushes. An
 * instance grows on demand, from the one region if the heap is fixed, and has no fixed share.
 */
#include "contender.h"
#include "harness/fail.h"
#include "harness/keymap.h"

#include <stdatomic.h>

enum {
    PAGE = 4096,
    CHUNK = 2 << 20,
    GROWTH = 32 << 20,
    FIRST_THRESHOLD = 16 << 10,
    CLASSES = 64 /* four to each doubling, from 32 B to CHUNK */
};

typedef struct object {
    struct object *next; /* in the live list, or in its class's list */
    struct object *previous;
    struct instance *owner;
    size_t bytes; /* header included */
    size_t size_class;
    atomic_bool freed;
} object_t;

typedef struct range {
    struct range *next;
    size_t bytes;
} range_t;

typedef struct instance {
    _Alignas(128) object_t live; /* the head of a ring */
    size_t allocated;
    size_t threshold;
    size_t objects;
    char *chunk;
    size_t chunk_left;
    range_t *ranges;
    object_t *classes[CLASSES];
} instance_t;

/* By thread index; a thread takes over the instance of the last one with its index. */
static instance_t instances[MAX_THREADS];
static const rmh_provider_t *source;
static size_t growth;
static size_t crowded; /* 80% of the heap */
static rmh_region_t fixed;
static _Atomic size_t fixed_used;

static size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static void merge_with_next(range_t *range)
{
    range_t *next = range->next;
    if ((char *)range + range->bytes == (char *)next && keymap_find(range) == keymap_find(next)) {
        *range = (range_t){.next = next->next, .bytes = range->bytes + next->bytes};
    }
}

static void give_range(instance_t *self, void *start, size_t bytes)
{
    range_t *before = NULL;
    range_t **link = &self->ranges;
    for (; *link != NULL && (uintptr_t)*link < (uintptr_t)start; link = &before->next) {
        before = *link;
    }
    range_t *range = start;
    *range = (range_t){.next = *link, .bytes = bytes};
    *link = range;
    if (range->next != NULL) {
        merge_with_next(range);
    }
    if (before != NULL) {
        merge_with_next(before);
    }
}

static void *first_fit(instance_t *self, size_t bytes)
{
    for (range_t **link = &self->ranges; *link != NULL; link = &(*link)->next) {
        range_t *range = *link;
        if (range->bytes == bytes) {
            *link = range->next;
            return range;
        }
        if (range->bytes > bytes) {
            *link = (range_t *)((char *)range + bytes);
            **link = (range_t){.next = range->next, .bytes = range->bytes - bytes};
            return range;
        }
    }
    return NULL;
}

static bool add_region(size_t bytes, rmh_region_t *region)
{
    if (source->acquire(source->context, round_up(bytes, source->granularity), region) != RMH_OK) {
        return false;
    }
    keymap_add(region);
    return true;
}

static bool grow_within_fixed(instance_t *self, size_t bytes)
{
    size_t used = atomic_load(&fixed_used);
    do {
        if (bytes > fixed.length - used) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&fixed_used, &used, used + bytes));
    give_range(self, (char *)fixed.base + used, bytes);
    return true;
}

static bool grow(instance_t *self, size_t bytes)
{
    if (fixed.length != 0) {
        return grow_within_fixed(self, bytes);
    }
    rmh_region_t region = {0};
    if ((bytes < growth && add_region(growth, &region)) || add_region(bytes, &region)) {
        give_range(self, region.base, region.length);
        return true;
    }
    return false;
}

static void *take_range(instance_t *self, size_t bytes)
{
    void *start = first_fit(self, bytes);
    return start == NULL && grow(self, bytes) ? first_fit(self, bytes) : start;
}

static object_t *cut(instance_t *self, size_t bytes)
{
    if (bytes > self->chunk_left) {
        char *chunk = take_range(self, CHUNK);
        if (chunk == NULL) {
            return NULL;
        }
        self->chunk = chunk;
        self->chunk_left = CHUNK;
    }
    self->chunk += bytes;
    self->chunk_left -= bytes;
    return (object_t *)(self->chunk - bytes);
}

static inline object_t *take_object(instance_t *self, size_t bytes)
{
    object_t *object;
    size_t size_class = CLASSES;
    if (bytes >= CHUNK) {
        bytes = round_up(bytes, PAGE);
        object = take_range(self, bytes);
    } else {
        size_t step_bits = 61 - (size_t)__builtin_clzll(bytes - 1);
        size_class = step_bits * 4 + ((bytes - 1) >> step_bits) - 16;
        bytes = round_up(bytes, (size_t)1 << step_bits);
        object = self->classes[size_class];
        if (object != NULL) {
            self->classes[size_class] = object->next;
            return object;
        }
        object = cut(self, bytes);
    }
    if (object != NULL) {
        *object = (object_t){.owner = self, .bytes = bytes, .size_class = size_class};
    }
    return object;
}

static inline void reclaim(instance_t *self, object_t *object)
{
    object->previous->next = object->next;
    object->next->previous = object->previous;
    self->allocated -= object->bytes;
    self->objects--;
    if (object->size_class == CLASSES) {
        give_range(self, object, object->bytes);
    } else {
        object->next = self->classes[object->size_class];
        self->classes[object->size_class] = object;
    }
}

static void collect(instance_t *self)
{
    for (object_t *object = self->live.next, *next; object != &self->live; object = next) {
        next = object->next;
        /* Acquire: pairs with the release in free_block(). */
        if (atomic_load_explicit(&object->freed, memory_order_acquire)) {
            atomic_store_explicit(&object->freed, false, memory_order_relaxed);
            reclaim(self, object);
        }
    }
    size_t twice = 2 * self->allocated > FIRST_THRESHOLD ? 2 * self->allocated : FIRST_THRESHOLD;
    self->threshold = twice <= crowded ? twice : (crowded + self->allocated) / 2;
}

static void open_model(const source_settings_t *memory)
{
    source = source_open(memory);
    growth = memory->pool_bytes != 0 ? memory->pool_bytes : GROWTH;
    size_t heap = memory->fixed_bytes != 0 ? memory->fixed_bytes : memory->max_bytes;
    crowded = heap != 0 ? heap / 5 * 4 : SIZE_MAX;
    if (memory->fixed_bytes != 0 && !add_region(memory->fixed_bytes, &fixed)) {
        fail("cannot register a fixed heap of %zu bytes", memory->fixed_bytes);
    }
}

static void *attach(unsigned index)
{
    instance_t *self = &instances[index];
    if (self->live.next == NULL) {
        self->live.next = self->live.previous = &self->live;
        self->threshold = FIRST_THRESHOLD;
    }
    return self;
}

static void *alloc_block(void *local, size_t size)
{
    instance_t *self = local;
    if (self->allocated > self->threshold) {
        collect(self);
    }
    size_t bytes = round_up(sizeof(object_t) + size, 16);
    object_t *object = take_object(self, bytes);
    if (object == NULL) {
        collect(self);
        object = take_object(self, bytes);
    }
    if (object == NULL) {
        return NULL;
    }
    object->previous = &self->live;
    object->next = self->live.next;
    object->next->previous = object;
    self->live.next = object;
    self->allocated += object->bytes;
    self->objects++;
    return object + 1;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)size;
    object_t *object = (object_t *)block - 1;
    if (object->owner == local) {
        reclaim(local, object);
    } else {
        /* Release: pairs with the acquire in collect(). */
        atomic_store_explicit(&object->freed, true, memory_order_release);
    }
}

static void collect_now(void *local)
{
    collect(local);
}

static contender_usage_t usage(void)
{
    contender_usage_t total = {
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        if (instances[i].live.next != NULL) {
            total.metadata_bytes += sizeof(instance_t) + instances[i].objects * sizeof(object_t);
        }
    }
    return total;
}

static const contender_t owner_collected = {
    .name = "owner-collected",
    .summary = "a model of the design in Itoyori, not a measurement of it: pools per thread, whose "
               "owner collects what others flag as freed",
    .kind = CONTENDER_REGISTERED,
    .open = open_model,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = keymap_region_of,
    .collect = collect_now,
    .usage = usage,
};
CONTENDER(owner_collected)
