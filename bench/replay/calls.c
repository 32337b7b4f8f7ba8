#include "calls.h"
#include "harness/fail.h"

#include <stdlib.h>
#include <strings.h>

verb_t verb_named(const char *word)
{
    static const char *const words[VERBS] = {"alloc", "resize", "free"};
    verb_t verb = 0;
    while (verb < VERBS && strcasecmp(word, words[verb]) != 0) {
        verb++;
    }
    return verb;
}

static int compare(const void *left, const void *right)
{
    const recorded_call_t *a = left;
    const recorded_call_t *b = right;
    return 4 * ORDER(a->block, b->block) + 2 * ORDER(a->time, b->time) + ORDER(a->line, b->line);
}

/* `earlier` is the same block's previous call, or NULL. */
static const char *why_out_of_turn(const recorded_call_t *call, const recorded_call_t *earlier)
{
    if (earlier != NULL && earlier->time == call->time) {
        return "the block has another call at this time; remove one of the rows";
    }
    bool is_live = earlier != NULL && earlier->verb != VERB_FREE;
    if (call->verb == VERB_ALLOC) {
        return is_live ? "the block is live already; give each block its own number" : NULL;
    }
    return is_live ? NULL : "the block is not live, so rows are missing; use the whole trace";
}

const char *calls_pair(recorded_call_t *calls, size_t count, input_t *input, size_t *line)
{
    qsort(calls, count, sizeof *calls, compare);
    uint64_t last = 0;
    size_t lifetimes = 0;
    for (size_t i = 0; i < count; i++) {
        last = calls[i].time > last ? calls[i].time : last;
        lifetimes += calls[i].verb != VERB_FREE;
    }
    input->entries = zeroed(lifetimes * sizeof *input->entries);
    for (size_t i = 0; i < count; i++) {
        const recorded_call_t *call = &calls[i];
        bool follows = i > 0 && calls[i - 1].block == call->block;
        const char *cause = why_out_of_turn(call, follows ? &calls[i - 1] : NULL);
        if (cause != NULL) {
            *line = call->line;
            return cause;
        }
        uint64_t alignment = call->alignment;
        if (call->verb != VERB_ALLOC) {
            entry_t *before = &input->entries[input->count - 1];
            before->upper = call->time;
            /* A resized block has not moved, so it is still aligned as before. */
            alignment = before->alignment > alignment ? before->alignment : alignment;
        }
        if (call->verb != VERB_FREE) {
            input->entries[input->count++] = (entry_t){.size = call->size,
                                                       .lower = call->time,
                                                       .upper = last + (last < UINT64_MAX),
                                                       .alignment = alignment};
        }
    }
    return NULL;
}
