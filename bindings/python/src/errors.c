/* Exceptions. Each one that comes from a status carries the library's sentence. */
#include "binding.h"

static PyObject *base_error, *closed_error, *by_status[RMH_ERR_IO + 1];

static PyObject *add(PyObject *module, const char *name, PyObject *base, PyObject *builtin)
{
    PyObject *bases = PyTuple_Pack(builtin ? 2 : 1, base, builtin);
    PyObject *type = bases ? PyErr_NewException(name, bases, NULL) : NULL;
    Py_XDECREF(bases);
    if (PyModule_AddObjectRef(module, strchr(name, '.') + 1, type) < 0) {
        Py_CLEAR(type);
    }
    return type;
}

int errors_add(PyObject *module)
{
    const struct {
        PyObject **type;
        const char *name;
        PyObject *builtin;
    } errors[] = {
        {&closed_error, "rmaheap.ClosedError", PyExc_ValueError},
        {&by_status[RMH_ERR_INVALID], "rmaheap.InvalidError", PyExc_ValueError},
        {&by_status[RMH_ERR_FULL], "rmaheap.FullError", PyExc_MemoryError},
        {&by_status[RMH_ERR_TOO_BIG], "rmaheap.TooBigError", PyExc_MemoryError},
        {&by_status[RMH_ERR_NO_MEMORY], "rmaheap.NoMemoryError", PyExc_MemoryError},
        {&by_status[RMH_ERR_REGISTER], "rmaheap.RegisterError", PyExc_MemoryError},
        {&by_status[RMH_ERR_AGAIN], "rmaheap.AgainError", NULL},
        {&by_status[RMH_ERR_BUSY], "rmaheap.BusyError", NULL},
        {&by_status[RMH_ERR_UNSUPPORTED], "rmaheap.UnsupportedError", NULL},
    };
    if (!(base_error = add(module, "rmaheap.Error", PyExc_Exception, NULL))) {
        return -1;
    }
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (!(*errors[i].type = add(module, errors[i].name, base_error, errors[i].builtin))) {
            return -1;
        }
    }
    return 0;
}

PyObject *raise_status(rmh_status_t status)
{
    const char *sentence;
    WITHOUT_GIL(sentence = rmh_last_error());
    bool has_type = status < sizeof by_status / sizeof(PyObject *) && by_status[status];
    return PyErr_Format(has_type ? by_status[status] : base_error, "%s", sentence);
}

PyObject *raise_closed(void)
{
    PyErr_SetString(closed_error, "the heap is closed");
    return NULL;
}
