/* News against trim and growth: a pool stays registered for as long as a peer knows its key. */
#include "alloc/remote/wire/news.h"
#include "case.h"

#define NEWS_HEAP(initial)                                                                         \
    {                                                                                              \
        .initial_bytes = (initial), .max_bytes = PAGE, .flags = RMH_NO_CACHE,                      \
        .on_event = watch_pools                                                                    \
    }

static rmh_peer_t *peer;

/* Sets of pool ids. */
static uint64_t known;
static uint64_t released;

static void watch_pools(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    if (event == RMH_EVENT_POOL_RETIRING) {
        if ((known | released) & bit(region->id)) {
            fault("a pool is released twice, or before its peer has acknowledged");
        }
        released |= bit(region->id);
    }
}

static void require_ok(rmh_status_t status)
{
    if (status != RMH_OK) {
        fault("%s", rmh_last_error());
    }
}

/* Plays both ends for one message, and returns its watermark. */
static uint64_t exchange(void)
{
    unsigned char bytes[RMH_NEWS_BYTES];
    size_t length;
    require_ok(rmh_peer_news(peer, bytes, sizeof bytes, &length));
    if (length == 0) {
        return 0;
    }
    struct news news;
    require_ok(news_decode(bytes, length, &news));
    for (size_t i = 0; i < news.added_count; i++) {
        known |= bit(news_next_added(&news.added).id);
    }
    if (known & released) {
        fault("a peer is given the key of a released pool");
    }
    for (size_t i = 0; i < news.retired_count; i++) {
        known &= ~bit(news_retired(&news, i));
    }
    if (news.retired_count != 0) {
        ack_encode(news.message_id, bytes);
        require_ok(rmh_peer_acknowledge(peer, bytes, RMH_ACK_BYTES));
    }
    return news.watermark;
}

static void add_peer(void)
{
    known = 0;
    released = 0;
    require_ok(rmh_peer_add(heap, 0, &peer));
}

static void drop_peer(void)
{
    known = 0;
    rmh_peer_drop(peer);
    peer = NULL;
}

static void follow_twice(void)
{
    exchange();
    exchange();
}

static void trim(void)
{
    rmh_trim(heap, 0);
}

static void require_release(void)
{
    require_ok(rmh_check(heap));
    if (peer) {
        exchange();
    }
    if (released != bit(1)) {
        fault("a retired pool is still registered, though no peer knows it");
    }
    drop_peer();
}

static const struct sched_case against_trim = {
    .name = "news-trim",
    .summary = "a peer is told of a pool, and of its end, while the pool is trimmed",
    .config = NEWS_HEAP(PAGE),
    .setup = add_peer,
    .actors = {{attach, follow_twice}, {attach, trim, true}},
    .verify = require_release,
};
SCHED_CASE(against_trim)

static void add_and_tell_peer(void)
{
    add_peer();
    exchange();
}

static const struct sched_case drop_against_trim = {
    .name = "news-drop",
    .summary = "a peer is dropped while a pool that it knows is trimmed",
    .config = NEWS_HEAP(PAGE),
    .setup = add_and_tell_peer,
    .actors = {{attach, drop_peer, true}, {attach, trim, true}},
    .verify = require_release,
};
SCHED_CASE(drop_against_trim)

static void follow_growth(void)
{
    if (exchange() != 0 && known == 0) {
        fault("the watermark passes a live pool that the peer was not told of");
    }
}

static void grow(void)
{
    take(PAGE, MUST_SUCCEED);
}

static void require_told(void)
{
    exchange();
    if (known != bit(1)) {
        fault("the peer is never told of a pool");
    }
    drop_peer();
}

static const struct sched_case against_growth = {
    .name = "news-growth",
    .summary = "news is written while a pool has its id but is not yet listed",
    .config = NEWS_HEAP(0),
    .setup = add_peer,
    .actors = {{attach, follow_growth}, {attach, grow}},
    .verify = require_told,
};
SCHED_CASE(against_growth)
