/*
 * Allocating blocks, batches and waits. A call keeps the GIL only while it cannot block.
 *
 * Converting an argument can run code that closes the heap, so each call enters the core
 * afterwards.
 */
#include "binding.h"

unsigned alloc_flags(bool zero, bool headroom, bool no_wait)
{
    return (zero ? RMH_ZERO : 0) | (headroom ? RMH_USE_HEADROOM : 0) | (no_wait ? RMH_NO_WAIT : 0);
}

PyObject *alloc_finish(struct core *core, rmh_status_t status, const rmh_block_t *memory,
                       size_t size)
{
    PyObject *result = status == RMH_OK  ? block_wrap(core, memory, size)
                       : core->is_closed ? raise_closed()
                                         : raise_status(status);
    core_leave(core);
    return result;
}

/* By hand, because the stable ABI has no parser for a call without a tuple and a dictionary. */
static bool parse_option(PyObject *name, PyObject *value, size_t *alignment, unsigned *flags)
{
    if (PyUnicode_CompareWithASCIIString(name, "alignment") == 0) {
        return to_uint64(value, alignment);
    }
    unsigned flag = alloc_flags(PyUnicode_CompareWithASCIIString(name, "zero") == 0,
                                PyUnicode_CompareWithASCIIString(name, "headroom") == 0,
                                PyUnicode_CompareWithASCIIString(name, "no_wait") == 0);
    if (flag == 0) {
        PyErr_Format(PyExc_TypeError, "alloc() got an unexpected keyword argument %R", name);
        return false;
    }
    int truth = PyObject_IsTrue(value);
    *flags |= truth > 0 ? flag : 0;
    return truth >= 0;
}

PyObject *heap_alloc(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    size_t size, alignment = 0;
    unsigned flags = 0;
    if (count != 1) {
        return PyErr_Format(PyExc_TypeError, "alloc() takes 1 positional argument, not %zd", count);
    }
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(names); i++) {
        if (!parse_option(PyTuple_GetItem(names, i), args[1 + i], &alignment, &flags)) {
            return NULL;
        }
    }
    struct core *core = to_uint64(args[0], &size) ? core_enter(self) : NULL;
    if (!core) {
        return NULL;
    }
    /* Zeroing can take long, and with RMH_NO_WAIT the headroom would go before the heap grew. */
    rmh_block_t memory;
    if (!(flags & (RMH_ZERO | RMH_USE_HEADROOM))) {
        rmh_status_t first = rmh_alloc_block(core->heap, size, alignment, RMH_NO_WAIT, &memory);
        if (first != RMH_ERR_AGAIN || flags & RMH_NO_WAIT) {
            return alloc_finish(core, first, &memory, size);
        }
        core->retries[first]++;
    }
    rmh_status_t status;
    WITHOUT_GIL(status = rmh_alloc_block(core->heap, size, alignment, flags, &memory));
    return alloc_finish(core, status, &memory, size);
}

/* Takes over every block. */
static PyObject *wrap_batch(struct core *core, void **addresses, Py_ssize_t count, size_t size)
{
    PyObject *list = PyList_New(0);
    Py_ssize_t taken = 0;
    while (list && taken < count) {
        void *address = addresses[taken++];
        rmh_block_t memory = {address, size, rmh_region_of(core->heap, address)};
        PyObject *block = block_wrap(core, &memory, size);
        if (!block || PyList_Append(list, block) < 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(block);
    }
    rmh_free_batch(core->heap, (size_t)(count - taken), addresses + taken);
    return list;
}

PyObject *heap_alloc_batch(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"size", "count", "alignment", "zero", "headroom", "no_wait", NULL};
    size_t size, count, alignment = 0;
    int zero = 0, headroom = 0, no_wait = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&O&|$O&ppp:alloc_batch", names, to_uint64,
                                     &size, to_uint64, &count, to_uint64, &alignment, &zero,
                                     &headroom, &no_wait)) {
        return NULL;
    }
    struct core *core = core_enter(self);
    if (!core) {
        return NULL;
    }
    PyObject *list;
    void **addresses = PyMem_Calloc(count, sizeof *addresses);
    if (addresses) {
        unsigned flags = alloc_flags(zero, headroom, no_wait);
        rmh_status_t status;
        WITHOUT_GIL(status = rmh_alloc_batch(core->heap, size, alignment, flags, count, addresses));
        list = status == RMH_OK ? wrap_batch(core, addresses, (Py_ssize_t)count, size)
                                : raise_status(status);
    } else {
        list = PyErr_NoMemory();
    }
    PyMem_Free(addresses);
    core_leave(core);
    return list;
}

PyObject *heap_wait(PyObject *self, PyObject *args)
{
    size_t size, alignment;
    int zero, headroom;
    uint64_t timeout_ns;
    if (!PyArg_ParseTuple(args, "O&O&ppO&", to_uint64, &size, to_uint64, &alignment, &zero,
                          &headroom, to_uint64, &timeout_ns)) {
        return NULL;
    }
    struct core *core = core_enter(self);
    if (!core) {
        return NULL;
    }
    unsigned flags = alloc_flags(zero, headroom, false);
    rmh_block_t memory;
    rmh_status_t status;
    WITHOUT_GIL(status = rmh_alloc_wait(core->heap, size, alignment, flags, timeout_ns, &memory));
    return alloc_finish(core, status, &memory, size);
}
