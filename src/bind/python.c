// The extension through which every generated Python module calls its library. support.py is its only user.
//
// Each library loads a copy of its own. Pointers reach Python as capsules.

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "host.h"
#include "python_abi.h"
#include "python_values.h"

#define SPARE __attribute__((unused))
#define METHOD(name) \
    static PyObject *name(SPARE PyObject *module, SPARE PyObject *const *arguments, SPARE Py_ssize_t count)

static struct {
    typeof(bide_task_create_lending) *create;
    typeof(bide_task_cancel) *cancel;
    typeof(bide_task_release) *release;
    typeof(bide_reply_send) *reply;
    PyObject *failure; // makes the exception of an outcome
} library;

// How many plain calls this thread is inside.
static _Thread_local int plain_calls;

static void *pointer(PyObject *capsule) { return PyCapsule_GetPointer(capsule, NULL); }

// The table.

static bool find_slot(PyObject *class, Part *field) {
    const char *name = PyUnicode_AsUTF8AndSize(field->name, NULL);
    for (PyMemberDef *slot = PyType_GetSlot((PyTypeObject *)class, Py_tp_members); slot && slot->name; slot++) {
        field->offset = slot->offset;
        if (strcmp(slot->name, name) == 0) return true;
    }
    return PyErr_Format(PyExc_ImportError, "%S has no slot for %S", class, field->name);
}

static bool define_row(Row *rows, Row *row, PyObject *source, void *file) {
    const char *kind = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(source, 0), NULL);
    PyObject *parts = PyTuple_GetItem(source, 2), *names = PyTuple_GetItem(source, 3);
    *row = (Row){kind[0], kind[1] ? kind[1] - '0' : 0, PyTuple_GetItem(source, 1), .count = PyList_Size(parts)};
    if (!(row->parts = calloc(row->count + 1, sizeof(Part)))) return PyErr_NoMemory();
    for (Py_ssize_t at = 0; at < row->count; at++) {
        Part *part = &row->parts[at];
        part->row = &rows[PyLong_AsLongLong(PyList_GetItem(parts, at))];
        if (at < PyList_Size(names)) part->name = PyList_GetItem(names, at);
        if (row->kind == STRUCT && !find_slot(row->detail, part)) return false;
    }
    if (row->kind != EXPORT && row->kind != NEXT && row->kind != CLOSE) return true;
    row->descriptor = dlsym(file, PyUnicode_AsUTF8AndSize(row->detail, NULL));
    if (!row->descriptor) return PyErr_Format(PyExc_ImportError, "%s", dlerror());
    if (row->kind == EXPORT) return true;
    typeof(bide_export_next) *step = dlsym(file, row->kind == NEXT ? "bide_export_next" : "bide_export_close");
    row->descriptor = step(row->descriptor);
    return true;
}

// define(path, rows, failure) loads the library, and gives a capsule for each row. They all stay for ever.
METHOD(define) {
    void *file = dlopen(PyBytes_AsString(arguments[0]), RTLD_NOW);
    if (!file || !(library.create = dlsym(file, "bide_task_create_lending"))) {
        return PyErr_Format(PyExc_OSError, "%s", dlerror());
    }
    library.cancel = dlsym(file, "bide_task_cancel");
    library.release = dlsym(file, "bide_task_release");
    library.reply = dlsym(file, "bide_reply_send");
    Py_IncRef(arguments[1]);
    Py_IncRef(library.failure = arguments[2]);
    Py_ssize_t size = PyList_Size(arguments[1]);
    Row *rows = calloc(size + 1, sizeof *rows);
    PyObject *capsules = rows ? PyList_New(size) : PyErr_NoMemory();
    for (Py_ssize_t at = 0; capsules && at < size; at++) {
        bool is_defined = define_row(rows, &rows[at], PyList_GetItem(arguments[1], at), file);
        PyObject *capsule = is_defined ? PyCapsule_New(&rows[at], NULL, NULL) : NULL;
        if (capsule && PyList_SetItem(capsules, at, capsule) == 0) continue;
        Py_DecRef(capsules);
        return NULL;
    }
    return capsules;
}

// decode(row, data, offset) gives a value, or for an export, its result.
METHOD(decode_bytes) {
    const Row *row = pointer(arguments[0]);
    const uint8_t *at = (const uint8_t *)PyBytes_AsString(arguments[1]) + PyLong_AsLongLong(arguments[2]);
    return decode_whole(row->descriptor ? row->parts[row->count - 1].row : row, at);
}

// Calls.

// The library owns each peer until it calls `forget_peer`.
static void give_peers(const Encoder *encoder) {
    for (Py_ssize_t at = 0; encoder->peers && at < PyList_Size(encoder->peers); at++) {
        Py_IncRef(PyList_GetItem(encoder->peers, at));
    }
}

enum { NO_MEMORY = -1 };

typedef struct {
    int32_t outcome;
    Buffer data;
} Answer;

static void note_answer(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    Answer *answer = user;
    answer->outcome = append(&answer->data, data, size) ? outcome : NO_MEMORY;
}

static PyObject *read_answer(const Row *export, const Answer *answer, PyObject *peers) {
    const uint8_t *at = answer->data.data;
    if (answer->outcome == BIDE_VALUE) return decode_whole(export->parts[export->count - 1].row, at);
    if (answer->outcome == NO_MEMORY) return PyErr_NoMemory();
    PyObject *data = PyBytes_FromStringAndSize((const char *)at, answer->data.size);
    return PyObject_CallFunction(library.failure, "iNO", answer->outcome, data, peers ? peers : Py_None);
}

static PyObject *call_plain(const Row *export, PyObject *const *arguments, Py_ssize_t count) {
    PyObject *result = NULL;
    Encoder encoder;
    start_encoder(&encoder, false);
    if (encode_arguments(&encoder, export, arguments, count)) {
        Answer answer;
        start_buffer(&answer.data);
        give_peers(&encoder);
        PyThreadState *thread = PyEval_SaveThread();
        plain_calls++;
        bide_closure closure = {encoder.out.data, encoder.out.size, note_answer, &answer, NULL};
        bide_task *task = library.create(export->descriptor, &closure);
        plain_calls--;
        PyEval_RestoreThread(thread);
        result = read_answer(export, &answer, encoder.peers);
        if (task) library.release(task);
        free_buffer(&answer.data);
    }
    free_encoder(&encoder);
    return result;
}

// plain(export, *arguments) makes a call that cannot wait.
METHOD(plain) { return call_plain(pointer(arguments[0]), arguments + 1, count - 1); }

// Stands in for a plain export's Python function, and so saves a call of that. It lives as long as the process.
typedef struct Shortcut {
    PyObject header;
    PyObject *(*call)(struct Shortcut *shortcut, PyObject *const *arguments, size_t count, PyObject *names);
    PyObject *weak_references;
    const Row *export;
    PyObject *function; // has the attributes, and takes the calls that name their arguments or miscount them
} Shortcut;

static PyObject *call_shortcut(Shortcut *shortcut, PyObject *const *arguments, size_t flagged_count, PyObject *names) {
    Py_ssize_t count = flagged_count & SSIZE_MAX;
    if (!names && count == shortcut->export->count - 1) return call_plain(shortcut->export, arguments, count);
    PyObject *unnamed = PyTuple_New(count), *named = unnamed ? PyDict_New() : NULL;
    bool is_packed = named;
    for (Py_ssize_t at = 0; is_packed && at < count + (names ? PyTuple_Size(names) : 0); at++) {
        if (at < count) Py_IncRef(arguments[at]);
        is_packed = 0 == (at < count ? PyTuple_SetItem(unnamed, at, arguments[at])
                                     : PyDict_SetItem(named, PyTuple_GetItem(names, at - count), arguments[at]));
    }
    PyObject *result = is_packed ? PyObject_Call(shortcut->function, unnamed, named) : NULL;
    Py_DecRef(unnamed);
    Py_DecRef(named);
    return result;
}

static PyObject *get_attribute(Shortcut *shortcut, PyObject *name) { return PyObject_GetAttr(shortcut->function, name); }

static int set_attribute(Shortcut *shortcut, PyObject *name, PyObject *value) {
    return PyObject_SetAttr(shortcut->function, name, value);
}

static PyObject *bind_as_method(Shortcut *shortcut, PyObject *object, PyObject *type) {
    return PyObject_CallMethod(shortcut->function, "__get__", "OO", object ? object : Py_None, type ? type : Py_None);
}

static PyObject *shortcut_type(void) {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Shortcut, call), READONLY, NULL},
        {"__weaklistoffset__", T_PYSSIZET, offsetof(Shortcut, weak_references), READONLY, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_call, PyVectorcall_Call}, {Py_tp_getattro, get_attribute}, {Py_tp_setattro, set_attribute},
        {Py_tp_descr_get, bind_as_method}, {Py_tp_members, members}, {0},
    };
    unsigned flags = HAS_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    return PyType_FromSpec(&(PyType_Spec){"_bide.function", sizeof(Shortcut), 0, flags, slots});
}

// shortcut(export, function)
METHOD(shortcut) {
    static PyObject *type;
    if (!type && !(type = shortcut_type())) return NULL;
    Shortcut *shortcut = (Shortcut *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!shortcut) return NULL;
    Py_IncRef(arguments[1]);
    *shortcut = (Shortcut){shortcut->header, call_shortcut, NULL, pointer(arguments[0]), arguments[1]};
    Py_IncRef(&shortcut->header);
    return &shortcut->header;
}

METHOD(is_in_plain_call) { return PyBool_FromLong(plain_calls); }

static void ignore_outcome(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    (void)user, (void)outcome, (void)data, (void)size;
}

// abandon(export, handle) starts closing something, and does not wait.
METHOD(abandon) {
    const Row *export = pointer(arguments[0]);
    uint64_t handle = PyLong_AsUnsignedLongLong(arguments[1]);
    library.release(library.create(export->descriptor, &(bide_closure){&handle, 8, .complete = ignore_outcome}));
    return none();
}

// Mailboxes. The library's own do not lend bytes. These take no lock, so a `fork` cannot leave one held.

typedef struct Mail {
    struct Mail *next;
    struct Mailbox *mailbox;
    uint64_t token;
    int32_t outcome;
    Buffer data;
} Mail;

typedef struct Mailbox {
    Mail *_Atomic newest;
    atomic_long owners; // the capsule, and each call
    int event;
} Mailbox;

static Mail *free_mail(Mail *mail) {
    Mail *next = mail->next;
    free_buffer(&mail->data);
    free(mail);
    return next;
}

static void release_mailbox(Mailbox *mailbox) {
    if (--mailbox->owners > 0) return;
    for (Mail *mail = mailbox->newest; mail;) mail = free_mail(mail);
    close(mailbox->event);
    free(mailbox);
}

static void destroy_mailbox(PyObject *capsule) { release_mailbox(pointer(capsule)); }

// new_mailbox() gives a capsule, and a file descriptor that is readable while there are outcomes.
METHOD(new_mailbox) {
    Mailbox *mailbox = malloc(sizeof *mailbox);
    if (!mailbox) return PyErr_NoMemory();
    *mailbox = (Mailbox){.owners = 1, .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (mailbox->event >= 0) return Py_BuildValue("Ni", PyCapsule_New(mailbox, NULL, destroy_mailbox), mailbox->event);
    PyErr_SetFromErrno(PyExc_OSError);
    free(mailbox);
    return NULL;
}

static void post_mail(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    Mail *mail = user;
    Mailbox *mailbox = mail->mailbox;
    mail->outcome = append(&mail->data, data, size) ? outcome : NO_MEMORY;
    Mail *before = mailbox->newest;
    do mail->next = before;
    while (!atomic_compare_exchange_weak(&mailbox->newest, &before, mail));
    if (!before) eventfd_write(mailbox->event, 1);
    release_mailbox(mailbox);
}

// take(mailbox) gives each token, outcome and data, newest first. The event is cleared first, so that an outcome which
// this misses sets it again.
METHOD(take) {
    Mailbox *mailbox = pointer(arguments[0]);
    PyObject *taken = PyList_New(0);
    if (!taken) return NULL;
    eventfd_read(mailbox->event, &(eventfd_t){0});
    for (Mail *mail = atomic_exchange(&mailbox->newest, NULL); mail; mail = free_mail(mail)) {
        PyObject *data = PyBytes_FromStringAndSize((const char *)mail->data.data, mail->data.size);
        if (!data) PyErr_Clear();
        int outcome = data ? mail->outcome : NO_MEMORY;
        PyObject *entry = Py_BuildValue("KiN", (unsigned long long)mail->token, outcome, data ? data : none());
        if (!entry || PyList_Append(taken, entry) < 0) PyErr_WriteUnraisable(NULL);
        Py_DecRef(entry);
    }
    return taken;
}

static void destroy_encoder(PyObject *capsule) {
    free_encoder(pointer(capsule));
    free(pointer(capsule));
}

// encode(export, is_used_later, *arguments) gives a capsule for one `start`, and the list of its peers or `None`.
METHOD(encode_call) {
    Encoder *encoder = malloc(sizeof *encoder);
    if (!encoder) return PyErr_NoMemory();
    start_encoder(encoder, arguments[1] == Py_True);
    PyObject *capsule = PyCapsule_New(encoder, NULL, destroy_encoder);
    if (capsule && encode_arguments(encoder, pointer(arguments[0]), arguments + 2, count - 2)) {
        return Py_BuildValue("NO", capsule, encoder->peers ? encoder->peers : Py_None);
    }
    Py_DecRef(capsule);
    return NULL;
}

static void destroy_task(PyObject *capsule) { library.release(pointer(capsule)); }

// start(mailbox, export, encoded, token) gives the call's handle or `None`. Lent bytes last as long as the handle.
METHOD(start) {
    const Row *export = pointer(arguments[1]);
    Encoder *encoder = pointer(arguments[2]);
    Mail *mail = malloc(sizeof *mail);
    if (!mail) return PyErr_NoMemory();
    mail->mailbox = pointer(arguments[0]);
    mail->token = PyLong_AsUnsignedLongLong(arguments[3]);
    start_buffer(&mail->data);
    mail->mailbox->owners++;
    give_peers(encoder);
    bide_closure closure = {encoder->out.data, encoder->out.size, post_mail, mail, NULL};
    bide_task *task = library.create(export->descriptor, &closure);
    free_encoder(encoder);
    start_encoder(encoder, false);
    return task ? PyCapsule_New(task, NULL, destroy_task) : none();
}

// cancel(handle)
METHOD(cancel) {
    if (arguments[0] != Py_None) library.cancel(pointer(arguments[0]));
    return none();
}

// Peers. The library calls these on any thread, and they enter Python only to hand the work to its event loop.

static atomic_bool is_exiting;
static atomic_long visitors; // the threads that are on their way into Python

static bool enter_python(PyGILState_STATE *state) {
    visitors++;
    bool may_enter = !is_exiting || plain_calls;
    if (may_enter) *state = PyGILState_Ensure();
    visitors--;
    return may_enter;
}

static void leave_python(PyGILState_STATE state, PyObject *peer, PyObject *result) {
    if (!result) PyErr_WriteUnraisable(peer);
    Py_DecRef(result);
    PyGILState_Release(state);
}

// before_exit() keeps the library's threads out of an interpreter that is about to be taken apart.
METHOD(before_exit) {
    is_exiting = true;
    PyThreadState *thread = PyEval_SaveThread();
    while (visitors > 0) sched_yield();
    PyEval_RestoreThread(thread);
    return none();
}

// after_fork() forgets the threads that the child does not have.
METHOD(after_fork) {
    visitors = 0;
    return none();
}

static void refuse(bide_reply *reply) {
    static const char text[] = "the function's event loop or interpreter has ended";
    library.reply(reply, BIDE_ERROR, text, sizeof text - 1);
}

// A reply that Python lets go of unsent is refused, so that the library never waits for it in vain.
static void destroy_reply(PyObject *capsule) {
    bide_reply **unsent = pointer(capsule);
    if (*unsent) refuse(*unsent);
    free(unsent);
}

static void ask_peer(void *peer, bide_reply *reply, const uint8_t *data, size_t size) {
    PyGILState_STATE state;
    bide_reply **unsent = malloc(sizeof *unsent);
    if (!unsent || !enter_python(&state)) {
        free(unsent);
        refuse(reply);
        return;
    }
    *unsent = reply;
    PyObject *capsule = PyCapsule_New(unsent, NULL, destroy_reply);
    PyObject *bytes = capsule ? PyBytes_FromStringAndSize((const char *)data, size) : NULL;
    // The reply may end the library's hold on the peer.
    Py_IncRef(peer);
    PyObject *result = PyObject_CallMethod(peer, "ask", "KNN", (unsigned long long)reply, capsule, bytes);
    Py_DecRef(peer);
    leave_python(state, NULL, result);
}

static void cancel_peer(void *peer, bide_reply *reply) {
    PyGILState_STATE state;
    if (!enter_python(&state)) return;
    leave_python(state, peer, PyObject_CallMethod(peer, "withdraw", "K", (unsigned long long)reply));
}

static void forget_peer(void *peer) {
    PyGILState_STATE state;
    if (!enter_python(&state)) return;
    Py_DecRef(peer);
    PyGILState_Release(state);
}

// reply(reply, outcome, row, value) sends a value of that row, or else `value` is the bytes of an error's text.
METHOD(reply) {
    bide_reply **unsent = pointer(arguments[0]);
    int32_t outcome = PyLong_AsLongLong(arguments[1]);
    Encoder encoder;
    start_encoder(&encoder, false);
    char *text;
    Py_ssize_t size;
    bool is_put = outcome == BIDE_VALUE
                      ? encode(&encoder, pointer(arguments[2]), arguments[3], 0)
                      : PyBytes_AsStringAndSize(arguments[3], &text, &size) == 0 && put(&encoder, text, size);
    if (is_put && *unsent) {
        bide_reply *sent = *unsent;
        *unsent = NULL;
        library.reply(sent, outcome, encoder.out.data, encoder.out.size);
    }
    free_encoder(&encoder);
    return is_put ? none() : NULL;
}

#define ENTRY(name, function) {name, (PyCFunction)(void (*)(void))function, METH_FASTCALL, NULL}

static PyMethodDef methods[] = {
    ENTRY("abandon", abandon),
    ENTRY("after_fork", after_fork),
    ENTRY("before_exit", before_exit),
    ENTRY("cancel", cancel),
    ENTRY("decode", decode_bytes),
    ENTRY("define", define),
    ENTRY("encode", encode_call),
    ENTRY("is_in_plain_call", is_in_plain_call),
    ENTRY("new_mailbox", new_mailbox),
    ENTRY("plain", plain),
    ENTRY("reply", reply),
    ENTRY("shortcut", shortcut),
    ENTRY("start", start),
    ENTRY("take", take),
    {0},
};

static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "_bide", .m_methods = methods};

PyObject *PyInit__bide(void) { return PyModuleDef_Init(&definition); }
