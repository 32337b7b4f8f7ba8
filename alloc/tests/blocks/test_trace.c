/* Recording: the file holds every call, and no failure passes in silence. */
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define HEADING_OF(state) "# rmaheap trace, format 2, " state "\ntime,block,size,alignment,call\n"
#define HEADING HEADING_OF("intact")
#define OLD_TRACE "# rmaheap trace, format 1\nid,lower,upper,size\n1,1,2,10\n"
#define PATH "trace.csv"
#define TRACE_TEST(test) cmocka_unit_test_teardown(test, remove_trace)

enum {
    THREADS = 4,
    ROUNDS = 500
};

static const char *contents(const char *path)
{
    static char text[256 * KIB];
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static void write_file(const char *text)
{
    FILE *file = fopen(PATH, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_trace(void **state)
{
    (void)state;
    unlink(PATH);
    return 0;
}

static void *take(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block;
    require(rmh_alloc_block(heap, size, 0, 0, &block) == RMH_OK);
    return block.address;
}

static rmh_status_t create(fake_provider_t *fake, rmh_config_t config, rmh_heap_t **heap)
{
    config.provider = &fake->provider;
    return rmh_heap_create(&config, heap);
}

static void each_call_is_in_the_file_when_it_returns(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.trace_path = PATH));
    void *first = take(heap, 100);
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 3000000, 8 * KIB, 0, &block));
    assert_ok(rmh_free(heap, first));
    void *resized = take(heap, 100);
    assert_ok(rmh_resize(heap, resized, 99, &block));
    assert_ok(rmh_free(heap, resized));
    const char *expected = HEADING "1,1,100,0,alloc\n2,2,3000000,8192,alloc\n3,1,0,0,free\n"
                                   "4,4,100,0,alloc\n5,4,99,0,resize\n6,4,0,0,free\n";
    assert_string_equal(contents(PATH), expected);
    assert_status(rmh_heap_destroy(heap, 0), RMH_ERR_BUSY);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_string_equal(contents(PATH), expected);
}

static void only_a_trace_or_an_empty_file_is_replaced(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    const char *others[] = {"precious", "#", "id,lower,upper,size\n1,1,2,10\n"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        write_file(others[i]);
        rmh_heap_t *heap;
        assert_status(create(&fake, CONFIG(.trace_path = PATH), &heap), RMH_ERR_INVALID);
        assert_error_mentions("not a trace");
        assert_string_equal(contents(PATH), others[i]);
    }
    const char *traces[] = {"", OLD_TRACE, HEADING_OF("broken") "1,1,10,0,alloc\n"};
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        write_file(traces[i]);
        heap_close(heap_open(&fake, CONFIG(.trace_path = PATH)), &fake);
        assert_string_equal(contents(PATH), HEADING);
    }
}

static void *churn(void *heap)
{
    for (size_t i = 1; i <= ROUNDS; i++) {
        require(rmh_free(heap, take(heap, i * 37)) == RMH_OK);
    }
    return NULL;
}

static void rows_of_many_threads_stay_whole(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.trace_path = PATH));
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(churn, heap);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    heap_close(heap, &fake);
    size_t bytes = 0;
    size_t rows = 0;
    for (const char *at = contents(PATH) + strlen(HEADING); *at;) {
        size_t fields[4];
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            char *end;
            fields[i] = strtoul(at, &end, 10);
            assert_int_equal(*end, ',');
            at = end + 1;
        }
        const char *call = fields[0] == fields[1] ? "alloc\n" : "free\n";
        assert_memory_equal(at, call, strlen(call));
        at += strlen(call);
        bytes += fields[2];
        rows++;
    }
    assert_int_equal(rows, 2 * THREADS * ROUNDS);
    assert_int_equal(bytes, THREADS * 37 * ROUNDS * (ROUNDS + 1) / 2);
}

static void path_that_cannot_be_opened_fails_the_creation(void **state)
{
    (void)state;
    static char too_long[5000];
    memset(too_long, 'x', sizeof too_long - 1);
    const char *paths[] = {"missing/trace.csv", ".", "", too_long};
    fake_provider_t fake;
    fake_provider_init(&fake);
    rmh_heap_t *heap;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_status(create(&fake, CONFIG(.trace_path = paths[i]), &heap), RMH_ERR_INVALID);
        assert_error_mentions("trace_path");
    }
}

static void failed_creation_leaves_the_path_as_it_was(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.limit_bytes = 0;
    const rmh_config_t config = CONFIG(.trace_path = PATH, .initial_bytes = MIB);
    rmh_heap_t *heap;
    assert_status(create(&fake, config, &heap), RMH_ERR_REGISTER);
    assert_int_equal(access(PATH, F_OK), -1);

    write_file(OLD_TRACE);
    assert_status(create(&fake, config, &heap), RMH_ERR_REGISTER);
    assert_string_equal(contents(PATH), OLD_TRACE);
    heap_close(heap_open(&fake, config), &fake);
    assert_string_equal(contents(PATH), HEADING);
}

static void full_disk_is_reported_at_destroy(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.trace_path = "/dev/full"));
    churn(heap);
    assert_status(rmh_heap_destroy(heap, 0), RMH_ERR_IO);
    assert_error_mentions("no space");
    assert_int_equal(fake.released, fake.acquired);
}

static void file_size_limit_ends_the_trace_and_not_the_process(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof HEADING + 20, usual.rlim_max}),
                     0);
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.trace_path = PATH));
    churn(heap);
    rmh_status_t status = rmh_heap_destroy(heap, 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_status(status, RMH_ERR_IO);
    assert_string_equal(contents(PATH), HEADING_OF("broken") "1,1,37,0,alloc\n");
}

static void second_heap_and_forked_child_leave_the_file_alone(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.trace_path = PATH));
    assert_ok(rmh_free(heap, take(heap, 10)));
    void *block = take(heap, 20);
    pid_t child = fork();
    if (child == 0) {
        rmh_free(heap, block);
        rmh_heap_destroy(heap, RMH_FORCE);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    rmh_heap_t *second;
    assert_status(create(&fake, CONFIG(.trace_path = PATH), &second), RMH_ERR_BUSY);
    assert_error_mentions("another heap");
    assert_ok(rmh_free(heap, block));
    heap_close(heap, &fake);
    assert_string_equal(contents(PATH),
                        HEADING "1,1,10,0,alloc\n2,1,0,0,free\n3,3,20,0,alloc\n4,3,0,0,free\n");
}

static void environment_gives_each_heap_a_file(void **state)
{
    (void)state;
    setenv("RMH_TRACE_PATH", "%p-%n-%%", 1);
    fake_provider_t fake;
    fake_provider_init(&fake);
    rmh_heap_t *heaps[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(create(&fake, CONFIG(.flags = 0), &heaps[i]));
    }
    unsetenv("RMH_TRACE_PATH");
    for (int i = 0; i < 2; i++) {
        assert_ok(rmh_heap_destroy(heaps[i], 0));
        char path[64];
        snprintf(path, sizeof path, "%d-%d-%%", getpid(), i);
        assert_string_equal(contents(path), HEADING);
        unlink(path);
    }
}

int main(void)
{
    char directory[] = "/tmp/rmh-trace-XXXXXX";
    require(mkdtemp(directory) && chdir(directory) == 0);
    const struct CMUnitTest tests[] = {
        TRACE_TEST(each_call_is_in_the_file_when_it_returns),
        TRACE_TEST(only_a_trace_or_an_empty_file_is_replaced),
        TRACE_TEST(rows_of_many_threads_stay_whole),
        TRACE_TEST(path_that_cannot_be_opened_fails_the_creation),
        TRACE_TEST(failed_creation_leaves_the_path_as_it_was),
        TRACE_TEST(full_disk_is_reported_at_destroy),
        TRACE_TEST(file_size_limit_ends_the_trace_and_not_the_process),
        TRACE_TEST(second_heap_and_forked_child_leave_the_file_alone),
        TRACE_TEST(environment_gives_each_heap_a_file),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(directory);
    return failures;
}
