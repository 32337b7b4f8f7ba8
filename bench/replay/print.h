/* What replay prints. The file's name stays text in every form. */
#ifndef BENCH_REPLAY_PRINT_H
#define BENCH_REPLAY_PRINT_H

#include "race.h"

/* Depends on the file's values alone, not on its name or spelling. */
void print_input(const race_t *race);
void print_table(const race_t *race);
void print_json(const race_t *race);

#endif
