#include "alloc/memory/pages.h"

#include "alloc/base/vm.h"
#include "atomics/sync.h"

#include <dlfcn.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>

void *pages_map(size_t length, int protection)
{
    expects(length % vm_page_size() == 0);
    char *wide = mmap(NULL, length + HUGE_PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED) {
        return NULL;
    }
    size_t head = round_up((uintptr_t)wide, HUGE_PAGE) - (uintptr_t)wide;
    if (head != 0) {
        munmap(wide, head);
    }
    munmap(wide + head + length, HUGE_PAGE - head);
    return wide + head;
}

void *pages_map_huge(size_t length)
{
    if (length % HUGE_PAGE != 0) {
        return NULL;
    }
    int huge = MAP_HUGETLB | __builtin_ctzl(HUGE_PAGE) << MAP_HUGE_SHIFT;
    void *start =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | huge, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* The kernel does the writing, so a page that cannot be had is an error and not a signal. */
static bool touch_every(char *start, size_t length, size_t stride)
{
    for (size_t offset = 0; offset < length; offset += stride) {
        if (getrandom(start + offset, 1, GRND_NONBLOCK) != 1) {
            return false;
        }
    }
    return true;
}

bool pages_are_writable(void *start, size_t length)
{
    return touch_every(start, length, vm_page_size());
}

bool pages_populate(void *start, size_t length)
{
    expects((uintptr_t)start % vm_page_size() == 0);
#ifdef MADV_POPULATE_WRITE
    int result = madvise(start, length, MADV_POPULATE_WRITE);
    if (result == 0 || errno != EINVAL) {
        return result == 0;
    }
#endif
    return pages_are_writable(start, length);
}

bool pages_touch_huge(void *start, size_t length)
{
    return touch_every(start, length, HUGE_PAGE);
}

/* The kernel reads one bit fewer than it is told to. */
#define BITS_OF(mask) (8 * sizeof(mask) + 1)

static struct {
    long (*mbind)(void *, unsigned long, int, const unsigned long *, unsigned long, unsigned);
    long (*get_mempolicy)(int *, unsigned long *, unsigned long, void *, unsigned);
    long (*set_mempolicy)(int, const unsigned long *, unsigned long);
} numa;

static void load(void)
{
    void *library = dlopen("libnuma.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        *(void **)&numa.mbind = dlsym(library, "mbind");
        *(void **)&numa.get_mempolicy = dlsym(library, "get_mempolicy");
        *(void **)&numa.set_mempolicy = dlsym(library, "set_mempolicy");
    }
}

bool nodes_can_bind(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return numa.mbind && numa.get_mempolicy && numa.set_mempolicy;
}

uint64_t nodes_here(void)
{
    unsigned node;
    return getcpu(NULL, &node) == 0 && node < 64 ? UINT64_C(1) << node : 0;
}

bool nodes_bind(void *start, size_t length, uint64_t nodes)
{
    unsigned long mask = nodes;
    return nodes != 0 && nodes_can_bind() &&
           numa.mbind(start, length, MPOL_BIND, &mask, BITS_OF(mask),
                      MPOL_MF_STRICT | MPOL_MF_MOVE) == 0;
}

bool nodes_bind_thread(uint64_t nodes, struct node_policy *earlier)
{
    unsigned long mask = nodes;
    return nodes != 0 && nodes_can_bind() &&
           numa.get_mempolicy(&earlier->mode, earlier->nodes, BITS_OF(earlier->nodes), NULL, 0) ==
               0 &&
           numa.set_mempolicy(MPOL_BIND, &mask, BITS_OF(mask)) == 0;
}

void nodes_prefer_for_thread(uint64_t node)
{
    unsigned long mask = node;
    int mode;
    if (node != 0 && nodes_can_bind() && numa.get_mempolicy(&mode, NULL, 0, NULL, 0) == 0 &&
        (mode == MPOL_DEFAULT || mode == MPOL_LOCAL)) {
        numa.set_mempolicy(MPOL_PREFERRED, &mask, BITS_OF(mask));
    }
}

void nodes_restore_thread(const struct node_policy *earlier)
{
    expects(numa.set_mempolicy);
    numa.set_mempolicy(earlier->mode, earlier->nodes, BITS_OF(earlier->nodes));
}
