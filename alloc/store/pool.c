#include "alloc/store/pool.h"

#include <stdlib.h>

struct pool *pool_create(void)
{
    return calloc(1, sizeof(struct pool));
}

void pool_destroy(struct pool *pool)
{
    free(pool);
}
