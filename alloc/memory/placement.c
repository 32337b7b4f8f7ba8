#include "alloc/memory/placement.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/memory/crew.h"
#include "alloc/memory/pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    TYPE_OF_A_NIC = 5 /* UCS_MEMORY_TYPE_RDMA */
};

static const struct choice {
    uint64_t flag;
    const char *word;
    const char *lack;
} choices[] = {
    {RMH_PLACE_NIC, "nic", NULL},
    {RMH_PLACE_EXPANDABLE, "expandable",
     "room in a reserved range: set max_bytes, or raise it or the limit (ulimit -v)"},
    {RMH_PLACE_NUMA, "numa",
     "a NUMA binding: it takes libnuma, leave to call mbind, and a node with room (numactl -H)"},
    {RMH_PLACE_HUGE, "huge",
     "reserved huge pages: raise vm.nr_hugepages, allow pools of 2 MiB, and do not ask for "
     "RMH_PLACE_EXPANDABLE"},
    {RMH_PLACE_TRANSPARENT_HUGE, "transparent_huge",
     "transparent huge pages: see /sys/kernel/mm/transparent_hugepage/enabled, and allow pools of "
     "2 MiB"},
    {RMH_PLACE_PREFAULT, "prefault", "prefaulted pages: it takes that much free host memory"},
    {RMH_PLACE_LAZY, "lazy",
     "lazy registration: it takes a NIC that pages on demand, and neither prefaulting nor huge "
     "pages"},
    {RMH_PLACE_NO_DUMP, "no_dump", NULL},
    {RMH_PLACE_GROUP, "group",
     "access for the group: it takes System V memory from UCX, and so no private mapping"},
    {RMH_PLACE_STRICT, "strict", NULL},
};

#define CHOICES_END (choices + sizeof choices / sizeof *choices)

static uint64_t flag_named(const char *word, size_t length)
{
    for (const struct choice *choice = choices; choice < CHOICES_END; choice++) {
        if (strlen(choice->word) == length && strncmp(choice->word, word, length) == 0) {
            return choice->flag;
        }
    }
    return 0;
}

static uint64_t node_named(const char *word, size_t length)
{
    if (length == 0 || length > 2 || strspn(word, "0123456789") != length) {
        return 0;
    }
    unsigned long node = strtoul(word, NULL, 10);
    return node < 64 ? UINT64_C(1) << node : 0;
}

static rmh_status_t read_list(const char *name, uint64_t (*bit_named)(const char *, size_t),
                              const char *words, uint64_t *bits)
{
    const char *text = secure_getenv(name);
    if (*bits != 0 || !text || !*text) {
        return RMH_OK;
    }
    for (const char *word = text;; word++) {
        size_t length = strcspn(word, ",");
        uint64_t bit = bit_named(word, length);
        if (!bit) {
            error_print("%s=\"%.64s\" is wrong: list, with commas, %s", name, text, words);
            return RMH_ERR_INVALID;
        }
        *bits |= bit;
        word += length;
        if (!*word) {
            return RMH_OK;
        }
    }
}

static rmh_status_t check(const rmh_config_t *config)
{
    uint64_t unknown = config->placement;
    for (const struct choice *choice = choices; choice < CHOICES_END; choice++) {
        unknown &= ~choice->flag;
    }
    if (unknown) {
        return fail(RMH_ERR_INVALID, "rmh_config_t.placement has unknown flags {hex}: clear them",
                    unknown);
    }
    if (config->provider && (config->placement || config->memory_type)) {
        return fail(RMH_ERR_INVALID,
                    "placement, numa_nodes and memory_type are for UCX or RMH_NO_UCX: clear "
                    "them, since a provider places its own memory");
    }
    if (config->memory_type >= MEMORY_TYPES_MAX) {
        return fail(RMH_ERR_INVALID, "memory_type is {count}, but no UCX has a type above {count}",
                    config->memory_type, MEMORY_TYPES_MAX - 1);
    }
    if (config->memory_type && config->placement & RMH_PLACE_NIC) {
        return fail(RMH_ERR_INVALID, "both memory_type and RMH_PLACE_NIC are set: choose one");
    }
    return RMH_OK;
}

rmh_status_t placement_resolve(rmh_config_t *config)
{
    rmh_status_t status = RMH_OK;
    if (!config->provider && !(config->flags & RMH_IGNORE_ENV)) {
        status = read_list("RMH_PLACEMENT", flag_named,
                           "any of prefault, numa, transparent_huge, huge, lazy, nic, "
                           "expandable, no_dump, group and strict",
                           &config->placement);
        if (status == RMH_OK) {
            status =
                read_list("RMH_NUMA_NODES", node_named, "nodes from 0 to 63", &config->numa_nodes);
        }
    }
    config->placement |= config->numa_nodes ? RMH_PLACE_NUMA : 0;
    return status == RMH_OK ? check(config) : status;
}

size_t placement_granularity(const rmh_config_t *config)
{
    bool too_small = (config->max_bytes && config->max_bytes < HUGE_PAGE) ||
                     (config->max_pool_bytes && config->max_pool_bytes < HUGE_PAGE);
    return config->placement & PLACE_ANY_HUGE && !too_small ? HUGE_PAGE : 0;
}

static const char *type_name(uint64_t type)
{
    static const char *const names[] = {"host",    "cuda",         "cuda-managed",
                                        "rocm",    "rocm-managed", "rdma",
                                        "ze-host", "ze-device",    "ze-managed"};
    return type < sizeof names / sizeof *names ? names[type] : "device";
}

rmh_status_t placement_allow_host(const struct placement *asked, size_t length, bool device_exists)
{
    if (asked->flags & RMH_PLACE_STRICT && asked->flags & RMH_PLACE_NIC) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "a pool of {size} cannot have the NIC's memory: it takes UCX 1.16 and a NIC "
                    "with that much free; or drop RMH_PLACE_STRICT",
                    length);
    }
    if (asked->flags & RMH_PLACE_STRICT && asked->memory_type) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot get {size} of {text} memory: it takes such a device with room, and a "
                    "UCX built for it; or drop RMH_PLACE_STRICT",
                    length, type_name(asked->memory_type));
    }
    if (!asked->memory_type || asked->memory_type == TYPE_OF_A_NIC || asked->host_fallback) {
        return RMH_OK;
    }
    if (device_exists) {
        return fail(RMH_ERR_NO_MEMORY,
                    "cannot get {size} of {text} memory: the device is full; free some, or set "
                    "RMH_HOST_FALLBACK to take the host's",
                    length, type_name(asked->memory_type));
    }
    return fail(RMH_ERR_UNSUPPORTED,
                "cannot get {text} memory: it takes such a device, and a heap on a UCX built for "
                "it; or set RMH_HOST_FALLBACK to take the host's",
                type_name(asked->memory_type));
}

rmh_status_t placement_enforce(const struct placement *asked, const rmh_region_t *region)
{
    uint64_t missing = asked->flags & ~region->placement;
    if (missing & RMH_PLACE_NO_DUMP) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot leave a pool of {size} out of core dumps: it takes host memory, and "
                    "permission to call madvise; or drop RMH_PLACE_NO_DUMP",
                    region->length);
    }
    if (!(asked->flags & RMH_PLACE_STRICT)) {
        return RMH_OK;
    }
    if (region->placement & RMH_PLACE_HUGE) {
        missing &= ~(uint64_t)RMH_PLACE_TRANSPARENT_HUGE;
    }
    for (const struct choice *choice = choices; choice < CHOICES_END; choice++) {
        if (missing & choice->flag && choice->lack) {
            return fail(choice->flag & PLACE_ANY_HUGE ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                        "a pool of {size} cannot have {text}; or drop RMH_PLACE_STRICT",
                        region->length, choice->lack);
        }
    }
    return RMH_OK;
}

struct placement placement_here(const struct placement *asked)
{
    struct placement here = *asked;
    if (here.flags & RMH_PLACE_NUMA && !here.numa_nodes) {
        here.numa_nodes = crew_node() ? crew_node() : nodes_here();
    }
    return here;
}

rmh_status_t placement_confirm_lazy(uint64_t asked, rmh_region_t *region)
{
    if (!(asked & region->placement & RMH_PLACE_LAZY) ||
        vm_resident(region->base, region->length) < region->length) {
        return RMH_OK;
    }
    region->placement &= ~(uint64_t)RMH_PLACE_LAZY;
    return placement_enforce(&(struct placement){.flags = asked}, region);
}
