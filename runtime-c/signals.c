// SIGINT and SIGTERM, and the other ways in which the outside asks a program to end.
//
// A handler only takes note and rouses the workers. One of them then cancels `main`, or wakes the callers of
// `os.interrupted`. Meanwhile an alarm looks out for a frame that computes on and so never sees its cancellation.

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "bide.h"

enum {
    ECHO_NS = 40000000,      // A repeat this soon is the same request: `timeout` signals a process, and then its group.
    PATIENCE_US = 500000,    // how long a cancelled frame may compute before the process ends without it
    ALARM_PERIOD_US = 150000,
};

// Handlers use the atomics, on any thread.
static struct {
    _Atomic bool is_taken;   // `os.interrupted` has been called
    _Atomic bool is_pending; // a worker has something to deliver
    _Atomic int last_number;
    _Atomic int64_t last_at;
    _Atomic intptr_t received, answered; // counts of the signals that are for `os.interrupted`
    _Atomic intptr_t waiters; // The low 32 bits count the callers of `os.interrupted`, and the rest of `os.signal`.
    Source source; // Each delivery to `os.interrupted` or `os.signal` is a reading edge.
    Lock lock;     // guards `main`
    Frame *main;   // null once it may be freed
} signals;

_Atomic int32_t bide_ending_status;

static void handle(int number, void (*handler)(int)) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
}

// Leaves a signal alone that the parent ignores, or that a C library has taken before `main`.
static void handle_if_default(int number, void (*handler)(int)) {
    struct sigaction found;
    if (sigaction(number, NULL, &found) == 0 && found.sa_handler == SIG_DFL) handle(number, handler);
}

static void alert_workers(void) {
    atomic_store(&signals.is_pending, true);
    pool_rouse_all();
}

static bool signal_is_pending(void) { return atomic_load(&signals.is_pending); }

static bool signal_is_awaited(void) { return load_relaxed(&signals.waiters) != 0; }

static int ending_status(void) { return load_relaxed(&bide_ending_status); }

// Ending.

// A parent can tell a process that a signal ended from one that exited, and a shell stops its script only for the first.
static _Noreturn void die(int status) {
    if (status > SIGNAL_STATUS) {
        int number = status - SIGNAL_STATUS;
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        signal(number, SIG_DFL);
        pthread_sigmask(SIG_UNBLOCK, &only, NULL);
        raise(number);
    }
    _exit(status); // The first process of a container is immune to its own signals.
}

// Returns only if another call is at it already.
static void end_without_cleanup(int status) {
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_begun)) return;
    output_seize_at_once(status);
    die(status);
}

// These two read what others own, which is not changing if the answer is yes.

// Whether the cancellation of `main` has yet to reach it, or else `main` has ended and left other tasks to be cancelled.
__attribute__((no_sanitize("thread", "address"))) static bool main_is_not_cleaning_up(void) {
    Frame *main = signals.main;
    return !main || signal_is_pending() || !load_relaxed(&awaited_frames) || load_relaxed(&main->joiner) & PINNED;
}

// Whether the worker has long been running a frame that should stop and is not cleaning up.
__attribute__((no_sanitize("thread", "address"))) static bool computes_on(Worker *worker, int64_t now) {
    int64_t waited_at = larger(load_relaxed(&worker->ticked_at), load_relaxed(&worker->waited_at));
    if (now - waited_at < PATIENCE_US * INT64_C(1000)) return false;
    Task *task = worker->task;
    Frame *frame = worker->current;
    if (!task || frame == &worker->outside || frame->hold) return false;
    if (load_relaxed(&frame->cancel)) return true;
    // The cancellation may be stuck behind this very turn.
    Frame *root = root_of(task);
    return !root->hold && (load_relaxed(&root->cancel) || main_is_not_cleaning_up());
}

COLD static void on_alarm(int number) {
    (void)number;
    int saved = errno;
    // Virtual time cannot tell who computes, and a report that is still going out is stuck.
    bool is_stuck = is_simulated() || output_final_status();
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        is_stuck |= computes_on(worker, real_clock());
    }
    if (is_stuck && output_interrupt()) end_without_cleanup(ending_status());
    errno = saved;
}

// Has `main` cancelled, and the process end with `status` afterwards. Only the first call counts, and gives true.
static bool begin_ending(int status) {
    if (!atomic_compare_exchange_strong(&bide_ending_status, &(int){0}, status)) return false;
    alert_workers();
    handle(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = ALARM_PERIOD_US}, {.tv_usec = PATIENCE_US}}, NULL);
    return true;
}

// Registered first, and so the last of C's exit handlers.
static void end_as_asked(int status, void *unused) {
    (void)unused;
    if (!ending_status() || status > 1) return; // A panic or a leak keeps its own status.
    fflush(NULL);
    die(ending_status());
}

static void on_interrupt(int number) {
    int saved = errno;
    int64_t now = real_clock(), last_at = atomic_exchange(&signals.last_at, now);
    bool is_echo = atomic_exchange(&signals.last_number, number) == number && now - last_at < ECHO_NS;
    bool is_awaited = (uint32_t)load_relaxed(&signals.waiters) &&
                      load_relaxed(&signals.answered) == load_relaxed(&signals.received);
    if (last_at && !is_echo && !is_awaited && !IS_LIBRARY) end_without_cleanup(SIGNAL_STATUS + number);
    if (load_relaxed(&signals.is_taken)) {
        atomic_fetch_add(&signals.received, 1);
        alert_workers();
    } else {
        begin_ending(SIGNAL_STATUS + number);
    }
    errno = saved;
}

// The write that caused the signal fails instead. Unlike an ignored signal, a handled one is not passed on to children.
static void on_failed_write(int number) { (void)number; }

static void signals_start(void) {
    handle_if_default(SIGINT, on_interrupt);
    handle_if_default(SIGTERM, on_interrupt);
    handle_if_default(SIGPIPE, on_failed_write);
    handle_if_default(SIGXFSZ, on_failed_write);
    on_exit(end_as_asked, NULL);
}

// Delivering, on a worker.

static void signals_set_main(Frame *main) {
    lock(&signals.lock);
    signals.main = main;
    unlock(&signals.lock);
}

static inline void deliver_signals(void) {
    if (likely(!load_relaxed(&signals.is_pending)) || !atomic_exchange(&signals.is_pending, false)) return;
    lock(&signals.lock);
    if (ending_status() && signals.main && pin(signals.main, 0)) send_cancellation(signals.main);
    unlock(&signals.lock);
    bide_source_wake(&signals.source);
}

// For `os.signal`, which keeps a tally for each signal. std/os/signals.bide mirrors it.

static struct Tally {
    _Atomic intptr_t received, answered;
    _Atomic bool is_taken;
} tallies[NSIG];

static void on_tallied_signal(int number) {
    int saved = errno;
    atomic_fetch_add(&tallies[number].received, 1);
    if ((number == SIGINT || number == SIGTERM) && load_relaxed(&signals.is_taken)) on_interrupt(number);
    alert_workers();
    errno = saved;
}

Source *bide_take_signal(int32_t number, struct Tally **tally) {
    *tally = &tallies[number];
    if (!atomic_exchange(&tallies[number].is_taken, true)) handle(number, on_tallied_signal);
    return &signals.source;
}

// For `os.interrupted`, which waits for edges of the source until there is a signal to answer.

Source *bide_take_interrupts(void) {
    if (!atomic_exchange(&signals.is_taken, true)) {
        if (!atomic_load(&tallies[SIGINT].is_taken)) handle(SIGINT, on_interrupt);
        if (!atomic_load(&tallies[SIGTERM].is_taken)) handle(SIGTERM, on_interrupt);
    }
    return &signals.source;
}

// Gives how many signals have been answered, which a caller that begins to wait keeps for `bide_answer_interrupt`.
int64_t bide_count_interrupt_waiter(int64_t change) {
    atomic_fetch_add(&signals.waiters, change);
    return atomic_load(&signals.answered);
}

bool bide_answer_interrupt(int64_t answered_before) {
    int64_t received = atomic_load(&signals.received);
    if (received == answered_before) return false;
    atomic_store(&signals.answered, received);
    return true;
}
