#include "rows.h"
#include "harness/fail.h"

#include <csv.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char TOO_LARGE[] = "the file is past the limit of 256 MiB";
static const char TOO_LONG[] = "the line is past the limit of 64 KiB; put each row on its own line";
static const char NOT_TEXT[] = "this is not a text file; save it as CSV";

typedef struct walk {
    row_t row;
    size_t column;
    bool open; /* a row has begun and not ended */
    bool stopped;
    bool (*visit)(void *, const row_t *);
    void *context;
} walk_t;

size_t rows_line_of(const char *text, const char *at)
{
    size_t line = 1;
    for (; text < at; text++) {
        line += text[0] == '\n' || (text[0] == '\r' && text[1] != '\n');
    }
    return line;
}

/* Stops at the first line that is too long. */
static const char *read_all(FILE *file, char **text, size_t *length)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0) {
        return strerror(errno);
    }
    if (status.st_size > MAX_FILE_BYTES) {
        return TOO_LARGE;
    }
    size_t room = (S_ISREG(status.st_mode) ? (size_t)status.st_size : MAX_FILE_BYTES) + 1;
    *text = calloc(room + 1, 1);
    if (*text == NULL) {
        fail("out of memory");
    }
    size_t line_bytes = 0;
    for (int byte; *length < room && (byte = getc_unlocked(file)) != EOF;) {
        (*text)[(*length)++] = (char)byte;
        line_bytes = byte == '\n' || byte == '\r' ? 0 : line_bytes + 1;
        if (line_bytes > MAX_LINE_BYTES) {
            return TOO_LONG;
        }
    }
    if (ferror(file)) {
        return strerror(errno);
    }
    return *length > MAX_FILE_BYTES ? TOO_LARGE : NULL;
}

/* Only ASCII carries meaning here, so any other UTF-16 unit becomes a question mark. */
static size_t drop_byte_order_mark(char *text, size_t length)
{
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) {
        memmove(text, text + 3, length - 3);
        return length - 3;
    }
    bool big = strncmp(text, "\xFE\xFF", 2) == 0;
    if (!big && strncmp(text, "\xFF\xFE", 2) != 0) {
        return length;
    }
    size_t kept = 0;
    for (size_t at = 2; at + 1 < length; at += 2) {
        text[kept++] = (char)(text[at + !big] == 0 ? text[at + big] : '?');
    }
    return kept;
}

const char *rows_load(const char *path, char **text, size_t *line)
{
    *text = NULL;
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        return strerror(errno);
    }
    size_t length = 0;
    const char *cause = read_all(file, text, &length);
    fclose(file);
    if ((cause != NULL && cause != TOO_LONG) || *text == NULL) {
        return cause;
    }
    length = drop_byte_order_mark(*text, length);
    (*text)[length] = '\0';
    if (strlen(*text) != length) {
        return NOT_TEXT;
    }
    if (cause != NULL) {
        *line = rows_line_of(*text, *text + length);
    }
    return cause;
}

static void end_cell(void *data, size_t length, void *context)
{
    walk_t *walk = context;
    const char *text = data;
    for (; length > 0 && (text[0] == ' ' || text[0] == '\t'); length--) {
        text++;
    }
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t')) {
        length--;
    }
    if (walk->column == MAX_CELLS) {
        return;
    }
    bool cut = length >= CELL_BYTES;
    snprintf(walk->row.cells[walk->column++], CELL_BYTES, "%.*s%s",
             cut ? CELL_BYTES - 4 : (int)length, length > 0 ? text : "", cut ? "..." : "");
    if (length > 0) {
        walk->row.count = walk->column;
    }
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    walk_t *walk = context;
    if (walk->row.count > 0 && !walk->stopped) {
        walk->stopped = !walk->visit(walk->context, &walk->row);
    }
    walk->row.count = 0;
    walk->column = 0;
    walk->open = false;
}

static int is_space(unsigned char character)
{
    return character == ' ';
}

size_t rows_visit(const char *text, char separator, bool (*visit)(void *, const row_t *),
                  void *context)
{
    walk_t walk = {.visit = visit, .context = context};
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser, 1 << 20);
    const char *row_start = text;
    for (size_t line = 1; *text != '\0' && !walk.stopped; line++) {
        size_t length = strcspn(text, "\r\n");
        if (!walk.open) {
            walk.row.line = line;
            row_start = text;
        } else if (text - row_start > MAX_LINE_BYTES) {
            break;
        }
        walk.open = true;
        if (csv_parse(&parser, text, length, end_cell, end_row, &walk) != length ||
            csv_parse(&parser, "\n", 1, end_cell, end_row, &walk) != 1) {
            fail("cannot parse CSV: %s", csv_strerror(csv_error(&parser)));
        }
        text += length;
        text += text[0] == '\r';
        text += text[0] == '\n';
    }
    csv_free(&parser);
    return walk.open ? walk.row.line : 0;
}
