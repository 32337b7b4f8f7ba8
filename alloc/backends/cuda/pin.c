#include "pin.h"

#include "alloc/backends/cuda/context.h"
#include "alloc/backends/cuda/driver.h"

#include <pthread.h>
#include <stdlib.h>

/* Each holds a reference to the primary context of its device. */
struct pin {
    struct pin *next; /* in `stale` */
    uintptr_t base;
    size_t length;
    int device;
};

static pthread_mutex_t stale_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pin *stale;

int pin_make(const rmh_region_t *region, int device, unsigned flags, struct pin **made)
{
    const struct cuda_driver *cuda = cuda_driver();
    struct pin *pin = malloc(sizeof *pin);
    void *context;
    int result = pin ? cuda->primary_retain(&context, device) : CUDA_OUT_OF_MEMORY;
    if (result == 0 && (result = cuda->pin(region->base, region->length, flags)) != 0) {
        cuda->primary_release(device);
    }
    if (result != 0) {
        free(pin);
        return result;
    }
    *pin = (struct pin){NULL, (uintptr_t)region->base, region->length, device};
    *made = pin;
    return 0;
}

/* Frees `pin` if it returns true. */
static bool try_to_end(struct pin *pin)
{
    const struct cuda_driver *cuda = cuda_driver();
    struct cuda_visit visit = {0};
    cuda_enter_primary(pin->device, &visit);
    int result = cuda->unpin((void *)pin->base);
    bool ended = result == 0 || result == CUDA_HOST_MEMORY_NOT_REGISTERED;
    if (ended) {
        cuda->primary_release(pin->device);
        free(pin);
    }
    cuda_leave(&visit);
    return ended;
}

void pin_end(struct pin *pin)
{
    if (pin && !try_to_end(pin)) {
        pthread_mutex_lock(&stale_lock);
        pin->next = stale;
        stale = pin;
        pthread_mutex_unlock(&stale_lock);
    }
}

bool pin_clear_stale(const rmh_region_t *region)
{
    uintptr_t base = (uintptr_t)region->base;
    bool clear = true;
    pthread_mutex_lock(&stale_lock);
    for (struct pin **link = &stale; *link;) {
        struct pin *pin = *link, *next = pin->next;
        if (try_to_end(pin)) {
            *link = next;
        } else {
            clear &= pin->base >= base + region->length || base >= pin->base + pin->length;
            link = &pin->next;
        }
    }
    pthread_mutex_unlock(&stale_lock);
    return clear;
}
