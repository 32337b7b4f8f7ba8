#include "script.h"
#include "fail.h"
#include "support/splitmix.h"

#include <math.h>
#include <stdlib.h>

uint32_t random_between(uint64_t *state, uint32_t least, uint32_t most)
{
    uint64_t bits = splitmix_next(state);
    return least + (uint32_t)(((bits >> 32) * ((uint64_t)most - least + 1)) >> 32);
}

uint32_t random_size(uint64_t *state, shape_t shape)
{
    if (!shape.log_uniform) {
        return random_between(state, shape.least, shape.most);
    }
    double fraction = random_between(state, 0, UINT32_MAX) * 0x1p-32;
    return (uint32_t)(shape.least * pow((double)shape.most / shape.least, fraction));
}

double mean_size(shape_t shape)
{
    if (!shape.log_uniform || shape.least == shape.most) {
        return ((double)shape.least + shape.most) / 2;
    }
    return (shape.most - shape.least) / log((double)shape.most / shape.least);
}

uint32_t *script_sizes_at(const script_t *script, size_t position)
{
    uint32_t *sizes = zeroed(script->slots * sizeof *sizes);
    for (uint32_t slot = 0; slot < script->slots; slot++) {
        sizes[slot] = script->unvisited_size;
    }
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        const step_t *step = &script->steps[(position + i) % SCRIPT_STEPS];
        sizes[step->slot] = step->size;
    }
    return sizes;
}

void script_draw(script_t *script, shape_t shape, uint64_t seed)
{
    script->slots = shape.slots;
    script->unvisited_size = shape.least;
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        script->steps[i].slot = random_between(&seed, 0, shape.slots - 1);
        script->steps[i].size = random_size(&seed, shape);
    }
    uint32_t *sizes = script_sizes_at(script, 0);
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        step_t *step = &script->steps[i];
        step->old_size = sizes[step->slot];
        sizes[step->slot] = step->size;
    }
    free(sizes);
}
