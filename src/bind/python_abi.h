// The part of CPython's stable ABI, as of 3.10, that the extension uses. With it, a build needs no Python.
//
// A test includes the real `Python.h` first, so that the C compiler compares the two.

#ifndef BIDE_PYTHON_ABI_H
#define BIDE_PYTHON_ABI_H

#include <stddef.h>
#include <sys/types.h>

#ifndef Py_PYTHON_H
typedef ssize_t Py_ssize_t;
typedef struct PyTypeObject PyTypeObject;
typedef struct PyThreadState PyThreadState;
typedef struct PyLongObject PyLongObject;
typedef struct {
    Py_ssize_t ob_refcnt;
    PyTypeObject *ob_type;
} PyObject;
typedef enum { PyGILState_LOCKED, PyGILState_UNLOCKED } PyGILState_STATE;
typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);
typedef struct {
    const char *ml_name;
    PyCFunction ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;
typedef struct {
    PyObject *m_base[5];
    const char *m_name, *m_doc;
    Py_ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;
typedef struct {
    const char *name;
    int type;
    Py_ssize_t offset;
    int flags;
    const char *doc;
} PyMemberDef;
typedef struct {
    int slot;
    void *pfunc;
} PyType_Slot;
typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PyType_Slot *slots;
} PyType_Spec;
#define PyModuleDef_HEAD_INIT {(PyObject *)1}
#define METH_FASTCALL 0x80
#define Py_tp_call 50
#define Py_tp_descr_get 54
#define Py_tp_getattro 58
#define Py_tp_setattro 69
#define Py_tp_members 72
#define Py_TPFLAGS_DISALLOW_INSTANTIATION (1 << 7)
#define T_PYSSIZET 19
#define READONLY 1
#define Py_None (&_Py_NoneStruct)
#define Py_True ((PyObject *)&_Py_TrueStruct)
#endif

_Static_assert(sizeof(PyObject) == 16 && offsetof(PyObject, ob_type) == 8, "an object");
_Static_assert(sizeof(PyMethodDef) == 32 && offsetof(PyMethodDef, ml_flags) == 16, "a method");
_Static_assert(sizeof(PyModuleDef) == 104 && offsetof(PyModuleDef, m_name) == 40, "a module");
_Static_assert(offsetof(PyModuleDef, m_methods) == 64, "a module's methods");
_Static_assert(sizeof(PyMemberDef) == 40 && offsetof(PyMemberDef, offset) == 16, "a slot");
_Static_assert(T_PYSSIZET == 19 && READONLY == 1, "the kinds of a slot");
_Static_assert(METH_FASTCALL == 0x80, "the flags of a method");
_Static_assert(sizeof(PyType_Spec) == 32 && offsetof(PyType_Spec, flags) == 16 && sizeof(PyType_Slot) == 16, "a type");
_Static_assert(Py_tp_call == 50 && Py_tp_descr_get == 54 && Py_tp_members == 72, "the parts of a type");
_Static_assert(Py_tp_getattro == 58 && Py_tp_setattro == 69, "a type's ways to its attributes");
_Static_assert(Py_TPFLAGS_DISALLOW_INSTANTIATION == 1 << 7, "the flags of a type");

extern PyObject _Py_NoneStruct;
extern PyLongObject _Py_TrueStruct;
extern PyTypeObject PyBool_Type, PyByteArray_Type, PyBytes_Type, PyList_Type, PyMemoryView_Type, PyTuple_Type,
    PyUnicode_Type;
extern PyObject *PyExc_ImportError, *PyExc_OSError, *PyExc_OverflowError, *PyExc_RecursionError, *PyExc_TypeError;

void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
PyObject *Py_BuildValue(const char *, ...);
PyObject *PyBool_FromLong(long);
int PyBytes_AsStringAndSize(PyObject *, char **, Py_ssize_t *);
char *PyBytes_AsString(PyObject *);
PyObject *PyBytes_FromObject(PyObject *);
PyObject *PyBytes_FromStringAndSize(const char *, Py_ssize_t);
void *PyCapsule_GetPointer(PyObject *, const char *);
PyObject *PyCapsule_New(void *, const char *, void (*)(PyObject *));
PyObject *PyDict_New(void);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
void PyErr_Clear(void);
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
PyObject *PyErr_Format(PyObject *, const char *, ...);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
PyObject *PyErr_SetFromErrno(PyObject *);
void PyErr_WriteUnraisable(PyObject *);
void PyEval_RestoreThread(PyThreadState *);
PyThreadState *PyEval_SaveThread(void);
double PyFloat_AsDouble(PyObject *);
PyObject *PyFloat_FromDouble(double);
int PyGC_Disable(void);
int PyGC_Enable(void);
PyGILState_STATE PyGILState_Ensure(void);
void PyGILState_Release(PyGILState_STATE);
int PyList_Append(PyObject *, PyObject *);
PyObject *PyList_GetItem(PyObject *, Py_ssize_t);
PyObject *PyList_New(Py_ssize_t);
int PyList_SetItem(PyObject *, Py_ssize_t, PyObject *);
Py_ssize_t PyList_Size(PyObject *);
long long PyLong_AsLongLong(PyObject *);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
PyObject *PyLong_FromLongLong(long long);
PyObject *PyLong_FromUnsignedLongLong(unsigned long long);
PyObject *PyMemoryView_FromObject(PyObject *);
PyObject *PyModuleDef_Init(PyModuleDef *);
PyObject *PyNumber_Index(PyObject *);
PyObject *PyObject_Call(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_SetAttr(PyObject *, PyObject *, PyObject *);
PyObject *PySequence_GetItem(PyObject *, Py_ssize_t);
Py_ssize_t PySequence_Size(PyObject *);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
PyObject *PyTuple_New(Py_ssize_t);
int PyTuple_SetItem(PyObject *, Py_ssize_t, PyObject *);
Py_ssize_t PyTuple_Size(PyObject *);
PyObject *PyType_FromSpec(PyType_Spec *);
PyObject *PyType_GenericAlloc(PyTypeObject *, Py_ssize_t);
void *PyType_GetSlot(PyTypeObject *, int);
int PyType_IsSubtype(PyTypeObject *, PyTypeObject *);
const char *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
PyObject *PyUnicode_DecodeUTF8(const char *, Py_ssize_t, const char *);

#endif

// The stable ABI of 3.10 has no other way to read a buffer. It keeps this for good, though later headers omit it.
int PyObject_AsReadBuffer(PyObject *, const void **, Py_ssize_t *);

// Vector calls joined the stable ABI in 3.12, just as 3.10 and 3.11 already had them.
enum { HAS_VECTORCALL = 1 << 11 };
PyObject *PyVectorcall_Call(PyObject *, PyObject *, PyObject *);
