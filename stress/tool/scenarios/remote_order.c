#include "remote_order.h"

#include <inttypes.h>

static const ucp_request_param_t defaults;

static uint64_t pattern_word(uint64_t seed, uint64_t index)
{
    return seed + index * UINT64_C(0x9e3779b97f4a7c15);
}

/* This and pattern_check work on `count` words of a span, from word `first` on. */
static void pattern_write(uint64_t *span, uint64_t first, uint64_t count, uint64_t seed)
{
    for (uint64_t i = first; i < first + count; i++) {
        span[i] = pattern_word(seed, i);
    }
}

static void pattern_check(const uint64_t *span, uint64_t first, uint64_t count, uint64_t seed,
                          const struct order *order, const char *what)
{
    for (uint64_t i = first; i < first + count; i++) {
        if (span[i] != pattern_word(seed, i)) {
            fault("%s: the word at %#" PRIx64 " is %#" PRIx64 ", not %#" PRIx64, what,
                  order->address + i * sizeof *span, span[i], pattern_word(seed, i));
        }
    }
}

/* The span is the whole block or one end of it, since the ends are where a wrong key shows. */
struct order order_prepare(const rmh_block_t *block, uint64_t *random)
{
    uint64_t block_words = block->size / sizeof(uint64_t);
    struct order order = {.words = block_words < SPAN_WORDS ? block_words : SPAN_WORDS,
                          .key_length = block->region->rkey_length};
    uint64_t skipped = random_below(random, 2) * (block_words - order.words);
    order.address = (uintptr_t)block->address + skipped * sizeof(uint64_t);
    order.put_words = random_below(random, 2) ? order.words : 1 + random_below(random, order.words);
    order.put_first = random_below(random, order.words - order.put_words + 1);
    order.owner_seed = random_next(random);
    order.peer_seed = random_next(random);
    pattern_write((uint64_t *)(uintptr_t)order.address, 0, order.words, order.owner_seed);
    return order;
}

void order_carry_out(const struct link *link, const struct order *order, ucp_rkey_h key,
                     uint64_t *span)
{
    size_t length = order->words * sizeof *span;
    link_finish(link, ucp_get_nbx(link->endpoint, span, length, order->address, key, &defaults),
                "get");
    pattern_check(span, 0, order->words, order->owner_seed, order, "a get read wrong data");

    pattern_write(span, order->put_first, order->put_words, order->peer_seed);
    uint64_t target = order->address + order->put_first * sizeof *span;
    length = order->put_words * sizeof *span;
    link_finish(
        link, ucp_put_nbx(link->endpoint, span + order->put_first, length, target, key, &defaults),
        "put");
    link_flush(link);
}

void order_check(const struct order *order)
{
    const uint64_t *span = (const uint64_t *)(uintptr_t)order->address;
    const char *stray = "data beside a put changed";
    uint64_t put_end = order->put_first + order->put_words;
    pattern_check(span, 0, order->put_first, order->owner_seed, order, stray);
    pattern_check(span, order->put_first, order->put_words, order->peer_seed, order,
                  "a put did not arrive intact");
    pattern_check(span, put_end, order->words - put_end, order->owner_seed, order, stray);
}
