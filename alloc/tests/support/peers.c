#include "peers.h"

#include <string.h>

#include "check.h"

/* Offsets in the wire formats, which docs/remote.md gives. */
enum {
    CHECKSUM_AT = 4,
    STAMP_AT = 8,
    RETIRED_COUNT_AT = 44,
};

static void acknowledge(rmh_peer_t *peer, const unsigned char *news)
{
    unsigned char ack[RMH_ACK_BYTES] = {'A', 1};
    uint32_t fnv1a = 2166136261U;
    for (size_t i = STAMP_AT; i < sizeof ack; i++) {
        ack[i] = news[i];
        fnv1a = (fnv1a ^ ack[i]) * 16777619U;
    }
    for (size_t i = 0; i < sizeof fnv1a; i++) {
        ack[CHECKSUM_AT + i] = (unsigned char)(fnv1a >> 8 * i);
    }
    require(rmh_peer_acknowledge(peer, ack, sizeof ack) == RMH_OK);
}

void peer_catch_up(rmh_peer_t *peer)
{
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES];
        size_t length;
        require(rmh_peer_news(peer, news, sizeof news, &length) == RMH_OK);
        if (length == 0) {
            return;
        }
        uint32_t retired;
        memcpy(&retired, news + RETIRED_COUNT_AT, sizeof retired);
        if (retired != 0) {
            acknowledge(peer, news);
        }
    }
}

rmh_peer_t *peer_told_of_pools(rmh_heap_t *heap)
{
    rmh_peer_t *peer;
    require(rmh_peer_add(heap, 0, &peer) == RMH_OK);
    peer_catch_up(peer);
    return peer;
}
