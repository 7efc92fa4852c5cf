// Standard output and standard error, and stopping the process.
//
// One lock covers both streams, and standard output is flushed before anything goes to standard error. So lines never
// interleave, and keep their order even when both go to one place. What a reader is slow to take goes to backlog.c.

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "system.h"

enum {
    OUTPUT_BYTES = 64 << 10,
    REPORT_BYTES = 8 << 10,
    FLUSH_PERIOD_NS = 4000000,
    WORKER_PATIENCE_NS = 2000000, // how long one flush waits for a reader, before it leaves the rest to the backlog
    LAST_PATIENCE_MS = 100,       // how long a process that must end at once waits for one
    PANIC_STATUS = 101,
};

static struct {
    Lock lock;
    bool is_terminal;
    int64_t media[3];           // by descriptor
    _Atomic size_t used;        // read without the lock, as a hint that a flush is worthwhile
    _Atomic int64_t flushed_at; // a hint too
    _Atomic int final_status;
    _Atomic bool is_writing;     // to standard output, which may have taken any part of `bytes`
    _Atomic bool is_interrupted; // whoever next takes the lock ends the process
    char bytes[OUTPUT_BYTES];
} output;

// The stack can overflow while the lock is held, and its handler must not wait for itself.
static _Thread_local volatile bool holds_output;

static void flush_locked(void);
static void put(const char *text, size_t length);
static void deliver(int descriptor, const char *text, size_t length);

static inline void note_output_locked(void) {
    holds_output = true;
    if (likely(!load_relaxed(&output.is_interrupted))) return;
    end_without_cleanup(ending_status());
    for (;;) pause();
}

static inline void output_lock(void) {
    lock(&output.lock);
    note_output_locked();
}

static inline void output_unlock(void) {
    holds_output = false;
    unlock(&output.lock);
}

// Writes `text` and a newline.
void bide_print(const char *text, size_t length) {
    if (unlikely(backlog_is_full(STDOUT_FILENO)) && !backlog_wait_for_room(STDOUT_FILENO)) return;
    output_lock();
    bool was_pending = output_is_pending();
    put(text, length);
    put("\n", 1);
    if (output.is_terminal) flush_locked();
    output_unlock();
    if (unlikely(!was_pending) && this_worker->is_outside) pool_look_again();
}

// The same, to standard error, whose own failures have nowhere to be told.
void bide_eprint(const char *text, size_t length) {
    if (!backlog_wait_for_room(STDERR_FILENO)) return;
    output_lock();
    flush_locked();
    if (length < OUTPUT_BYTES) { // one write keeps the line whole among other processes' lines
        if (length) memcpy(output.bytes, text, length);
        output.bytes[length] = '\n';
        deliver(STDERR_FILENO, output.bytes, length + 1);
    } else {
        deliver(STDERR_FILENO, text, length);
        deliver(STDERR_FILENO, "\n", 1);
    }
    output_unlock();
}

// `bide_write`, after all that has been printed. Behind a backlog, it adds to that.
int64_t bide_write_standard(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    output_lock();
    flush_locked();
    int64_t written = smaller(length, OUTPUT_BYTES);
    if (descriptor == STDIN_FILENO || !has_backlog(descriptor)) {
        written = bide_write(descriptor, medium, from, length);
    } else if (backlog_is_full(descriptor)) {
        written = NOT_READY; // The descriptor becomes ready many times before the backlog is gone.
    } else {
        backlog_add(descriptor, from, written);
    }
    output_unlock();
    return written;
}

// Sends off what has been printed, without waiting for a slow reader.
static void output_push(void) {
    output_lock();
    flush_locked();
    output_unlock();
}

static bool wait_for_backlogs(int64_t until) {
    bool is_out = backlog_wait(STDOUT_FILENO, 0, until);
    backlog_wait(STDERR_FILENO, 0, until);
    return is_out;
}

// Returns once all that has been printed is written.
void bide_flush(void) {
    output_push();
    wait_for_backlogs(NEVER);
}

// From here on the process is ending with this status, and what it reports goes out with no lock. A failure to write
// standard output must not hide the report, and is ignored.
static void output_seize(int status) {
    if (atomic_exchange(&output.final_status, status) || !wait_for_backlogs(NEVER)) return;
    write_all(STDOUT_FILENO, output.bytes, atomic_exchange(&output.used, 0));
}

// The same, in the handler of a signal from outside, which may have come because standard output is stuck.
static void output_seize_at_once(int status) {
    if (atomic_exchange(&output.final_status, status) || load_relaxed(&output.is_writing)) return;
    if (!wait_for_backlogs(real_clock() + LAST_PATIENCE_MS * 1000000)) return;
    struct pollfd reader = {.fd = STDOUT_FILENO, .events = POLLOUT};
    size_t used = atomic_exchange(&output.used, 0);
    for (size_t at = 0; at < used && poll(&reader, 1, LAST_PATIENCE_MS) > 0; at += PIPE_BUF) {
        write_all(STDOUT_FILENO, output.bytes + at, smaller(PIPE_BUF, used - at));
    }
}

// Stops all further printing, for a signal handler that is about to end the process. False means that a line is half
// printed: the next print ends the process, or else the handler does so when it asks again.
static bool output_interrupt(void) {
    return atomic_exchange(&output.is_interrupted, true) || !(holds_output || atomic_load(&output.lock));
}

// Zero unless the process is ending.
static int output_final_status(void) { return load_relaxed(&output.final_status); }

// Keeps the lock, so that no other thread prints after the message.
static void begin_stopping(void) {
    if (!holds_output) output_lock();
    output_seize(PANIC_STATUS);
}

static _Noreturn void finish_stopping(void) {
    trace_running(NULL);
    _exit(PANIC_STATUS);
}

COLD _Noreturn void bide_stop(const char *text, size_t length) {
    begin_stopping();
    if (!length) _exit(PANIC_STATUS); // all has been said
    write_all(STDERR_FILENO, text, length);
    if (text[length - 1] != '\n') write_all(STDERR_FILENO, "\n", 1);
    finish_stopping();
}

COLD _Noreturn void bide_panic(const char *message, size_t length, const char *site) {
    begin_stopping();
    write_all(STDERR_FILENO, "panic: ", 7);
    write_all(STDERR_FILENO, message, length);
    report("\n  at %s\n", site);
    finish_stopping();
}

static void output_start(void) {
    output.is_terminal = isatty(STDOUT_FILENO);
    output.media[STDOUT_FILENO] = bide_medium_of(STDOUT_FILENO);
    output.media[STDERR_FILENO] = bide_medium_of(STDERR_FILENO);
}

static bool output_is_pending(void) { return load_relaxed(&output.used) != 0; }

// Whether the busy workers have missed their tick. A held lock may mean a write that cannot go on.
static bool output_is_overdue(int64_t now) {
    return output_is_pending() && now - load_relaxed(&output.flushed_at) > 2 * FLUSH_PERIOD_NS &&
           !load_relaxed(&output.lock);
}

// Called now and then by a busy worker.
static void output_tick(int64_t now) {
    if (!output_is_pending() || now - load_relaxed(&output.flushed_at) < FLUSH_PERIOD_NS) return;
    if (!try_lock(&output.lock)) return; // Its holder may be waiting for a reader.
    note_output_locked();
    store_relaxed(&output.flushed_at, now);
    flush_locked();
    output_unlock();
}

// Part of a message of the runtime's own, on standard error.
static void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char text[REPORT_BYTES]; // `vdprintf` would allocate, which a signal handler may not
    size_t length = smaller(vsnprintf(text, sizeof text, format, arguments), sizeof text - 1);
    va_end(arguments);
    if (output_final_status()) {
        write_all(STDERR_FILENO, text, length);
        return;
    }
    output_lock();
    flush_locked();
    deliver(STDERR_FILENO, text, length);
    output_unlock();
}

// Without standard output the program ends, after its cleanup. A reader that has seen enough, as `head` has, is no error.
static void output_note_outcome(int descriptor, int error) {
    if (likely(!error) || descriptor != STDOUT_FILENO || IS_LIBRARY) return;
    if (begin_ending(error == EPIPE ? SIGNAL_STATUS + SIGPIPE : 1) && error != EPIPE) {
        dprintf(STDERR_FILENO, "error: cannot write to standard output: %s\n", strerror(error));
    }
}

// Writes as much as the reader takes within a moment, and tells how much that is. A failure takes all.
static size_t write_promptly(int descriptor, const char *text, size_t length) {
    size_t done = 0;
    for (int64_t until = 0; done < length;) {
        int64_t status = bide_write(descriptor, output.media[descriptor], text + done, length - done);
        if (status >= 0) {
            done += status;
        } else if (status != NOT_READY) {
            output_note_outcome(descriptor, -status);
            return length;
        } else {
            int64_t now = real_clock();
            if (!until) until = now + WORKER_PATIENCE_NS;
            if (now >= until) break;
            struct timespec patience = timespec_of(until - now);
            ppoll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, &patience, NULL);
        }
    }
    return done;
}

// Only a text that is longer than the buffer waits here for room in the backlog.
static void deliver(int descriptor, const char *text, size_t length) {
    size_t done = has_backlog(descriptor) ? 0 : write_promptly(descriptor, text, length);
    while (done < length) {
        size_t part = smaller(length - done, OUTPUT_BYTES);
        backlog_add(descriptor, text + done, part);
        done += part;
        if (done < length && !backlog_wait_for_room(descriptor)) return;
    }
}

static void write_output(const char *text, size_t length) {
    store_relaxed(&output.is_writing, true);
    deliver(STDOUT_FILENO, text, length);
    store_relaxed(&output.is_writing, false);
}

static void flush_locked(void) {
    write_output(output.bytes, load_relaxed(&output.used));
    store_relaxed(&output.used, 0);
}

static void put(const char *text, size_t length) {
    if (unlikely(length > OUTPUT_BYTES - load_relaxed(&output.used))) flush_locked();
    if (unlikely(length > OUTPUT_BYTES)) {
        write_output(text, length);
    } else if (length) {
        size_t used = load_relaxed(&output.used);
        memcpy(output.bytes + used, text, length);
        store_relaxed(&output.used, used + length);
    }
}

// Gives zero or an `errno`. Another process may have made the descriptor non-blocking.
static int write_all(int descriptor, const char *text, size_t length) {
    while (length) {
        ssize_t written = write(descriptor, text, length);
        if (written >= 0) {
            text += written;
            length -= written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}
