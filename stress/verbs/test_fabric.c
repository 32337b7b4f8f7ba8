/*
 * libfabric's verbs provider, with its cache on, in one process with UCX. Both libraries patch
 * munmap, and only the last to do so hears of an unmap, so each order is a run of its own.
 */
#include "alloc/tests/backends/fabric/port.h"

#include <rdma/fi_rma.h>

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, RMH_OK)

enum {
    ROUNDS = 4,
    LENGTH = 4 << 20,
};

/* The heap loads UCX without its patch. The program's own UCX patches as it loads. */
static const struct order {
    const char *name;
    bool heap_first; /* a heap on UCX exists before the domain does */
    bool ucx_first;  /* the program loads UCX before the domain, as when it links it */
    bool ucx_last;   /* it does so after the domain, so libfabric hears of no unmap */
    uint64_t flags;
} orders[] = {
    {"heap-first", .heap_first = true}, {"domain-first", .heap_first = false},
    {"ucx-first", .ucx_first = true},   {"ucx-last", .ucx_last = true},
    {"no-ucx", .flags = RMH_NO_UCX},
};

static const struct order *order;
static struct port owner, writer;
static fi_addr_t owner_address;
static uint64_t source;
static struct fid_mr *source_mr;

static bool ucx_is_loaded(void)
{
    return dlopen("libucm.so.0", RTLD_NOW | RTLD_NOLOAD) != NULL;
}

static size_t pinned_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    assert_non_null(status);
    char line[256];
    do {
        assert_non_null(fgets(line, sizeof line, status));
    } while (strncmp(line, "VmPin:", strlen("VmPin:")) != 0);
    fclose(status);
    return strtoull(line + strlen("VmPin:"), NULL, 10) * 1024;
}

static void progress(void)
{
    port_progress(&owner);
    port_progress(&writer);
}

/* Whether the owner's device took the word. A refusal breaks the connection. */
static bool write_word(uint64_t word, void *address, uint64_t key)
{
    source = word;
    writer.completed = writer.failed = 0;
    ssize_t result;
    while ((result = fi_write(writer.endpoint, &source, sizeof source, fi_mr_desc(source_mr),
                              owner_address, (uintptr_t)address, key, NULL)) == -FI_EAGAIN) {
        progress();
    }
    assert_int_equal(result, 0);
    while (writer.completed == 0) {
        progress();
    }
    return writer.failed == 0;
}

static void assert_write_lands(uint64_t word, void *address, uint64_t key)
{
    assert_true(write_word(word, address, key));
    assert_int_equal(*(volatile uint64_t *)address, word);
}

static rmh_heap_t *create_heap(const rmh_registration_t *registration)
{
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = order->flags | RMH_IGNORE_ENV,
                           .registrations = registration,
                           .registration_count = registration != NULL};
    rmh_heap_t *heap;
    REQUIRE(rmh_heap_create(&config, &heap) == RMH_OK);
    return heap;
}

static void connect_ports(void)
{
    const struct setting setting = {.provider = "verbs",
                                    .mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                               FI_MR_PROV_KEY};
    port_open(&owner, &setting);
    port_open(&writer, &setting);
    owner_address = port_address_of(&writer, &owner.name);
    port_address_of(&owner, &writer.name);
    REQUIRE(fi_mr_reg(writer.domain, &source, sizeof source, FI_WRITE, 0, 0, 0, &source_mr, NULL) ==
            0);
}

/* The first write connects, which pins libfabric's own buffers. */
static int open_heap(void **state)
{
    rmh_registration_t registration;
    assert_ok(rmh_fabric_registration(owner.domain, owner.info, 0, NULL, &registration));
    rmh_heap_t *heap = *state = create_heap(&registration);
    assert_int_equal(ucx_is_loaded(), !(order->flags & RMH_NO_UCX));
    void *block = rmh_alloc(heap, 8);
    assert_true(write_word(1, block, rmh_keys_of(heap, block, 0)->remote_key));
    assert_ok(rmh_free(heap, block));
    rmh_trim(heap, 0);
    return 0;
}

static int close_heap(void **state)
{
    return rmh_heap_destroy(*state, RMH_FORCE) != RMH_OK;
}

static void writes_land_after_trim_and_regrowth(void **state)
{
    void *last = NULL;
    size_t reuses = 0;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        void *block = rmh_alloc(*state, LENGTH);
        assert_write_lands(round, block, rmh_keys_of(*state, block, 0)->remote_key);
        reuses += block == last;
        last = block;
        assert_ok(rmh_free(*state, block));
        assert_true(rmh_trim(*state, 0) >= LENGTH);
    }
    assert_int_not_equal(reuses, 0);
}

static void trim_unpins(void **state)
{
    size_t empty = pinned_bytes();
    void *block = rmh_alloc(*state, (size_t)2 * LENGTH);
    assert_true(pinned_bytes() >= empty + (size_t)2 * LENGTH);
    assert_ok(rmh_free(*state, block));
    rmh_trim(*state, 0);
    assert_int_equal(pinned_bytes(), empty);
}

static void programs_own_buffers_lose_no_write(void **state)
{
    (void)state;
    if (order->ucx_last) { /* The program has broken libfabric's cache, with or without a heap. */
        skip();
    }
    void *buffer = NULL;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        buffer = mmap(buffer, LENGTH, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (buffer ? MAP_FIXED_NOREPLACE : 0), -1, 0);
        assert_ptr_not_equal(buffer, MAP_FAILED);
        struct fid_mr *mr;
        assert_int_equal(
            fi_mr_reg(owner.domain, buffer, LENGTH, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL), 0);
        assert_write_lands(round, buffer, fi_mr_key(mr));
        assert_int_equal(fi_close(&mr->fid), 0);
        assert_int_equal(munmap(buffer, LENGTH), 0);
    }
}

static void trim_revokes_the_key(void **state)
{
    void *block = rmh_alloc(*state, LENGTH);
    uint64_t key = rmh_keys_of(*state, block, 0)->remote_key;
    assert_true(write_word(1, block, key));
    assert_ok(rmh_free(*state, block));
    assert_true(rmh_trim(*state, 0) >= LENGTH);
    assert_false(write_word(2, block, key));
}

static void read_only_pool_is_refused_or_takes_no_write(void **state)
{
    (void)state;
    rmh_registration_t registration;
    rmh_status_t status =
        rmh_fabric_registration(owner.domain, owner.info, FI_REMOTE_READ, NULL, &registration);
    if (!getenv("FI_MR_CACHE_MAX_COUNT")) {
        assert_int_equal(status, RMH_ERR_UNSUPPORTED);
        assert_non_null(strstr(rmh_last_error(), "FI_MR_CACHE_MAX_COUNT=0"));
        return;
    }
    assert_ok(status);
    rmh_heap_t *heap = create_heap(&registration);
    void *block = rmh_alloc(heap, LENGTH);
    assert_false(write_word(1, block, rmh_keys_of(heap, block, 0)->remote_key));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_heap, close_heap)

int main(int count, char **words)
{
    for (size_t i = 0; i < sizeof orders / sizeof *orders && count > 1; i++) {
        order = strcmp(words[1], orders[i].name) == 0 ? &orders[i] : order;
    }
    if (!order) {
        fputs("usage: test_fabric heap-first|domain-first|ucx-first|ucx-last|no-ucx [TESTS]\n",
              stderr);
        return 2;
    }
    if (count > 2) {
        cmocka_set_test_filter(words[2]);
    }
    REQUIRE(!ucx_is_loaded());
    REQUIRE(!order->ucx_first || dlopen("libucp.so.0", RTLD_NOW | RTLD_GLOBAL));
    rmh_heap_t *first = order->heap_first ? create_heap(NULL) : NULL;
    connect_ports();
    REQUIRE(!order->ucx_last || dlopen("libucp.so.0", RTLD_NOW | RTLD_GLOBAL));

    /* A refused write ends the connection, so a run has at most one, in its last test. */
    const struct CMUnitTest tests[] = {
        TEST(writes_land_after_trim_and_regrowth),
        TEST(trim_unpins),
        TEST(programs_own_buffers_lose_no_write),
        cmocka_unit_test(read_only_pool_is_refused_or_takes_no_write),
        TEST(trim_revokes_the_key),
    };
    int failures = cmocka_run_group_tests_name(order->name, tests, NULL, NULL);
    return (first && rmh_heap_destroy(first, 0) != RMH_OK) || failures != 0;
}
