/* Heap.stats: rmh_stats_t as a dictionary, under the names of its fields. */
#include "binding.h"

#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(rmh_stats_t, name)                                                         \
    }

static const struct {
    const char *name;
    size_t offset;
} fields[] = {
    FIELD(registered_bytes),
    FIELD(live_bytes),
    FIELD(live_blocks),
    FIELD(cached_bytes),
    FIELD(metadata_bytes),
    FIELD(pools),
    FIELD(registrations),
    FIELD(peak_registered_bytes),
    FIELD(registering_ns),
    FIELD(largest_fit_bytes),
    FIELD(requested_bytes),
    FIELD(peak_requested_bytes),
    FIELD(peak_live_bytes),
    FIELD(max_bytes),
    FIELD(max_pool_bytes),
    FIELD(max_pools),
    FIELD(cache_bytes),
    FIELD(headroom_bytes),
    FIELD(flags),
    FIELD(placement),
    FIELD(placement_obtained),
    FIELD(headroom_live_bytes),
    FIELD(fallback_bytes),
};

static bool put(PyObject *dictionary, const char *name, uint64_t value)
{
    PyObject *number = PyLong_FromUnsignedLongLong(value);
    bool done = number && PyDict_SetItemString(dictionary, name, number) == 0;
    Py_XDECREF(number);
    return done;
}

static PyObject *describe(const struct core *core, const rmh_stats_t *stats)
{
    PyObject *result = PyDict_New();
    PyObject *failures = result ? PyDict_New() : NULL;
    bool done = failures && PyDict_SetItemString(result, "failures", failures) == 0;
    for (size_t i = 0; done && i < sizeof fields / sizeof *fields; i++) {
        uint64_t value;
        memcpy(&value, (const char *)stats + fields[i].offset, sizeof value);
        done = put(result, fields[i].name, value);
    }
    for (rmh_status_t status = RMH_ERR_INVALID; done && status <= RMH_ERR_IO; status++) {
        if (stats->failures[status] > core->retries[status]) {
            done = put(failures, rmh_status_name(status),
                       stats->failures[status] - core->retries[status]);
        }
    }
    Py_XDECREF(failures);
    if (!done) {
        Py_CLEAR(result);
    }
    return result;
}

PyObject *heap_stats(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct core *core = core_enter(self);
    if (!core) {
        return NULL;
    }
    rmh_stats_t stats = {.struct_size = sizeof stats};
    rmh_status_t status;
    WITHOUT_GIL(status = rmh_heap_stats(core->heap, &stats));
    PyObject *result = status == RMH_OK ? describe(core, &stats) : raise_status(status);
    core_leave(core);
    return result;
}
