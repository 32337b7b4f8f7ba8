#include "staller.h"
#include "harness/fail.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MOST_BLOCKS = 128
};

static struct {
    const contender_t *contender;
    unsigned index;
    unsigned wanted;
    unsigned forced;
    pthread_t thread;
    pthread_barrier_t stop;
    atomic_bool done;
    /* The source's counters before the present call. It counts bytes first, registrations last. */
    _Atomic uint64_t registrations;
    _Atomic size_t bytes;
    atomic_bool calling;
} staller;

bool staller_is_registering(void)
{
    return staller.calling && source_registered_bytes() >= staller.bytes + STALLER_BLOCK_BYTES &&
           source_registrations() == staller.registrations;
}

bool staller_is_done(void)
{
    return staller.done;
}

static void *take_big_block(void *local)
{
    staller.bytes = source_registered_bytes();
    staller.registrations = source_registrations();
    staller.calling = true;
    void *block = staller.contender->alloc(local, STALLER_BLOCK_BYTES);
    staller.calling = false;
    if (source_registrations() != staller.registrations &&
        source_registered_bytes() > staller.bytes) {
        staller.forced++;
    }
    return block;
}

static void *force_registrations(void *unused)
{
    const contender_t *contender = staller.contender;
    void *local = contender->attach != NULL ? contender->attach(staller.index) : NULL;
    void *blocks[MOST_BLOCKS];
    size_t count = 0;
    source_set_delay_us(STALL_NS / 1000);
    while (count < MOST_BLOCKS && staller.forced < staller.wanted &&
           (blocks[count] = take_big_block(local)) != NULL) {
        count++;
    }
    source_set_delay_us(0);
    staller.done = true;
    pthread_barrier_wait(&staller.stop);
    while (count > 0) {
        contender->free(local, blocks[--count], STALLER_BLOCK_BYTES);
    }
    if (contender->detach != NULL) {
        contender->detach(local);
    }
    return unused;
}

void staller_start(const contender_t *contender, unsigned index, unsigned stalls)
{
    if (index >= MAX_THREADS) {
        fail("no room for the registering thread: use fewer than %d threads", MAX_THREADS);
    }
    staller.contender = contender;
    staller.index = index;
    staller.wanted = stalls;
    pthread_barrier_init(&staller.stop, NULL, 2);
    int error = pthread_create(&staller.thread, NULL, force_registrations, NULL);
    if (error != 0) {
        fail("cannot start the registering thread: %s", strerror(error));
    }
}

unsigned staller_stop(void)
{
    pthread_barrier_wait(&staller.stop);
    pthread_join(staller.thread, NULL);
    pthread_barrier_destroy(&staller.stop);
    return staller.forced;
}
