#include "input.h"
#include "harness/fail.h"
#include "layout.h"
#include "number.h"
#include "rows.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double NEGLIGIBLE = 1e-6;
static const char *const roles[ROLES] = {"size", "rate", "live", "lower", "upper"};

typedef struct totals {
    double rate, live, bytes;
} totals_t;

typedef struct reader {
    const char *path;
    input_t *input;
    layout_t layout;
    size_t room;
    char mark;            /* the decimal mark in use */
    bool mark_is_proven;  /* some number could be read in no other way */
    size_t doubtful_line; /* the first with a number like 1,234 */
    char doubtful[CELL_BYTES];
    size_t oversize_line;
    totals_t kept, dropped;
} reader_t;

/* Returns false. Line 0 stands for the whole file. */
__attribute__((format(printf, 3, 4))) static bool reject(reader_t *reader, size_t line,
                                                         const char *format, ...)
{
    char cause[256];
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

static bool read_entry(reader_t *reader, const row_t *row, entry_t *entry)
{
    if (!read_whole(reader, row, ROLE_SIZE, &entry->size)) {
        return false;
    }
    if (entry->size == 0) {
        return reject_cell(reader, row, ROLE_SIZE, "must be at least 1");
    }
    if (!reader->layout.is_trace) {
        return read_weight(reader, row, ROLE_RATE, &entry->rate) &&
               read_weight(reader, row, ROLE_LIVE, &entry->live);
    }
    if (entry->size > MAX_BLOCK_BYTES) {
        return reject_cell(reader, row, ROLE_SIZE, "is past the limit of 1 GiB");
    }
    return read_whole(reader, row, ROLE_LOWER, &entry->lower) &&
           read_whole(reader, row, ROLE_UPPER, &entry->upper) &&
           (entry->lower <= entry->upper ||
            reject_cell(reader, row, ROLE_UPPER, "is before lower"));
}

static void keep(reader_t *reader, const entry_t *entry)
{
    input_t *input = reader->input;
    if (input->count == reader->room) {
        reader->room = 2 * reader->room + 1024;
        entry_t *grown = realloc(input->entries, reader->room * sizeof *entry);
        if (grown == NULL) {
            fail("out of memory");
        }
        input->entries = grown;
    }
    input->entries[input->count++] = *entry;
}

static bool is_total(const row_t *row)
{
    const char *label = row->cells[0];
    return strcasecmp(label, "total") == 0 || strcasecmp(label, "totals") == 0 ||
           strcasecmp(label, "grand total") == 0 || strcasecmp(label, "sum") == 0;
}

/* Such a row is never skipped: it might say that the sizes are not in bytes. */
static const char *why_not_data(const reader_t *reader, const row_t *row)
{
    if (is_total(row)) {
        return "this looks like a row of totals; remove it";
    }
    for (role_t role = 0; role < ROLES; role++) {
        if (reader->layout.columns[role] != 0 && number_begins(cell(reader, row, role))) {
            return NULL;
        }
    }
    if (layout_is_header(row)) {
        return "this is a second header; remove it";
    }
    return reader->input->count + reader->input->left_out == 0
               ? "this looks like a row of units or dashes; remove it, and give sizes in bytes"
               : "this row has no numbers; remove it, or start it with '# '";
}

static bool take_row(void *context, const row_t *row)
{
    reader_t *reader = context;
    const layout_t *layout = &reader->layout;
    bool is_comment = row_is_comment(row) && row->count < layout->width;
    if (row->line < layout->line + layout->has_header || is_comment) {
        return true;
    }
    const char *cause = why_not_data(reader, row);
    if (cause != NULL) {
        return reject(reader, row->line, "%s", cause);
    }
    if (row->count > layout->width) {
        return reject(reader, row->line, "%zu cells, where line %zu has %zu", row->count,
                      layout->line, layout->width);
    }
    if (reader->input->count == MAX_ENTRIES) {
        return reject(reader, row->line, "past the limit of %d rows", MAX_ENTRIES);
    }
    entry_t entry = {0};
    if (!read_entry(reader, row, &entry)) {
        return false;
    }
    totals_t *totals = entry.size > MAX_BLOCK_BYTES ? &reader->dropped : &reader->kept;
    totals->rate += entry.rate;
    totals->live += entry.live;
    totals->bytes += entry.live * (double)entry.size;
    if (totals == &reader->kept) {
        keep(reader, &entry);
    } else if (reader->input->left_out++ == 0) {
        reader->oversize_line = row->line;
    }
    return true;
}

static bool check_weights(reader_t *reader)
{
    totals_t kept = reader->kept;
    totals_t dropped = reader->dropped;
    if (reader->doubtful_line != 0 && !reader->mark_is_proven) {
        return reject(reader, reader->doubtful_line,
                      "'%s' is ambiguous; drop a thousands separator, or add a 0 to a fraction",
                      reader->doubtful);
    }
    if (dropped.rate > NEGLIGIBLE * kept.rate || dropped.live > NEGLIGIBLE * kept.live) {
        return reject(reader, reader->oversize_line,
                      "sizes past the limit of 1 GiB are more than a millionth of the blocks");
    }
    if (kept.rate == 0 || kept.live == 0) {
        return reject(reader, reader->layout.line, "a column of weights has nothing above 0");
    }
    reader->input->left_out_share = dropped.bytes / (dropped.bytes + kept.bytes);
    return true;
}

static bool check_format(reader_t *reader, const char *text)
{
    static const char stamp[] = "# rmaheap trace";
    text += strspn(text, " \"\r\n");
    if (strncasecmp(text, stamp, sizeof stamp - 1) != 0) {
        return true;
    }
    unsigned long format = strtoul(text + strcspn(text, "0123456789\r\n"), NULL, 10);
    return format == 1 ||
           reject(reader, 1, "this is trace format %lu, and this rmh-bench reads format 1", format);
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
    size_t open_line = rows_visit(text, reader->layout.separator, take_row, reader);
    if (open_line != 0) {
        return reject(reader, open_line, "a quote is never closed");
    }
    if (input->error[0] != '\0') {
        return false;
    }
    if (input->count + input->left_out == 0) {
        return reject(reader, reader->layout.line, "no rows follow the header");
    }
    return input->is_trace || check_weights(reader);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare(const void *left, const void *right)
{
    const entry_t *a = left;
    const entry_t *b = right;
    return 16 * ORDER(a->lower, b->lower) + 8 * ORDER(a->upper, b->upper) +
           4 * ORDER(a->size, b->size) + 2 * ORDER(a->rate, b->rate) + ORDER(a->live, b->live);
}

bool input_read(const char *path, input_t *input)
{
    *input = (input_t){0};
    reader_t reader = {.path = path, .input = input};
    char *text;
    const char *cause = rows_load(path, &text);
    bool good = cause == NULL ? parse(&reader, text) : reject(&reader, 0, "%s", cause);
    free(text);
    if (good && input->entries != NULL) {
        qsort(input->entries, input->count, sizeof *input->entries, compare);
    }
    return good;
}
