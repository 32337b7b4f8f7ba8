/* A peer of the peers scenario. It reaches the owner's memory through descriptors alone. */
#include "peers_protocol.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WRITES_PER_LAST_FREE = 64
};

struct borrower {
    struct link link;
    rmh_remote_t *remote;
    uint64_t *span;
    unsigned loans;
    rmh_descriptor_t loan[BATCH_LIMIT];
};

static void apply_news(struct borrower *self, size_t length)
{
    void *news = link_receive_bytes(&self->link, length);
    struct receipt receipt = {0};
    expect_status("rmh_remote_apply",
                  rmh_remote_apply(self->remote, news, length, receipt.ack, &receipt.length),
                  RMH_OK);
    free(news);
    link_send(&self->link, &receipt, sizeof receipt);
}

static rmh_target_t resolve(struct borrower *self, const rmh_descriptor_t *descriptor,
                            size_t offset, size_t length)
{
    rmh_target_t target;
    expect_status("rmh_resolve", rmh_resolve(self->remote, descriptor, offset, length, &target),
                  RMH_OK);
    return target;
}

static void carry_out(struct borrower *self, const struct task *task)
{
    size_t length = task->order.words * sizeof *self->span;
    rmh_target_t target;
    expect_status("rmh_resolve past the end",
                  rmh_resolve(self->remote, &task->descriptor, task->block_size, 1, &target),
                  RMH_ERR_INVALID);
    target = resolve(self, &task->descriptor, task->offset, length);
    if (target.address != task->order.address || target.length != task->block_size - task->offset) {
        fault("the descriptor of %#" PRIx64 " resolved to %zu bytes at %#" PRIx64,
              task->order.address, target.length, target.address);
    }
    order_carry_out(&self->link, &task->order, target.rkey, self->span);
    if (target.pointer && memcmp(target.pointer, self->span, length) != 0) {
        fault("the direct pointer to %#" PRIx64 " leads to other bytes", target.address);
    }
}

static void transfer(struct borrower *self, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        struct task task;
        link_receive(&self->link, &task, sizeof task);
        carry_out(self, &task);
        if (task.lent) {
            self->loan[self->loans++] = task.descriptor;
        }
    }
    link_answer(&self->link);
}

static void free_last_loan(struct borrower *self)
{
    const rmh_descriptor_t *loan = &self->loan[--self->loans];
    rmh_status_t status;
    while ((status = rmh_remote_free(self->remote, loan)) == RMH_ERR_AGAIN) {
        link_progress(&self->link);
    }
    expect_status("rmh_remote_free", status, RMH_OK);
}

static void free_loans(struct borrower *self)
{
    while (self->loans > 0) {
        free_last_loan(self);
    }
    link_flush(&self->link);
    link_answer(&self->link);
}

static void expect_stale(struct borrower *self)
{
    rmh_descriptor_t descriptor;
    rmh_target_t target;
    link_receive(&self->link, &descriptor, sizeof descriptor);
    expect_status("rmh_resolve in a trimmed pool",
                  rmh_resolve(self->remote, &descriptor, 0, 1, &target), RMH_ERR_STALE);
    link_answer(&self->link);
}

static void scribble_on_last_loan(struct borrower *self)
{
    static const ucp_request_param_t defaults;
    rmh_target_t target = resolve(self, &self->loan[self->loans - 1], 0, sizeof *self->span);
    link_finish(&self->link,
                ucp_put_nbx(self->link.endpoint, self->span, sizeof *self->span, target.address,
                            target.rkey, &defaults),
                "put");
    link_flush(&self->link);
}

/*
 * Over shared memory the peer dies amid puts and frees. Elsewhere it dies idle, since UCX aborts
 * the owner if a dead peer had TCP operations queued. Either way it dies holding a block.
 */
static _Noreturn void await_death(struct borrower *self)
{
    bool shares_memory = self->loans > 0 && resolve(self, &self->loan[0], 0, 1).pointer;
    link_answer(&self->link);
    for (uint64_t turn = 1;; turn++) {
        if (!shares_memory) {
            link_await_answer(&self->link);
        } else if (self->loans > 1 && turn % WRITES_PER_LAST_FREE == 0) {
            free_last_loan(self);
        } else {
            scribble_on_last_loan(self);
        }
    }
}

/* False once the peer is asked to leave. */
static bool serve_request(struct borrower *self)
{
    struct request request;
    link_receive(&self->link, &request, sizeof request);
    switch (request.verb) {
    case APPLY_NEWS:
        apply_news(self, request.count);
        return true;
    case TRANSFER:
        transfer(self, request.count);
        return true;
    case FREE_LOANS:
        free_loans(self);
        return true;
    case EXPECT_STALE:
        expect_stale(self);
        return true;
    case AWAIT_DEATH:
        await_death(self);
    default:
        return false;
    }
}

int peers_peer_main(int channel)
{
    struct borrower self = {.link.channel = channel,
                            .span = must_calloc(SPAN_WORDS, sizeof(uint64_t))};
    link_join(&self.link);
    expect_status("rmh_remote_create",
                  rmh_remote_create(self.link.worker, self.link.endpoint, &self.remote), RMH_OK);
    while (serve_request(&self)) {
    }
    rmh_remote_destroy(self.remote);
    free(self.span);
    link_leave(&self.link);
    return EXIT_SUCCESS;
}
