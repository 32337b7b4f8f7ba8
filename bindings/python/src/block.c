/*
 * Block. It has no method that frees, because PyTorch and numpy.ndarray release the buffer at once
 * and rely on their reference to the object.
 */
#include "binding.h"

#include <structmember.h>

PyTypeObject *block_type;

PyObject *block_wrap(struct core *core, const rmh_block_t *memory, size_t size)
{
    struct block *block = core->is_closed ? NULL : PyObject_Malloc(sizeof *block);
    if (!block) {
        rmh_free(core->heap, memory->address);
        return core->is_closed ? raise_closed() : PyErr_NoMemory();
    }
    *block = (struct block){.core = core, .memory = *memory, .size = size};
    core->users++;
    return PyObject_Init(&block->base, block_type);
}

static void block_dealloc(struct block *block)
{
    struct core *core = block->core;
    PyTypeObject *type = Py_TYPE(&block->base);
    rmh_free(core->heap, block->memory.address);
    PyObject_Free(block);
    Py_DECREF(type);
    core_leave(core);
}

static int get_buffer(struct block *block, Py_buffer *view, int flags)
{
    const rmh_region_t *region = block->memory.region;
    if (region->memory_type != 0 || region->placement & RMH_PLACE_NIC) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the block is in a device's memory; use its address");
        return -1;
    }
    int result = PyBuffer_FillInfo(view, &block->base, block->memory.address,
                                   (Py_ssize_t)block->size, false, flags);
    block->views += result == 0;
    return result;
}

static void release_buffer(struct block *block, Py_buffer *Py_UNUSED(view))
{
    block->views--;
}

static PyObject *get_offset(PyObject *self, void *Py_UNUSED(closure))
{
    const struct block *block = (struct block *)self;
    const char *origin = block->core->origin ? block->core->origin : block->memory.region->base;
    return PyLong_FromSsize_t((char *)block->memory.address - origin);
}

static PyObject *get_keys(PyObject *self, void *Py_UNUSED(closure))
{
    const rmh_region_t *region = ((struct block *)self)->memory.region;
    return Py_BuildValue("{sK sN sn sy# sN}", "pool_id", (unsigned long long)region->id, "base",
                         PyLong_FromVoidPtr(region->base), "length", (Py_ssize_t)region->length,
                         "rkey", region->rkey ? region->rkey : "", (Py_ssize_t)region->rkey_length,
                         "memh", PyLong_FromVoidPtr(region->memh));
}

static PyObject *get_tag(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromUnsignedLongLong(((struct block *)self)->tag);
}

static int set_tag(PyObject *self, PyObject *value, void *Py_UNUSED(closure))
{
    struct block *block = (struct block *)self;
    uint64_t tag = 0;
    if (value && !to_uint64(value, &tag)) {
        return -1;
    }
    rmh_status_t status =
        rmh_set_tag(block->core->heap, block->memory.address, tag ? (uintptr_t)block : 0);
    if (status != RMH_OK) {
        raise_status(status);
        return -1;
    }
    block->tag = tag;
    return 0;
}

static PyObject *block_repr(struct block *block)
{
    return PyUnicode_FromFormat("<rmaheap.Block of %zu bytes at %p>", block->size,
                                block->memory.address);
}

static PyMemberDef members[] = {
    {"address", T_ULONG, offsetof(struct block, memory.address), READONLY, "Of the first byte."},
    {"size", T_PYSSIZET, offsetof(struct block, size), READONLY, "The bytes that were asked for."},
    {0},
};

static PyGetSetDef properties[] = {
    {"offset", get_offset, NULL, "From the start of Heap.over's buffer, or else of the pool.",
     NULL},
    {"keys", get_keys, NULL, "The block's pool, and UCX's keys for it.", NULL},
    {"tag", get_tag, set_tag, "64 bits of yours. A block whose tag is 0 is never evicted.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Memory of a heap. Dropping the last reference frees it."},
    {Py_tp_dealloc, block_dealloc},
    {Py_tp_repr, block_repr},
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {Py_bf_getbuffer, get_buffer},
    {Py_bf_releasebuffer, release_buffer},
    {0},
};

PyType_Spec block_spec = {
    .name = "rmaheap.Block",
    .basicsize = sizeof(struct block),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
