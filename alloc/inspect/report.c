#include "alloc/inspect/report.h"

#include "alloc/base/error.h"
#include "alloc/inspect/inspect.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

struct bit_name {
    uint64_t bit;
    const char *name;
};

void report_print(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    if (!report->error && vfprintf(report->out, format, arguments) < 0) {
        report->error = errno ? errno : EIO;
    }
    va_end(arguments);
}

bool report_next_pool(const struct report *report, struct pool_census *census)
{
    return !report->error && census_pool(report->heap, census->stats.id, census) &&
           census->stats.id <= report->stats.registrations;
}

static void print_names(struct report *report, const struct bit_name *names, uint64_t bits,
                        const char *quote)
{
    for (const char *comma = ""; names->name; names++) {
        if (bits & names->bit) {
            report_print(report, "%s%s%s%s", comma, quote, names->name, quote);
            comma = ", ";
        }
    }
}

void report_flags(struct report *report, uint64_t flags, const char *quote)
{
    static const struct bit_name NAMES[] = {
        {RMH_NO_CACHE, "no_cache"},
        {RMH_IGNORE_ENV, "ignore_env"},
        {RMH_RECYCLE_POOLS, "recycle_pools"},
        {RMH_FIXED, "fixed"},
        {RMH_MAINTAINED, "maintained"},
        {RMH_NO_MEMBARRIER, "no_membarrier"},
        {RMH_CHECKED, "checked"},
        {RMH_TRACK, "track"},
        {RMH_NO_UCX, "no_ucx"},
        {RMH_HOST_FALLBACK, "host_fallback"},
        {0, NULL},
    };
    print_names(report, NAMES, flags, quote);
}

void report_placement(struct report *report, uint64_t placement, const char *quote)
{
    static const struct bit_name NAMES[] = {
        {RMH_PLACE_PREFAULT, "prefault"},
        {RMH_PLACE_NUMA, "numa"},
        {RMH_PLACE_TRANSPARENT_HUGE, "transparent_huge"},
        {RMH_PLACE_HUGE, "huge"},
        {RMH_PLACE_LAZY, "lazy"},
        {RMH_PLACE_NIC, "nic"},
        {RMH_PLACE_EXPANDABLE, "expandable"},
        {RMH_PLACE_NO_DUMP, "no_dump"},
        {RMH_PLACE_GROUP, "group"},
        {RMH_PLACE_STRICT, "strict"},
        {0, NULL},
    };
    print_names(report, NAMES, placement, quote);
}

void report_exact_sizes(struct report *report, const rmh_stats_t *stats)
{
    for (size_t i = 0; i < RMH_EXACT_SIZES_MAX && stats->exact_sizes[i]; i++) {
        report_print(report, "%s%zu", i ? ", " : "", stats->exact_sizes[i]);
    }
}

void report_efficiency(struct report *report)
{
    const rmh_stats_t *stats = &report->stats;
    size_t per_mille =
        stats->peak_requested_bytes * 1000 / max_size(stats->peak_registered_bytes, 1);
    report_print(report, "%zu.%03zu", per_mille / 1000, per_mille % 1000);
}

const char *report_failure_name(size_t status)
{
    static const char *const NAMES[STATUS_COUNT] = {
        [RMH_ERR_INVALID] = "invalid",
        [RMH_ERR_FULL] = "full",
        [RMH_ERR_TOO_BIG] = "too_big",
        [RMH_ERR_NO_MEMORY] = "no_memory",
        [RMH_ERR_REGISTER] = "register",
        [RMH_ERR_AGAIN] = "again",
        [RMH_ERR_NOT_FOUND] = "not_found",
        [RMH_ERR_NOT_LIVE] = "not_live",
        [RMH_ERR_BUSY] = "busy",
        [RMH_ERR_STALE] = "stale",
        [RMH_ERR_UNSUPPORTED] = "unsupported",
        [RMH_ERR_CORRUPT] = "corrupt",
        [RMH_ERR_MUST_MOVE] = "must_move",
        [RMH_ERR_IO] = "io",
    };
    return NAMES[status];
}

const char *report_kind_name(uint64_t kind)
{
    static const char *const NAMES[] = {
        [RMH_POOL_ORDINARY] = "ordinary",
        [RMH_POOL_HEADROOM] = "headroom",
        [RMH_POOL_ADOPTED] = "adopted",
    };
    return NAMES[kind];
}

rmh_status_t rmh_heap_report(const rmh_heap_t *heap, FILE *out, rmh_format_t format)
{
    if (!heap || !out) {
        return fail_null("rmh_heap_report", heap ? "out" : "heap");
    }
    if (format != RMH_FORMAT_TEXT && format != RMH_FORMAT_JSON) {
        return fail(RMH_ERR_INVALID,
                    "{count} is not a report format: pass RMH_FORMAT_TEXT or RMH_FORMAT_JSON",
                    format);
    }
    struct report report = {.heap = heap, .out = out, .stats = stats_collect(heap)};
    census_classes(heap, report.classes);
    if (format == RMH_FORMAT_TEXT) {
        report_as_text(&report);
    } else {
        report_as_json(&report);
    }
    errno = 0;
    if (!report.error && (fflush(out) != 0 || ferror(out))) {
        report.error = errno ? errno : EIO;
    }
    if (report.error) {
        char cause[64];
        error_print("cannot write the report (%s): the stream holds only a part of it",
                    strerror_r(report.error, cause, sizeof cause));
        return RMH_ERR_IO;
    }
    return RMH_OK;
}
