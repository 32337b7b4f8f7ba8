/* News that decodes holds only sound pools, and encodes to the same bytes. */
#include "alloc/remote/wire/news.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

static size_t encode(const struct news *news, unsigned char *bytes, size_t capacity)
{
    struct news_writer writer = news_begin(bytes, capacity, news->version);
    memcpy(news_put_handshake(&writer, news->handshake_length), news->handshake,
           news->handshake_length);
    for (size_t i = 0; i < news->retired_count; i++) {
        news_put_retired(&writer, news_retired(news, i));
    }
    const unsigned char *cursor = news->added;
    for (size_t i = 0; i < news->added_count; i++) {
        struct news_pool pool = news_next_added(&cursor);
        expect(pool.id != 0 && pool.base + pool.length > pool.base);
        expect(pool.key_length <= NEWS_KEY_MAX);
        news_put_added(&writer, &pool);
    }
    return news_finish(&writer, news->message_id, news->watermark);
}

static void try_news(const unsigned char *bytes, size_t size)
{
    struct news news;
    if (accepted(news_decode(bytes, size, &news))) {
        unsigned char *again = malloc(size);
        expect(again && encode(&news, again, size) == size && memcmp(again, bytes, size) == 0);
        free(again);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsigned char *forged = forge(data, size, WIRE_NEWS);
    try_news(data, size);
    try_news(forged, size);
    free(forged);
    return 0;
}
