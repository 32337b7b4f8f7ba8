#include "alloc/cache/thread.h"

#include <string.h>

enum {
    ATTACH_DELAY = 4096
};

struct thread {
    struct cache **caches; /* by slot; a closed one is left from a heap that has gone */
    size_t slots;
    unsigned attach_delay; /* calls to go without a cache, after attaching has failed */
    bool ending;
};

static struct cache no_cache = {.state = CACHE_CLOSED};

_Thread_local struct cache *thread_recent_cache __attribute__((tls_model("initial-exec"))) =
    &no_cache;
static _Thread_local struct thread self __attribute__((tls_model("initial-exec")));

/* Guarded by sync_lock(). */
static struct cache_set *sets; /* in the order of their slots */
static pthread_key_t exit_key;
static bool exit_key_made;

static bool is_closed(const struct cache *cache)
{
    /* Relaxed: the heap that now has this slot was created after the cache was closed. */
    return atom_load(&cache->state, RELAXED) == CACHE_CLOSED;
}

void threads_add_set(struct cache_set *set)
{
    sync_lock();
    struct cache_set **link = &sets;
    for (set->slot = 0; *link && (*link)->slot == set->slot; set->slot++) {
        link = &(*link)->next;
    }
    set->next = *link;
    *link = set;
    sync_unlock();
}

bool threads_have_set(const struct cache_set *set)
{
    expects(sync_is_locked());
    const struct cache_set *listed = sets;
    while (listed && listed != set) {
        listed = listed->next;
    }
    return listed;
}

void threads_remove_set(struct cache_set *set)
{
    expects(sync_is_locked());
    struct cache_set **link = &sets;
    while (*link != set) {
        link = &(*link)->next;
    }
    *link = set->next;

    FOR_EACH_CACHE (cache, set) {
        if (cache->user == USER_THREAD) {
            cache_close(cache);
        } else {
            cache_destroy(cache);
        }
    }
    cache_set_destroy(set);
}

/* Gives up one of this thread's caches. sync_lock() keeps its heap from being destroyed. */
static void let_go(struct cache *cache)
{
    expects(sync_is_locked());
    thread_recent_cache = &no_cache;
    if (is_closed(cache)) {
        cache_destroy(cache);
    } else {
        cache_flush(cache);
        cache_set_disown(cache);
    }
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    sync_attach(); /* liburcu's own destructor may have run already. */
    sync_lock();
    for (size_t slot = 0; slot < self.slots; slot++) {
        if (self.caches[slot]) {
            let_go(self.caches[slot]);
        }
    }
    sync_unlock();
    free(self.caches);
    self = (struct thread){.ending = true};
}

static bool watch_for_exit(void)
{
    if (!exit_key_made) {
        exit_key_made = pthread_key_create(&exit_key, on_thread_exit) == 0;
    }
    return exit_key_made && pthread_setspecific(exit_key, &self) == 0;
}

static bool make_slot(size_t slot)
{
    if (slot < self.slots) {
        return true;
    }
    size_t slots = 2 * slot + 4;
    struct cache **caches = realloc(self.caches, slots * sizeof(struct cache *));
    if (!caches) {
        return false;
    }
    memset(caches + self.slots, 0, (slots - self.slots) * sizeof(struct cache *));
    self.caches = caches;
    self.slots = slots;
    return true;
}

struct cache *thread_find_cache(const struct cache_set *set)
{
    struct cache *cache = set->slot < self.slots ? self.caches[set->slot] : NULL;
    if (!cache || is_closed(cache)) {
        return NULL;
    }
    thread_recent_cache = cache;
    return cache;
}

struct cache *thread_attach(struct cache_set *set)
{
    struct cache *cache = thread_find_cache(set);
    if (!cache && !self.ending) {
        sync_attach();
        sync_lock();
        if (watch_for_exit() && make_slot(set->slot)) {
            if (self.caches[set->slot]) {
                let_go(self.caches[set->slot]);
            }
            self.caches[set->slot] = cache_set_attach(set, USER_THREAD);
        }
        sync_unlock();
        cache = thread_find_cache(set);
        self.attach_delay = cache ? 0 : ATTACH_DELAY;
    }
    return cache;
}

struct cache *thread_cache_slow(struct cache_set *set)
{
    if (self.attach_delay == 0) {
        return thread_attach(set);
    }
    self.attach_delay--;
    return thread_find_cache(set);
}

bool thread_is_ending(void)
{
    return self.ending;
}
