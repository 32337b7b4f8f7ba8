#include "histogram.h"

enum {
    STEPS = 1 << HISTOGRAM_PRECISION_BITS, /* buckets from one power of two to the next */
    MILLION = 1000000
};

static unsigned bucket_of(uint64_t value)
{
    unsigned shift = 63U - (unsigned)__builtin_clzll(value | STEPS) - HISTOGRAM_PRECISION_BITS;
    return shift * STEPS + (unsigned)(value >> shift);
}

static uint64_t least_in(unsigned bucket)
{
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

static void add_many(histogram_t *histogram, uint64_t value, uint64_t count)
{
    histogram->counts[bucket_of(value)] += count;
    histogram->total += count;
    histogram->max = value > histogram->max ? value : histogram->max;
}

void histogram_add(histogram_t *histogram, uint64_t value)
{
    add_many(histogram, value, 1);
}

void histogram_add_backlog(histogram_t *histogram, uint64_t value, uint64_t interval)
{
    while (value > 0) {
        uint64_t count = (value - least_in(bucket_of(value))) / interval + 1;
        add_many(histogram, value, count);
        uint64_t last = value - (count - 1) * interval;
        value = last > interval ? last - interval : 0;
    }
}

void histogram_merge(histogram_t *into, const histogram_t *from)
{
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        into->counts[bucket] += from->counts[bucket];
    }
    into->total += from->total;
    into->max = from->max > into->max ? from->max : into->max;
}

uint64_t histogram_percentile(const histogram_t *histogram, uint32_t per_million)
{
    uint64_t rank = (histogram->total * per_million + MILLION - 1) / MILLION;
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < bucket_of(histogram->max); bucket++) {
        seen += histogram->counts[bucket];
        if (seen > 0 && seen >= rank) {
            return least_in(bucket + 1) - 1;
        }
    }
    return histogram->max;
}
