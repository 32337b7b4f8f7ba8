#include "summary.h"

#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, size_t count, double fraction)
{
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;
    size_t above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

summary_t summarise(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    double median = quantile(values, count, 0.5);
    double range = quantile(values, count, 0.75) - quantile(values, count, 0.25);
    return (summary_t){.median = median, .spread = median > 0 ? range / 2 / median : 0};
}
