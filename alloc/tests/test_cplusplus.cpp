// The header stands alone in C++, and its functions have C linkage.

#include <rmaheap.h>

#include <csetjmp>
#include <cstdarg>
#include <memory>

extern "C" {
#include <cmocka.h>
}

static void heap_works_from_cplusplus(void ** /*state*/)
{
    rmh_config_t config{};
    config.struct_size = sizeof config;
    config.flags = RMH_IGNORE_ENV | RMH_RECYCLE_POOLS;
    rmh_heap_t *heap = nullptr;
    assert_int_equal(rmh_heap_create(&config, &heap), RMH_OK);

    auto give_back = [heap](void *address) { rmh_free(heap, address); };
    std::unique_ptr<void, decltype(give_back)> block(rmh_alloc(heap, 100), give_back);
    assert_non_null(rmh_region_of(heap, block.get()));
    assert_int_equal(rmh_heap_destroy(heap, 0), RMH_ERR_BUSY);
    block.reset();
    assert_int_equal(rmh_heap_destroy(heap, 0), RMH_OK);
}

int main()
{
    const CMUnitTest tests[] = {cmocka_unit_test(heap_works_from_cplusplus)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
