#include "alloc/memory/fork.h"

#include "alloc/base/error.h"
#include "atomics/sync.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct fork_watch *watches;

/* fork() waits for sync_lock(), so the list is whole. */
static void tell_watches(void)
{
    int error_number = errno;
    for (struct fork_watch *watch = watches; watch; watch = watch->next) {
        watch->in_child(watch->holder);
    }
    errno = error_number;
}

/* Installed early, so that in a child it runs before the program's handlers, which may use blocks.
 */
__attribute__((constructor(101))) static void install_handler(void)
{
    pthread_atfork(NULL, NULL, tell_watches);
}

void fork_watch(struct fork_watch *watch, void (*in_child)(void *), void *holder)
{
    expects(in_child && !watch->in_child);
    sync_lock();
    *watch = (struct fork_watch){in_child, holder, watches, &watches};
    if (watches) {
        watches->link = &watch->next;
    }
    watches = watch;
    sync_unlock();
}

void fork_unwatch(struct fork_watch *watch)
{
    if (!watch->in_child) {
        return;
    }
    sync_lock();
    expects(*watch->link == watch);
    *watch->link = watch->next;
    if (watch->next) {
        watch->next->link = watch->link;
    }
    sync_unlock();
}

void fork_withhold(const rmh_region_t *region)
{
    madvise(region->base, region->length, MADV_DONTFORK);
}

/* The kernel takes this advice only for private anonymous memory with no gap in it. */
static bool is_private(const rmh_region_t *region)
{
    return syscall(SYS_madvise, region->base, region->length, MADV_WIPEONFORK) == 0 &&
           syscall(SYS_madvise, region->base, region->length, MADV_KEEPONFORK) == 0;
}

/* Uses bare system calls: a hook on mmap, such as UCX's, may take a lock that the parent held. */
void fork_replace(const rmh_region_t *region, bool is_ours)
{
    if (region->length == 0 || (!is_ours && is_private(region))) {
        return;
    }
    long flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    long access = PROT_READ | PROT_WRITE;
    /* If the kernel refuses the memory, unmap: the child must never write to the parent's pages. */
    if (syscall(SYS_mmap, region->base, region->length, access, flags, -1L, 0L) == -1) {
        syscall(SYS_munmap, region->base, region->length);
    }
}

rmh_status_t fork_refuse(void)
{
    return fail(RMH_ERR_UNSUPPORTED,
                "a forked child cannot register memory or make a collective call on a heap that "
                "it inherited: create a heap after the fork");
}

static rmh_status_t refuse_acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context, (void)length, (void)region;
    return fork_refuse();
}

static rmh_status_t refuse_adopt(void *context, rmh_region_t *region)
{
    (void)context, (void)region;
    return fork_refuse();
}

static void skip_release(void *context, const rmh_region_t *region)
{
    (void)context, (void)region;
}

void fork_disown(rmh_provider_t *provider)
{
    provider->acquire = refuse_acquire;
    provider->adopt = refuse_adopt;
    provider->release = skip_release;
}

static rmh_status_t refuse_attach(const rmh_registration_t *self, const rmh_region_t *region,
                                  rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
    return fork_refuse();
}

static void skip_detach(const rmh_registration_t *self, const rmh_region_t *region,
                        const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
}

void fork_disown_registration(rmh_registration_t *registration)
{
    registration->attach = refuse_attach;
    registration->detach = skip_detach;
}
