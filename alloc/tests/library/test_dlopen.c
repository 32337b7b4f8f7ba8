/*
 * Loading at run time. This program links neither the library nor UCX nor liburcu, and takes the
 * path of a shared object that holds the library.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "support/check.h"

enum {
    THREADS = 4,
    BLOCKS = 200
};

static const char *path;

static struct {
    void *handle;
    __typeof__(rmh_heap_create) *heap_create;
    __typeof__(rmh_heap_destroy) *heap_destroy;
    __typeof__(rmh_alloc) *alloc;
    __typeof__(rmh_free) *free;
    __typeof__(rmh_last_error) *last_error;
} library;

static rmh_heap_t *heap;
static pthread_barrier_t barrier;

struct user {
    pthread_t thread;
    int rounds;
    bool satisfied;
};

static void *symbol(const char *name)
{
    void *address = dlsym(library.handle, name);
    assert_non_null(address);
    return address;
}

static void load(void)
{
    library.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library.handle) {
        fail_msg("%s", dlerror());
    }
    *(void **)&library.heap_create = symbol("rmh_heap_create");
    *(void **)&library.heap_destroy = symbol("rmh_heap_destroy");
    *(void **)&library.alloc = symbol("rmh_alloc");
    *(void **)&library.free = symbol("rmh_free");
    *(void **)&library.last_error = symbol("rmh_last_error");
    rmh_config_t config = {.struct_size = sizeof config, .flags = RMH_IGNORE_ENV};
    assert_int_equal(library.heap_create(&config, &heap), RMH_OK);
}

static void unload(void)
{
    assert_int_equal(library.heap_destroy(heap, 0), RMH_OK);
    assert_int_equal(dlclose(library.handle), 0);
}

/* Reaches the library's thread-local data: the thread's cache, and its last error. */
static bool use_heap(void)
{
    size_t *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = library.alloc(heap, 64 * (i + 1));
        if (!blocks[i]) {
            return false;
        }
        *blocks[i] = (uintptr_t)&blocks[i];
    }
    bool sound = true;
    for (size_t i = 0; i < BLOCKS; i++) {
        sound &= *blocks[i] == (uintptr_t)&blocks[i];
        sound &= library.free(heap, blocks[i]) == RMH_OK;
    }
    return sound && !library.alloc(heap, SIZE_MAX) && strlen(library.last_error()) != 0;
}

static void meet(void)
{
    pthread_barrier_wait(&barrier);
}

static void *use_each_load(void *argument)
{
    struct user *user = argument;
    for (int round = 0; round < user->rounds; round++) {
        meet();
        user->satisfied &= use_heap();
        meet();
    }
    meet();
    return NULL;
}

/* The threads start before the first load, and end after the last unload. */
static void load_under_threads(int rounds)
{
    struct user users[THREADS];
    assert_int_equal(pthread_barrier_init(&barrier, NULL, THREADS + 1), 0);
    for (struct user *user = users; user < users + THREADS; user++) {
        *user = (struct user){.rounds = rounds, .satisfied = true};
        assert_int_equal(pthread_create(&user->thread, NULL, use_each_load, user), 0);
    }
    for (int round = 0; round < rounds; round++) {
        load();
        meet();
        assert_true(use_heap());
        meet();
        unload();
    }
    meet();
    for (struct user *user = users; user < users + THREADS; user++) {
        assert_int_equal(pthread_join(user->thread, NULL), 0);
        assert_true(user->satisfied);
    }
    pthread_barrier_destroy(&barrier);
}

static void threads_older_than_the_library_use_it_and_outlive_dlclose(void **state)
{
    (void)state;
    assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    assert_null(dlsym(RTLD_DEFAULT, "ucp_mem_map"));
    load_under_threads(1);
}

/* More loads than there is spare static TLS for, if each took its own. */
static void loading_again_and_again_works(void **state)
{
    (void)state;
    load_under_threads(10);
}

int main(int count, char **arguments)
{
    if (count != 2) {
        print_error("usage: test_dlopen SHARED_OBJECT\n");
        return 2;
    }
    path = arguments[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_older_than_the_library_use_it_and_outlive_dlclose),
        cmocka_unit_test(loading_again_and_again_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
