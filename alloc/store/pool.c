/*
 * A pool's metadata is made and freed in a file of its own, so that the scheduler can replace
 * pool_destroy() as it links, and catch any later use.
 */
#include "alloc/store/pool.h"

struct pool *pool_create(size_t key_count)
{
    return calloc(1, sizeof(struct pool) + key_count * sizeof(rmh_keys_t));
}

void pool_destroy(struct pool *pool)
{
    free(pool);
}
