/*
 * A server keeps its values in a file in shared memory. It is killed while it writes, again and
 * again, and each time it starts it finds every value whole.
 *
 *     cc restart.c $(pkg-config --cflags --libs rmaheap) -o restart && ./restart
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <rmaheap.h>

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

enum {
    KEYS = 64,
    LIVES = 20,
    PAGE = 4096,
    INDEX_BYTES = 1 << 16, /* a multiple of any system's page */
    FILE_BYTES = 8 << 20,
};

/* The file starts with a record for each key: 0, or its value's offset over 32 bits of size. */
typedef _Atomic uint64_t record_t;

static char *file;
static record_t *records;
static rmh_heap_t *heap;

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "restart: failed: %s\n%s\n", condition, rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

/* The heap has only the file's memory. Registrations in `config` would give that keys. */
static void open_file(int descriptor)
{
    file = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    CHECK(file != MAP_FAILED);
    records = (record_t *)file;
    rmh_config_t config = {.struct_size = sizeof config, .flags = RMH_ADOPTED_ONLY | RMH_NO_UCX};
    rmh_region_t values = {.base = file + INDEX_BYTES, .length = FILE_BYTES - INDEX_BYTES};
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);
    CHECK(rmh_adopt(heap, &values, 0) == RMH_OK);
}

/* Returns how many values there are. Memory that no record names is free again. */
static int restore(void)
{
    int found = 0;
    for (int key = 0; key < KEYS; key++) {
        uint64_t record = records[key];
        if (record != 0) {
            rmh_block_t block;
            CHECK(rmh_alloc_at(heap, file + (record >> 32), (uint32_t)record, &block) == RMH_OK);
            found++;
        }
    }
    return found;
}

/* Here a value is one word over and over, which tells its key and version. */
static void put(uint64_t key, uint64_t version, size_t words)
{
    rmh_block_t block;
    size_t size = words * sizeof version;
    CHECK(rmh_alloc_block(heap, size, PAGE, 0, &block) == RMH_OK);
    for (size_t i = 0; i < words; i++) {
        ((uint64_t *)block.address)[i] = version * KEYS + key;
    }
    /* One store publishes the finished value and withdraws the old, which only then is freed. */
    uint64_t offset = (uint64_t)((char *)block.address - file);
    uint64_t old = atomic_exchange(&records[key], offset << 32 | size);
    CHECK(old == 0 || rmh_free(heap, file + (old >> 32)) == RMH_OK);
}

static void check_values(void)
{
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t record = records[key];
        const uint64_t *value = (const uint64_t *)(file + (record >> 32));
        for (size_t i = 0; i < (uint32_t)record / sizeof *value; i++) {
            CHECK(value[i] == value[0] && value[i] % KEYS == key);
        }
    }
}

static _Noreturn void serve(int descriptor, int ready, uint64_t life)
{
    alarm(60); /* in case nobody is left to kill it */
    open_file(descriptor);
    int found = restore();
    check_values();
    for (uint64_t turn = 0;; turn++) {
        /* At first half the keys keep their old values, which the new ones must not overwrite. */
        put(turn % (found != 0 && turn < KEYS ? KEYS / 2 : KEYS), life << 32 | turn,
            1 + (life + turn) * 7919 % 4096);
        if (turn == KEYS - 1) {
            check_values();
            CHECK(write(ready, &found, sizeof found) == sizeof found);
        }
    }
}

int main(void)
{
    /* A real server would keep the name, and open the file by it. */
    char name[64];
    snprintf(name, sizeof name, "/rmh-restart-%ld", (long)getpid());
    int descriptor = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    CHECK(descriptor >= 0 && shm_unlink(name) == 0);
    CHECK(posix_fallocate(descriptor, 0, FILE_BYTES) == 0);

    for (unsigned life = 0; life < LIVES; life++) {
        int ready[2];
        CHECK(pipe(ready) == 0);
        pid_t server = fork();
        CHECK(server >= 0);
        if (server == 0) {
            serve(descriptor, ready[1], life);
        }
        close(ready[1]);
        int found;
        int status = 0;
        CHECK(read(ready[0], &found, sizeof found) == sizeof found);
        close(ready[0]);
        usleep(100 * life);
        CHECK(kill(server, SIGKILL) == 0 && waitpid(server, &status, 0) == server);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        CHECK(found == (life == 0 ? 0 : KEYS));
    }
    printf("after each of %d restarts, the server found its %d values whole\n", LIVES - 1, KEYS);
    return EXIT_SUCCESS;
}
