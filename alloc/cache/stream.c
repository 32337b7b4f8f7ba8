#include "alloc/cache/stream.h"

static struct run run_of(const struct stream *stream)
{
    return (struct run){stream->first, stream->first + atom_load(&stream->pages, RELAXED)};
}

static void set_run(struct stream *stream, struct run run)
{
    stream->first = run.first;
    atom_store(&stream->pages, run_length(run), RELAXED);
}

/* The run's last page leads a walk to the hole after it, as a span's first page does. */
static void set_end(struct stream *stream, struct store *store, struct cut cut)
{
    stream->cut_from = cut.cut_from;
    atom_store(&map_page(&store->map, cut.run.end - 1)->node, cut.cut_from, RELEASE);
}

static void begin_run(struct stream *stream, struct store *store, struct cut cut)
{
    set_end(stream, store, cut);
    stream->pool = map_pool_of_held(&store->map, cut.run.first * PAGE_BYTES);
}

void stream_empty(struct stream *stream, struct op *op)
{
    struct run run = run_of(stream);
    if (run_length(run) != 0) {
        set_run(stream, (struct run){0});
        holes_give(stream->pool, run, stream->cut_from, op);
        op_count(op, COUNT_SPILL);
    }
}

/*
 * The best fit, if the thread's home has one. A trip to another shard costs several times as much,
 * so there it looks first for a hole that will spare it the next few.
 */
static bool take_run(const struct stream *stream, struct holes *holes, size_t pages,
                     struct cut *cut, struct op *op)
{
    /* Opening the cache may have lowered the limit since stream_follows() read it. */
    size_t limit = max_size(stream->limit, pages * STREAM_BLOCKS_MIN);
    struct want want = {pages, round_down(limit, pages), pages, 1, ANY_BYTES};
    struct want longer = {round_down(limit / 4, pages), want.most, pages, 1, ANY_BYTES};
    return (!shard_may_have(holes_home(holes, op), pages) &&
            holes_take(holes, &longer, cut, op) == FOUND) ||
           holes_take(holes, &want, cut, op) == FOUND;
}

bool stream_take(struct stream *stream, struct store *store, size_t pages, struct batch *batch,
                 struct op *op)
{
    expects(op->in_cache);
    struct run run = run_of(stream);
    if (run_length(run) < pages) {
        stream_empty(stream, op);
        struct cut cut;
        if (!take_run(stream, &store->ordinary.holes, pages, &cut, op)) {
            return false;
        }
        run = cut.run;
        begin_run(stream, store, cut);
        op_count(op, COUNT_REFILL);
    }
    set_run(stream, (struct run){run.first + pages, run.end});
    span_create_bare(&store->map, (struct run){run.first, run.first + pages}, stream->cut_from);
    *batch = (struct batch){run.first * PAGE_BYTES, pages * PAGE_BYTES, 1, CLASS_NONE};
    return true;
}

bool stream_take_slab(struct stream *stream, struct store *store, const struct request *request,
                      size_t pages, struct batch *batch, struct op *op)
{
    expects(op->in_cache && pages <= stream->limit);
    struct want want = request_slab_want(request);
    struct run run = run_of(stream);
    if (run_length(run) < want.least) {
        stream_empty(stream, op);
        size_t most = max_size(want.most, round_down(pages, want.step));
        const struct want longer = {want.least, most, want.step, 1, ANY_BYTES};
        struct cut cut;
        if (holes_take(&store->ordinary.holes, &longer, &cut, op) != FOUND) {
            return false;
        }
        run = cut.run;
        begin_run(stream, store, cut);
    }
    struct cut slab = {want_cut(&want, run), stream->cut_from};
    set_run(stream, (struct run){slab.run.end, run.end});
    *batch = store_make_slab(&store->ordinary, request, slab, op);
    return true;
}

void stream_give(struct stream *stream, struct store *store, const struct pool *pool,
                 struct cut freed, struct op *op)
{
    expects(op->in_cache);
    struct run run = freed.run;
    struct run held = run_of(stream);
    if (pool == stream->pool && (run.first == held.end || run.end == held.first) &&
        run_length(held) + run_length(run) <= stream->limit) {
        run = run_joined(run, held);
    } else {
        stream_empty(stream, op);
    }
    if (run.end == freed.run.end) {
        set_end(stream, store, freed);
    }
    stream->pool = pool;
    set_run(stream, run);
}
