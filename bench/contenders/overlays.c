#include "overlays.h"
#include "harness/fail.h"
#include "harness/source.h"

#include <pthread.h>
#include <search.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *charged_spans;

/* Spans that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const span_t *a = left;
    const span_t *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

/* How many bytes of `span` are charged already. */
static size_t charged_within(span_t span)
{
    const span_t **node = span.start < span.end ? tfind(&span, &charged_spans, compare) : NULL;
    if (node == NULL) {
        return 0;
    }
    uintptr_t start = (*node)->start > span.start ? (*node)->start : span.start;
    uintptr_t end = (*node)->end < span.end ? (*node)->end : span.end;
    return charged_within((span_t){span.start, start}) + (end - start) +
           charged_within((span_t){end, span.end});
}

static void take_over(span_t *span)
{
    for (span_t **node; (node = tfind(span, &charged_spans, compare)) != NULL;) {
        span_t *older = *node;
        tdelete(older, &charged_spans, compare);
        span->start = older->start < span->start ? older->start : span->start;
        span->end = older->end > span->end ? older->end : span->end;
        *older = (span_t){0};
    }
    if (tsearch(span, &charged_spans, compare) == NULL) {
        fail("no memory to count registered bytes");
    }
}

bool overlay_register(overlay_t *overlay, uintptr_t start, uintptr_t end)
{
    *overlay = (overlay_t){.charged = {start, end}};
    pthread_mutex_lock(&lock);
    size_t charge = end - start - charged_within(overlay->charged);
    bool registered =
        source_register_charging((void *)start, end - start, charge, &overlay->region) == RMH_OK;
    if (registered) {
        take_over(&overlay->charged);
    }
    pthread_mutex_unlock(&lock);
    return registered;
}

void overlay_release(overlay_t *overlay)
{
    pthread_mutex_lock(&lock);
    size_t charge = overlay->charged.end - overlay->charged.start;
    if (charge != 0) {
        tdelete(&overlay->charged, &charged_spans, compare);
    }
    source_release_charged(&overlay->region, charge);
    pthread_mutex_unlock(&lock);
}
