#include "layout.h"
#include "number.h"
#include "rows.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    ROWS_SEARCHED = 50
};

static const char *const names[ROLES] = {
    [ROLE_SIZE] = " size bytes sizebytes sizeinbytes blocksize ",
    [ROLE_RATE] = " rate weight count frequency probability allocations ",
    [ROLE_LIVE] = " live livecount ",
    [ROLE_LOWER] = " lower start ",
    [ROLE_UPPER] = " upper end ",
    [ROLE_ALIGNMENT] = " alignment align alignmentbytes ",
    [ROLE_TIME] = " time ",
    [ROLE_BLOCK] = " block ",
    [ROLE_CALL] = " call ",
};

#define UNKNOWN                                                                                    \
    "expected the columns size,rate[,live], id,lower,upper,size or time,block,size,alignment,call"

typedef struct search {
    layout_t found;
    size_t rows;
    size_t suspect_line; /* the first that is more than a title, yet neither header nor numbers */
} search_t;

/* Compares letters alone, so that "Size (bytes)" is "sizebytes". */
static bool is_named(const char *cell, role_t role)
{
    char word[CELL_BYTES + 2] = " ";
    size_t length = 1;
    for (; *cell != '\0'; cell++) {
        if (isalnum((unsigned char)*cell)) {
            word[length++] = (char)tolower((unsigned char)*cell);
        }
    }
    word[length] = ' ';
    return strstr(names[role], word) != NULL;
}

static bool read_header(layout_t *layout, const row_t *row)
{
    layout_t header = {.has_header = true, .line = row->line, .width = row->count};
    for (size_t i = 0; i < row->count; i++) {
        for (role_t role = 0; role < ROLES; role++) {
            if (is_named(row->cells[i], role)) {
                header.fault = header.columns[role] ? "two columns mean the same" : header.fault;
                header.columns[role] = i + 1;
            }
        }
    }
    const size_t *has = header.columns;
    bool has_lifetimes = has[ROLE_LOWER] && has[ROLE_UPPER];
    header.has_calls = !has_lifetimes && has[ROLE_TIME] && has[ROLE_BLOCK] && has[ROLE_CALL];
    header.is_trace = has_lifetimes || header.has_calls;
    if (!has[ROLE_SIZE] || !(header.is_trace || has[ROLE_RATE] || has[ROLE_LIVE])) {
        return false;
    }
    *layout = header;
    return true;
}

static size_t count_numbers(const row_t *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->count; i++) {
        real_t real;
        count += number_real(row->cells[i], &real) == NULL;
    }
    return count;
}

static layout_t read_shape(const row_t *row)
{
    layout_t layout = {.line = row->line, .width = row->count, .is_trace = row->count == 4};
    if (layout.is_trace) {
        layout.columns[ROLE_LOWER] = 2;
        layout.columns[ROLE_UPPER] = 3;
        layout.columns[ROLE_SIZE] = 4;
    } else {
        layout.columns[ROLE_SIZE] = 1;
        layout.columns[ROLE_RATE] = 2;
        layout.columns[ROLE_LIVE] = row->count == 3 ? 3 : 0;
    }
    layout.fault = row->count > 4 ? UNKNOWN : NULL;
    return layout;
}

static bool consider(void *context, const row_t *row)
{
    search_t *search = context;
    if (read_header(&search->found, row)) {
        return false;
    }
    if (search->found.line == 0 && row->count >= 2 && !row_is_comment(row)) {
        if (2 * count_numbers(row) >= row->count && isdigit((unsigned char)row->cells[0][0])) {
            search->found = read_shape(row);
        } else if (search->suspect_line == 0) {
            search->suspect_line = row->line;
        }
    }
    return ++search->rows < ROWS_SEARCHED;
}

static bool is_better(const layout_t *layout, const layout_t *best)
{
    if (layout->has_header != best->has_header) {
        return layout->has_header;
    }
    return layout->line != 0 && best->line == 0;
}

layout_t layout_find(const char *text)
{
    layout_t best = {0};
    /* The comma is last, because it may also be a decimal mark. */
    for (const char *separator = "\t;|,"; *separator != '\0'; separator++) {
        search_t search = {0};
        rows_visit(text, *separator, consider, &search);
        search.found.separator = *separator;
        if (search.found.line != 0 && !search.found.has_header && search.suspect_line != 0) {
            search.found.line = search.suspect_line;
            search.found.fault = UNKNOWN ", and this row is neither such a header nor all numbers";
        }
        if (is_better(&search.found, &best)) {
            best = search.found;
        }
    }
    return best.line != 0 ? best : (layout_t){.line = 1, .fault = UNKNOWN};
}
