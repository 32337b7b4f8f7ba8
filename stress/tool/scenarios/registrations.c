/*
 * Lists of registrations that fail and stall, under growth, trim, recycling, adoption and loans.
 *
 * Each worker is also a peer of the heap, on a transport that writes through the registrars' keys.
 */
#include "../shelf.h"
#include "../subject.h"

#include <rmaheap_remote.h>

enum {
    MAX_RANGES = 4,
    MAX_LOANS = 8,
    TURNS_PER_PEER = 12,
};

typedef struct borrower {
    worker_t *worker;
    uint64_t chosen;     /* the registrations whose keys it is sent */
    size_t registration; /* the one of them that its frees go by */
    rmh_peer_t *peer;
    rmh_remote_t *remote;
    held_t loans[MAX_LOANS];
    rmh_descriptor_t descriptors[MAX_LOANS];
} borrower_t;

static void configure(round_t *round, uint64_t *random)
{
    round->registrations =
        random_below(random, 8) == 0 ? RMH_REGISTRATIONS_MAX : 2 + random_below(random, 5);
    round->takes_events = true;
    round->max_size = 16 * KIB << random_below(random, 6);
    round->config.max_pool_bytes = 4 * round->max_size + 256 * KIB;
    round->config.max_bytes = random_below(random, 2) ? 4 * MIB : 0;
    round->config.flags = random_below(random, 2) ? RMH_RECYCLE_POOLS : 0;
    round->config.start_threads = random_below(random, 5);
}

static rmh_status_t write_word(void *context, uint64_t address, uint64_t key, uint64_t word)
{
    borrower_t *borrower = context;
    if (random_below(&borrower->worker->random, 4) == 0) {
        return RMH_ERR_AGAIN;
    }
    _Atomic uint64_t *place = registrars_reach(borrower->registration, key, address, sizeof word);
    /* Release: pairs with the heap's load as it collects, so our use of the block comes first. */
    atomic_store_explicit(place, word, memory_order_release);
    return RMH_OK;
}

/* False if a registration has refused its ring. */
static bool join(borrower_t *borrower)
{
    worker_t *worker = borrower->worker;
    const registrars_t *registrars = &worker->subject->registrars;
    for (size_t i = 0; i < registrars->count; i++) {
        if (registrars->list[i].kind != RMH_KIND_LOCAL &&
            (i == 0 || random_below(&worker->random, 2))) {
            borrower->chosen |= UINT64_C(1) << i;
            borrower->registration = i;
        }
    }
    rmh_status_t status =
        rmh_peer_add_with(worker->round->heap, borrower->chosen, MAX_LOANS, &borrower->peer);
    if (registrars_refused(registrars, status)) {
        return false;
    }
    expect_status("rmh_peer_add_with", status, RMH_OK);
    rmh_transport_t transport = {.struct_size = sizeof transport,
                                 .context = borrower,
                                 .registration = borrower->registration,
                                 .kind = registrars->list[borrower->registration].kind,
                                 .write = write_word};
    expect_status("rmh_remote_create_on", rmh_remote_create_on(&transport, &borrower->remote),
                  RMH_OK);
    return true;
}

/* Dropping the peer frees what it still has on loan. */
static void leave(borrower_t *borrower)
{
    for (size_t i = 0; i < MAX_LOANS; i++) {
        if (borrower->loans[i].block.address) {
            book_out(borrower->worker, &borrower->loans[i]);
        }
    }
    rmh_remote_destroy(borrower->remote);
    rmh_peer_drop(borrower->peer);
}

static void follow_news(const borrower_t *borrower)
{
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    for (size_t length, ack_length;;) {
        expect_status("rmh_peer_news", rmh_peer_news(borrower->peer, news, sizeof news, &length),
                      RMH_OK);
        if (length == 0) {
            return;
        }
        expect_status("rmh_remote_apply",
                      rmh_remote_apply(borrower->remote, news, length, ack, &ack_length), RMH_OK);
        if (ack_length != 0) {
            expect_status("rmh_peer_acknowledge",
                          rmh_peer_acknowledge(borrower->peer, ack, ack_length), RMH_OK);
        }
    }
}

/* Each key that the peer was sent must lead to the block, and it must have no other. */
static void check_loan(const borrower_t *borrower, size_t slot)
{
    const rmh_block_t *block = &borrower->loans[slot].block;
    for (size_t i = 0; i < borrower->worker->round->registrations; i++) {
        rmh_keyed_target_t target;
        rmh_status_t status = rmh_resolve_key(borrower->remote, &borrower->descriptors[slot], 0,
                                              block->size, i, &target);
        expect_status("rmh_resolve_key", status,
                      borrower->chosen >> i & 1 ? RMH_OK : RMH_ERR_INVALID);
        if (status == RMH_OK &&
            registrars_reach(i, target.key, target.address, target.length) != block->address) {
            fault("the key of registration %zu does not lead to the block at %p", i,
                  block->address);
        }
    }
}

static void borrow_or_return(borrower_t *borrower, size_t slot)
{
    worker_t *worker = borrower->worker;
    held_t *loan = &borrower->loans[slot];
    rmh_descriptor_t *descriptor = &borrower->descriptors[slot];
    if (loan->block.address) {
        follow_news(borrower);
        check_loan(borrower, slot);
        book_out(worker, loan);
        loan->block.address = NULL;
        rmh_status_t status;
        while ((status = rmh_remote_free(borrower->remote, descriptor)) == RMH_ERR_AGAIN) {
        }
        expect_status("rmh_remote_free", status, RMH_OK);
    } else if (checked_alloc(worker, random_size(worker), 0, 0, loan) == RMH_OK) {
        rmh_status_t status =
            rmh_lend(borrower->peer, loan->block.address, loan->block.size, descriptor);
        /* Another thread may be halfway through collecting our last free. */
        if (status == RMH_ERR_FULL || status == RMH_ERR_AGAIN) {
            checked_free(worker, loan);
        } else {
            expect_status("rmh_lend", status, RMH_OK);
        }
    }
}

static void take_turn(worker_t *worker, borrower_t *borrower)
{
    shelf_churn(worker, shelf_of(worker), 32);
    shelf_fill(worker, shelf_of(worker), 4);
    if (random_below(&worker->random, 16) == 0) {
        /* Several pools, so that start_threads has work. The audit judges what a failure leaves. */
        (void)rmh_reserve(worker->round->heap, worker->round->max_size, 32);
    }
    for (size_t i = 0; i < MAX_LOANS && borrower; i++) {
        borrow_or_return(borrower, random_below(&worker->random, MAX_LOANS));
    }
    if (random_below(&worker->random, 2) == 0) {
        shelf_empty(worker, shelf_of(worker));
    }
    if (random_below(&worker->random, worker->round->config.flags & RMH_RECYCLE_POOLS ? 16 : 2) ==
        0) {
        rmh_trim(worker->round->heap, 0);
    }
}

static void adopt_range(worker_t *worker)
{
    /* The watcher would count a range that the tool registers against the heap's cap. */
    bool registered = !worker->subject->config.max_bytes && random_below(&worker->random, 2);
    adopted_add(worker->subject, 64 * KIB, registered ? RMH_REGISTERED : 0);
}

static void work(worker_t *worker)
{
    for (unsigned peers = 0; keep_going(worker); peers++) {
        borrower_t borrower = {.worker = worker};
        bool joined = join(&borrower);
        unsigned turn = 0;
        do {
            take_turn(worker, joined ? &borrower : NULL);
        } while (++turn < TURNS_PER_PEER && keep_going(worker));
        if (worker->index == 0 && peers < MAX_RANGES) {
            adopt_range(worker);
        }
        leave(&borrower);
    }
}

static const scenario_t SCENARIO = {
    .name = "registrations",
    .summary = "Lists of registrations that fail and stall, with adoption and peers",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
