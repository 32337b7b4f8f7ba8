/*
 * Pins pools with the CUDA driver.
 *
 * A pin ends with the context that made it, and the calling thread's may go at any time. So pins
 * are made in one device's primary context, to which each pool holds a reference.
 *
 * The driver takes a page only once, and a UCX with CUDA pins host memory itself. A region that is
 * pinned already is therefore left as it is: `handle` is set only if the pin is ours to undo.
 */
#include "rmaheap_cuda.h"

#include "alloc/backends/cuda/context.h"
#include "alloc/backends/cuda/driver.h"
#include "atomics/sync.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Each holds a reference to the primary context of its device. */
struct pin {
    struct pin *next; /* in `stale` */
    uintptr_t base;
    size_t length;
    int device;
};

/*
 * A pin that the driver refuses to end is stale: its pool is unmapped all the same, and CUDA goes
 * on sending transfers at those addresses to the old pages. A stale pin stays on this list, with a
 * reference to its context, until a later attempt ends it.
 */
static pthread_mutex_t stale_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pin *stale;

/* The primary context of `device` must be current. Returns a CUresult. */
static int pin_make(const rmh_region_t *region, int device, unsigned flags, struct pin **made)
{
    expects(region->memory_type == 0);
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

/* Returns whether the driver has ended the pin, and if so frees `pin`. */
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

/* Ends the pin, or keeps it as stale if the driver refuses. Does nothing for NULL. */
static void pin_end(struct pin *pin)
{
    if (pin && !try_to_end(pin)) {
        pthread_mutex_lock(&stale_lock);
        pin->next = stale;
        stale = pin;
        pthread_mutex_unlock(&stale_lock);
    }
}

/* Tries again to end each stale pin. Returns whether `region` is now clear of them all. */
static bool pin_clear_stale(const rmh_region_t *region)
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

/* A registration's `arguments`. */
enum {
    FLAGS,
    DEVICE,
};

static rmh_status_t fail_to_pin(int result)
{
    expects(result != 0);
    switch (result) {
    case CUDA_OUT_OF_MEMORY:
    case CUDA_OPERATING_SYSTEM:
        return rmh_fail(RMH_ERR_REGISTER,
                        "the system will not pin that much for CUDA; free memory, or lower "
                        "max_bytes",
                        0);
    case CUDA_HOST_MEMORY_ALREADY_REGISTERED:
        return rmh_fail(RMH_ERR_INVALID,
                        "CUDA has pinned a part of the range already; unpin that part first", 0);
    case CUDA_INVALID_VALUE:
        return rmh_fail(RMH_ERR_REGISTER,
                        "CUDA refuses the range; give it writable memory of the host's, in smaller "
                        "pools (max_pool_bytes)",
                        0);
    case CUDA_NOT_PERMITTED:
    case CUDA_NOT_SUPPORTED:
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "this CUDA device cannot pin or map such memory; write a provider around "
                        "cuMemHostAlloc",
                        0);
    default:;
        const char *text = NULL;
        cuda_driver()->error_text(result, &text);
        return rmh_fail(RMH_ERR_REGISTER, text ? text : "the CUDA driver has failed", 0);
    }
}

static rmh_status_t fail_to_enter(int result)
{
    expects(result != 0);
    return rmh_fail(RMH_ERR_UNSUPPORTED,
                    result == CUDA_NOT_INITIALIZED
                        ? "CUDA does not work in a forked child; exec, or fork before CUDA starts"
                        : "the CUDA device gives no context, and may be full or another process's; "
                          "check nvidia-smi, or choose another with RMH_CUDA_DEVICE",
                    0);
}

static bool is_pinned(const rmh_region_t *region)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = 0; offset < region->length; offset += page) {
        unsigned type;
        if (cuda_driver()->pointer_attribute(&type, CUDA_POINTER_MEMORY_TYPE,
                                             (uintptr_t)region->base + offset) != 0 ||
            type != CUDA_MEMORY_OF_HOST) {
            return false;
        }
    }
    return true;
}

static rmh_status_t pin(const rmh_region_t *region, int device, bool mapped, rmh_keys_t *keys)
{
    if (!pin_clear_stale(region)) {
        return rmh_fail(RMH_ERR_REGISTER,
                        "CUDA would not unpin an earlier pool at this address; look for an earlier "
                        "CUDA error, after which the process may need a restart",
                        0);
    }
    struct pin *ours = NULL;
    unsigned flags = CUDA_PIN_PORTABLE | (mapped ? CUDA_PIN_DEVICE_MAP : 0);
    int result = is_pinned(region) ? 0 : pin_make(region, device, flags, &ours);
    if (result != 0) {
        return fail_to_pin(result);
    }
    if (mapped && cuda_driver()->device_address(&keys->local_key, region->base, 0) != 0) {
        pin_end(ours);
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "CUDA gives no device pointer for the range; do without "
                        "RMH_CUDA_DEVICE_MAP, or keep others from pinning it first (RMH_NO_UCX)",
                        0);
    }
    keys->handle = ours;
    return RMH_OK;
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    if (region->memory_type != 0) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "CUDA pins only the host's memory; give a device's a heap of its own", 0);
    }
    int device = (int)self->arguments[DEVICE];
    bool mapped = self->arguments[FLAGS] & RMH_CUDA_DEVICE_MAP;
    struct cuda_visit visit = {0};
    int result = cuda_enter_primary(device, &visit);
    rmh_status_t status = result == 0 ? pin(region, device, mapped, keys) : fail_to_enter(result);
    if (status == RMH_OK) {
        visit.retained = false; /* the reference is now the pool's */
    }
    cuda_leave(&visit);
    return status;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)region;
    /* cuda_leave() drops the pool's reference to the primary context. */
    struct cuda_visit visit = {.retained = true, .device = (int)self->arguments[DEVICE]};
    cuda_relax(&visit);
    pin_end(keys->handle);
    cuda_leave(&visit);
}

rmh_status_t rmh_cuda_registration(unsigned flags, rmh_registration_t *registration)
{
    if (!registration) {
        return rmh_fail(RMH_ERR_INVALID, "rmh_cuda_registration needs a registration, not NULL", 0);
    }
    if (flags % RMH_CUDA_DEVICE(0) & ~(unsigned)RMH_CUDA_DEVICE_MAP) {
        return rmh_fail(RMH_ERR_INVALID, "rmh_cuda_registration has unknown flags: clear them", 0);
    }
    const struct cuda_driver *cuda = cuda_driver();
    if (!cuda) {
        return rmh_fail(RMH_ERR_UNSUPPORTED, cuda_driver_problem(), 0);
    }
    int ordinal = (int)(flags / RMH_CUDA_DEVICE(0)) - 1;
    int device;
    int result = ordinal < 0 ? cuda_default_device(&device) : cuda->device_at(&device, ordinal);
    if (result == CUDA_NOT_INITIALIZED) {
        return fail_to_enter(result);
    }
    if (result != 0) {
        return rmh_fail(RMH_ERR_INVALID,
                        "CUDA has no such device: check RMH_CUDA_DEVICE and CUDA_VISIBLE_DEVICES",
                        0);
    }
    *registration = (rmh_registration_t){
        .attach = attach,
        .detach = detach,
        .arguments = {[FLAGS] = flags, [DEVICE] = (uint64_t)device},
        .kind = RMH_KIND_LOCAL,
    };
    return RMH_OK;
}
