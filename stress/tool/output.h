/*
 * Keeps UCX's logs out of the results. UCX writes to descriptor 1 even before main() and after it,
 * so that descriptor leads to standard error from the moment that the program is loaded.
 */
#ifndef STRESS_OUTPUT_H
#define STRESS_OUTPUT_H

/* Points `stdout` at the real standard output. */
void output_claim(void);

/* Points it back at descriptor 1, for a process that calls UCX. */
void output_give_up(void);

#endif
