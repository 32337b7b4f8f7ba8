/*
 * rmaheap for C++17: an owning block, an allocator and a memory resource. See docs/guide.md.
 *
 * None of them owns the heap, which must outlive the memory that they hand out. `alignment` and
 * `flags` are those of rmh_alloc_block. With -fno-exceptions only block and the functions that
 * return a status remain, because the rest have no other way to fail.
 */
#ifndef RMAHEAP_HPP
#define RMAHEAP_HPP

#include <rmaheap.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

struct ucp_mem; /* what a ucp_mem_h points to */

namespace rmh
{

/* Owns one reference to a block, or is empty. An empty one answers null or 0 to everything. */
class block
{
public:
    block() noexcept = default;

    /* Takes over a reference from rmh_alloc_block, rmh_retain or release(). */
    block(rmh_heap_t *heap, const rmh_block_t &owned) noexcept : heap_(heap), block_(owned)
    {
    }

    block(block &&other) noexcept
    {
        swap(other);
    }

    block &operator=(block &&other) noexcept
    {
        block(std::move(other)).swap(*this);
        return *this;
    }

    ~block()
    {
        if (*this) {
            rmh_free(heap_, block_.address);
        }
    }

    explicit operator bool() const noexcept
    {
        return block_.address != nullptr;
    }

    rmh_heap_t *heap() const noexcept
    {
        return heap_;
    }

    void *address() const noexcept
    {
        return block_.address;
    }

    /* What may be used: no less than was asked for. */
    std::size_t size() const noexcept
    {
        return block_.size;
    }

    const rmh_region_t *region() const noexcept
    {
        return block_.region;
    }

    ucp_mem *memh() const noexcept
    {
        return region() ? static_cast<ucp_mem *>(region()->memh) : nullptr;
    }

    /* The packed key, which opens the whole region. */
    const void *rkey() const noexcept
    {
        return region() ? region()->rkey : nullptr;
    }

    std::size_t rkey_length() const noexcept
    {
        return region() ? region()->rkey_length : 0;
    }

    std::uint64_t tag() const noexcept
    {
        std::uint64_t value = 0;
        return *this && rmh_get_tag(heap_, address(), &value) == RMH_OK ? value : 0;
    }

    /* The tag belongs to the block, so every reference sees it. */
    [[nodiscard]] rmh_status_t set_tag(std::uint64_t value) const noexcept
    {
        return rmh_set_tag(heap_, address(), value);
    }

    /* Hands the reference to the caller, and becomes empty. */
    rmh_block_t release() noexcept
    {
        heap_ = nullptr;
        return std::exchange(block_, {});
    }

    /* Frees the reference, and becomes empty. */
    void reset() noexcept
    {
        block().swap(*this);
    }

    void swap(block &other) noexcept
    {
        std::swap(heap_, other.heap_);
        std::swap(block_, other.block_);
    }

    friend void swap(block &left, block &right) noexcept
    {
        left.swap(right);
    }

private:
    rmh_heap_t *heap_ = nullptr;
    rmh_block_t block_ = {};
};

/* Replaces `result` with a new block. After a failure it is as it was; see rmh_last_error(). */
[[nodiscard]] inline rmh_status_t try_make_block(block &result, rmh_heap_t *heap, std::size_t size,
                                                 std::size_t alignment = 0,
                                                 unsigned flags = 0) noexcept
{
    rmh_block_t made;
    const rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &made);
    if (status == RMH_OK) {
        result = block(heap, made);
    }
    return status;
}

[[nodiscard]] inline rmh_status_t try_restore_block(block &result, rmh_heap_t *heap, void *address,
                                                    std::size_t size) noexcept
{
    rmh_block_t made{};
    const rmh_status_t status = rmh_alloc_at(heap, address, size, &made);
    if (status == RMH_OK) {
        result = block(heap, made);
    }
    return status;
}

/* A time to wait, made from any duration. A negative one is 0, and one too long to count is
 * forever. */
class timeout
{
public:
    template <class Rep, class Period>
    constexpr timeout(std::chrono::duration<Rep, Period> time) noexcept
    {
        const double count = std::chrono::duration<double, std::nano>(time).count();
        if (count > 0) {
            nanoseconds_ = count < 9e18 ? static_cast<std::uint64_t>(count) : RMH_FOREVER;
        }
    }

    constexpr std::uint64_t nanoseconds() const noexcept
    {
        return nanoseconds_;
    }

private:
    std::uint64_t nanoseconds_ = 0;
};

inline constexpr timeout forever = std::chrono::nanoseconds::max();

/* The same as try_make_block, by rmh_alloc_wait. */
[[nodiscard]] inline rmh_status_t try_wait_for_block(block &result, rmh_heap_t *heap,
                                                     std::size_t size, timeout limit,
                                                     std::size_t alignment = 0,
                                                     unsigned flags = 0) noexcept
{
    rmh_block_t made;
    const rmh_status_t status =
        rmh_alloc_wait(heap, size, alignment, flags, limit.nanoseconds(), &made);
    if (status == RMH_OK) {
        result = block(heap, made);
    }
    return status;
}

/*
 * Replaces `result` with the pieces from rmh_alloc_vector. After a failure it is as it was. Like
 * any std::vector, it throws if the C++ heap has no memory.
 */
[[nodiscard]] inline rmh_status_t try_make_pieces(std::vector<block> &result, rmh_heap_t *heap,
                                                  std::size_t size, std::size_t most_pieces,
                                                  std::size_t min_piece = 0,
                                                  std::size_t alignment = 0, unsigned flags = 0)
{
    std::vector<rmh_block_t> made(most_pieces + (most_pieces == 0));
    std::vector<block> pieces;
    pieces.reserve(most_pieces);
    std::size_t count;
    const rmh_status_t status =
        rmh_alloc_vector(heap, size, alignment, min_piece, flags, made.data(), most_pieces, &count);
    for (std::size_t i = 0; i < count; i++) {
        pieces.emplace_back(heap, made[i]);
    }
    if (status == RMH_OK) {
        result.swap(pieces);
    }
    return status;
}

/*
 * rmh_find_victims with a callable for the cost, which takes a const rmh_victim_t & and must not
 * throw. It fills `victims`, a contiguous container of rmh_victim_t, up to its size.
 */
template <class Victims, class Cost>
[[nodiscard]] rmh_status_t find_victims(Victims &victims, std::size_t &count, rmh_heap_t *heap,
                                        std::size_t size, const void *near, Cost cost,
                                        std::size_t alignment = 0) noexcept
{
    rmh_eviction_t request{};
    request.struct_size = sizeof request;
    request.size = size;
    request.alignment = alignment;
    request.near = near;
    request.cost = [](void *context, const rmh_victim_t *candidate) noexcept -> std::uint64_t {
        return (*static_cast<Cost *>(context))(*candidate);
    };
    request.context = &cost;
    return rmh_find_victims(heap, &request, std::data(victims), std::size(victims), &count);
}

/*
 * The same as try_make_block, by rmh_alloc_evicting at the default cost. `evict` takes a
 * const rmh_victim_t & and must not throw.
 */
template <class Evict>
[[nodiscard]] rmh_status_t
try_evict_for_block(block &result, rmh_heap_t *heap, std::size_t size, const void *near,
                    Evict evict, std::size_t alignment = 0, unsigned flags = 0) noexcept
{
    const rmh_eviction_t request{sizeof request, size, alignment, near, nullptr, &evict};
    const auto call = [](void *context, const rmh_victim_t *victim) noexcept {
        (*static_cast<Evict *>(context))(*victim);
    };
    rmh_block_t made{};
    const rmh_status_t status = rmh_alloc_evicting(heap, &request, call, flags, &made);
    if (status == RMH_OK) {
        result = block(heap, made);
    }
    return status;
}

#ifdef __cpp_exceptions

/* A failed allocation. It holds its text itself, so making or copying it needs no memory. */
class alloc_error : public std::bad_alloc
{
public:
    alloc_error(rmh_status_t status, const char *text) noexcept : status_(status)
    {
        std::snprintf(text_, sizeof text_, "%s", text);
    }

    rmh_status_t status() const noexcept
    {
        return status_;
    }

    const char *what() const noexcept override
    {
        return text_;
    }

private:
    rmh_status_t status_;
    char text_[320]; /* as long as rmh_last_error() gets */
};

namespace detail
{
inline void check(rmh_status_t status)
{
    if (status != RMH_OK) {
        throw alloc_error(status, rmh_last_error());
    }
}
} // namespace detail

[[nodiscard]] inline block make_block(rmh_heap_t *heap, std::size_t size, std::size_t alignment = 0,
                                      unsigned flags = 0)
{
    rmh_block_t made;
    detail::check(rmh_alloc_block(heap, size, alignment, flags, &made));
    return {heap, made};
}

[[nodiscard]] inline block restore_block(rmh_heap_t *heap, void *address, std::size_t size)
{
    block made;
    detail::check(try_restore_block(made, heap, address, size));
    return made;
}

[[nodiscard]] inline block wait_for_block(rmh_heap_t *heap, std::size_t size, timeout limit,
                                          std::size_t alignment = 0, unsigned flags = 0)
{
    block made;
    detail::check(try_wait_for_block(made, heap, size, limit, alignment, flags));
    return made;
}

[[nodiscard]] inline std::vector<block> make_pieces(rmh_heap_t *heap, std::size_t size,
                                                    std::size_t most_pieces,
                                                    std::size_t min_piece = 0,
                                                    std::size_t alignment = 0, unsigned flags = 0)
{
    std::vector<block> made;
    detail::check(try_make_pieces(made, heap, size, most_pieces, min_piece, alignment, flags));
    return made;
}

/*
 * Allocators are equal if they have the same heap, whatever their flags. T may be incomplete until
 * they allocate.
 */
template <class T> class allocator
{
public:
    using value_type = T;

    /* Memory that changes hands takes its heap along. A copy is made on the target's own. */
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;
    using propagate_on_container_copy_assignment = std::false_type;
    using is_always_equal = std::false_type;

    /* Implicit, so that a container can be given the heap itself. */
    allocator(rmh_heap_t *heap, unsigned flags = 0) noexcept : heap_(heap), flags_(flags)
    {
    }

    template <class U>
    allocator(const allocator<U> &other) noexcept : allocator(other.heap(), other.flags())
    {
    }

    [[nodiscard]] T *allocate(std::size_t count)
    {
        if (count > SIZE_MAX / bytes(1)) {
            throw alloc_error(RMH_ERR_TOO_BIG, "cannot allocate that many objects: their total "
                                               "size overflows size_t; ask for fewer");
        }
        return static_cast<T *>(
            make_block(heap_, bytes(count), alignof(T), flags_).release().address);
    }

    void deallocate(T *address, std::size_t count) noexcept
    {
        rmh_free_sized(heap_, address, bytes(count));
    }

    rmh_heap_t *heap() const noexcept
    {
        return heap_;
    }

    unsigned flags() const noexcept
    {
        return flags_;
    }

private:
    static constexpr std::size_t bytes(std::size_t count) noexcept
    {
        return count * sizeof(T); /* NOLINT(bugprone-sizeof-expression): T may be a pointer */
    }

    rmh_heap_t *heap_;
    unsigned flags_;
};

template <class T, class U>
bool operator==(const allocator<T> &left, const allocator<U> &right) noexcept
{
    return left.heap() == right.heap();
}

template <class T, class U>
bool operator!=(const allocator<T> &left, const allocator<U> &right) noexcept
{
    return !(left == right);
}

/* Resources are equal as allocators are. With -fno-rtti, each equals only itself. */
class memory_resource final : public std::pmr::memory_resource
{
public:
    explicit memory_resource(rmh_heap_t *heap, unsigned flags = 0) noexcept
        : heap_(heap), flags_(flags)
    {
    }

    rmh_heap_t *heap() const noexcept
    {
        return heap_;
    }

private:
    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        return make_block(heap_, size, alignment, flags_).release().address;
    }

    void do_deallocate(void *address, std::size_t size, std::size_t /*alignment*/) noexcept override
    {
        rmh_free_sized(heap_, address, size);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
#ifdef __cpp_rtti
        const auto *ours = dynamic_cast<const memory_resource *>(&other);
        return ours != nullptr && ours->heap_ == heap_;
#else
        return &other == this;
#endif
    }

    rmh_heap_t *heap_;
    unsigned flags_;
};

#endif /* __cpp_exceptions */

} // namespace rmh

#endif
