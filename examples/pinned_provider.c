/*
 * A provider that pins memory with mlock, and no UCX. Put your own library's calls in acquire and
 * release, such as cudaHostRegister or fi_mr_reg, and keep its handle in the region's cookie.
 *
 * The program fails unless the kernel has locked exactly what the heap has registered.
 */
#include <rmaheap.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return RMH_ERR_NO_MEMORY;
    }
    /* Sanitizers replace mlock() with a function that does nothing. */
    if (syscall(SYS_mlock, memory, length) != 0) {
        munmap(memory, length);
        return RMH_ERR_REGISTER;
    }
    region->base = memory;
    region->length = length;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    munmap(region->base, region->length);
}

static rmh_status_t copy(void *context, const rmh_block_t *to, const rmh_block_t *from,
                         size_t length)
{
    (void)context;
    memcpy(to->address, from->address, length);
    return RMH_OK;
}

static rmh_status_t zero(void *context, const rmh_block_t *block, size_t length)
{
    (void)context;
    memset(block->address, 0, length);
    return RMH_OK;
}

static size_t locked_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) {
        return SIZE_MAX;
    }
    size_t bytes = SIZE_MAX;
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmLck:", strlen("VmLck:")) == 0) {
            bytes = strtoul(line + strlen("VmLck:"), NULL, 10) * 1024;
        }
    }
    fclose(status);
    return bytes;
}

static void check(rmh_status_t status)
{
    if (status != RMH_OK) {
        fprintf(stderr, "pinned_provider: %s\n", rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

static bool kernel_agrees(const rmh_heap_t *heap, const char *moment)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    check(rmh_heap_stats(heap, &stats));
    size_t locked = locked_bytes();
    printf("%s: %zu bytes registered, %zu locked\n", moment, stats.registered_bytes, locked);
    return locked == stats.registered_bytes;
}

int main(void)
{
    rmh_provider_t provider = {
        .struct_size = sizeof provider,
        .acquire = acquire,
        .release = release,
        .copy = copy,
        .zero = zero,
    };
    rmh_config_t config = {
        .struct_size = sizeof config, .provider = &provider, .max_bytes = 1 << 20};
    rmh_heap_t *heap;
    check(rmh_heap_create(&config, &heap));

    rmh_block_t block;
    check(rmh_alloc_block(heap, 4096, 0, 0, &block));
    bool agreed = kernel_agrees(heap, "allocated");
    check(rmh_free(heap, block.address));
    rmh_trim(heap, 0);
    agreed = kernel_agrees(heap, "trimmed") && agreed;
    check(rmh_heap_destroy(heap, 0));
    return agreed ? EXIT_SUCCESS : EXIT_FAILURE;
}
