#include "input.h"
#include "calls.h"
#include "harness/fail.h"
#include "layout.h"
#include "number.h"
#include "rows.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A histogram's sizes over this are left out if all of them together are negligible. */
static const uint64_t OUTLIER_BYTES = 1 << 30;
static const double NEGLIGIBLE = 1e-6;
static const char *const roles[ROLES] = {"size",      "rate", "live",  "lower", "upper",
                                         "alignment", "time", "block", "call"};

typedef struct totals {
    double rate, live, bytes;
} totals_t;

typedef struct reader {
    const char *path;
    input_t *input;
    layout_t layout;
    size_t rows, room;
    recorded_call_t *calls; /* one for each row, if the layout has calls */
    size_t unended_line;    /* the last, if no line break follows it */
    char mark;              /* the decimal mark in use */
    bool mark_is_proven;    /* some number could be read in no other way */
    size_t doubtful_line;   /* the first with a number like 1,234 */
    char doubtful[CELL_BYTES];
    size_t oversize_line; /* the first past MAX_BLOCK_BYTES, in a histogram */
    totals_t usual, outliers;
} reader_t;

/* Returns false. Line 0 stands for the whole file. */
__attribute__((format(printf, 3, 4))) static bool reject(reader_t *reader, size_t line,
                                                         const char *format, ...)
{
    char cause[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    for (char *at = cause; *at != '\0'; at++) {
        *at = (char)(iscntrl((unsigned char)*at) ? '?' : *at);
    }
    char place[32] = "";
    if (line != 0) {
        snprintf(place, sizeof place, ":%zu", line);
    }
    snprintf(reader->input->error, sizeof reader->input->error, "%s%s: %s", reader->path, place,
             cause);
    return false;
}

static const char *cell(const reader_t *reader, const row_t *row, role_t role)
{
    size_t column = reader->layout.columns[role];
    return column <= row->count ? row->cells[column - 1] : "";
}

static bool reject_cell(reader_t *reader, const row_t *row, role_t role, const char *cause)
{
    const char *text = cell(reader, row, role);
    return text[0] == '\0' ? reject(reader, row->line, "%s is missing", roles[role])
                           : reject(reader, row->line, "%s '%s' %s", roles[role], text, cause);
}

static bool read_whole(reader_t *reader, const row_t *row, role_t role, uint64_t *value)
{
    const char *cause = number_whole(cell(reader, row, role), value);
    return cause == NULL || reject_cell(reader, row, role, cause);
}

static bool read_weight(reader_t *reader, const row_t *row, role_t role, double *value)
{
    if (reader->layout.columns[role] == 0) {
        role = role == ROLE_RATE ? ROLE_LIVE : ROLE_RATE;
    }
    real_t real;
    const char *cause = number_real(cell(reader, row, role), &real);
    if (cause != NULL) {
        return reject_cell(reader, row, role, cause);
    }
    *value = real.value;
    if (real.mark == '\0') {
        return true;
    }
    if (reader->mark != '\0' && reader->mark != real.mark) {
        return reject_cell(reader, row, role, "is ambiguous: the file mixes '.' and ','");
    }
    reader->mark = real.mark;
    reader->mark_is_proven |=
        !real.doubtful || (real.mark == '.' && reader->layout.separator == ',');
    if (real.doubtful && reader->doubtful_line == 0) {
        reader->doubtful_line = row->line;
        snprintf(reader->doubtful, sizeof reader->doubtful, "%s", cell(reader, row, role));
    }
    return true;
}

static bool read_size(reader_t *reader, const row_t *row, uint64_t *size)
{
    return read_whole(reader, row, ROLE_SIZE, size) &&
           (*size != 0 || reject_cell(reader, row, ROLE_SIZE, "must be at least 1"));
}

/* A trace's block. Its alignment is optional. */
static bool read_block(reader_t *reader, const row_t *row, uint64_t *size, uint64_t *alignment)
{
    bool is_aligned =
        reader->layout.columns[ROLE_ALIGNMENT] != 0 && cell(reader, row, ROLE_ALIGNMENT)[0] != '\0';
    if (!read_size(reader, row, size) ||
        (is_aligned && !read_whole(reader, row, ROLE_ALIGNMENT, alignment))) {
        return false;
    }
    if (*size > MAX_BLOCK_BYTES || *alignment > MAX_BLOCK_BYTES) {
        return reject_cell(reader, row, *size > MAX_BLOCK_BYTES ? ROLE_SIZE : ROLE_ALIGNMENT,
                           "must be under " BLOCK_LIMIT);
    }
    return (*alignment & (*alignment - 1)) == 0 ||
           reject_cell(reader, row, ROLE_ALIGNMENT, "must be a power of two, or 0");
}

/* Returns `items`, with room for one more row. */
static void *make_room(reader_t *reader, void *items, size_t item_bytes)
{
    if (reader->rows == reader->room) {
        reader->room = 2 * reader->room + 1024;
        items = realloc(items, reader->room * item_bytes);
        if (items == NULL) {
            fail("out of memory");
        }
    }
    return items;
}

static void keep(reader_t *reader, const entry_t *entry)
{
    input_t *input = reader->input;
    input->entries = make_room(reader, input->entries, sizeof *entry);
    input->entries[reader->rows++] = *entry;
    input->count = reader->rows;
}

static bool take_call(reader_t *reader, const row_t *row)
{
    recorded_call_t call = {.line = (uint32_t)row->line,
                            .verb = verb_named(cell(reader, row, ROLE_CALL))};
    if (call.verb == VERBS) {
        return reject_cell(reader, row, ROLE_CALL, "is not alloc, resize or free");
    }
    if (!read_whole(reader, row, ROLE_TIME, &call.time) ||
        !read_whole(reader, row, ROLE_BLOCK, &call.block) ||
        (call.verb != VERB_FREE && !read_block(reader, row, &call.size, &call.alignment))) {
        return false;
    }
    reader->calls = make_room(reader, reader->calls, sizeof call);
    reader->calls[reader->rows++] = call;
    return true;
}

static bool take_lifetime(reader_t *reader, const row_t *row)
{
    entry_t entry = {0};
    if (!read_block(reader, row, &entry.size, &entry.alignment) ||
        !read_whole(reader, row, ROLE_LOWER, &entry.lower) ||
        !read_whole(reader, row, ROLE_UPPER, &entry.upper)) {
        return false;
    }
    keep(reader, &entry);
    return entry.lower <= entry.upper || reject_cell(reader, row, ROLE_UPPER, "is before lower");
}

static bool take_weights(reader_t *reader, const row_t *row)
{
    entry_t entry = {0};
    if (!read_size(reader, row, &entry.size) || !read_weight(reader, row, ROLE_RATE, &entry.rate) ||
        !read_weight(reader, row, ROLE_LIVE, &entry.live)) {
        return false;
    }
    keep(reader, &entry);
    totals_t *totals = entry.size > OUTLIER_BYTES ? &reader->outliers : &reader->usual;
    totals->rate += entry.rate;
    totals->live += entry.live;
    totals->bytes += entry.live * (double)entry.size;
    if (entry.size > MAX_BLOCK_BYTES && reader->oversize_line == 0) {
        reader->oversize_line = row->line;
    }
    return true;
}

/* A row of totals has numbers too, and only its label tells it from a block with an id. */
static bool is_data(const reader_t *reader, const row_t *row)
{
    const char *label = row->cells[0];
    bool has_number = false;
    for (role_t role = 0; role < ROLES; role++) {
        has_number |= reader->layout.columns[role] != 0 && number_begins(cell(reader, row, role));
    }
    return has_number && strcasecmp(label, "total") != 0 && strcasecmp(label, "totals") != 0 &&
           strcasecmp(label, "grand total") != 0 && strcasecmp(label, "sum") != 0;
}

static bool take_row(void *context, const row_t *row)
{
    reader_t *reader = context;
    const layout_t *layout = &reader->layout;
    bool is_comment = row_is_comment(row) && row->count < layout->width;
    if (row->line < layout->line + layout->has_header || is_comment) {
        return true;
    }
    if (layout->has_calls && row->line == reader->unended_line &&
        verb_named(cell(reader, row, ROLE_CALL)) == VERBS) {
        if (!reader->input->is_broken) {
            reader->input->warning = "the trace ends in the middle of a row, so it is incomplete "
                                     "unless its program was killed just then";
        }
        return true;
    }
    /* Such a row is never skipped: it might say that the sizes are not in bytes. */
    if (!is_data(reader, row)) {
        return reject(reader, row->line,
                      "this row is not data; remove it, and give sizes in bytes");
    }
    if (row->count > layout->width) {
        return reject(reader, row->line, "%zu cells, where line %zu has %zu", row->count,
                      layout->line, layout->width);
    }
    if (reader->rows == MAX_ROWS) {
        return reject(reader, row->line, "past the limit of %d rows", MAX_ROWS);
    }
    if (layout->has_calls) {
        return take_call(reader, row);
    }
    return layout->is_trace ? take_lifetime(reader, row) : take_weights(reader, row);
}

static void leave_out_outliers(input_t *input)
{
    size_t kept = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (input->entries[i].size <= OUTLIER_BYTES) {
            input->entries[kept++] = input->entries[i];
        }
    }
    input->left_out = input->count - kept;
    input->count = kept;
}

static bool check_weights(reader_t *reader)
{
    totals_t usual = reader->usual;
    totals_t outliers = reader->outliers;
    if (reader->doubtful_line != 0 && !reader->mark_is_proven) {
        return reject(reader, reader->doubtful_line,
                      "'%s' is ambiguous; drop a thousands separator, or add a 0 to a fraction",
                      reader->doubtful);
    }
    if (usual.rate + outliers.rate == 0 || usual.live + outliers.live == 0) {
        return reject(reader, reader->layout.line, "a column of weights has nothing above 0");
    }
    if (outliers.rate <= NEGLIGIBLE * usual.rate && outliers.live <= NEGLIGIBLE * usual.live) {
        leave_out_outliers(reader->input);
        reader->input->left_out_share = outliers.bytes / (outliers.bytes + usual.bytes);
        return true;
    }
    return reader->oversize_line == 0 ||
           reject(reader, reader->oversize_line, "the size must be under " BLOCK_LIMIT);
}

/* Reads the line that a recording starts with, if the file has one. */
static bool check_format(reader_t *reader, const char *text)
{
    const char *stamp = strcasestr(text, "# rmaheap trace");
    if (stamp == NULL) {
        return true;
    }
    char line[CELL_BYTES];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(stamp, "\r\n"), stamp);
    unsigned long format = strtoul(line + strcspn(line, "0123456789"), NULL, 10);
    input_t *input = reader->input;
    if (format == 1) {
        input->warning = "the trace may be incomplete, and a cap from it too small: format 1 has "
                         "no alignments, and unless the program destroyed its heap, none of the "
                         "blocks that it never freed; record it again with rmaheap 0.3 or later";
    } else if (format != 2) {
        return reject(reader, rows_line_of(text, stamp),
                      "this is trace format %lu, and this rmh-bench reads formats 1 and 2", format);
    } else if (strcasestr(line, "broken") != NULL) {
        input->is_broken = true;
        input->warning = "the trace is incomplete: its recording failed part of the way, as on a "
                         "full disk; record it again";
    }
    return true;
}

static bool parse(reader_t *reader, const char *text)
{
    if (!check_format(reader, text)) {
        return false;
    }
    char first = text[strspn(text, " \t\r\n")];
    if (first == '\0') {
        return reject(reader, 0, "the file is empty");
    }
    reader->layout = layout_find(text);
    if (!reader->layout.has_header && first == '{') {
        return reject(reader, 0, "this is JSON; convert it to CSV with rmh-bench-import");
    }
    if (reader->layout.fault != NULL) {
        return reject(reader, reader->layout.line, "%s", reader->layout.fault);
    }
    input_t *input = reader->input;
    input->is_trace = reader->layout.is_trace;
    const char *end = text + strlen(text);
    reader->unended_line = end[-1] == '\n' || end[-1] == '\r' ? 0 : rows_line_of(text, end);
    size_t open_line = rows_visit(text, reader->layout.separator, take_row, reader);
    if (open_line != 0) {
        return reject(reader, open_line, "a quote is never closed");
    }
    if (input->error[0] != '\0') {
        return false;
    }
    if (reader->rows == 0) {
        return reject(reader, reader->layout.line, "no rows follow the header");
    }
    if (reader->layout.has_calls) {
        size_t line = 0;
        const char *cause = calls_pair(reader->calls, reader->rows, input, &line);
        return cause == NULL || reject(reader, line, "%s", cause);
    }
    return input->is_trace || check_weights(reader);
}

static int compare(const void *left, const void *right)
{
    const entry_t *a = left;
    const entry_t *b = right;
    return 32 * ORDER(a->lower, b->lower) + 16 * ORDER(a->upper, b->upper) +
           8 * ORDER(a->size, b->size) + 4 * ORDER(a->alignment, b->alignment) +
           2 * ORDER(a->rate, b->rate) + ORDER(a->live, b->live);
}

bool input_read(const char *path, input_t *input)
{
    *input = (input_t){0};
    reader_t reader = {.path = path, .input = input};
    char *text;
    size_t line = 0;
    const char *cause = rows_load(path, &text, &line);
    bool good = cause == NULL ? parse(&reader, text) : reject(&reader, line, "%s", cause);
    free(reader.calls);
    free(text);
    if (good && input->entries != NULL) {
        qsort(input->entries, input->count, sizeof *input->entries, compare);
    }
    return good;
}
