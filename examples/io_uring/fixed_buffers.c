/*
 * A kind of registration of your own: each pool is one of io_uring's fixed buffers, with no UCX.
 *
 * The program writes blocks to a file and reads them back, while the heap grows and is trimmed. It
 * fails unless every byte comes back, and exits with 77 where the system refuses io_uring.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <rmaheap.h>

#include <errno.h>
#include <liburing.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SLOTS = 64, /* the kernel allows 16,384 */
    BLOCKS = 12,
    BLOCK_BYTES = 64 << 10,
    UNPIN_MILLISECONDS = 2000, /* Linux 6.1 unpins a cleared slot about a second later */
    SKIPPED = 77,
};

/* Any thread may grow the heap, so the ring must not have IORING_SETUP_SINGLE_ISSUER. */
struct buffers {
    struct io_uring ring;
    atomic_bool taken[SLOTS];
    atomic_llong unpinned_by; /* the time by which the kernel has unpinned every cleared slot */
};

static long long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* An empty range clears the slot. Returns an errno, or 0. */
static int set_slot(struct buffers *buffers, unsigned slot, struct iovec range)
{
    int result = io_uring_register_buffers_update_tag(&buffers->ring, slot, &range, NULL, 1);
    return result < 0 ? -result : 0;
}

/* Cleared slots may still count against ulimit -l, so wait for them, but no longer than they need.
 */
static int fill_slot(struct buffers *buffers, unsigned slot, struct iovec range)
{
    long long deadline = buffers->unpinned_by;
    int error;
    while ((error = set_slot(buffers, slot, range)) == ENOMEM && milliseconds() < deadline) {
        nanosleep(&(struct timespec){.tv_nsec = 10L * 1000 * 1000}, NULL);
    }
    return error;
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    struct buffers *buffers = self->context;
    unsigned slot = 0;
    while (slot < SLOTS && atomic_exchange(&buffers->taken[slot], true)) {
        slot++;
    }
    if (slot == SLOTS) {
        return rmh_fail(RMH_ERR_REGISTER, "io_uring's table of buffers is full; raise SLOTS", 0);
    }
    int error = fill_slot(buffers, slot, (struct iovec){region->base, region->length});
    if (error) {
        buffers->taken[slot] = false;
        return rmh_fail(RMH_ERR_REGISTER,
                        error == ENOMEM ? "io_uring may pin no more; raise ulimit -l"
                                        : "io_uring refuses the range; use anonymous memory",
                        error);
    }
    keys->local_key = slot;
    return RMH_OK;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)region;
    struct buffers *buffers = self->context;
    set_slot(buffers, (unsigned)keys->local_key, (struct iovec){0});
    buffers->unpinned_by = milliseconds() + UNPIN_MILLISECONDS;
    buffers->taken[keys->local_key] = false;
}

static void require(bool holds, const char *problem)
{
    if (!holds) {
        fprintf(stderr, "fixed_buffers: %s\n", problem);
        exit(1);
    }
}

/* Reads or writes one block at its place in the file, and waits for that. */
static void transfer(struct io_uring *ring, rmh_heap_t *heap, int file, bool writes, char *block,
                     int place)
{
    int slot = (int)rmh_keys_of(heap, block, 0)->local_key;
    uint64_t offset = (uint64_t)place * BLOCK_BYTES;
    struct io_uring_sqe *request = io_uring_get_sqe(ring);
    if (writes) {
        io_uring_prep_write_fixed(request, file, block, BLOCK_BYTES, offset, slot);
    } else {
        io_uring_prep_read_fixed(request, file, block, BLOCK_BYTES, offset, slot);
    }
    struct io_uring_cqe *completion = NULL;
    require(io_uring_submit(ring) == 1 && io_uring_wait_cqe(ring, &completion) == 0,
            "cannot run a request");
    require(completion->res == BLOCK_BYTES,
            completion->res < 0 ? strerror(-completion->res) : "a transfer fell short");
    io_uring_cqe_seen(ring, completion);
}

/* Grows the heap by a block for each place in the file, and trims it to nothing afterwards. */
static void pass(struct io_uring *ring, rmh_heap_t *heap, int file, bool writes, int round)
{
    static char expected[BLOCK_BYTES];
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = rmh_alloc(heap, BLOCK_BYTES);
        require(blocks[i], rmh_last_error());
        memset(expected, 1 + round * BLOCKS + i, BLOCK_BYTES);
        memset(blocks[i], writes ? expected[0] : 0, BLOCK_BYTES);
        transfer(ring, heap, file, writes, blocks[i], i);
        require(memcmp(blocks[i], expected, BLOCK_BYTES) == 0, "other bytes came back");
    }
    for (int i = 0; i < BLOCKS; i++) {
        rmh_free(heap, blocks[i]);
    }
    require(rmh_trim(heap, 0) >= (size_t)BLOCKS * BLOCK_BYTES, "trim has left pools");
}

int main(void)
{
    static struct buffers buffers;
    int result = io_uring_queue_init(4, &buffers.ring, 0);
    if (result < 0 || (result = io_uring_register_buffers_sparse(&buffers.ring, SLOTS)) < 0) {
        printf("skipped: no io_uring with sparse buffers (Linux 5.19): %s\n", strerror(-result));
        return SKIPPED;
    }
    rmh_registration_t fixed = {
        .attach = attach,
        .detach = detach,
        .context = &buffers,
        .max_length = (size_t)1 << 30, /* the kernel's limit for one buffer */
    };
    rmh_config_t config = {
        .struct_size = sizeof config,
        .flags = RMH_NO_UCX,
        .max_pools = SLOTS,
        .max_pool_bytes = (size_t)4 * BLOCK_BYTES, /* so that even this little takes several */
        .registrations = &fixed,
        .registration_count = 1,
    };
    rmh_heap_t *heap;
    if (rmh_heap_create(&config, &heap) != RMH_OK) {
        require(false, rmh_last_error());
    }
    FILE *file = tmpfile();
    require(file, "cannot create a temporary file");
    for (int round = 0; round < 3; round++) {
        pass(&buffers.ring, heap, fileno(file), true, round);
        pass(&buffers.ring, heap, fileno(file), false, round);
    }
    require(rmh_heap_destroy(heap, 0) == RMH_OK, "a block is still live");
    for (int slot = 0; slot < SLOTS; slot++) {
        require(!buffers.taken[slot], "a slot is still taken");
    }
    fclose(file);
    io_uring_queue_exit(&buffers.ring);
    puts("every byte came back through fixed buffers");
    return 0;
}
