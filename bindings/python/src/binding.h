/*
 * What the extension's files share.
 *
 * A core lasts while its Heap is open, one of its Blocks exists, or a call on it is running. Only
 * the end of a Block frees its memory. The GIL guards every field of both.
 */
#ifndef RMH_PYTHON_BINDING_H
#define RMH_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <rmaheap.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Blocks refer to this and not to the Heap, so a Heap that holds its own blocks forms no cycle. */
struct core {
    rmh_heap_t *heap;
    size_t users;
    bool is_closed;
    uint64_t retries[RMH_ERR_IO + 1]; /* by status: refusals that the caller never saw */
    char *origin;                     /* of the adopted buffer, or NULL */
    Py_buffer buffer;                 /* its `obj` is NULL if no buffer is held */
    PyObject *owner;                  /* or NULL */
};

struct heap {
    PyObject base;
    struct core *core; /* NULL unless the heap is open */
};

/* The library's tag is the address of this struct if `tag` is not 0, and otherwise 0. */
struct block {
    PyObject base;
    struct core *core;
    rmh_block_t memory;
    size_t size; /* as asked for */
    size_t views;
    uint64_t tag;
};

/* errors.c. Both raise_ functions return NULL. */
int errors_add(PyObject *module);
PyObject *raise_status(rmh_status_t status);
PyObject *raise_closed(void);

/* module.c. A converter for "O&" that refuses a negative number. */
int to_uint64(PyObject *number, void *result);
_Static_assert(sizeof(size_t) == sizeof(uint64_t), "to_uint64 also fills in sizes");

/* heap.c. core_enter adds a user, or raises ClosedError. core_leave may run Python code. */
extern PyType_Spec heap_spec;
struct core *core_enter(PyObject *heap);
void core_leave(struct core *core);

/* block.c. block_wrap takes over `memory`, and frees it if it fails or the heap has closed. */
extern PyType_Spec block_spec;
extern PyTypeObject *block_type;
PyObject *block_wrap(struct core *core, const rmh_block_t *memory, size_t size);

/* alloc.c. alloc_finish turns an allocation's outcome into a result, and leaves the core. */
PyObject *alloc_finish(struct core *core, rmh_status_t status, const rmh_block_t *memory,
                       size_t size);
unsigned alloc_flags(bool zero, bool headroom, bool no_wait);
PyObject *heap_alloc(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *heap_alloc_batch(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *heap_wait(PyObject *self, PyObject *args);

/* evict.c */
PyObject *heap_alloc_evicting(PyObject *self, PyObject *args, PyObject *keywords);

/* stats.c */
PyObject *heap_stats(PyObject *self, PyObject *unused);

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *saved_thread = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(saved_thread);                                                        \
    } while (0)

#endif
