#include "distance.h"
#include "stopwatch.h"
#include "wait.h"

enum {
    STRETCHES = 8, /* the fastest counts, since a thread may be late or interrupted */
    TRIPS = 64,
    STROKES = 2 * STRETCHES * TRIPS
};

double distance_measure(rally_t *rally, bool serves)
{
    /* Until this thread joins in, the other can be at most one stroke into the rally. */
    uint64_t stroke = atomic_load(&rally->strokes) / STROKES * STROKES;
    uint64_t least = UINT64_MAX;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        uint64_t start = stopwatch_ns();
        for (int trip = 0; trip < TRIPS; trip++, stroke += 2) {
            if (serves) {
                atomic_store(&rally->strokes, stroke + 1);
                wait_for(&rally->strokes, stroke + 2);
            } else {
                wait_for(&rally->strokes, stroke + 1);
                atomic_store(&rally->strokes, stroke + 2);
            }
        }
        uint64_t taken = stopwatch_ns() - start;
        least = taken < least ? taken : least;
    }
    return (double)least / TRIPS;
}
