/* A text file as rows of trimmed cells, each row with the line it starts on. Blank rows vanish. */
#ifndef BENCH_REPLAY_ROWS_H
#define BENCH_REPLAY_ROWS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_LINE_BYTES = 64 << 10,
    MAX_CELLS = 64,
    CELL_BYTES = 80
};

typedef struct row {
    size_t line;
    size_t count;                      /* up to the last cell that is not empty */
    char cells[MAX_CELLS][CELL_BYTES]; /* a longer cell is cut, and ends in "..." */
} row_t;

/* A comment starts with "# ", so that a spreadsheet's #N/A is not taken for one. */
static inline bool row_is_comment(const row_t *row)
{
    return row->cells[0][0] == '#' && (row->cells[0][1] == ' ' || row->count == 1);
}

/*
 * Sets `text` to the file as UTF-8, for free(). Returns NULL, or why it cannot, and then sets
 * `line` if one line is the cause.
 */
const char *rows_load(const char *path, char **text, size_t *line);

/* The number of the line that `at` is in. */
size_t rows_line_of(const char *text, const char *at);

/*
 * Visits rows until `visit` returns false. Returns 0, or the line of a quote that does not close
 * within MAX_LINE_BYTES.
 */
size_t rows_visit(const char *text, char separator, bool (*visit)(void *, const row_t *),
                  void *context);

#endif
