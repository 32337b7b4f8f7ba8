/* A text file as rows of trimmed cells, each row with the line it starts on. Blank rows vanish. */
#ifndef BENCH_REPLAY_ROWS_H
#define BENCH_REPLAY_ROWS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_CELLS = 64,
    CELL_BYTES = 80
};

typedef struct row {
    size_t line;
    size_t count;                      /* up to the last cell that is not empty */
    char cells[MAX_CELLS][CELL_BYTES]; /* a longer cell is cut, and ends in "..." */
} row_t;

/* Sets `text` to the file as UTF-8, for free(). Returns NULL, or why it cannot. */
const char *rows_load(const char *path, char **text);

/* Visits rows until `visit` returns false. Returns 0, or the line of a quote that never closes. */
size_t rows_visit(const char *text, char separator, bool (*visit)(void *, const row_t *),
                  void *context);

#endif
