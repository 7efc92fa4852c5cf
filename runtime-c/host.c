// A library's entry points: starting the runtime, and the life of a call. std/core/host.bide is the task that serves one.
//
// The host's threads are guests, under a hold that is never released.

#include "host.h"

#include <string.h>

#include "bide.h"

// Every descriptor and handle starts with its library's table, since the host may bring it to any library.
typedef struct {
    bide_task *(*create)(const bide_export *function, const bide_closure *closure, bool lends);
    void (*cancel)(bide_task *call);
    void (*release)(bide_task *call);
} Entries;

typedef enum { CALL_TASK, CALL_PLAIN, CALL_SHIELDED, CALL_CONSUMING } CallKind;

// The start of the library's `HostExport`.
struct bide_export {
    const Entries *entries;
    int64_t kind;
    const bide_export *next, *close;
};

// It starts with the library's `RawCall`.
typedef struct bide_task {
    const Entries *entries;
    const bide_export *function;
    const void *arguments; // the host's own, which the first turn decodes
    size_t size;
    void *loans;
    bool lends, is_nested;
    Lock lock;    // guards `frame`
    Frame *frame; // while a cancellation may reach it
    bide_closure closure;
    _Atomic intptr_t owners; // the task, and the host's handle
} Call;

// The start of the library's `HostReply`.
struct bide_reply {
    const bide_export *receiver;
    int64_t outcome;
    const void *data;
    size_t size;
};

static struct {
    pthread_once_t started;
    const char *failure; // why no call can be served, which each then reports
    size_t failure_size;
    bool is_forked;
} host = {.started = PTHREAD_ONCE_INIT};

// From generated code.
Frame *bide_host_launch(Call *call);
extern const bide_export bide_host_globals, bide_host_receiver, bide_host_lender;

static bide_task *create_call(const bide_export *function, const bide_closure *closure, bool lends);
static void cancel_call(Call *call);
static void release_call(Call *call);

const Entries bide_host_entries = {create_call, cancel_call, release_call};

bide_task *bide_task_create(const bide_export *function, const bide_closure *closure) {
    return function->entries->create(function, closure, false);
}

bide_task *bide_task_create_lending(const bide_export *function, const bide_closure *closure) {
    return function->entries->create(function, closure, true);
}

void bide_task_cancel(bide_task *task) {
    if (task) task->entries->cancel(task);
}

void bide_task_release(bide_task *task) {
    if (task) task->entries->release(task);
}

const bide_export *bide_export_next(const bide_export *generator) { return generator->next; }

const bide_export *bide_export_close(const bide_export *generator) { return generator->close; }

// A plain call cannot wait, so it ends within its task's first turn. Any other goes on in the pool, and so do detached
// frames.
static void run_here(Worker *guest, Frame *root) {
    Task *task = root->task;
    bound_guest_stack();
    store_relaxed(&root->joiner, DETACHED);
    list_append(&task->ready, root);
    if (take_turn(guest, task)) pool_inject(task);
    guest->current = &guest->outside;
    guest->task = &guest->outside_task;
}

// Calls.

static bool output_is_written(void) {
    return !output_is_pending() && !has_backlog(STDOUT_FILENO) && !has_backlog(STDERR_FILENO);
}

static Call *launch_call(const bide_export *function, const bide_closure *closure, bool lends) {
    // A plain call ends before this returns, and needs a handle only to keep what it has lent.
    bool is_plain = function->kind == CALL_PLAIN;
    Call plain, *call = is_plain ? &plain : untracked_alloc(sizeof *call);
    *call = (Call){.entries = &bide_host_entries, .function = function, .arguments = closure->arguments,
                   .size = closure->size, .lends = lends, .is_nested = this_worker, .closure = *closure,
                   .owners = is_plain ? 1 : 2};
    Worker *outer = guest_enter();
    run_here(this_worker, bide_host_launch(call));
    guest_leave(outer);
    if (!is_plain) return call;
    return plain.loans ? memcpy(untracked_alloc(sizeof plain), &plain, sizeof plain) : NULL;
}

static void ignore_outcome(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    (void)user, (void)outcome, (void)data, (void)size;
}

// Makes one of the plain calls that the library has for the runtime.
static void call_service(const bide_export *service, void *argument) {
    bide_task_create(service, &(bide_closure){&argument, sizeof argument, .complete = ignore_outcome});
}

static void note_globals(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    (void)user;
    if (outcome == BIDE_VALUE) return;
    host.failure = memcpy(untracked_alloc(size + 1), data, size);
    host.failure_size = size;
}

// The child has none of the library's threads, and any of them may have held a lock.
static void refuse_after_fork(void) {
    static const char failure[] = "the library was in use when this process was forked, so it cannot run here";
    host.is_forked = true;
    host.failure = failure;
    host.failure_size = sizeof failure - 1;
}

COLD static void start_library(void) {
    pthread_atfork(NULL, NULL, refuse_after_fork);
    output_start();
    read_thread_setting();
    stack_size = USUAL_STACK_BYTES;
    pool_start_for_host();
    launch_call(&bide_host_globals, &(bide_closure){.complete = note_globals}, false);
}

static void answer(const bide_closure *closure, int32_t outcome, const void *data, size_t size) {
    closure->complete(closure->user, outcome, size ? data : "", size);
    if (closure->destroy) closure->destroy(closure->user);
}

static bide_task *create_call(const bide_export *function, const bide_closure *closure, bool lends) {
    pthread_once(&host.started, start_library);
    if (likely(!host.failure)) return launch_call(function, closure, lends);
    answer(closure, BIDE_ERROR, host.failure, host.failure_size);
    return NULL;
}

static void cancel_call(Call *call) {
    if (call->function->kind == CALL_SHIELDED || host.is_forked) return;
    Worker *outer = guest_enter();
    lock(&call->lock);
    if (call->frame) bide_cancel(call->frame);
    call->frame = NULL;
    unlock(&call->lock);
    guest_leave(outer);
}

static void release_call(Call *call) {
    if (host.is_forked || add(&call->owners, -1) != 1) return;
    if (call->loans) call_service(&bide_host_lender, call->loans);
    untracked_free(call);
    if (!this_worker) reclaim_in_pool();
}

// The host has no handle yet.
void bide_host_begin(Call *call) {
    if (call->function->kind != CALL_PLAIN) call->frame = this_worker->current;
}

void bide_host_finish(Call *call, int64_t outcome, const uint8_t *data, size_t size) {
    Worker *worker = this_worker;
    bool has_handle = call->function->kind != CALL_PLAIN;
    if (has_handle) {
        lock(&call->lock);
        call->frame = NULL;
        unlock(&call->lock);
    }
    // The host may exit as soon as it has its answer.
    if (!output_is_written()) bide_flush();
    // The poller has not seen the timers and I/O of frames that a plain call leaves behind.
    if (worker->is_outside && worker->task->frames > 1) pool_look_again();
    answer(&call->closure, (int32_t)outcome, data, size);
    worker->has_answered = true;
    if (has_handle) release_call(call);
}

// A host's functions.

void bide_host_ask(const bide_function *function, bide_reply *reply, const uint8_t *data, size_t size) {
    reply->receiver = &bide_host_receiver;
    function->call(function->user, reply, size ? data : (const uint8_t *)"", size);
}

void bide_host_withdraw(const bide_function *function, bide_reply *reply) {
    if (function->cancel) function->cancel(function->user, reply);
}

void bide_host_forget(const bide_function *function) {
    if (function->destroy) function->destroy(function->user);
}

void bide_reply_send(bide_reply *reply, int32_t outcome, const void *data, size_t size) {
    *reply = (bide_reply){reply->receiver, outcome, data, size};
    call_service(reply->receiver, reply);
}

// One step of a wait that may not suspend.
void bide_host_pause(int64_t attempt) { back_off((unsigned)smaller(attempt, 999)); }

__attribute__((destructor)) static void flush_at_exit(void) {
    if (!host.is_forked && !output_is_written()) bide_flush();
}
