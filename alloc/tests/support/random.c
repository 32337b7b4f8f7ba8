#include "random.h"

#include <inttypes.h>
#include <stdlib.h>

#include "check.h"
#include "support/splitmix.h"

random_t random_from_environment(void)
{
    random_t random = {1};
    const char *seed = getenv("RMH_TEST_SEED");
    if (seed != NULL) {
        char *end = NULL;
        random.state = strtoull(seed, &end, 0);
        if (end == seed || *end != '\0') {
            fail_msg("RMH_TEST_SEED is \"%s\", which is not a number", seed);
        }
    }
    print_message("RMH_TEST_SEED=%" PRIu64 "\n", random.state);
    return random;
}

uint64_t random_next(random_t *random)
{
    return splitmix_next(&random->state);
}

size_t random_below(random_t *random, size_t bound)
{
    return random_next(random) % bound;
}

size_t random_size(random_t *random, unsigned max_bits)
{
    size_t bits = 1 + random_below(random, max_bits);
    return 1 + random_below(random, (size_t)1 << bits);
}
