#include "alloc/memory/nodes.h"

#include <dlfcn.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>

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

static bool has_libnuma(void)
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
    return nodes != 0 && has_libnuma() &&
           numa.mbind(start, length, MPOL_BIND, &mask, BITS_OF(mask),
                      MPOL_MF_STRICT | MPOL_MF_MOVE) == 0;
}

bool nodes_bind_thread(uint64_t nodes, struct node_policy *earlier)
{
    unsigned long mask = nodes;
    return nodes != 0 && has_libnuma() &&
           numa.get_mempolicy(&earlier->mode, earlier->nodes, BITS_OF(earlier->nodes), NULL, 0) ==
               0 &&
           numa.set_mempolicy(MPOL_BIND, &mask, BITS_OF(mask)) == 0;
}

void nodes_restore_thread(const struct node_policy *earlier)
{
    numa.set_mempolicy(earlier->mode, earlier->nodes, BITS_OF(earlier->nodes));
}
