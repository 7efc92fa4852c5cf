// A library's entry points: starting the runtime, and the life of a call. std/core/host.bide is the task that serves one.
//
// The host's threads are guests, under a hold that is never released.

#include "host.h"

#include <string.h>

#include "bide.h"

// Every descriptor and handle starts with its library's table, since the host may bring it to any library.
typedef struct {
    bide_task *(*create)(const bide_export *function, const bide_closure *closure);
    void (*cancel)(bide_task *call);
    void (*release)(bide_task *call);
} Entries;

typedef enum { CALL_TASK, CALL_PLAIN, CALL_SHIELDED } CallKind;

// The start of the library's `HostExport`.
struct bide_export {
    const Entries *entries;
    int64_t kind;
    const bide_export *next, *close;
};

typedef struct bide_task {
    const Entries *entries;
    const bide_export *function;
    bide_closure closure;
    _Atomic intptr_t owners; // the task, and the host's handle
    Lock lock;               // guards the next two
    bool is_cancelled;
    Frame *frame; // while a cancellation may reach it
    char arguments[];
} Call;

static struct {
    pthread_once_t started;
    char *failure; // why the globals could not be set, which every call then reports
    size_t failure_size;
} host = {.started = PTHREAD_ONCE_INIT};

// From generated code.
Frame *bide_host_launch(Call *call);
extern const bide_export bide_host_globals;

static bide_task *create_call(const bide_export *function, const bide_closure *closure);
static void cancel_call(Call *call);
static void release_call(Call *call);

const Entries bide_host_entries = {create_call, cancel_call, release_call};

bide_task *bide_task_create(const bide_export *function, const bide_closure *closure) {
    return function->entries->create(function, closure);
}

void bide_task_cancel(bide_task *task) {
    if (task) task->entries->cancel(task);
}

void bide_task_release(bide_task *task) {
    if (task) task->entries->release(task);
}

const bide_export *bide_export_next(const bide_export *generator) { return generator->next; }

const bide_export *bide_export_close(const bide_export *generator) { return generator->close; }

// A plain call cannot wait, so it ends within its task's first turn. Frames that it detached go on in the pool.
static void run_here(Worker *guest, Task *task) {
    bound_guest_stack();
    if (take_turn(guest, task)) pool_inject(task);
    guest->current = &guest->outside;
    guest->task = &guest->outside_task;
}

// Calls.

static bool output_is_written(void) {
    return !output_is_pending() && !has_backlog(STDOUT_FILENO) && !has_backlog(STDERR_FILENO);
}

static Call *launch_call(const bide_export *function, const bide_closure *closure) {
    bool is_plain = function->kind == CALL_PLAIN;
    Call *call = untracked_alloc(sizeof *call + closure->size);
    *call = (Call){.entries = &bide_host_entries, .function = function, .closure = *closure, .owners = 2 - is_plain};
    if (closure->size) memcpy(call->arguments, closure->arguments, closure->size);
    call->closure.arguments = call->arguments;
    Worker *outer = guest_enter();
    Frame *root = bide_host_launch(call);
    bide_detach(root);
    bide_enqueue(root);
    if (is_plain) {
        run_here(this_worker, root->task);
    } else {
        pool_inject(root->task);
    }
    guest_leave(outer);
    return is_plain ? NULL : call;
}

static void note_globals(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    (void)user;
    if (outcome == BIDE_VALUE) return;
    host.failure = memcpy(untracked_alloc(size + 1), data, size);
    host.failure_size = size;
}

COLD static void start_library(void) {
    output_start();
    read_thread_setting();
    stack_size = USUAL_STACK_BYTES;
    pool_start_for_host();
    launch_call(&bide_host_globals, &(bide_closure){.complete = note_globals});
}

static void answer(const bide_closure *closure, int32_t outcome, const void *data, size_t size) {
    closure->complete(closure->user, outcome, size ? data : "", size);
    if (closure->destroy) closure->destroy(closure->user);
}

static bide_task *create_call(const bide_export *function, const bide_closure *closure) {
    pthread_once(&host.started, start_library);
    if (likely(!host.failure)) return launch_call(function, closure);
    answer(closure, BIDE_ERROR, host.failure, host.failure_size);
    return NULL;
}

static void cancel_call(Call *call) {
    if (call->function->kind == CALL_SHIELDED) return;
    Worker *outer = guest_enter();
    lock(&call->lock);
    if (call->frame && !call->is_cancelled) bide_cancel(call->frame);
    call->is_cancelled = true;
    unlock(&call->lock);
    guest_leave(outer);
}

static void release_call(Call *call) {
    if (add(&call->owners, -1) != 1) return;
    untracked_free(call);
    if (!this_worker) reclaim_in_pool();
}

// False if the call was cancelled before it started.
bool bide_host_begin(Call *call) {
    lock(&call->lock);
    bool is_wanted = !call->is_cancelled;
    call->frame = this_worker->current;
    unlock(&call->lock);
    return is_wanted;
}

void bide_host_finish(Call *call, int32_t outcome, const uint8_t *data, size_t size) {
    Worker *worker = this_worker;
    lock(&call->lock);
    call->frame = NULL;
    unlock(&call->lock);
    // The host may exit as soon as it has its answer.
    if (!output_is_written()) bide_flush();
    // The poller has not seen the timers and I/O of frames that a plain call leaves behind.
    if (worker->is_outside && worker->task->frames > 1) pool_look_again();
    answer(&call->closure, outcome, data, size);
    worker->has_answered = true;
    release_call(call);
}

__attribute__((destructor)) static void flush_at_exit(void) {
    if (!output_is_written()) bide_flush();
}
