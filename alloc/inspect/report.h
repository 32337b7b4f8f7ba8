/*
 * Reports: a heap's statistics on a stream, and what the formats share.
 *
 * A report is written from copies, never inside a read section. The first failed write ends it.
 */
#ifndef ALLOC_REPORT_H
#define ALLOC_REPORT_H

#include "alloc/inspect/inspect.h"

struct report {
    const rmh_heap_t *heap;
    FILE *out;
    int error; /* the errno of the first failed write */
    rmh_stats_t stats;
    rmh_class_stats_t classes[CLASS_END];
};

void report_as_text(struct report *report);
void report_as_json(struct report *report);

void report_print(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Moves a census, zeroed at first, to the next pool that was there when the report began. */
bool report_next_pool(const struct report *report, struct pool_census *census);

/* Prints the names of the bits that are set, each between two `quote`s, with commas between. */
void report_flags(struct report *report, uint64_t flags, const char *quote);
void report_placement(struct report *report, uint64_t placement, const char *quote);

/* In bytes, with commas. */
void report_exact_sizes(struct report *report, const rmh_stats_t *stats);

/* Prints peak requested over peak registered bytes, the same in every locale. */
void report_efficiency(struct report *report);

/* NULL for a value that is not a failure. */
const char *report_failure_name(size_t status);

const char *report_kind_name(uint64_t kind);

#endif
