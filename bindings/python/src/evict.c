/*
 * Heap.alloc_evicting. The callbacks see only blocks that dropping one reference would free.
 *
 * A victim's tag may be stale, so its Block is looked up afresh under the GIL. No Block ends
 * without the GIL, and its end clears the library's tag.
 */
#include "binding.h"

enum {
    NESTING_MAX = 8 /* Each level takes far more stack than Python's recursion limit allows for. */
};

static _Thread_local unsigned nesting;

struct eviction {
    struct core *core;
    PyObject *evict, *cost;
    PyThreadState *thread; /* while the call has released the GIL */
    bool has_raised;       /* after which every block stays */
};

static void take_gil(const struct eviction *eviction)
{
    if (eviction->thread) {
        PyEval_RestoreThread(eviction->thread);
    }
}

static void restore_gil(const struct eviction *eviction)
{
    if (eviction->thread) {
        PyEval_SaveThread();
    }
}

/* A borrowed reference, or NULL if the block must stay. A tensor shows only as a reference. */
static PyObject *evictable(const struct eviction *eviction, const rmh_victim_t *victim)
{
    uint64_t tag;
    if (eviction->has_raised || eviction->core->is_closed ||
        rmh_get_tag(eviction->core->heap, victim->address, &tag) != RMH_OK || tag == 0) {
        return NULL;
    }
    struct block *block = (struct block *)(uintptr_t)tag;
    bool is_idle = block->views == 0 && Py_REFCNT(&block->base) == 1;
    return is_idle && block->memory.address == victim->address ? &block->base : NULL;
}

static PyObject *call_with(PyObject *callback, PyObject *block)
{
    Py_INCREF(block);
    PyObject *result = PyObject_CallFunctionObjArgs(callback, block, NULL);
    Py_DECREF(block);
    return result;
}

static uint64_t ask_cost(void *context, const rmh_victim_t *candidate)
{
    struct eviction *eviction = context;
    take_gil(eviction);
    PyObject *block = evictable(eviction, candidate);
    uint64_t cost = RMH_KEEP;
    if (block && eviction->cost == Py_None) {
        cost = candidate->size;
    } else if (block) {
        PyObject *answer = call_with(eviction->cost, block);
        if (!answer || (answer != Py_None && !to_uint64(answer, &cost))) {
            eviction->has_raised = true;
            cost = RMH_KEEP;
        }
        Py_XDECREF(answer);
    }
    restore_gil(eviction);
    return cost;
}

static void offer(void *context, const rmh_victim_t *victim)
{
    struct eviction *eviction = context;
    take_gil(eviction);
    PyObject *block = evictable(eviction, victim);
    if (block) {
        PyObject *result = call_with(eviction->evict, block);
        eviction->has_raised = !result;
        Py_XDECREF(result);
    }
    restore_gil(eviction);
}

/* Tries first with the GIL held: taking it back for each candidate is slow among busy threads. */
static rmh_status_t run(struct eviction *eviction, const rmh_eviction_t *request, unsigned flags,
                        rmh_block_t *memory)
{
    struct core *core = eviction->core;
    rmh_status_t status;
    if (flags == 0) {
        status = rmh_alloc_evicting(core->heap, request, offer, RMH_NO_WAIT, memory);
        if (eviction->has_raised || (status != RMH_ERR_AGAIN && status != RMH_ERR_BUSY)) {
            return status;
        }
        core->retries[status]++;
    }
    eviction->thread = PyEval_SaveThread();
    status = rmh_alloc_evicting(core->heap, request, offer, flags, memory);
    PyEval_RestoreThread(eviction->thread);
    return status;
}

PyObject *heap_alloc_evicting(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"size", "evict", "cost", "near", "alignment", "zero", NULL};
    struct eviction eviction = {.cost = Py_None};
    rmh_eviction_t request = {
        .struct_size = sizeof request, .cost = ask_cost, .context = &eviction};
    uint64_t near = 0;
    int zero = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&O|$OO&O&p:alloc_evicting", names, to_uint64,
                                     &request.size, &eviction.evict, &eviction.cost, to_uint64,
                                     &near, to_uint64, &request.alignment, &zero)) {
        return NULL;
    }
    if (!PyCallable_Check(eviction.evict) ||
        (eviction.cost != Py_None && !PyCallable_Check(eviction.cost))) {
        return PyErr_Format(PyExc_TypeError, "evict and cost must be callable");
    }
    if (nesting == NESTING_MAX) {
        return PyErr_Format(PyExc_RecursionError, "evictions are nested %d deep", NESTING_MAX);
    }
    if (!(eviction.core = core_enter(self))) {
        return NULL;
    }
    request.near = (void *)(uintptr_t)near;
    rmh_block_t memory;
    nesting++;
    rmh_status_t status = run(&eviction, &request, alloc_flags(zero, false, false), &memory);
    nesting--;
    if (!eviction.has_raised) {
        return alloc_finish(eviction.core, status, &memory, request.size);
    }
    if (status == RMH_OK) {
        rmh_free(eviction.core->heap, memory.address);
    }
    core_leave(eviction.core);
    return NULL;
}
