/* Writes a valid input for each fuzz target into the current directory, as TARGET.seed. */
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"
#include "alloc/remote/wire/wire.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

enum {
    HEAP_ID = 7,
    PEER_ID = 1,
    POOL_BYTES = 1 << 21,
    HANDSHAKE_BYTES = RING_HANDSHAKE_BYTES + 1,
};

struct bytes {
    unsigned char data[1024];
    size_t size;
};

static const struct ring RING = {.address = 0x10000, .max_loans = 4, .salt = 5};

static void write_handshake(unsigned char *handshake)
{
    ring_write_handshake(&RING, handshake);
    handshake[RING_HANDSHAKE_BYTES] = 'k';
}

/* The first news adds pools 1 and 2. The second, of version 2, retires pool 1 and adds 3 and 4. */
static struct bytes news(uint64_t sequence)
{
    struct bytes out;
    struct news_writer writer = news_begin(out.data, sizeof out.data, (unsigned)sequence);
    unsigned char list[] = {0, 0, 3, 0, RMH_KIND_UCX, [KEY_RECORD_BYTES] = 'k', 'e', 'y'};
    size_t skipped = sequence == 1 ? KEY_RECORD_BYTES : 0;
    if (sequence == 1) {
        write_handshake(news_put_handshake(&writer, HANDSHAKE_BYTES));
    } else {
        news_put_retired(&writer, 1);
    }
    for (uint64_t id = 2 * sequence - 1; id <= 2 * sequence; id++) {
        news_put_added(&writer, &(struct news_pool){id, id * POOL_BYTES, POOL_BYTES, list + skipped,
                                                    sizeof list - skipped});
    }
    out.size = news_finish(&writer, (struct message_id){HEAP_ID, PEER_ID, sequence}, 2 * sequence);
    return out;
}

/* A lent block at the end of its pool, and then all of it as a range to resolve. */
static struct bytes descriptor(uint64_t pool_id)
{
    rmh_descriptor_t encoded;
    descriptor_encode(&(struct descriptor){.heap_id = HEAP_ID,
                                           .pool_id = pool_id,
                                           .offset = POOL_BYTES - 64,
                                           .length = 64,
                                           .generation = ring_generation(&RING, 1)},
                      &encoded);
    struct bytes out = {.size = sizeof encoded + 16};
    memcpy(out.data, encoded.bytes, sizeof encoded);
    wire_put64(out.data + sizeof encoded + 8, 64);
    return out;
}

static struct bytes ack(void)
{
    struct bytes out = {.size = RMH_ACK_BYTES};
    ack_encode((struct message_id){HEAP_ID, PEER_ID, 2}, out.data);
    return out;
}

static struct bytes ring(void)
{
    struct bytes out = {.size = 16 + HANDSHAKE_BYTES};
    wire_put64(out.data + 8, ring_encode(&RING, 0, (struct ring_entry){1, 2}));
    write_handshake(out.data + 16);
    return out;
}

static void add_step(struct bytes *out, enum step step, struct bytes argument)
{
    out->data[out->size++] = step;
    out->data[out->size++] = (unsigned char)argument.size;
    memcpy(out->data + out->size, argument.data, argument.size);
    out->size += argument.size;
}

static struct bytes table(void)
{
    struct bytes out = {0};
    add_step(&out, STEP_APPLY, news(1));
    add_step(&out, STEP_RESOLVE, descriptor(1));
    add_step(&out, STEP_FREE, descriptor(1));
    add_step(&out, STEP_APPLY, news(2));
    add_step(&out, STEP_RESOLVE, descriptor(1));
    add_step(&out, STEP_RESOLVE, descriptor(3));
    return out;
}

static void save(const char *path, struct bytes seed)
{
    FILE *file = fopen(path, "wb");
    expect(file && fwrite(seed.data, seed.size, 1, file) == 1 && fclose(file) == 0);
}

int main(void)
{
    save("ack.seed", ack());
    save("descriptor.seed", descriptor(1));
    save("news.seed", news(2));
    save("ring.seed", ring());
    save("table.seed", table());
    return 0;
}
