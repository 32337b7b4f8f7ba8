/* HeapBase: opening, closing and sizing a heap. An adopted buffer is held until the heap is gone.
 */
#include "binding.h"

struct core *core_enter(PyObject *heap)
{
    struct core *core = ((struct heap *)heap)->core;
    if (!core) {
        raise_closed();
        return NULL;
    }
    core->users++;
    return core;
}

void core_leave(struct core *core)
{
    if (--core->users != 0) {
        return;
    }
    if (core->heap) {
        WITHOUT_GIL(rmh_heap_destroy(core->heap, RMH_FORCE));
    }
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyBuffer_Release(&core->buffer);
    Py_XDECREF(core->owner);
    PyErr_Restore(type, value, traceback);
    PyMem_Free(core);
}

/* In a buffer's format, "O" is a reference to an object unless it is part of a ":name:". */
static bool holds_objects(const char *format)
{
    for (bool in_name = false; format && *format; format++) {
        in_name ^= *format == ':';
        if (*format == 'O' && !in_name) {
            return true;
        }
    }
    return false;
}

/* `memory` is a buffer, or a tuple of an address and a length. Finds the whole pages in it. */
static bool find_pages(struct core *core, PyObject *memory, rmh_region_t *region)
{
    size_t start, length, page = (size_t)sysconf(_SC_PAGESIZE);
    if (PyTuple_Check(memory)) {
        if (!PyArg_ParseTuple(memory, "O&O&", to_uint64, &start, to_uint64, &length)) {
            return false;
        }
    } else {
        if (PyObject_GetBuffer(memory, &core->buffer, PyBUF_FULL) < 0) {
            return false;
        }
        if (!PyBuffer_IsContiguous(&core->buffer, 'A') || holds_objects(core->buffer.format)) {
            PyErr_SetString(PyExc_BufferError, "the buffer must be contiguous and hold no objects");
            return false;
        }
        start = (size_t)core->buffer.buf;
        length = (size_t)core->buffer.len;
    }
    size_t skipped = -start % page;
    if (start == 0 || length > SIZE_MAX - start || length < skipped + page) {
        PyErr_Format(PyExc_ValueError, "the %zu bytes at %p hold no whole page of %zu bytes",
                     length, (void *)start, page);
        return false;
    }
    core->origin = (char *)start;
    region->base = core->origin + skipped;
    region->length = (length - skipped) / page * page;
    return true;
}

static bool create(struct core *core, rmh_config_t *config, PyObject *memory)
{
    rmh_region_t region = {0};
    if (memory) {
        if (!find_pages(core, memory, &region)) {
            return false;
        }
        region.memory_type = config->memory_type;
        config->memory_type = 0;
        config->flags |= RMH_ADOPTED_ONLY;
    }
    rmh_status_t status;
    WITHOUT_GIL(status = rmh_heap_create(config, &core->heap));
    if (status == RMH_OK && memory) {
        WITHOUT_GIL(status = rmh_adopt(core->heap, &region, 0));
    }
    if (status != RMH_OK) {
        raise_status(status);
    }
    return status == RMH_OK;
}

static PyObject *heap_close(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct core *core = ((struct heap *)self)->core;
    if (core) {
        ((struct heap *)self)->core = NULL;
        core->is_closed = true;
        rmh_stop_waiting(core->heap);
        core_leave(core);
    }
    Py_RETURN_NONE;
}

#define SETTING(name) to_uint64, &config.name

static PyObject *heap_open(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"",
                            "",
                            "max_bytes",
                            "initial_bytes",
                            "max_pool_bytes",
                            "max_pools",
                            "cache_bytes",
                            "max_cached_size",
                            "headroom_bytes",
                            "start_threads",
                            "flags",
                            "placement",
                            "numa_nodes",
                            "memory_type",
                            NULL};
    rmh_config_t config = {.struct_size = sizeof config};
    PyObject *memory = NULL, *owner = NULL;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "|OO$O&O&O&O&O&O&O&O&O&O&O&O&:Heap", names, &memory, &owner,
            SETTING(max_bytes), SETTING(initial_bytes), SETTING(max_pool_bytes), SETTING(max_pools),
            SETTING(cache_bytes), SETTING(max_cached_size), SETTING(headroom_bytes),
            SETTING(start_threads), SETTING(flags), SETTING(placement), SETTING(numa_nodes),
            SETTING(memory_type))) {
        return NULL;
    }
    struct core *core = PyMem_Malloc(sizeof *core);
    if (!core) {
        return PyErr_NoMemory();
    }
    *core = (struct core){.users = 1, .owner = Py_XNewRef(owner)};
    if (create(core, &config, memory)) {
        if (!((struct heap *)self)->core) {
            ((struct heap *)self)->core = core;
            Py_RETURN_NONE;
        }
        PyErr_SetString(PyExc_RuntimeError, "the heap is open already");
    }
    core_leave(core);
    return NULL;
}

static void heap_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_DECREF(heap_close(self, NULL));
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *heap_trim(PyObject *self, PyObject *argument)
{
    size_t keep_bytes, released;
    struct core *core = to_uint64(argument, &keep_bytes) ? core_enter(self) : NULL;
    if (!core) {
        return NULL;
    }
    WITHOUT_GIL(released = rmh_trim(core->heap, keep_bytes));
    core_leave(core);
    return PyLong_FromSize_t(released);
}

static PyObject *heap_set_max_bytes(PyObject *self, PyObject *argument)
{
    size_t max_bytes;
    struct core *core = to_uint64(argument, &max_bytes) ? core_enter(self) : NULL;
    if (!core) {
        return NULL;
    }
    rmh_status_t status;
    WITHOUT_GIL(status = rmh_set_max_bytes(core->heap, max_bytes));
    bool is_set = status == RMH_OK || status == RMH_ERR_BUSY || status == RMH_ERR_AGAIN;
    PyObject *result = is_set ? PyBool_FromLong(status == RMH_OK) : raise_status(status);
    core_leave(core);
    return result;
}

static PyObject *get_closed(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(!((struct heap *)self)->core);
}

static PyObject *get_used_bytes(PyObject *self, void *Py_UNUSED(closure))
{
    const struct core *core = ((struct heap *)self)->core;
    return core ? PyLong_FromSize_t(rmh_used_bytes(core->heap)) : raise_closed();
}

static PyObject *get_ucp_context(PyObject *self, void *Py_UNUSED(closure))
{
    const struct core *core = ((struct heap *)self)->core;
    return core ? PyLong_FromVoidPtr(rmh_heap_ucp_context(core->heap)) : raise_closed();
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef methods[] = {
    {"alloc", METHOD(heap_alloc), METH_FASTCALL | METH_KEYWORDS, "Allocates a Block."},
    {"alloc_batch", METHOD(heap_alloc_batch), METH_VARARGS | METH_KEYWORDS,
     "Allocates a list of `count` blocks, or none."},
    {"alloc_evicting", METHOD(heap_alloc_evicting), METH_VARARGS | METH_KEYWORDS,
     "Allocates a Block. At the cap, calls `evict` with each block that should be dropped."},
    {"stats", heap_stats, METH_NOARGS, "The heap's statistics, as a dictionary."},
    {"close", heap_close, METH_NOARGS,
     "Ends allocation and waits at once. The memory goes with the last block."},
    {"_open", METHOD(heap_open), METH_VARARGS | METH_KEYWORDS, NULL},
    {"_wait", heap_wait, METH_VARARGS, NULL},
    {"_trim", heap_trim, METH_O, NULL},
    {"_set_max_bytes", heap_set_max_bytes, METH_O, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"closed", get_closed, NULL, "Whether allocation has ended.", NULL},
    {"used_bytes", get_used_bytes, NULL, "Of the pages in use. Cheap enough for a watermark.",
     NULL},
    {"ucp_context", get_ucp_context, NULL, "The ucp_context_h, or 0 without UCX.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, heap_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec heap_spec = {
    .name = "rmaheap._core.HeapBase",
    .basicsize = sizeof(struct heap),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
