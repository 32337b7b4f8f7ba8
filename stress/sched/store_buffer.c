#include "store_buffer.h"

#include "engine.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are cut to size by memcpy");

enum {
    DEPTH = 32
};

struct store {
    void *object;
    size_t size;
    uint64_t value;
};

static struct buffer {
    struct store stores[DEPTH];
    size_t length;
} buffers[MAX_THREADS];

size_t store_buffer_length(int thread)
{
    return thread == NO_THREAD ? 0 : buffers[thread].length;
}

uint64_t store_buffer_load(int thread, const void *object, size_t size)
{
    for (size_t i = store_buffer_length(thread); i-- > 0;) {
        if (buffers[thread].stores[i].object == object) {
            object = &buffers[thread].stores[i].value;
            break;
        }
    }
    uint64_t value = 0;
    memcpy(&value, object, size);
    return value;
}

void store_buffer_store(int thread, void *object, size_t size, uint64_t value)
{
    if (thread == NO_THREAD) {
        memcpy(object, &value, size);
        return;
    }
    store_buffer_flush(thread, DEPTH - 1);
    buffers[thread].stores[buffers[thread].length++] = (struct store){object, size, value};
}

void store_buffer_flush(int thread, size_t hold)
{
    if (store_buffer_length(thread) <= hold) {
        return;
    }
    struct buffer *buffer = &buffers[thread];
    size_t count = buffer->length - hold;
    for (size_t i = 0; i < count; i++) {
        memcpy(buffer->stores[i].object, &buffer->stores[i].value, buffer->stores[i].size);
    }
    memmove(buffer->stores, buffer->stores + count, hold * sizeof(struct store));
    buffer->length = hold;
}

void store_buffer_flush_all(void)
{
    for (int thread = 0; thread < MAX_THREADS; thread++) {
        store_buffer_flush(thread, 0);
    }
}
