/*
 * A NIC's memory, and what depends on UCX's version. This program replaces four of UCX's functions,
 * so that any UCX passes for another version, with a NIC whose memory faults if the CPU touches it.
 */

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <ucp/api/ucp.h>

#include "support/fixture.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define NIC_BYTES (256 * KIB)

enum {
    RDMA = 5 /* UCS_MEMORY_TYPE_RDMA from 1.16 */
};

static unsigned minor;
static size_t nic_used;
static struct registration {
    ucp_mem_h memh;
    void *placeholder; /* NULL if the range is the caller's */
    size_t length;
} on_nic[16];

void ucp_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number)
{
    *major_version = 1;
    *minor_version = minor;
    *release_number = 0;
}

static struct registration *registration_of(ucp_mem_h memh)
{
    for (size_t i = 0; i < COUNT_OF(on_nic); i++) {
        if (on_nic[i].memh == memh) {
            return &on_nic[i];
        }
    }
    return NULL;
}

static void *map_pages(size_t length, int protection)
{
    return mmap(NULL, length, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    if (!(params->field_mask & UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE) ||
        (int)params->memory_type != RDMA) {
        return REAL(ucp_mem_map)(context, params, memh_p);
    }
    require(minor >= 16);
    if (!params->address && nic_used + params->length > NIC_BYTES) {
        return UCS_ERR_NO_MEMORY;
    }
    struct registration *made = registration_of(NULL);
    ucp_mem_map_params_t plain = *params;
    plain.memory_type = UCS_MEMORY_TYPE_HOST;
    plain.flags = 0;
    if (!params->address) {
        plain.address = made->placeholder = map_pages(params->length, PROT_NONE);
        nic_used += made->length = params->length;
    }
    require(REAL(ucp_mem_map)(context, &plain, &made->memh) == UCS_OK);
    *memh_p = made->memh;
    return UCS_OK;
}

ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr)
{
    ucs_status_t status = REAL(ucp_mem_query)(memh, attr);
    if (registration_of(memh)) {
        attr->mem_type = (ucs_memory_type_t)RDMA;
    }
    return status;
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    struct registration *gone = registration_of(memh);
    ucs_status_t status = REAL(ucp_mem_unmap)(context, memh);
    if (gone) {
        if (gone->placeholder) {
            munmap(gone->placeholder, gone->length);
        }
        nic_used -= gone->length;
        *gone = (struct registration){0};
    }
    return status;
}

static int pass_for_1_16(void **state)
{
    (void)state;
    minor = 16;
    return 0;
}

static void fill_the_nic(rmh_heap_t *heap)
{
    for (size_t taken = 0; taken < NIC_BYTES; taken += 64 * KIB) {
        assert_int_equal(must_alloc_block(heap, 64 * KIB).region->memory_type, RDMA);
    }
    assert_int_equal(stats_of(heap).fallback_bytes, 0);
}

static void pools_are_halved_before_the_host_stands_in(void **state)
{
    (void)state;
    const rmh_config_t configs[] = {CONFIG(.placement = RMH_PLACE_NIC),
                                    CONFIG(.memory_type = RDMA)};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        rmh_heap_t *heap = heap_open_with(configs[i]);
        fill_the_nic(heap);
        assert_int_equal(stats_of(heap).placement_obtained, configs[i].placement);
        const rmh_region_t *region = must_alloc_block(heap, 64 * KIB).region;
        assert_int_equal(region->memory_type, UCS_MEMORY_TYPE_HOST);
        assert_true(region->length >= 2 * MIB);
        assert_int_equal(stats_of(heap).fallback_bytes, region->length);
        assert_int_equal(stats_of(heap).placement_obtained, 0);
        assert_ok(rmh_check(heap));
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        assert_int_equal(nic_used, 0);
    }
}

static void strict_heap_uses_all_of_the_nic_and_then_refuses(void **state)
{
    (void)state;
    rmh_config_t config = CONFIG(.placement = RMH_PLACE_NIC | RMH_PLACE_STRICT);
    rmh_heap_t *heap = heap_open_with(config);
    fill_the_nic(heap);
    assert_status(try_alloc(heap, 64 * KIB, 0, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("NIC");
    rmh_heap_t *second;
    assert_status(rmh_heap_create(&config, &second), RMH_ERR_UNSUPPORTED);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void nic_memory_cannot_be_left_out_of_dumps(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_NIC | RMH_PLACE_NO_DUMP));
    assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("RMH_PLACE_NO_DUMP");
    assert_int_equal(nic_used, 0);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void reports_show_the_fallback(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_NIC, .initial_bytes = MIB));
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    assert_ok(rmh_heap_report(heap, out, RMH_FORMAT_TEXT));
    assert_ok(rmh_heap_report(heap, out, RMH_FORMAT_JSON));
    fclose(out);
    assert_non_null(strstr(text, "fell back to host   1 MiB"));
    assert_non_null(strstr(text, "\"fallback_bytes\": 1048576"));
    free(text);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void zeroing_and_moving_are_unsupported(void **state)
{
    (void)state;
    rmh_heap_t *heap =
        heap_open_with(CONFIG(.placement = RMH_PLACE_NIC, .initial_bytes = NIC_BYTES));
    assert_status(try_alloc(heap, 100, 0, RMH_ZERO), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("a NIC's memory");
    rmh_block_t block = must_alloc_block(heap, 100);
    assert_status(rmh_realloc(heap, block.address, 1000, 0, 0, &block), RMH_ERR_UNSUPPORTED);
    assert_status(rmh_realloc(heap, block.address, MIB, 0, 0, &block), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("a NIC's memory");
    assert_int_equal(stats_of(heap).live_blocks, 1);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void untouchable_range_without_a_handle_is_not_zeroed(void **state)
{
    (void)state;
    rmh_region_t range = {.base = map_pages(MIB, PROT_NONE), .length = MIB, .memory_type = RDMA};
    rmh_heap_t *heap = heap_open_with(CONFIG(.max_bytes = MIB));
    assert_ok(rmh_adopt(heap, &range, RMH_REGISTERED));
    assert_status(try_alloc(heap, 100, 0, RMH_ZERO), RMH_ERR_UNSUPPORTED);
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(range.base, MIB);
}

static void adopted_range_is_not_taken_for_the_nics(void **state)
{
    (void)state;
    rmh_region_t range = {.base = map_pages(MIB, PROT_READ | PROT_WRITE), .length = MIB};
    rmh_heap_t *heap = heap_open_with(CONFIG(.max_bytes = MIB));
    assert_ok(rmh_adopt(heap, &range, 0));
    assert_int_equal(rmh_region_of(heap, range.base)->memory_type, UCS_MEMORY_TYPE_HOST);
    assert_ok(try_alloc(heap, 100, 0, RMH_ZERO));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    munmap(range.base, MIB);
}

static void type_that_the_running_ucx_lacks_is_a_missing_device(void **state)
{
    (void)state;
    minor = 15;
    for (uint64_t type = RDMA; type < 64; type += 29) {
        rmh_heap_t *heap = heap_open_with(CONFIG(.memory_type = type, .flags = RMH_HOST_FALLBACK));
        assert_int_equal(must_alloc_block(heap, 64).region->memory_type, UCS_MEMORY_TYPE_HOST);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        rmh_config_t strict = CONFIG(.memory_type = type, .placement = RMH_PLACE_STRICT);
        assert_status(rmh_heap_create(&strict, &heap), RMH_ERR_UNSUPPORTED);
        assert_error_mentions("such a device");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(pools_are_halved_before_the_host_stands_in, pass_for_1_16),
        cmocka_unit_test_setup(strict_heap_uses_all_of_the_nic_and_then_refuses, pass_for_1_16),
        cmocka_unit_test_setup(nic_memory_cannot_be_left_out_of_dumps, pass_for_1_16),
        cmocka_unit_test_setup(reports_show_the_fallback, pass_for_1_16),
        cmocka_unit_test_setup(zeroing_and_moving_are_unsupported, pass_for_1_16),
        cmocka_unit_test_setup(untouchable_range_without_a_handle_is_not_zeroed, pass_for_1_16),
        cmocka_unit_test_setup(adopted_range_is_not_taken_for_the_nics, pass_for_1_16),
        cmocka_unit_test_setup(type_that_the_running_ucx_lacks_is_a_missing_device, pass_for_1_16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
