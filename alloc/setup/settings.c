#include "alloc/setup/settings.h"

#include "alloc/base/error.h"
#include "alloc/base/size_text.h"
#include "alloc/base/sized.h"
#include "alloc/base/vm.h"
#include "alloc/memory/crew.h"
#include "alloc/memory/placement.h"
#include "alloc/store/map.h"

#include <stdlib.h>
#include <string.h>

#define CLASS_BYTES_DEFAULT (64 * KIB)

enum {
    KNOWN_FLAGS = RMH_NO_CACHE | RMH_IGNORE_ENV | RMH_RECYCLE_POOLS | RMH_FIXED | RMH_MAINTAINED |
                  RMH_NO_MEMBARRIER | RMH_CHECKED | RMH_TRACK | RMH_NO_UCX | RMH_ADOPTED_ONLY |
                  RMH_HOST_FALLBACK,
};

static rmh_status_t read_environment(rmh_config_t *config)
{
    const char *trace_path = secure_getenv("RMH_TRACE_PATH");
    if (!config->trace_path && trace_path && *trace_path) {
        config->trace_path = trace_path;
    }
    const struct {
        const char *name;
        size_t *field;
        bool is_size; /* or else a count, which takes no unit */
    } variables[] = {
        {"RMH_INITIAL_BYTES", &config->initial_bytes, true},
        {"RMH_MAX_BYTES", &config->max_bytes, true},
        {"RMH_MAX_POOL_BYTES", &config->max_pool_bytes, true},
        {"RMH_CACHE_BYTES", &config->cache_bytes, true},
        {"RMH_MAX_CACHED_SIZE", &config->max_cached_size, true},
        {"RMH_MAX_POOLS", &config->max_pools, false},
        {"RMH_HEADROOM_BYTES", &config->headroom_bytes, true},
        {"RMH_SPARE_BYTES", &config->spare_bytes, true},
        {"RMH_IDLE_MS", &config->idle_ms, false},
        {"RMH_START_THREADS", &config->start_threads, false},
    };
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *text = secure_getenv(variables[i].name);
        if (*variables[i].field != 0 || !text || !*text) {
            continue;
        }
        const char *problem = size_parse(text, variables[i].field);
        if (!variables[i].is_size && (problem || text[strspn(text, "0123456789 \t\r\n")])) {
            error_print("%s=\"%.64s\" is not a count: write a whole number, with no unit",
                        variables[i].name, text);
            return RMH_ERR_INVALID;
        }
        if (problem) {
            error_print("%s=\"%.64s\" is not a size: %s; write it like 1048576, 64M or 1.5GiB",
                        variables[i].name, text, problem);
            return RMH_ERR_INVALID;
        }
        if (variables[i].field == &config->cache_bytes && config->cache_bytes == 0) {
            config->flags |= RMH_NO_CACHE;
        }
    }
    return RMH_OK;
}

static rmh_status_t read_exact_sizes(size_t sizes[RMH_EXACT_SIZES_MAX])
{
    static const size_t NONE[RMH_EXACT_SIZES_MAX];
    const char *text = secure_getenv("RMH_EXACT_SIZES");
    if (!text || !*text || memcmp(sizes, NONE, sizeof NONE) != 0) {
        return RMH_OK;
    }
    const char *word = text;
    for (size_t i = 0; i < RMH_EXACT_SIZES_MAX; i++) {
        char one[128];
        size_t length = strcspn(word, ",");
        snprintf(one, sizeof one, "%.*s", (int)min_size(length, sizeof one - 1), word);
        const char *problem = length < sizeof one ? size_parse(one, &sizes[i]) : "it is too long";
        if (problem || sizes[i] == 0) {
            error_print("RMH_EXACT_SIZES has \"%.64s\", which is not a size: %s; write a list like "
                        "4160,64K,1.5MiB",
                        one, problem ? problem : "it is 0");
            return RMH_ERR_INVALID;
        }
        if (!word[length]) {
            return RMH_OK;
        }
        word += length + 1;
    }
    return fail(RMH_ERR_INVALID,
                "RMH_EXACT_SIZES lists more than {count} sizes: keep the commonest",
                RMH_EXACT_SIZES_MAX);
}

static rmh_status_t resolve_exact_sizes(rmh_config_t *config, struct settings *settings)
{
    rmh_status_t status =
        config->flags & RMH_IGNORE_ENV ? RMH_OK : read_exact_sizes(config->exact_sizes);
    for (size_t i = 0, used = 0; i < RMH_EXACT_SIZES_MAX && status == RMH_OK; i++) {
        if (config->exact_sizes[i] > BLOCK_MAX) {
            return fail(RMH_ERR_INVALID,
                        "exact_sizes (RMH_EXACT_SIZES) has {size}, but no block may exceed {size}: "
                        "leave it out",
                        config->exact_sizes[i], BLOCK_MAX);
        }
        settings->exact_sizes[used] = exact_block_size(config->exact_sizes[i]);
        used += config->exact_sizes[i] != 0;
    }
    return status;
}

static rmh_status_t read_provider(const rmh_config_t *config, rmh_provider_t *provider)
{
    if (config->ucp_context) {
        return fail(RMH_ERR_INVALID, "both ucp_context and provider are set: choose one");
    }
    rmh_status_t status =
        sized_read("rmh_provider_t", provider, sizeof *provider, config->provider);
    if (status != RMH_OK) {
        return status;
    }
    if (!provider->acquire || !provider->release) {
        return fail(RMH_ERR_INVALID, "the provider needs both an acquire and a release function");
    }
    if (provider->granularity > GIB * 16) {
        return fail(RMH_ERR_INVALID, "the provider's granularity is {size}: the limit is {size}",
                    provider->granularity, GIB * 16);
    }
    return RMH_OK;
}

/* The least common multiple of a granularity and the system's page. */
static size_t pool_unit(size_t granularity)
{
    size_t page = vm_page_size();
    return granularity ? granularity * (page >> first_bit(granularity | page)) : page;
}

/* The lower of two caps, where 0 means no cap. */
static size_t least_cap(size_t a, size_t b)
{
    return a != 0 && b != 0 ? min_size(a, b) : max_size(a, b);
}

/* Copies and checks the registrations, and lowers max_pool_bytes to their least max_length. */
static rmh_status_t read_registrations(rmh_config_t *config, struct settings *settings)
{
    size_t count = config->registration_count;
    if (config->ucp_context && config->flags & RMH_NO_UCX) {
        return fail(RMH_ERR_INVALID, "both ucp_context and RMH_NO_UCX are set: choose one");
    }
    if (count > RMH_REGISTRATIONS_MAX) {
        return fail(RMH_ERR_INVALID, "registration_count is {count}: the limit is {count}", count,
                    RMH_REGISTRATIONS_MAX);
    }
    if (count != 0 && !config->registrations) {
        return fail(RMH_ERR_INVALID,
                    "registration_count is {count}, but registrations is NULL: set both", count);
    }
    for (size_t i = 0; i < count; i++) {
        rmh_registration_t one = settings->registrations[i] = config->registrations[i];
        if (!one.attach || !one.detach) {
            return fail(RMH_ERR_INVALID,
                        "registration {count} needs both an attach and a detach function", i);
        }
        if (one.max_length != 0 && one.max_length < pool_unit(settings->provider.granularity)) {
            return fail(RMH_ERR_INVALID,
                        "registration {count} has a max_length of {size}, but the smallest pool is "
                        "{size}: raise it",
                        i, one.max_length, pool_unit(settings->provider.granularity));
        }
        settings->registration_max = least_cap(settings->registration_max, one.max_length);
    }
    config->max_pool_bytes = least_cap(config->max_pool_bytes, settings->registration_max);
    settings->registration_count = count;
    return RMH_OK;
}

/* Sets `cap` to `asked`, limited to `most` and rounded down to `unit`. Asking for 0 gives `most`.
 */
static rmh_status_t resolve_cap(const char *name, size_t asked, size_t most, size_t unit,
                                size_t *cap)
{
    expects(unit != 0);
    size_t bytes = asked ? min_size(asked, most) : most;
    if (bytes < unit) {
        return fail(RMH_ERR_INVALID, "{text} is {size}, but the smallest pool is {size}: raise it",
                    name, bytes, unit);
    }
    *cap = round_down(bytes, unit);
    return RMH_OK;
}

/* Under RMH_FIXED the heap starts at its cap, so this makes initial_bytes and max_bytes equal. */
static rmh_status_t resolve_fixed(const rmh_config_t *config, struct settings *settings,
                                  size_t *cap)
{
    expects(config->flags & RMH_FIXED);
    if (config->flags & RMH_RECYCLE_POOLS) {
        return fail(RMH_ERR_INVALID, "both RMH_FIXED and RMH_RECYCLE_POOLS are set: choose one");
    }
    if (config->initial_bytes == 0 && config->max_bytes == 0) {
        return fail(RMH_ERR_INVALID, "RMH_FIXED needs a size: set initial_bytes or max_bytes");
    }
    if (config->initial_bytes != 0) {
        *cap = min_size(*cap, settings->initial_bytes + settings->headroom_bytes);
    }
    settings->initial_bytes = *cap;
    return RMH_OK;
}

/* Resolves the headroom, and limits the pool and initial sizes to the rest of the cap. */
static rmh_status_t resolve_capacity(const rmh_config_t *config, struct settings *settings,
                                     size_t cap)
{
    expects(settings->initial_bytes <= cap);
    settings->headroom_bytes =
        round_up(min_size(config->headroom_bytes, ADDRESS_LIMIT), settings->pool_unit);
    rmh_status_t status =
        config->flags & RMH_FIXED ? resolve_fixed(config, settings, &cap) : RMH_OK;
    if (status != RMH_OK) {
        return status;
    }
    if (settings->headroom_bytes > cap / 2) {
        return fail(RMH_ERR_INVALID,
                    "headroom_bytes (RMH_HEADROOM_BYTES) comes to {size}, more than half of the "
                    "{size} cap: lower it, or raise the cap",
                    settings->headroom_bytes, cap);
    }
    settings_set_cap(settings, cap);
    settings->initial_bytes = min_size(settings->initial_bytes, cap - settings->headroom_bytes);
    size_t longest = settings_max_pool_bytes(settings);
    if (settings->initial_bytes + settings->headroom_bytes == cap &&
        settings->pool_limit == longest) {
        settings->step_bytes = longest;
    }
    expects(longest >= settings->pool_unit && longest % settings->pool_unit == 0);
    size_t needed = divide_up(settings->headroom_bytes, longest) +
                    max_size(divide_up(settings->initial_bytes, longest), 1);
    if (settings->max_pools != 0 && settings->max_pools < needed) {
        return fail(RMH_ERR_INVALID,
                    "max_pools (RMH_MAX_POOLS) is {count}, but the headroom and the initial bytes "
                    "take {count} pools of up to {size}: raise it",
                    settings->max_pools, needed, longest);
    }
    return RMH_OK;
}

static rmh_status_t resolve_cache(const rmh_config_t *config, struct settings *settings)
{
    size_t largest = config->max_cached_size;
    if (largest == 0) {
        largest = config->cache_bytes ? CLASS_BYTES_MAX : CLASS_BYTES_DEFAULT;
    }
    if (largest < CLASS_BYTES_DEFAULT || largest > CLASS_BYTES_MAX || count_bits(largest) != 1) {
        return fail(RMH_ERR_INVALID,
                    "max_cached_size (RMH_MAX_CACHED_SIZE) is {count} bytes: make it a power of "
                    "two from {size} to {size}",
                    largest, CLASS_BYTES_DEFAULT, CLASS_BYTES_MAX);
    }
    settings->cache_bytes = config->cache_bytes;
    /* Without caches, rounding large blocks to classes would only waste memory. */
    settings->class_bytes_max = config->flags & RMH_NO_CACHE ? CLASS_BYTES_DEFAULT : largest;
    return RMH_OK;
}

static rmh_status_t resolve_sizes(const rmh_config_t *config, struct settings *settings)
{
    if (config->flags & RMH_ADOPTED_ONLY &&
        (config->flags & RMH_FIXED || config->initial_bytes != 0 || config->headroom_bytes != 0)) {
        return fail(RMH_ERR_INVALID, "both RMH_ADOPTED_ONLY and {text} are set: choose one",
                    config->flags & RMH_FIXED ? "RMH_FIXED"
                    : config->initial_bytes   ? "initial_bytes (RMH_INITIAL_BYTES)"
                                              : "headroom_bytes (RMH_HEADROOM_BYTES)");
    }
    size_t unit = settings->pool_unit = pool_unit(settings->provider.granularity);
    size_t cap = 0;
    rmh_status_t status =
        resolve_cap("max_bytes (RMH_MAX_BYTES)", config->max_bytes, ADDRESS_LIMIT, unit, &cap);
    if (status == RMH_OK) {
        status = resolve_cap("max_pool_bytes (RMH_MAX_POOL_BYTES)", config->max_pool_bytes,
                             BLOCK_MAX, unit, &settings->pool_limit);
    }
    if (status != RMH_OK) {
        return status;
    }
    size_t most = config->max_bytes ? min_size(config->max_bytes, ADDRESS_LIMIT) : ADDRESS_LIMIT;
    if (config->initial_bytes > most) {
        return fail(RMH_ERR_INVALID,
                    "initial_bytes (RMH_INITIAL_BYTES) is {size}, above the {size} that max_bytes "
                    "(RMH_MAX_BYTES) allows: change one of them",
                    config->initial_bytes, most);
    }
    settings->initial_bytes = min_size(round_up(config->initial_bytes, unit), cap);
    status = resolve_capacity(config, settings, cap);
    return status == RMH_OK ? resolve_cache(config, settings) : status;
}

rmh_status_t settings_resolve(const rmh_config_t *given, struct settings *settings)
{
    rmh_config_t config = {0};
    rmh_status_t status =
        given ? sized_read("rmh_config_t", &config, sizeof config, given) : RMH_OK;
    if (status != RMH_OK) {
        return status;
    }
    if (config.flags & ~(uint64_t)KNOWN_FLAGS) {
        return fail(RMH_ERR_INVALID, "rmh_config_t.flags has unknown flags {hex}: clear them",
                    config.flags & ~(uint64_t)KNOWN_FLAGS);
    }
    *settings = (struct settings){.ucp_context = config.ucp_context};
    if (config.provider) {
        status = read_provider(&config, &settings->provider);
    }
    if (status == RMH_OK && !(config.flags & RMH_IGNORE_ENV)) {
        status = read_environment(&config);
    }
    if (status == RMH_OK) {
        status = resolve_exact_sizes(&config, settings);
    }
    if (status == RMH_OK) {
        status = read_registrations(&config, settings);
    }
    settings->flags = config.flags | (config.trace_path ? RMH_TRACK : 0);
    settings->max_pools = config.max_pools;
    settings->spare_bytes = config.spare_bytes;
    settings->idle_ms = config.idle_ms;
    settings->start_threads = min_size(max_size(config.start_threads, 1), CREW_MAX);
    settings->on_event = config.on_event;
    settings->event_context = config.event_context;
    settings->trace_path = config.trace_path;
    if (status == RMH_OK) {
        status = placement_resolve(&config);
    }
    if (!config.provider) {
        settings->provider.granularity = placement_granularity(&config);
    }
    settings->placement = config.placement;
    settings->numa_nodes = config.numa_nodes;
    settings->memory_type = config.memory_type;
    return status == RMH_OK ? resolve_sizes(&config, settings) : status;
}
