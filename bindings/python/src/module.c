/* The module rmaheap._core. It is safe without the Python layer above it. */
#include "binding.h"

int to_uint64(PyObject *number, void *result)
{
    PyObject *index = PyNumber_Index(number);
    if (!index) {
        return 0;
    }
    size_t value = PyLong_AsSize_t(index);
    Py_DECREF(index);
    memcpy(result, &value, sizeof value);
    return value != SIZE_MAX || !PyErr_Occurred();
}

#define CONSTANT(name)                                                                             \
    {                                                                                              \
#name, RMH_##name                                                                          \
    }

static const struct {
    const char *name;
    long value;
} constants[] = {
    CONSTANT(NO_CACHE),      CONSTANT(IGNORE_ENV),
    CONSTANT(RECYCLE_POOLS), CONSTANT(FIXED),
    CONSTANT(NO_MEMBARRIER), CONSTANT(CHECKED),
    CONSTANT(TRACK),         CONSTANT(NO_UCX),
    CONSTANT(HOST_FALLBACK), CONSTANT(PLACE_PREFAULT),
    CONSTANT(PLACE_NUMA),    CONSTANT(PLACE_TRANSPARENT_HUGE),
    CONSTANT(PLACE_HUGE),    CONSTANT(PLACE_LAZY),
    CONSTANT(PLACE_NIC),     CONSTANT(PLACE_EXPANDABLE),
    CONSTANT(PLACE_NO_DUMP), CONSTANT(PLACE_GROUP),
    CONSTANT(PLACE_STRICT),
};

static int fill(PyObject *module)
{
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0) {
            return -1;
        }
    }
    block_type = (PyTypeObject *)PyType_FromSpec(&block_spec);
    if (!block_type || PyModule_AddType(module, block_type) < 0 || errors_add(module) < 0 ||
        PyModule_AddStringConstant(module, "version", rmh_version_string()) < 0) {
        return -1;
    }
    PyObject *heap_type = PyType_FromSpec(&heap_spec);
    int result = PyModule_AddObjectRef(module, "HeapBase", heap_type);
    Py_XDECREF(heap_type);
    return result;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rmaheap._core",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && fill(module) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
