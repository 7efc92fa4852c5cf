// Printed text that its reader is not ready for. A thread of its own writes that, so that no worker waits for it.
//
// Standard output and standard error have a backlog each, unless they are one file and so must keep their order. The
// threads touch nothing of the program's, and end when they have caught up.

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bide.h"

enum {
    MOST_BACKLOG_BYTES = 8 << 20, // Beyond this, printing waits for the reader.
    PIECE_CAPACITY = 32 << 10,
    WRITER_STACK_BYTES = 256 << 10,
    GIVE_UP_NS = 300000000, // how long a process that is asked to end waits for a reader that takes nothing
};

typedef struct Piece {
    struct Piece *next;
    int descriptor;
    size_t length;
    char bytes[PIECE_CAPACITY];
} Piece;

// The mutex guards the list. A signal handler may read the atomics.
typedef struct {
    pthread_mutex_t mutex;
    Piece *first, *last; // those that the thread has not taken
    _Atomic size_t bytes; // The thread runs while there are any. Those that it is writing count.
    _Atomic int64_t moved_at;
} Backlog;

static Backlog backlogs[2] = {{.mutex = PTHREAD_MUTEX_INITIALIZER}, {.mutex = PTHREAD_MUTEX_INITIALIZER}};

static Backlog *backlog_of(int descriptor) {
    static _Atomic int shared_backlog = -1;
    if (descriptor == STDOUT_FILENO) return &backlogs[0];
    if (unlikely(load_relaxed(&shared_backlog) < 0)) {
        struct stat out, errors;
        store_relaxed(&shared_backlog, !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &errors) &&
                                           out.st_dev == errors.st_dev && out.st_ino == errors.st_ino);
    }
    return &backlogs[!load_relaxed(&shared_backlog)];
}

// Acquires, so that what is written next follows what the thread wrote.
static bool has_backlog(int descriptor) { return load_acquire(&backlog_of(descriptor)->bytes) != 0; }

static bool backlog_is_full(int descriptor) {
    return load_relaxed(&backlog_of(descriptor)->bytes) > MOST_BACKLOG_BYTES;
}

static void *write_backlog(void *data) {
    Backlog *backlog = data;
    for (size_t left = 1; left;) {
        pthread_mutex_lock(&backlog->mutex);
        Piece *piece = backlog->first;
        backlog->first = piece->next;
        pthread_mutex_unlock(&backlog->mutex);
        // Small writes show that a slow reader is still reading.
        for (size_t at = 0; at < piece->length; at += PIPE_BUF) {
            int error = write_all(piece->descriptor, piece->bytes + at, smaller(PIPE_BUF, piece->length - at));
            output_note_outcome(piece->descriptor, error);
            store_relaxed(&backlog->moved_at, real_clock());
        }
        pthread_mutex_lock(&backlog->mutex);
        left = load_relaxed(&backlog->bytes) - piece->length;
        store_release(&backlog->bytes, left);
        pthread_mutex_unlock(&backlog->mutex);
        free(piece);
    }
    return NULL;
}

// With the mutex. Gives the last piece, which has room for more of this descriptor's text.
static Piece *open_piece(Backlog *backlog, int descriptor) {
    Piece *last = backlog->first ? backlog->last : NULL;
    if (last && last->descriptor == descriptor && last->length < PIECE_CAPACITY) return last;
    Piece *piece = malloc(sizeof *piece);
    if (!piece) out_of_memory();
    piece->next = NULL, piece->descriptor = descriptor, piece->length = 0;
    *(last ? &last->next : &backlog->first) = piece;
    return backlog->last = piece;
}

// The caller holds the output's lock. With no thread to be had, it waits for the reader itself.
static void backlog_add(int descriptor, const char *text, size_t length) {
    Backlog *backlog = backlog_of(descriptor);
    pthread_mutex_lock(&backlog->mutex);
    size_t before = load_relaxed(&backlog->bytes);
    for (size_t at = 0, part; at < length; at += part) {
        Piece *piece = open_piece(backlog, descriptor);
        part = smaller(length - at, PIECE_CAPACITY - piece->length);
        memcpy(piece->bytes + piece->length, text + at, part);
        piece->length += part;
    }
    if (!before) store_relaxed(&backlog->moved_at, real_clock());
    store_relaxed(&backlog->bytes, before + length);
    pthread_mutex_unlock(&backlog->mutex);
    if (!before && !start_deaf_thread(WRITER_STACK_BYTES, write_backlog, backlog)) write_backlog(backlog);
}

// Waits until at most `most` bytes are left. False means that it gave up: at `until`, or because the process has been
// asked to end and the reader takes nothing. A signal handler may call it.
static bool backlog_wait(int descriptor, size_t most, int64_t until) {
    Backlog *backlog = backlog_of(descriptor);
    for (unsigned attempt = 0; load_acquire(&backlog->bytes) > most; attempt++) {
        int64_t now = real_clock();
        if (now > until || (ending_status() && now - load_relaxed(&backlog->moved_at) > GIVE_UP_NS)) return false;
        back_off(attempt);
    }
    return true;
}

static bool backlog_wait_for_room(int descriptor) { return backlog_wait(descriptor, MOST_BACKLOG_BYTES, NEVER); }
