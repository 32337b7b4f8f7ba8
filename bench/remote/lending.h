/*
 * Lending: one design for blocks that a peer frees, behind the calls that the collection benchmark
 * makes. A process runs one design, so each keeps its state in statics.
 */
#ifndef BENCH_LENDING_H
#define BENCH_LENDING_H

#include <stddef.h>

enum {
    LENDING_BATCH = 64,
    LENDING_BLOCK_BYTES = 64
};

typedef struct lending {
    const char *name;
    /* Allocates `live` blocks that stay until `close`. */
    void (*open)(size_t live);
    void (*close)(void);

    /* The owner allocates, touches and lends a batch. */
    void (*lend)(void);
    /* The peer frees that batch. */
    void (*give_back)(void);
    /* The owner collects now, or only if the design would by itself. */
    void (*collect)(void);
    void (*collect_if_due)(void);

    size_t (*registered_bytes)(void);
} lending_t;

extern const lending_t lending_rmaheap;
extern const lending_t lending_owner_collected;

#endif
