#include "alloc/blocks/trace.h"

#include "alloc/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAMP "# rmaheap trace, format "
#define BEFORE_STATE STAMP "2, "

/* The call comes last, so that a reader can tell half a row from a whole one. */
static const char HEADING[] = BEFORE_STATE "intact\ntime,block,size,alignment,call\n";
static const char BROKEN[] = "broken";

static atom_u64 numbered_traces;

static const char *error_text(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "unknown error";
}

static rmh_status_t refuse(rmh_status_t status, const char *path, const char *cause)
{
    error_print("cannot record to trace_path (RMH_TRACE_PATH) \"%.160s\": %s", path, cause);
    return status;
}

/* Writes the pattern to `trace->path` with %p, %n and %% replaced. False if it is too long. */
static bool expand_path(struct trace *trace, const char *pattern)
{
    size_t length = 0;
    for (const char *at = pattern; *at && length < sizeof trace->path; at++) {
        char *end = trace->path + length;
        size_t room = sizeof trace->path - length;
        if (at[0] == '%' && (at[1] == 'p' || at[1] == 'n')) {
            uint64_t number =
                *++at == 'p' ? (uint64_t)trace->process : atom_add(&numbered_traces, 1);
            length += (size_t)snprintf(end, room, "%" PRIu64, number);
        } else {
            at += at[0] == '%' && at[1] == '%';
            *end = *at;
            length++;
        }
    }
    return length < sizeof trace->path;
}

static bool is_empty_or_a_trace(int file)
{
    char start[sizeof STAMP] = "";
    return pread(file, start, sizeof start - 1, 0) == 0 || strcmp(start, STAMP) == 0;
}

static rmh_status_t lock_file(struct trace *trace)
{
    struct stat about;
    if (fstat(trace->file, &about) != 0 || !(S_ISREG(about.st_mode) || S_ISCHR(about.st_mode))) {
        /* A write would kill the process if a pipe's reader had gone, and would ruin a disk. */
        return refuse(RMH_ERR_INVALID, trace->path, "it is not a file; name one");
    }
    trace->regular = S_ISREG(about.st_mode);
    if (trace->regular && flock(trace->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return refuse(
            RMH_ERR_BUSY, trace->path,
            "another heap is recording there; put %p (process) and %n (heap) in the path");
    }
    if (trace->regular && !is_empty_or_a_trace(trace->file)) {
        return refuse(RMH_ERR_INVALID, trace->path,
                      "the file exists and is not a trace; remove it, or name another");
    }
    struct rlimit limit;
    bool limited = trace->regular && getrlimit(RLIMIT_FSIZE, &limit) == 0;
    trace->most_bytes = limited ? limit.rlim_cur : UINT64_MAX;
    return RMH_OK;
}

rmh_status_t trace_open(struct trace *trace, const char *pattern)
{
    expects(!trace->has_heading && !trace->provisional);
    trace->process = getpid();
    if (!expand_path(trace, pattern)) {
        return refuse(RMH_ERR_INVALID, pattern, error_text(ENAMETOOLONG));
    }
    /* No O_APPEND, which would move trace_stop()'s write. Linux keeps each write() whole. */
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    trace->file = open(trace->path, flags | O_EXCL, 0666);
    trace->provisional = trace->file >= 0;
    if (trace->file < 0 && errno == EEXIST) {
        trace->file = open(trace->path, flags, 0666);
    }
    if (trace->file < 0) {
        return refuse(RMH_ERR_INVALID, trace->path, error_text(errno));
    }
    rmh_status_t status = lock_file(trace);
    if (status != RMH_OK) {
        close(trace->file);
    }
    return status;
}

void trace_stop(struct trace *trace, int error)
{
    expects(error != 0);
    uint64_t none = 0;
    if (atom_cas(&trace->error, &none, (uint64_t)error) && trace->has_heading &&
        getpid() == trace->process) {
        /* Overwrite "intact" in the heading: the disk may have no room for another row. */
        syscall(SYS_pwrite64, trace->file, BROKEN, sizeof BROKEN - 1, sizeof BEFORE_STATE - 1);
    }
}

/* Appends the text with one write. Returns 0, or an errno. */
static int write_whole(struct trace *trace, const char *text, size_t length)
{
    expects(text[length - 1] == '\n');
    if (atom_add(&trace->bytes, length) + length > trace->most_bytes) {
        return EFBIG;
    }
    long written;
    do {
        /* Not write(), which is a cancellation point. */
        written = syscall(SYS_write, trace->file, text, length);
    } while (written < 0 && errno == EINTR);
    if (written < 0) {
        return errno;
    }
    return (size_t)written < length ? ENOSPC : 0;
}

static void append(struct trace *trace, const char *text, size_t length)
{
    if (atom_load(&trace->error, RELAXED) || getpid() != trace->process) {
        return;
    }
    int callers_errno = errno;
    int error = write_whole(trace, text, length);
    if (error) {
        trace_stop(trace, error);
    }
    errno = callers_errno;
}

void trace_start(struct trace *trace)
{
    trace->provisional = false;
    if (trace->regular && ftruncate(trace->file, 0) != 0) {
        trace_stop(trace, errno);
    }
    append(trace, HEADING, sizeof HEADING - 1);
    trace->has_heading = !atom_load(&trace->error, RELAXED);
}

void trace_row(struct trace *trace, uint64_t time, uint64_t block, size_t size, size_t alignment,
               const char *call)
{
    expects(!trace->provisional);
    expects(block != 0 && block <= time);
    char row[4 * sizeof "18446744073709551615" + sizeof "resize\n"];
    int length = snprintf(row, sizeof row, "%" PRIu64 ",%" PRIu64 ",%zu,%zu,%s\n", time, block,
                          size, alignment, call);
    append(trace, row, (size_t)length);
}

rmh_status_t trace_finish(struct trace *trace)
{
    if (getpid() != trace->process) {
        return RMH_OK;
    }
    /* Some file systems report a failed write only when a descriptor is closed. */
    int copy = fcntl(trace->file, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && syscall(SYS_close, copy) != 0) {
        trace_stop(trace, errno);
    }
    int error = (int)atom_load(&trace->error, RELAXED);
    if (error) {
        error_print("the heap is destroyed, but its trace \"%.160s\" is incomplete: %s",
                    trace->path, error_text(error));
        return RMH_ERR_IO;
    }
    return RMH_OK;
}

void trace_close(struct trace *trace)
{
    if (getpid() == trace->process) {
        if (trace->provisional) {
            unlink(trace->path);
        }
        flock(trace->file, LOCK_UN); /* Closing would leave the lock with a forked child. */
    }
    syscall(SYS_close, trace->file);
}
