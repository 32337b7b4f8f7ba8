/* Standard output for results, as in support/stdout.h. A result that is lost fails the run. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

/* Call once, when this process will make no more UCX calls. */
void output_claim(void);

#endif
