/*
 * The engine: real threads, of which only one runs at a time.
 *
 * Before each atomic access, fence, lock, pause or read section, the running thread asks a policy
 * who goes next. The same answers give the same run.
 */
#ifndef SCHED_ENGINE_H
#define SCHED_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_THREADS = 6,
    MAX_STEPS = 400000,
    NO_THREAD = -1
};

enum step_kind {
    STEP_LOAD,
    STEP_STORE,
    STEP_ORDERING, /* a read-modify-write, or another step that empties the store buffer */
    STEP_PAUSE,
    STEP_HANDOVER, /* the thread has ended or is blocked, so another must run */
};

/* What the running thread is about to do. */
struct step {
    enum step_kind kind;
    int thread;
    unsigned runnable;   /* a bit for each thread */
    unsigned unfinished; /* threads that are still in a body that must never block */
    size_t buffered;     /* stores that other threads cannot see yet */
    const void *object;  /* NULL unless it is an atomic access */
    const void *site;    /* the code that makes it */
};

struct choice {
    int thread;
    size_t hold; /* on a switch: how many of the latest buffered stores stay unseen */
};

struct policy {
    struct choice (*choose)(struct policy *policy, size_t index, const struct step *step);
};

struct actor {
    void (*prepare)(void); /* optional; runs on the thread, before any body and unscheduled */
    void (*body)(void);
    bool may_block;
};

/* Runs the actors until their threads have ended, TLS destructors included. Returns the steps. */
size_t engine_run(const struct actor *actors, int count, struct policy *policy);

/* The calling thread's index, or NO_THREAD while it is not being scheduled. */
int engine_self(void);

/* A point where the policy may switch threads. Does nothing on a thread that is not scheduled. */
void engine_step(enum step_kind kind, const void *object, const void *site);

/* Lets others run until `ready` holds. */
void engine_block_until(bool (*ready)(int thread));

/* The first thread in `runnable` after `thread`, going round. */
int next_runnable(unsigned runnable, int thread);

/* What happens unless a policy knows better: carry on, but after a pause let the next one run. */
struct choice default_choice(const struct step *step);

#endif
