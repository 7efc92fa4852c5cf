// Encodes and decodes Python's values, led by the table of a generated module. docs/embedding-c.md has the encoding.

// A row of the table. python.rs writes these letters.
typedef enum {
    SIGNED = 'i',
    UNSIGNED = 'u',
    FLOAT = 'f',
    BOOL = '!',
    TEXT = 's',
    BYTES = 'b',
    NOTHING = 'n',   // a `void` result, which is `None`
    OPTION = '?',
    LIST = 'l',
    TUPLE = 't',
    STRUCT = 'r',    // `detail` is the dataclass
    ENUM = 'e',      // `detail` is the base class, and the parts are the variants
    CONVERTED = 'c', // `detail` holds a function to its part, and one from it
    PEER = 'p',      // a function or stream for the library to call, which `detail` wraps in a `_Peer`
    EXPORT = 'x',    // `detail` is the symbol, and the parts are the parameters and then the result
    NEXT = '>',      // as `EXPORT`, for `bide_export_next` of the symbol
    CLOSE = '.',     // as `EXPORT`, for `bide_export_close` of the symbol
} Kind;

typedef struct Row Row;

typedef struct {
    const Row *row;
    PyObject *name;    // of a field or parameter
    Py_ssize_t offset; // of a field's slot in its object
} Part;

struct Row {
    Kind kind;
    size_t size; // of a number
    PyObject *detail;
    const bide_export *descriptor;
    Py_ssize_t count;
    Part *parts;
};

#define INLINE static inline __attribute__((always_inline))

enum { DEEPEST = 2000, SHORTEST_LOAN = 4096 };

INLINE PyObject **slot_of(PyObject *object, const Part *field) { return (PyObject **)((char *)object + field->offset); }

static void ask_peer(void *peer, bide_reply *reply, const uint8_t *data, size_t size);
static void cancel_peer(void *peer, bide_reply *reply);
static void forget_peer(void *peer);

static bool is_a(PyObject *value, void *type) {
    return value->ob_type == type || PyType_IsSubtype(value->ob_type, type);
}

static PyObject *none(void) {
    Py_IncRef(Py_None);
    return Py_None;
}

// Bytes that start on the stack.
typedef struct {
    uint8_t *data;
    size_t size, capacity;
    uint8_t first[256];
} Buffer;

static void start_buffer(Buffer *buffer) {
    buffer->data = buffer->first;
    buffer->size = 0;
    buffer->capacity = sizeof buffer->first;
}

static void free_buffer(Buffer *buffer) {
    if (buffer->data != buffer->first) free(buffer->data);
}

static bool grow_buffer(Buffer *buffer, size_t more) {
    size_t capacity = 2 * buffer->capacity + more;
    bool is_first = buffer->data == buffer->first;
    uint8_t *data = realloc(is_first ? NULL : buffer->data, capacity);
    if (!data) return false;
    buffer->data = is_first ? memcpy(data, buffer->first, buffer->size) : data;
    buffer->capacity = capacity;
    return true;
}

static inline bool append(Buffer *buffer, const void *data, size_t size) {
    if (size > buffer->capacity - buffer->size && !grow_buffer(buffer, size)) return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

// Encoding. Each function gives false once it has raised an exception.

typedef struct {
    PyObject *loans, *peers; // lists, or null: the owners of bytes that go by address, and each `_Peer`
    bool is_used_later;      // so that bytes which can change must be copied now
    Buffer out;
} Encoder;

static void start_encoder(Encoder *encoder, bool is_used_later) {
    encoder->loans = encoder->peers = NULL;
    encoder->is_used_later = is_used_later;
    start_buffer(&encoder->out);
}

static void free_encoder(Encoder *encoder) {
    if (encoder->loans) Py_DecRef(encoder->loans);
    if (encoder->peers) Py_DecRef(encoder->peers);
    free_buffer(&encoder->out);
}

static bool keep(PyObject **list, PyObject *value) {
    return (*list || (*list = PyList_New(0))) && PyList_Append(*list, value) == 0;
}

static inline bool put(Encoder *encoder, const void *data, size_t size) {
    return append(&encoder->out, data, size) || PyErr_NoMemory();
}

// Copying a whole word and keeping only its start needs no call.
static inline bool put_number(Encoder *encoder, uint64_t number, size_t size) {
    if (!put(encoder, &number, sizeof number)) return false;
    encoder->out.size -= sizeof number - size;
    return true;
}

static bool mismatch(const char *article, void *expected, PyObject *value) {
    PyObject *wanted = PyObject_GetAttrString(expected, "__qualname__");
    PyObject *found = wanted ? PyObject_GetAttrString((PyObject *)value->ob_type, "__qualname__") : NULL;
    if (found) PyErr_Format(PyExc_TypeError, "expected %s%S, not %S", article, wanted, found);
    Py_DecRef(wanted);
    Py_DecRef(found);
    return false;
}

static bool out_of_range(const Row *row) {
    PyErr_Clear();
    return PyErr_Format(PyExc_OverflowError, "out of range for %c%d", row->kind, (int)row->size * 8);
}

INLINE bool put_integer(Encoder *encoder, const Row *row, PyObject *value) {
    unsigned spare = 64 - 8 * row->size;
    uint64_t bits;
    if (row->kind == SIGNED) {
        bits = PyLong_AsLongLong(value);
    } else {
        PyObject *index = PyNumber_Index(value);
        if (!index) return false;
        bits = PyLong_AsUnsignedLongLong(index);
        Py_DecRef(index);
    }
    if (bits == UINT64_MAX && PyErr_Occurred()) return PyErr_Occurred() == PyExc_OverflowError && out_of_range(row);
    uint64_t kept = row->kind == SIGNED ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
    return kept == bits ? put_number(encoder, bits, row->size) : out_of_range(row);
}

static bool put_float(Encoder *encoder, const Row *row, PyObject *value) {
    double wide = PyFloat_AsDouble(value);
    if (wide == -1 && PyErr_Occurred()) return false;
    if (row->size == sizeof wide) return put(encoder, &wide, sizeof wide);
    float narrow = (float)wide;
    return isinf(narrow) && !isinf(wide) ? out_of_range(row) : put(encoder, &narrow, sizeof narrow);
}

INLINE bool put_run(Encoder *encoder, PyObject *owner, const void *data, size_t size) {
    if (size < SHORTEST_LOAN) return put_number(encoder, size, 8) && put(encoder, data, size);
    return keep(&encoder->loans, owner) && put_number(encoder, size | BIDE_BY_ADDRESS, 8) &&
           put_number(encoder, (uintptr_t)data, 8);
}

static bool put_bytes(Encoder *encoder, PyObject *value) {
    char *data;
    Py_ssize_t size;
    if (is_a(value, &PyBytes_Type)) {
        return PyBytes_AsStringAndSize(value, &data, &size) == 0 && put_run(encoder, value, data, size);
    }
    if (!is_a(value, &PyByteArray_Type) && !is_a(value, &PyMemoryView_Type)) return mismatch("", &PyBytes_Type, value);
    // While a view lives, its bytes cannot move.
    PyObject *view = PyMemoryView_FromObject(value);
    if (!view) return false;
    const void *start;
    bool is_put;
    if (!encoder->is_used_later && PyObject_AsReadBuffer(view, &start, &size) == 0) {
        is_put = put_run(encoder, view, start, size);
    } else {
        PyErr_Clear();
        PyObject *copy = PyBytes_FromObject(view);
        is_put = copy && put_bytes(encoder, copy);
        Py_DecRef(copy);
    }
    Py_DecRef(view);
    return is_put;
}

static bool encode_compound(Encoder *encoder, const Row *row, PyObject *value, int depth);

// Most values are numbers and strings, which are spared a call.
INLINE bool encode(Encoder *encoder, const Row *row, PyObject *value, int depth) {
    if (row->kind == SIGNED || row->kind == UNSIGNED) return put_integer(encoder, row, value);
    if (row->kind == FLOAT) return put_float(encoder, row, value);
    if (row->kind != TEXT) return encode_compound(encoder, row, value, depth);
    if (!is_a(value, &PyUnicode_Type)) return mismatch("", &PyUnicode_Type, value);
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(value, &size);
    return text && put_run(encoder, value, text, size);
}

// Takes a new reference, or the null of a failure.
INLINE bool encode_new(Encoder *encoder, const Row *row, PyObject *value, int depth) {
    bool is_put = value && encode(encoder, row, value, depth);
    Py_DecRef(value);
    return is_put;
}

static bool put_fields(Encoder *encoder, const Row *row, PyObject *value, int depth) {
    bool is_exact = (PyObject *)value->ob_type == row->detail;
    if (!is_exact && !is_a(value, row->detail)) return mismatch("", row->detail, value);
    for (const Part *part = row->parts; part < row->parts + row->count; part++) {
        PyObject *field = is_exact ? *slot_of(value, part) : NULL;
        if (field) Py_IncRef(field);
        if (!encode_new(encoder, part->row, field ? field : PyObject_GetAttr(value, part->name), depth)) return false;
    }
    return true;
}

// Converting an item can run code that changes the list, so each is fetched with a check.
static bool put_items(Encoder *encoder, const Row *row, PyObject *value, int depth) {
    bool is_list = row->kind == LIST;
    if (!is_a(value, &PyTuple_Type) && !(is_list && is_a(value, &PyList_Type))) {
        return mismatch("", is_list ? &PyList_Type : &PyTuple_Type, value);
    }
    Py_ssize_t count = PySequence_Size(value);
    if (count < 0 || (is_list && !put_number(encoder, count, 8))) return false;
    if (!is_list && count != row->count) {
        return PyErr_Format(PyExc_TypeError, "expected a tuple of %zd, not of %zd", row->count, count);
    }
    for (Py_ssize_t at = 0; at < count; at++) {
        if (!encode_new(encoder, row->parts[is_list ? 0 : at].row, PySequence_GetItem(value, at), depth)) return false;
    }
    return true;
}

static bool put_peer(Encoder *encoder, const Row *row, PyObject *value) {
    PyObject *peer = PyObject_CallFunctionObjArgs(row->detail, value, NULL);
    bide_function function = {ask_peer, cancel_peer, forget_peer, peer};
    bool is_put = peer && keep(&encoder->peers, peer) && put(encoder, &function, sizeof function);
    Py_DecRef(peer);
    return is_put;
}

static bool encode_compound(Encoder *encoder, const Row *row, PyObject *value, int depth) {
    if (++depth > DEEPEST) return PyErr_Format(PyExc_RecursionError, "the value nests too deeply");
    switch (row->kind) {
    case BOOL:
        return value->ob_type == &PyBool_Type ? put_number(encoder, value == Py_True, 1)
                                              : mismatch("", &PyBool_Type, value);
    case BYTES: return put_bytes(encoder, value);
    case OPTION:
        return put_number(encoder, value != Py_None, 1) &&
               (value == Py_None || encode(encoder, row->parts->row, value, depth));
    case LIST:
    case TUPLE: return put_items(encoder, row, value, depth);
    case STRUCT: return put_fields(encoder, row, value, depth);
    case ENUM:
        // Looking for a subclass is slower, so it has a round of its own.
        for (int is_exact = true; is_exact >= false; is_exact--) {
            for (Py_ssize_t tag = 0; tag < row->count; tag++) {
                const Row *variant = row->parts[tag].row;
                if (is_exact ? (PyObject *)value->ob_type != variant->detail : !is_a(value, variant->detail)) continue;
                return put_number(encoder, tag, 4) && put_fields(encoder, variant, value, depth);
            }
        }
        return mismatch("a variant of ", row->detail, value);
    case CONVERTED: {
        PyObject *converted = PyObject_CallFunctionObjArgs(PyTuple_GetItem(row->detail, 0), value, NULL);
        return encode_new(encoder, row->parts->row, converted, depth);
    }
    case PEER: return put_peer(encoder, row, value);
    default: return true;
    }
}

static bool encode_arguments(Encoder *encoder, const Row *export, PyObject *const *arguments, Py_ssize_t count) {
    if (count != export->count - 1) return PyErr_Format(PyExc_TypeError, "expected %zd arguments", export->count - 1);
    for (Py_ssize_t at = 0; at < count; at++) {
        if (encode(encoder, export->parts[at].row, arguments[at], 0)) continue;
        if (PyErr_Occurred() != PyExc_TypeError && PyErr_Occurred() != PyExc_OverflowError) return false;
        PyObject *type, *error, *trace;
        PyErr_Fetch(&type, &error, &trace);
        PyErr_Format(type, "argument '%S': %S", export->parts[at].name, error ? error : Py_None);
        Py_DecRef(type);
        Py_DecRef(error);
        Py_DecRef(trace);
        return false;
    }
    return true;
}

// Decoding. The library wrote the data, so it is well formed.

static inline uint64_t take_number(const uint8_t **at, size_t size) {
    uint64_t number = 0;
    if (size == sizeof number) {
        memcpy(&number, *at, sizeof number);
    } else {
        for (size_t byte = 0; byte < size; byte++) number |= (uint64_t)(*at)[byte] << 8 * byte;
    }
    *at += size;
    return number;
}

static PyObject *decode_compound(const Row *row, const uint8_t **at);

// The cycle collector would find no garbage in a list that is being made, and yet walk it again and again. No Python
// code runs while it is paused, so none can tell.
static bool collector_is_paused;

static void pause_collector(bool is_paused) {
    if (is_paused && !collector_is_paused) {
        collector_is_paused = PyGC_Disable();
    } else if (!is_paused && collector_is_paused) {
        collector_is_paused = false;
        PyGC_Enable();
    }
}

INLINE PyObject *decode(const Row *row, const uint8_t **at) {
    switch (row->kind) {
    case SIGNED: {
        unsigned spare = 64 - 8 * row->size;
        return PyLong_FromLongLong((int64_t)(take_number(at, row->size) << spare) >> spare);
    }
    case UNSIGNED: return PyLong_FromUnsignedLongLong(take_number(at, row->size));
    case FLOAT: {
        union { uint64_t bits; double wide; float narrow; } number = {take_number(at, row->size)};
        return PyFloat_FromDouble(row->size == sizeof(double) ? number.wide : number.narrow);
    }
    case BOOL: return PyBool_FromLong(take_number(at, 1));
    case TEXT:
    case BYTES: {
        uint64_t count = take_number(at, 8), size = count & ~BIDE_BY_ADDRESS;
        const char *data = count == size ? (const char *)*at : (const char *)take_number(at, 8);
        if (count == size) *at += size;
        return row->kind == TEXT ? PyUnicode_DecodeUTF8(data, size, NULL) : PyBytes_FromStringAndSize(data, size);
    }
    default: return decode_compound(row, at);
    }
}

static PyObject *abandon_decoding(PyObject *unfinished) {
    pause_collector(false);
    Py_DecRef(unfinished);
    return NULL;
}

static PyObject *decode_items(const Row *row, const uint8_t **at, Py_ssize_t count) {
    bool is_list = row->kind == LIST;
    PyObject *whole = is_list ? PyList_New(count) : PyTuple_New(count);
    for (Py_ssize_t index = 0; whole && index < count; index++) {
        if (is_list) pause_collector(true);
        PyObject *item = decode(row->parts[is_list ? 0 : index].row, at);
        if (!item) return abandon_decoding(whole);
        (is_list ? PyList_SetItem : PyTuple_SetItem)(whole, index, item);
    }
    return whole;
}

static PyObject *decode_compound(const Row *row, const uint8_t **at) {
    switch (row->kind) {
    case OPTION: return take_number(at, 1) ? decode(row->parts->row, at) : none();
    case LIST: return decode_items(row, at, take_number(at, 8));
    case TUPLE: return decode_items(row, at, row->count);
    case STRUCT: {
        PyObject *whole = PyType_GenericAlloc((PyTypeObject *)row->detail, 0);
        for (const Part *part = row->parts; whole && part < row->parts + row->count; part++) {
            if (!(*slot_of(whole, part) = decode(part->row, at))) return abandon_decoding(whole);
        }
        return whole;
    }
    case ENUM: return decode(row->parts[take_number(at, 4)].row, at);
    case CONVERTED: {
        PyObject *part = decode(row->parts->row, at);
        pause_collector(false);
        PyObject *value = part ? PyObject_CallFunctionObjArgs(PyTuple_GetItem(row->detail, 1), part, NULL) : NULL;
        Py_DecRef(part);
        return value;
    }
    default: return none();
    }
}

static PyObject *decode_whole(const Row *row, const uint8_t *at) {
    PyObject *value = decode(row, &at);
    pause_collector(false);
    return value;
}
