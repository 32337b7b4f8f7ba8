/*
 * The model of the agreement test: one heap with random settings, the blocks that are live in it,
 * and the moves that the test makes on it.
 *
 * Every move leaves `model.blocks` equal to the heap's live blocks.
 */
#ifndef RMH_TEST_AGREEMENT_MODEL_H
#define RMH_TEST_AGREEMENT_MODEL_H

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/peers.h"
#include "support/random.h"

enum {
    BATCH_MAX = 48,
    PIECES_MAX = 16,
    PEERS = 2,
    TURNS_MAX = 8,          /* of a progress loop, for any one block or batch */
    VECTOR_TURNS_MAX = 256, /* each turn adds a pool, or halves the next that it asks for */
};

/* A vector if it has a `capacity`, a batch if its `count` is above 1, and otherwise a block. */
typedef struct request {
    size_t size;
    size_t alignment;
    unsigned flags;
    size_t count;
    size_t capacity;
    size_t min_piece;
} request_t;

extern random_t dice;

extern struct model {
    unsigned number;
    unsigned step;
    rmh_config_t config;
    fake_provider_t fake;
    rmh_heap_t *heap;
    blocks_t blocks;
    rmh_peer_t *peers[PEERS];
    request_t request; /* the latest that a move chose */
    request_t parked;  /* waits for the notice, unless its count is 0 */
    size_t pieces;     /* of the latest vector */
} model;

/* What the run has met, to show that the checks were not idle. */
extern struct seen {
    size_t answers[RMH_ERR_IO + 1];
    size_t searches[RMH_ERR_IO + 1]; /* the answers of rmh_find_victims */
    size_t notices;
    size_t waits_for_peers;
    size_t timeouts;
    size_t split_vectors;
    size_t victims;
    size_t uses_of_headroom;
} seen;

/* Unless `condition` holds, prints the settings and the request, and fails the test. */
#define expect(condition) ((condition) ? (void)0 : disagree(#condition, __FILE__, __LINE__))
void disagree(const char *condition, const char *file, int line);

bool one_in(size_t chances);
bool has_flag(uint64_t flag);
bool may_wait(request_t request);
bool provider_has_a_limit(void);
bool provider_refused(rmh_status_t status);
bool pools_wait_for_peers(void);
void peers_catch_up(void);

/* Whether the request's room depends on where the provider will put pools, which no call knows. */
bool depends_on_new_addresses(request_t request);

/* These three choose `model.request`, and return it. */
request_t random_request(size_t count);
request_t random_aligned_request(size_t count);
request_t random_vector(void);

/* Checks that the settings, and the state of the heap, allow this answer at all. */
void check_answer(request_t request, rmh_status_t status);

/* Makes the request once. Keeps a single block, and frees a batch or a vector again. */
rmh_status_t allocate(request_t request);

/*
 * Repeats the request, with maintenance and peers that answer, until its status is no longer
 * RMH_ERR_AGAIN. Returns that status, or the provider's where only rmh_maintain reports it.
 */
rmh_status_t see_through(request_t request);

/* The moves of blocks.c. */
void ask_then_allocate(void);
void ask_then_wait(void);
void ask_then_use_headroom(void);
void follow_the_advice_to_trim(void);
void reserve_then_allocate(void);
void allocate_a_batch(void);
void maintain(void);
void check_parked_sender(void);
rmh_event_fn on_event;

/* The move of vectors.c. */
void compare_a_vector_with_blocks(void);

/* The moves of eviction.c. */
void evict_then_allocate(void);
void compare_with_the_empty_heap(void);

#endif
