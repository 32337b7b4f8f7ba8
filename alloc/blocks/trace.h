/*
 * Trace: the file of allocations, resizes and frees that rmh-bench replays.
 *
 * Each row is one write, made before its call returns, so threads share no buffer and a crash
 * loses no call that returned. One heap at a time holds the file's lock, and only the process that
 * opened the file ever changes it. The first failure ends the recording: the first line then says
 * "broken" in place of "intact", and trace_finish() reports it.
 */
#ifndef ALLOC_TRACE_H
#define ALLOC_TRACE_H

#include "atomics/sync.h"

#include <limits.h>
#include <rmaheap.h>
#include <sys/types.h>

struct trace {
    int file;
    pid_t process; /* that opened the file */
    bool regular;
    bool provisional; /* made by trace_open(), and not yet started */
    bool has_heading;
    uint64_t most_bytes; /* RLIMIT_FSIZE, past which a write would kill the process */
    atom_u64 bytes;
    atom_u64 error; /* an errno */
    char path[PATH_MAX];
};

/*
 * `trace` starts zeroed. Leaves the file's contents alone, and refuses a file that holds anything
 * but a trace. `pattern` may hold %p, %n and %%.
 */
rmh_status_t trace_open(struct trace *trace, const char *pattern);

/* Empties the file and writes the heading. */
void trace_start(struct trace *trace);

/* `block` is the time of the block's allocation. */
void trace_row(struct trace *trace, uint64_t time, uint64_t block, size_t size, size_t alignment,
               const char *call);
void trace_stop(struct trace *trace, int error);

/* RMH_ERR_IO if a row was lost. No row may follow. */
rmh_status_t trace_finish(struct trace *trace);

/* A trace that never started leaves nothing behind. */
void trace_close(struct trace *trace);

#endif
