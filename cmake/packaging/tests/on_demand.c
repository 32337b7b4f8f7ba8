/* A program that never calls UCX gets it only for a heap that needs it, and unharmed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rmaheap.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucm/api/ucm.h>

#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "not so: %s (%s)\n", condition, rmh_last_error());
        exit(1);
    }
}

static void use_heap(uint64_t flags)
{
    rmh_config_t config = {.struct_size = sizeof config, .flags = flags};
    rmh_heap_t *heap;
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);
    void *block = rmh_alloc(heap, 1 << 20);
    CHECK(block && rmh_free(heap, block) == RMH_OK);
    CHECK(rmh_trim(heap, 0) != 0);
    CHECK(rmh_heap_destroy(heap, 0) == RMH_OK);
}

static void *ucx(void)
{
    return dlopen("libucm.so.0", RTLD_LAZY | RTLD_NOLOAD);
}

static void on_hangup(int number)
{
    (void)number;
}

int main(void)
{
    unsetenv("UCX_MEM_EVENTS");
    setenv("UCX_RCACHE_ENABLE", "y", 1); /* which cannot be had, and must not stop the heap */
    signal(SIGHUP, on_hangup);
    const void *unmap = dlsym(dlopen("libc.so.6", RTLD_LAZY), "munmap");
    char code[16];
    memcpy(code, unmap, sizeof code);

    use_heap(RMH_NO_UCX);
    CHECK(!ucx());

    use_heap(0);
    CHECK(ucx() != NULL);
    CHECK(signal(SIGHUP, SIG_DFL) == on_hangup);
    /* A registration cache asks this of UCX, and is not made if UCX refuses. */
    __typeof__(ucm_set_event_handler) *listen;
    *(void **)&listen = dlsym(ucx(), "ucm_set_event_handler");
    CHECK(listen(UCM_EVENT_VM_UNMAPPED, 0, NULL, NULL) == UCS_ERR_UNSUPPORTED);
    CHECK(memcmp(code, unmap, sizeof code) == 0);
    return 0;
}
