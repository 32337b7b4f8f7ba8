/*
 * UCX prints its errors on standard output. While this thread is in one of the heap's UCX calls
 * they are held back instead, since the heap may recover, and reports the failure itself if not.
 * Setting UCX_LOG_LEVEL or UCX_LOG_FILE asks for them, and turns this off.
 */
#ifndef ALLOC_UCX_LOG_H
#define ALLOC_UCX_LOG_H

struct ucx_log {
    char first[128]; /* the first message held back, or empty */
    struct ucx_log *outer;
};

/* This thread's UCX messages are held back from the first call to the second. Pairs may nest. */
void ucx_log_hold(struct ucx_log *log);
void ucx_log_resume(void);

#endif
