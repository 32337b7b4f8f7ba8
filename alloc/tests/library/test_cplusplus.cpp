/* The C++ adapter. Built as C++17, as C++20 without RTTI, and without exceptions. */
#include <rmaheap.hpp>

#include <array>
#include <atomic>
#include <csetjmp>
#include <cstdarg>
#include <cstring>
#include <list>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

extern "C" {
#include <cmocka.h>
}

namespace
{

constexpr size_t MIB = 1 << 20;
constexpr size_t CAP = 16 * MIB;

/* Every test has two fresh heaps, and must leave both empty. */
rmh_heap_t *heap;
rmh_heap_t *other_heap;

int open_heaps(void ** /*state*/)
{
    rmh_config_t config{};
    config.struct_size = sizeof config;
    config.flags = RMH_IGNORE_ENV;
    config.max_bytes = CAP;
    assert_int_equal(rmh_heap_create(&config, &heap), RMH_OK);
    config.ucp_context = rmh_heap_ucp_context(heap);
    assert_int_equal(rmh_heap_create(&config, &other_heap), RMH_OK);
    return 0;
}

rmh_stats_t stats_of(const rmh_heap_t *subject)
{
    rmh_stats_t stats{};
    stats.struct_size = sizeof stats;
    assert_int_equal(rmh_heap_stats(subject, &stats), RMH_OK);
    return stats;
}

int close_heaps(void ** /*state*/)
{
    for (rmh_heap_t *subject : {other_heap, heap}) {
        /* A destructor has nobody to tell of a free that was refused, but the heap counts it. */
        const rmh_stats_t stats = stats_of(subject);
        assert_int_equal(stats.failures[RMH_ERR_NOT_LIVE] + stats.failures[RMH_ERR_NOT_FOUND], 0);
        assert_int_equal(rmh_heap_destroy(subject, 0), RMH_OK);
    }
    return 0;
}

bool is_live(const rmh_heap_t *subject, const void *address)
{
    rmh_block_t found;
    return rmh_block_of(subject, address, &found) == RMH_OK;
}

bool is_aligned(const void *address, size_t alignment)
{
    return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

bool is_empty(const rmh::block &block)
{
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.Move): a block that was moved from is empty
    return !block && !block.heap() && !block.address() && block.size() == 0 && !block.region() &&
           !block.memh() && !block.rkey() && block.rkey_length() == 0;
}

rmh::block block_on(rmh_heap_t *subject, size_t size = 100, size_t alignment = 0)
{
    rmh::block block;
    assert_int_equal(rmh::try_make_block(block, subject, size, alignment), RMH_OK);
    return block;
}

static_assert(!std::is_copy_constructible_v<rmh::block> && !std::is_copy_assignable_v<rmh::block>);
static_assert(std::is_nothrow_move_constructible_v<rmh::block> &&
              std::is_nothrow_move_assignable_v<rmh::block> &&
              std::is_nothrow_swappable_v<rmh::block> &&
              std::is_nothrow_destructible_v<rmh::block>);

void block_shows_its_region_and_key(void ** /*state*/)
{
    assert_true(is_empty(rmh::block()));
    const rmh::block first = block_on(heap);
    const rmh::block block = block_on(heap, 1000, 65536);
    const rmh_region_t *region = rmh_region_of(heap, block.address());
    assert_non_null(region);
    assert_true(block && block.size() >= 1000 && is_aligned(block.address(), 65536));
    assert_ptr_equal(block.heap(), heap);
    assert_ptr_equal(block.region(), region);
    assert_ptr_equal(block.memh(), region->memh);
    assert_ptr_equal(block.rkey(), region->rkey);
    assert_int_equal(block.rkey_length(), region->rkey_length);
}

void block_moves_and_swaps_with_its_heap(void ** /*state*/)
{
    rmh::block source = block_on(heap);
    void *address = source.address();
    rmh::block moved(std::move(source));
    assert_true(is_empty(source)); // NOLINT(bugprone-use-after-move)

    rmh::block target = block_on(other_heap);
    swap(moved, target);
    assert_true(target.address() == address && target.heap() == heap);
    assert_ptr_equal(moved.heap(), other_heap);

    moved = std::move(target);
    assert_true(is_empty(target)); // NOLINT(bugprone-use-after-move)
    assert_int_equal(stats_of(other_heap).live_blocks, 0);

    rmh::block &same = moved;
    moved = std::move(same);
    assert_true(moved.address() == address && is_live(heap, address));
}

void block_gives_up_exactly_one_reference(void ** /*state*/)
{
    rmh::block block = block_on(heap);
    const rmh_block_t released = block.release();
    assert_true(is_empty(block) && is_live(heap, released.address));

    block = rmh::block(heap, released);
    rmh_block_t retained;
    assert_int_equal(rmh_retain(heap, block.address(), &retained), RMH_OK);
    rmh::block second(heap, retained);
    block.reset();
    block.reset();
    assert_true(is_empty(block) && is_live(heap, released.address));
    second.reset();
    assert_false(is_live(heap, released.address));
}

void failed_try_leaves_the_block_as_it_was(void ** /*state*/)
{
    rmh::block block = block_on(heap, 10 * MIB);
    void *address = block.address();
    assert_int_equal(rmh::try_make_block(block, heap, 10 * MIB), RMH_ERR_FULL);
    assert_int_equal(rmh::try_make_block(block, heap, SIZE_MAX), RMH_ERR_TOO_BIG);
    assert_int_equal(rmh::try_make_block(block, heap, 1, 3), RMH_ERR_INVALID);
    assert_int_equal(rmh::try_make_block(block, nullptr, 1), RMH_ERR_INVALID);
    assert_int_equal(rmh::try_make_block(block, other_heap, 1, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    assert_true(block.address() == address && is_live(heap, address));
    assert_int_equal(rmh::try_make_block(block, other_heap, 0), RMH_OK);
    assert_false(is_live(heap, address));
}

/* Leaves every other MiB of the heap live, tagged from 1 on. */
std::vector<rmh::block> checker_the_heap()
{
    assert_int_equal(rmh_reserve(heap, CAP, 1), RMH_OK);
    std::vector<rmh::block> blocks(CAP / MIB);
    for (rmh::block &block : blocks) {
        assert_int_equal(rmh::try_make_block(block, heap, MIB), RMH_OK);
    }
    for (size_t i = 0; i < blocks.size(); i += 2) {
        assert_int_equal(blocks[i].set_tag(i + 1), RMH_OK);
        blocks[i + 1].reset();
    }
    return blocks;
}

void victims_follow_the_cost_of_a_lambda(void ** /*state*/)
{
    std::vector<rmh::block> blocks = checker_the_heap();
    assert_int_equal(blocks[6].tag(), 7);
    assert_int_equal(blocks[7].tag(), 0);
    assert_int_equal(blocks[7].set_tag(1), RMH_ERR_INVALID);

    std::array<rmh_victim_t, 4> victims{};
    size_t count = 0;
    const uint64_t cheapest = 7;
    const auto cost = [&](const rmh_victim_t &victim) { return victim.tag == cheapest ? 1U : 2U; };
    assert_int_equal(rmh::find_victims(victims, count, heap, 3 * MIB, nullptr, cost), RMH_OK);
    assert_int_equal(count, 1);
    assert_ptr_equal(victims[0].address, blocks[6].address());

    rmh::block made;
    const auto evict = [&](const rmh_victim_t &victim) { blocks[victim.tag - 1].reset(); };
    assert_int_equal(rmh::try_evict_for_block(made, heap, 3 * MIB, blocks[6].address(), evict),
                     RMH_OK);
    assert_true(made.size() == 3 * MIB && blocks[6].address() == nullptr);
}

void pieces_are_owned_and_a_failure_keeps_the_old_ones(void ** /*state*/)
{
    std::vector<rmh::block> blocks = checker_the_heap();
    std::vector<rmh::block> pieces;
    assert_int_equal(rmh::try_make_pieces(pieces, heap, 3 * MIB, 4), RMH_OK);
    assert_int_equal(pieces.size(), 3);
    assert_int_equal(rmh::try_make_pieces(pieces, heap, 3 * MIB, 2), RMH_ERR_FULL);
    assert_int_equal(rmh::try_make_pieces(pieces, heap, 3 * MIB, 0), RMH_ERR_INVALID);
    assert_true(pieces.size() == 3 && is_live(heap, pieces[2].address()));
#ifdef __cpp_exceptions
    assert_int_equal(rmh::make_pieces(heap, 2 * MIB, 8).size(), 2);
#endif
}

void wait_takes_any_duration(void ** /*state*/)
{
    using namespace std::chrono_literals;
    static_assert(rmh::timeout(2ms).nanoseconds() == 2000000 &&
                  rmh::timeout(-1s).nanoseconds() == 0);
    static_assert(rmh::timeout(std::chrono::hours::max()).nanoseconds() == RMH_FOREVER);
    static_assert(rmh::forever.nanoseconds() == RMH_FOREVER);
    rmh::block all;
    rmh::block waited;
    assert_int_equal(rmh::try_make_block(all, heap, CAP), RMH_OK);
    assert_int_equal(rmh::try_wait_for_block(waited, heap, MIB, 1ms), RMH_ERR_FULL);
    std::thread freer([&] { all.reset(); });
    assert_int_equal(rmh::try_wait_for_block(waited, heap, MIB, rmh::forever), RMH_OK);
    freer.join();
    assert_int_equal(waited.size(), MIB);
#ifdef __cpp_exceptions
    assert_int_equal(rmh::wait_for_block(heap, MIB, 0.5s).size(), MIB);
#endif
    void *address = waited.address();
    assert_int_equal(rmh::try_restore_block(all, heap, address, MIB), RMH_ERR_BUSY);
    waited.reset();
#ifdef __cpp_exceptions
    assert_ptr_equal(rmh::restore_block(heap, address, MIB).address(), address);
#endif
}

#ifdef __cpp_exceptions

template <class T> using vector = std::vector<T, rmh::allocator<T>>;

static_assert(std::is_convertible_v<rmh::alloc_error *, std::bad_alloc *> &&
              std::is_nothrow_copy_constructible_v<rmh::alloc_error>);
static_assert(std::is_same_v<std::allocator_traits<rmh::allocator<void>>::rebind_alloc<int>,
                             rmh::allocator<int>>);
static_assert(std::is_nothrow_move_assignable_v<vector<int>>);

/* What `action` threw, or an error whose status is RMH_OK. */
template <class Action> rmh::alloc_error error_of(Action action)
{
    try {
        action();
    } catch (const rmh::alloc_error &error) {
        return error;
    }
    return {RMH_OK, ""};
}

void error_keeps_its_own_copy_of_the_text(void ** /*state*/)
{
    const rmh::alloc_error error = error_of([] { return rmh::make_block(heap, 2 * CAP); });
    const std::string text = rmh_last_error();
    assert_int_equal(error_of([] { return rmh::make_block(heap, 1, 3); }).status(),
                     RMH_ERR_INVALID);
    assert_string_not_equal(rmh_last_error(), text.c_str());
    assert_int_equal(error.status(), RMH_ERR_TOO_BIG);
    assert_string_equal(error.what(), text.c_str());
    const auto start = reinterpret_cast<uintptr_t>(&error);
    assert_in_range(reinterpret_cast<uintptr_t>(error.what()), start, start + sizeof error - 1);

    const std::string endless(1000, 'x');
    assert_int_equal(std::strlen(rmh::alloc_error(RMH_ERR_FULL, endless.c_str()).what()), 319);
}

void resource_serves_every_size_and_alignment(void ** /*state*/)
{
    rmh::memory_resource resource(heap);
    for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
        for (size_t size : {0, 1, 65, 5000}) {
            void *first = resource.allocate(size, alignment);
            void *second = resource.allocate(size, alignment);
            assert_true(first != second && is_live(heap, first) && is_live(heap, second));
            assert_true(is_aligned(first, alignment) && is_aligned(second, alignment));
            resource.deallocate(first, size, alignment);
            resource.deallocate(second, size, alignment);
            assert_false(is_live(heap, second));
        }
    }
}

void resources_on_one_heap_pass_memory_on(void ** /*state*/)
{
    rmh::memory_resource resource(heap), twin(heap, RMH_ZERO), stranger(other_heap);
    assert_true(resource.is_equal(resource));
    assert_true(resource != stranger && resource != *std::pmr::new_delete_resource());

    std::pmr::vector<int> source(1000, 7, &resource);
    const int *address = source.data();
    std::pmr::vector<int> near(std::move(source), &twin);
#ifdef __cpp_rtti
    assert_true(resource == twin && near.data() == address);
#else
    assert_true(resource != twin && near.data() != address);
#endif
    const std::pmr::vector<int> far(std::move(near), &stranger);
    assert_true(is_live(other_heap, far.data()) && far.at(999) == 7);
}

void nested_containers_lie_in_the_heap(void ** /*state*/)
{
    rmh::memory_resource resource(heap);
    std::pmr::unordered_map<size_t, std::pmr::string> texts(&resource);
    for (size_t length = 100; length < 600; length++) {
        texts[length].assign(length, 'x');
    }
    for (const auto &[length, text] : texts) {
        assert_true(text.size() == length && is_live(heap, &text) && is_live(heap, text.data()));
    }
}

struct alignas(65536) wide {
    char byte;
};

struct tree {
    vector<tree> children{heap};
};

void allocator_serves_nodes_and_awkward_types(void ** /*state*/)
{
    const std::list<int, rmh::allocator<int>> list({1, 2, 3}, heap);
    assert_true(is_live(heap, &list.back()) && list.back() == 3);
    const auto shared = std::allocate_shared<int>(rmh::allocator<int>(heap), 5);
    assert_true(is_live(heap, shared.get()) && *shared == 5);

    tree root;
    root.children.emplace_back().children.resize(3);
    assert_true(is_live(heap, root.children[0].children.data()));

    /* With an odd page between them, two of these are not both aligned by luck. */
    const vector<wide> first(1, heap);
    const rmh::block page = block_on(heap, 4096, 4096);
    const vector<wide> second(1, heap);
    assert_true(is_aligned(first.data(), alignof(wide)));
    assert_true(is_aligned(second.data(), alignof(wide)));

    rmh::allocator<int> ints(heap);
    int *none = ints.allocate(0);
    assert_true(is_live(heap, none));
    ints.deallocate(none, 0);
}

void heap_follows_moves_and_swaps_but_not_copies(void ** /*state*/)
{
    assert_true(rmh::allocator<int>(heap) == rmh::allocator<wide>(heap, RMH_ZERO));
    assert_true(rmh::allocator<int>(heap) != rmh::allocator<int>(other_heap));

    vector<int> ours(100, 1, heap), theirs(other_heap);
    const int *address = ours.data();
    theirs = ours;
    assert_true(theirs == ours && is_live(other_heap, theirs.data()));
    ours.swap(theirs);
    assert_true(theirs.data() == address && theirs.get_allocator().heap() == heap);
    ours = std::move(theirs);
    assert_true(ours.data() == address && ours.get_allocator().heap() == heap);
}

void count_that_overflows_is_too_big(void ** /*state*/)
{
    rmh::allocator<uint64_t> words(heap);
    for (size_t count : {SIZE_MAX / 8, SIZE_MAX / 8 + 1, SIZE_MAX / 8 + 2, SIZE_MAX}) {
        assert_int_equal(error_of([&] { return words.allocate(count); }).status(), RMH_ERR_TOO_BIG);
    }
}

void flags_reach_the_heap(void ** /*state*/)
{
    rmh::memory_resource resource(heap, RMH_NO_WAIT);
    rmh::allocator<int> rebound = rmh::allocator<char>(heap, RMH_NO_WAIT);
    assert_int_equal(error_of([&] { return resource.allocate(1); }).status(), RMH_ERR_AGAIN);
    assert_int_equal(error_of([&] { return rebound.allocate(1); }).status(), RMH_ERR_AGAIN);
}

void container_at_the_cap_throws_and_recovers(void ** /*state*/)
{
    vector<char> bytes(100, 'x', heap);
    bytes.reserve(10 * MIB);
    assert_int_equal(error_of([&] { bytes.reserve(11 * MIB); }).status(), RMH_ERR_FULL);
    assert_true(bytes.capacity() == 10 * MIB && bytes.back() == 'x');
    bytes = vector<char>(heap);
    bytes.reserve(10 * MIB);
    assert_true(is_live(heap, bytes.data()));
}

void threads_share_a_resource_and_free_for_each_other(void ** /*state*/)
{
    constexpr size_t THREADS = 4;
    using parcel = std::pmr::vector<size_t>;
    rmh::memory_resource resource(heap);
    std::atomic<parcel *> shelf = new parcel(1, 1, &resource);
    std::atomic<size_t> intact = 0;
    std::array<std::thread, THREADS> threads;
    for (std::thread &thread : threads) {
        thread = std::thread([&] {
            for (size_t length = 1; length <= 1000; length++) {
                const std::unique_ptr<parcel> taken(
                    shelf.exchange(new parcel(length, length, &resource)));
                intact += *taken == parcel(taken->size(), taken->size());
            }
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    delete shelf.load();
    assert_int_equal(intact.load(), THREADS * 1000);
}

#endif /* __cpp_exceptions */

} // namespace

#define HEAP_TEST(test) cmocka_unit_test_setup_teardown(test, open_heaps, close_heaps)

int main()
{
    const CMUnitTest tests[] = {
        HEAP_TEST(block_shows_its_region_and_key),
        HEAP_TEST(block_moves_and_swaps_with_its_heap),
        HEAP_TEST(block_gives_up_exactly_one_reference),
        HEAP_TEST(failed_try_leaves_the_block_as_it_was),
        HEAP_TEST(victims_follow_the_cost_of_a_lambda),
        HEAP_TEST(pieces_are_owned_and_a_failure_keeps_the_old_ones),
        HEAP_TEST(wait_takes_any_duration),
#ifdef __cpp_exceptions
        HEAP_TEST(error_keeps_its_own_copy_of_the_text),
        HEAP_TEST(resource_serves_every_size_and_alignment),
        HEAP_TEST(resources_on_one_heap_pass_memory_on),
        HEAP_TEST(nested_containers_lie_in_the_heap),
        HEAP_TEST(allocator_serves_nodes_and_awkward_types),
        HEAP_TEST(heap_follows_moves_and_swaps_but_not_copies),
        HEAP_TEST(count_that_overflows_is_too_big),
        HEAP_TEST(flags_reach_the_heap),
        HEAP_TEST(container_at_the_cap_throws_and_recovers),
        HEAP_TEST(threads_share_a_resource_and_free_for_each_other),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
