/*
 * Reports: a heap's statistics on a stream, as text for people or as JSON for programs.
 *
 * Both formats print the same tables of fields. A report is written from copies, never inside a
 * read section. The first failed write ends it.
 */
#include "alloc/base/error.h"
#include "alloc/base/size_text.h"
#include "alloc/inspect/inspect.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* The JSON format's version changes only when a key goes away or changes its meaning. */
enum {
    FORMAT_VERSION = 1
};

#define LABEL "  %-20s"

struct report {
    const rmh_heap_t *heap;
    FILE *out;
    bool json;
    int error; /* the errno of the first failed write */
    rmh_stats_t stats;
    rmh_class_stats_t classes[CLASS_END];
};

/* How the text shows a field. JSON shows the last three as lists, and the others as numbers. */
enum form {
    FORM_COUNT,
    FORM_SIZE,
    FORM_COUNT_OR_NONE,
    FORM_SIZE_OR_NONE,
    FORM_SIZE_IF_ANY,   /* both formats leave it out while it is 0 */
    FORM_HEADROOM_SIZE, /* the text leaves it out if the heap has no headroom */
    FORM_PEAK,          /* on the line of the field before it */
    FORM_NANOSECONDS,   /* likewise */
    FORM_FLAGS,
    FORM_PLACEMENT,
    FORM_EXACT_SIZES,
};

/* A 64-bit field of a statistics struct. A table of them ends with a NULL key. */
struct field {
    const char *key; /* in JSON: the field's own name */
    size_t offset;
    enum form form;
    const char *label; /* in the text */
};

#define STAT(name) #name, offsetof(rmh_stats_t, name)
#define POOL_STAT(name) .key = #name, .offset = offsetof(rmh_pool_stats_t, name)
#define CLASS_STAT(name) .key = #name, .offset = offsetof(rmh_class_stats_t, name)

static const struct field TOTALS[] = {
    {STAT(pools), FORM_COUNT, NULL},
    {STAT(registered_bytes), FORM_SIZE, "registered"},
    {STAT(peak_registered_bytes), FORM_PEAK, NULL},
    {STAT(live_bytes), FORM_SIZE, "live"},
    {STAT(live_blocks), FORM_COUNT, "live blocks"},
    {STAT(cached_bytes), FORM_SIZE, "cached"},
    {STAT(metadata_bytes), FORM_SIZE, "metadata"},
    {STAT(largest_fit_bytes), FORM_SIZE, "largest that fits"},
    {STAT(headroom_live_bytes), FORM_HEADROOM_SIZE, "live in headroom"},
    {STAT(registrations), FORM_COUNT, "registrations"},
    {STAT(registering_ns), FORM_NANOSECONDS, NULL},
    {STAT(fallback_bytes), FORM_SIZE_IF_ANY, "fell back to host"},
    {STAT(placement_obtained), FORM_PLACEMENT, "placement obtained"},
    {0},
};

static const struct field SETTINGS[] = {
    {STAT(max_bytes), FORM_SIZE_OR_NONE, "max_bytes"},
    {STAT(max_pool_bytes), FORM_SIZE_OR_NONE, "max_pool_bytes"},
    {STAT(max_pools), FORM_COUNT_OR_NONE, "max_pools"},
    {STAT(cache_bytes), FORM_SIZE, "cache_bytes"},
    {STAT(spare_bytes), FORM_SIZE, "spare_bytes"},
    {STAT(headroom_bytes), FORM_SIZE, "headroom_bytes"},
    {STAT(idle_ms), FORM_COUNT_OR_NONE, "idle_ms"},
    {STAT(flags), FORM_FLAGS, "flags"},
    {STAT(placement), FORM_PLACEMENT, "placement"},
    {STAT(exact_sizes), FORM_EXACT_SIZES, "exact_sizes"},
    {0},
};

static const struct field TRACKED[] = {
    {STAT(requested_bytes), FORM_SIZE, "requested"},
    {STAT(peak_requested_bytes), FORM_PEAK, NULL},
    {STAT(peak_live_bytes), FORM_SIZE, "peak live"},
    {0},
};

/* These two are for JSON. The text draws each pool, and puts the classes in columns. */
static const struct field POOL_FIELDS[] = {
    {POOL_STAT(length)},
    {POOL_STAT(live_bytes)},
    {POOL_STAT(live_blocks)},
    {POOL_STAT(free_bytes)},
    {POOL_STAT(largest_free_bytes)},
    {POOL_STAT(memory_type)},
    {POOL_STAT(placement), .form = FORM_PLACEMENT},
    {POOL_STAT(is_draining)},
    {0},
};

static const struct field CLASS_FIELDS[] = {
    {CLASS_STAT(block_size)},  {CLASS_STAT(slabs)},
    {CLASS_STAT(slab_bytes)},  {CLASS_STAT(live_bytes)},
    {CLASS_STAT(live_blocks)}, {CLASS_STAT(cached_blocks)},
    {CLASS_STAT(free_blocks)}, {0},
};

struct bit_name {
    uint64_t bit;
    const char *name;
};

static const struct bit_name FLAG_NAMES[] = {
    {RMH_NO_CACHE, "no_cache"},
    {RMH_IGNORE_ENV, "ignore_env"},
    {RMH_RECYCLE_POOLS, "recycle_pools"},
    {RMH_FIXED, "fixed"},
    {RMH_MAINTAINED, "maintained"},
    {RMH_NO_MEMBARRIER, "no_membarrier"},
    {RMH_CHECKED, "checked"},
    {RMH_TRACK, "track"},
    {RMH_NO_UCX, "no_ucx"},
    {RMH_ADOPTED_ONLY, "adopted_only"},
    {RMH_HOST_FALLBACK, "host_fallback"},
    {0, NULL},
};

static const struct bit_name PLACEMENT_NAMES[] = {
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

/* NULL for a status that is not a failure. */
static const char *const FAILURE_NAMES[STATUS_COUNT] = {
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

static const char *const KIND_NAMES[] = {
    [RMH_POOL_ORDINARY] = "ordinary",
    [RMH_POOL_HEADROOM] = "headroom",
    [RMH_POOL_ADOPTED] = "adopted",
};

__attribute__((format(printf, 2, 3))) static void report_print(struct report *report,
                                                               const char *format, ...)
{
    expects(!sync_is_reading());
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    if (!report->error && vfprintf(report->out, format, arguments) < 0) {
        report->error = errno ? errno : EIO;
    }
    va_end(arguments);
}

/* Moves a census, zeroed at first, to the next pool that was there when the report began. */
static bool report_next_pool(const struct report *report, struct pool_census *census)
{
    return !report->error && census_pool(report->heap, census->stats.id, census) &&
           census->stats.id <= report->stats.registrations;
}

/* Prints the names of the bits that are set, with commas between them. */
static void print_names(struct report *report, const struct bit_name *names, uint64_t bits)
{
    const char *quote = report->json ? "\"" : "";
    for (const char *comma = ""; names->name; names++) {
        if (bits & names->bit) {
            report_print(report, "%s%s%s%s", comma, quote, names->name, quote);
            comma = ", ";
        }
    }
}

static void print_list(struct report *report, enum form form, uint64_t value)
{
    expects(form >= FORM_FLAGS);
    if (form != FORM_EXACT_SIZES) {
        print_names(report, form == FORM_FLAGS ? FLAG_NAMES : PLACEMENT_NAMES, value);
        return;
    }
    for (size_t i = 0; i < RMH_EXACT_SIZES_MAX && report->stats.exact_sizes[i]; i++) {
        report_print(report, "%s%zu", i ? ", " : "", report->stats.exact_sizes[i]);
    }
}

/* Prints peak requested over peak registered bytes, the same in every locale. */
static void report_efficiency(struct report *report)
{
    const rmh_stats_t *stats = &report->stats;
    size_t per_mille =
        stats->peak_requested_bytes * 1000 / max_size(stats->peak_registered_bytes, 1);
    report_print(report, "%zu.%03zu", per_mille / 1000, per_mille % 1000);
}

static uint64_t value_of(const struct field *field, const void *stats)
{
    uint64_t value;
    memcpy(&value, (const char *)stats + field->offset, sizeof value);
    return value;
}

/* Prints a table's fields from `stats`, as members of an object that the caller has opened. */
static void json_fields(struct report *report, const struct field *field, const void *stats)
{
    for (const char *comma = ""; field->key; field++, comma = ", ") {
        uint64_t value = value_of(field, stats);
        if (value == 0 && (field->form == FORM_SIZE_IF_ANY || field->form == FORM_EXACT_SIZES)) {
            continue;
        }
        if (field->form < FORM_FLAGS) {
            report_print(report, "%s\"%s\": %" PRIu64, comma, field->key, value);
        } else {
            report_print(report, "%s\"%s\": [", comma, field->key);
            print_list(report, field->form, value);
            report_print(report, "]");
        }
    }
}

/* The text leaves out the failures that have not happened. */
static void print_failures(struct report *report)
{
    const char *comma = "";
    for (size_t status = 0; status < STATUS_COUNT; status++) {
        uint64_t count = report->stats.failures[status];
        if (FAILURE_NAMES[status] && (report->json || count != 0)) {
            report_print(report, report->json ? "%s\"%s\": %" PRIu64 : "%s%s %" PRIu64, comma,
                         FAILURE_NAMES[status], count);
            comma = ", ";
        }
    }
    report_print(report, "%s", *comma ? "" : "none");
}

static void report_as_json(struct report *report)
{
    report_print(report, "{\"format\": \"rmaheap-report\", \"version\": %d,\n \"heap\": {",
                 FORMAT_VERSION);
    json_fields(report, TOTALS, &report->stats);
    report_print(report, "},\n \"settings\": {");
    json_fields(report, SETTINGS, &report->stats);
    if (report->stats.flags & RMH_TRACK) {
        report_print(report, "},\n \"tracking\": {\"efficiency\": ");
        report_efficiency(report);
        report_print(report, ", ");
        json_fields(report, TRACKED, &report->stats);
        report_print(report, "},\n \"failures\": {");
    } else {
        report_print(report, "},\n \"tracking\": null,\n \"failures\": {");
    }
    print_failures(report);
    report_print(report, "},\n \"pools\": [");
    struct pool_census census = {0};
    const rmh_pool_stats_t *pool = &census.stats;
    for (const char *comma = ""; report_next_pool(report, &census); comma = ",") {
        report_print(report, "%s\n  {\"id\": %" PRIu64 ", \"kind\": \"%s\", \"base\": \"%p\", ",
                     comma, pool->id, KIND_NAMES[pool->kind], pool->base);
        json_fields(report, POOL_FIELDS, pool);
        report_print(report, "}");
    }
    report_print(report, "],\n \"classes\": [");
    const char *separator = "";
    for (const rmh_class_stats_t *row = report->classes; row < report->classes + CLASS_END; row++) {
        if (row->slabs != 0) {
            report_print(report, "%s\n  {", separator);
            json_fields(report, CLASS_FIELDS, row);
            report_print(report, "}");
            separator = ",";
        }
    }
    report_print(report, "]}\n");
}

static void text_value(struct report *report, enum form form, uint64_t value)
{
    if (value == 0 &&
        (form == FORM_COUNT_OR_NONE || form == FORM_SIZE_OR_NONE || form >= FORM_FLAGS)) {
        report_print(report, "%s", form == FORM_PLACEMENT ? "default" : "none");
    } else if (form >= FORM_FLAGS) {
        print_list(report, form, value);
    } else if (form == FORM_COUNT || form == FORM_COUNT_OR_NONE) {
        report_print(report, "%" PRIu64, value);
    } else if (form == FORM_NANOSECONDS) {
        report_print(report, " in %" PRIu64 " us", value / MICROSECOND);
    } else {
        report_print(report, "%s%s", form == FORM_PEAK ? ", peak " : "", size_format(value).text);
    }
}

/* Each label starts a new line, and the caller ends the last. */
static void text_fields(struct report *report, const struct field *field)
{
    for (; field->key; field++) {
        uint64_t value = value_of(field, &report->stats);
        if ((field->form == FORM_SIZE_IF_ANY && value == 0) ||
            (field->form == FORM_HEADROOM_SIZE && report->stats.headroom_bytes == 0)) {
            continue;
        }
        if (field->label) {
            report_print(report, "\n" LABEL, field->label);
        }
        text_value(report, field->form, value);
    }
}

static char cell_symbol(const struct pool_census *census, size_t cell)
{
    size_t live = census->live_bytes[cell];
    if (live == 0) {
        return census->slab_bytes[cell] ? '-' : '.';
    }
    size_t tenths = live * 10 / (census->stats.length / CENSUS_CELLS);
    return "0123456789#"[min_size(tenths, 10)];
}

static void text_pool(struct report *report, const struct pool_census *census)
{
    const rmh_pool_stats_t *pool = &census->stats;
    report_print(report, "  %" PRIu64 ": %s at %p, %s%s", pool->id, size_format(pool->length).text,
                 pool->base, KIND_NAMES[pool->kind], pool->placement ? ", " : "");
    print_names(report, PLACEMENT_NAMES, pool->placement);
    if (pool->memory_type) {
        report_print(report, ", memory type %" PRIu64, pool->memory_type);
    }
    if (pool->is_draining) {
        report_print(report, ", draining");
    }
    char picture[CENSUS_CELLS + 1] = "";
    for (size_t cell = 0; cell < CENSUS_CELLS; cell++) {
        picture[cell] = cell_symbol(census, cell);
    }
    report_print(report, "; %s live, longest free run %s\n    [%s]\n",
                 size_format(pool->live_bytes).text, size_format(pool->largest_free_bytes).text,
                 picture);
}

static void text_classes(struct report *report)
{
    report_print(report, "Size classes\n  %12s %8s %12s %10s %10s %10s\n", "block", "slabs",
                 "in slabs", "live", "cached", "free");
    /* The blocks of whole pages are class 0, but the largest, so they come last. */
    for (size_t i = 1; i <= CLASS_END; i++) {
        const rmh_class_stats_t *row = &report->classes[i % CLASS_END];
        if (row->slabs) {
            report_print(report, "  %12s %8zu %12s %10zu %10zu %10zu\n",
                         row->block_size ? size_format(row->block_size).text : "whole pages",
                         row->slabs, size_format(row->slab_bytes).text, row->live_blocks,
                         row->cached_blocks, row->free_blocks);
        }
    }
}

static void report_as_text(struct report *report)
{
    report_print(report, "Heap");
    text_fields(report, TOTALS + 1); /* The pools are listed below, and need no count. */
    if (report->stats.flags & RMH_TRACK) {
        text_fields(report, TRACKED);
        report_print(report, "\n" LABEL, "efficiency");
        report_efficiency(report);
        report_print(report, " (peak requested / peak registered)");
    }
    report_print(report, "\n" LABEL, "failures");
    print_failures(report);
    report_print(report, "\nSettings");
    text_fields(report, SETTINGS);
    report_print(report,
                 "\nPools (. free, - in slabs but not live, 0-9 tenths live, # all live)\n");
    for (struct pool_census census = {0}; report_next_pool(report, &census);) {
        text_pool(report, &census);
    }
    text_classes(report);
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
    struct report report = {
        .heap = heap, .out = out, .json = format == RMH_FORMAT_JSON, .stats = stats_collect(heap)};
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
