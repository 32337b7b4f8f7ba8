/* Numbers in a CSV cell. One that could be read in two ways is never given either value. */
#ifndef BENCH_REPLAY_NUMBER_H
#define BENCH_REPLAY_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct real {
    double value;
    char mark;     /* the decimal mark: '.', ',' or none */
    bool doubtful; /* as in 1,234, the mark might group thousands instead */
} real_t;

/* Whether the text is meant as a number, well formed or not. The unit 1/s is not. */
bool number_begins(const char *text);

/* Each returns NULL, or what is wrong with the text. Neither takes a negative number. */
const char *number_whole(const char *text, uint64_t *value);
const char *number_real(const char *text, real_t *real);

#endif
