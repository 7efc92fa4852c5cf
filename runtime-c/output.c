// Standard output and standard error, and stopping the process.
//
// One lock covers both streams, and standard output is flushed before anything goes to standard
// error. So lines never interleave, and keep their order even when both go to one place.

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bide.h"

enum { OUTPUT_BYTES = 64 << 10, REPORT_BYTES = 8 << 10, FLUSH_PERIOD_NS = 4000000, PANIC_STATUS = 101, READER_PATIENCE_MS = 100 };

static struct {
    Lock lock;
    bool is_terminal;
    _Atomic size_t used;        // read without the lock, as a hint that a flush is worthwhile
    _Atomic int64_t flushed_at; // a hint too
    _Atomic int final_status;
    _Atomic bool is_writing;    // to standard output, which may have taken any part of `bytes`
    char bytes[OUTPUT_BYTES];
} output;

// The stack can overflow while the lock is held, and its handler must not wait for itself.
static _Thread_local volatile bool holds_output;

static void flush_locked(void);
static void put(const char *text, size_t length);
static int write_all(int descriptor, const char *text, size_t length);

static inline void output_lock(void) {
    lock(&output.lock);
    holds_output = true;
}

static inline void output_unlock(void) {
    holds_output = false;
    unlock(&output.lock);
}

// Writes `text` and a newline.
void bide_print(const char *text, size_t length) {
    output_lock();
    bool was_pending = output_is_pending();
    put(text, length);
    put("\n", 1);
    if (output.is_terminal) flush_locked();
    output_unlock();
    if (unlikely(!was_pending) && this_worker->is_outside) pool_notice_output();
}

// The same, to standard error, whose own failures have nowhere to be told.
void bide_eprint(const char *text, size_t length) {
    output_lock();
    flush_locked();
    if (length < OUTPUT_BYTES) { // one write keeps the line whole among other processes' lines
        if (length) memcpy(output.bytes, text, length);
        output.bytes[length] = '\n';
        write_all(STDERR_FILENO, output.bytes, length + 1);
    } else {
        write_all(STDERR_FILENO, text, length);
        write_all(STDERR_FILENO, "\n", 1);
    }
    output_unlock();
}

// `bide_write`, after all that has been printed.
int64_t bide_write_standard(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    output_lock();
    flush_locked();
    int64_t written = bide_write(descriptor, medium, from, length);
    output_unlock();
    return written;
}

void bide_flush(void) {
    output_lock();
    flush_locked();
    output_unlock();
}

// From here on the process is ending with this status, and what it reports goes out with no lock. A failure to write
// standard output must not hide the report, and is ignored.
static void output_seize(int status) {
    if (atomic_exchange(&output.final_status, status)) return;
    write_all(STDOUT_FILENO, output.bytes, atomic_exchange(&output.used, 0));
}

// The same, in the handler of a signal from outside, which may have come because standard output is stuck.
static void output_seize_at_once(int status) {
    if (atomic_exchange(&output.final_status, status) || load_relaxed(&output.is_writing)) return;
    struct pollfd reader = {.fd = STDOUT_FILENO, .events = POLLOUT};
    size_t used = atomic_exchange(&output.used, 0);
    for (size_t at = 0; at < used && poll(&reader, 1, READER_PATIENCE_MS) > 0; at += PIPE_BUF) {
        write_all(STDOUT_FILENO, output.bytes + at, smaller(PIPE_BUF, used - at));
    }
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
    if (!IS_LIBRARY) signal(SIGPIPE, SIG_IGN); // a closed pipe or socket is an error of that write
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
    store_relaxed(&output.flushed_at, now);
    bide_flush();
}

// Part of a message of the runtime's own, on standard error.
static void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char text[REPORT_BYTES]; // `vdprintf` would allocate, which a signal handler may not
    size_t length = smaller(vsnprintf(text, sizeof text, format, arguments), sizeof text - 1);
    va_end(arguments);
    bool is_ending = output_final_status();
    if (!is_ending) {
        output_lock();
        flush_locked();
    }
    write_all(STDERR_FILENO, text, length);
    if (!is_ending) output_unlock();
}

static void write_output(const char *text, size_t length) {
    store_relaxed(&output.is_writing, true);
    int error = write_all(STDOUT_FILENO, text, length);
    store_relaxed(&output.is_writing, false);
    if (likely(!error) || IS_LIBRARY) return;
    if (error == EPIPE) _exit(128 + SIGPIPE); // the reader has seen enough, as with `head`
    dprintf(STDERR_FILENO, "error: cannot write to standard output: %s\n", strerror(error));
    _exit(1);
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
