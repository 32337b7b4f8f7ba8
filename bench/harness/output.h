/*
 * Standard output holds results and nothing else.
 *
 * UCX logs there, even while it loads and unloads. So standard output leads to
 * standard error from before any library starts until output_claim(), and again at exit.
 */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

/* Call once, when this process will make no more UCX calls. */
void output_claim(void);

#endif
