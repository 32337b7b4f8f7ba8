/*
 * rmaheap for C++17: an owning block, a standard allocator and a memory resource. See docs/cpp.md.
 *
 * None of them owns the heap, which must outlive the memory that they hand out. `alignment` and
 * `flags` are those of rmh_alloc_block. With -fno-exceptions only block and try_make_block remain,
 * because the rest have no other way to fail.
 */
#ifndef RMAHEAP_HPP
#define RMAHEAP_HPP

#include <rmaheap.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>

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

[[nodiscard]] inline block make_block(rmh_heap_t *heap, std::size_t size, std::size_t alignment = 0,
                                      unsigned flags = 0)
{
    rmh_block_t made;
    const rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &made);
    if (status != RMH_OK) {
        throw alloc_error(status, rmh_last_error());
    }
    return {heap, made};
}

/* Allocators are equal if they have the same heap. T may be incomplete until they allocate. */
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

/* Resources are equal if they have the same heap. With -fno-rtti, each equals only itself. */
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
