// The threads that run `blocking` blocks: made on demand, up to a limit, and ended when idle.
//
// A frame is RUNNING for as long as it is here, so a cancellation only sets its flag. The thread
// does not own the frame's task, and sends the frame back to it as any waker would.

#include <pthread.h>

#include "bide.h"

enum { MOST_BLOCKING_THREADS = 512, KEEP_ALIVE_NS = 2000000000 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t arrival;
    Frame *queue;
    size_t queued;
    size_t threads, unoccupied; // the latter are starting, or waiting for a frame
    Worker *spare;              // the records of threads that have ended, linked by `older`
} blocking = {.mutex = PTHREAD_MUTEX_INITIALIZER, .arrival = PTHREAD_COND_INITIALIZER};

static void run_blocks(Worker *worker);

// The frame must switch out next. The run loop submits it then, with its continuation stored.
void bide_blocking_begin(Frame *frame) { this_worker->next = frame; }

// Without a new thread the frame waits for an old one.
static void add_blocking_thread(void) {
    if (!blocking.spare) {
        blocking.spare = worker_new();
        blocking.spare->is_outside = true;
    }
    if (thread_start(blocking.spare, run_blocks)) {
        blocking.spare = blocking.spare->older;
        blocking.threads++;
        blocking.unoccupied++;
    } else if (blocking.threads == 0) {
        STOP("panic: cannot start a thread for `blocking`\n");
    }
}

COLD static void blocking_submit(Frame *frame) {
    bide_outside_hold();
    pthread_mutex_lock(&blocking.mutex);
    list_append(&blocking.queue, frame);
    if (++blocking.queued > blocking.unoccupied && blocking.threads < MOST_BLOCKING_THREADS) add_blocking_thread();
    pthread_mutex_unlock(&blocking.mutex);
    pthread_cond_signal(&blocking.arrival);
}

// With the mutex. Null if none comes in time.
static Frame *next_block(void) {
    int64_t until = real_clock() + KEEP_ALIVE_NS;
    while (!blocking.queue && wait_until(&blocking.arrival, &blocking.mutex, until)) {}
    blocking.unoccupied--;
    if (blocking.queue) blocking.queued--;
    return list_pop(&blocking.queue);
}

static void run_blocks(Worker *worker) {
    pthread_mutex_lock(&blocking.mutex);
    for (Frame *frame; (frame = next_block());) {
        pthread_mutex_unlock(&blocking.mutex);
        worker->current = frame;
        bide_enter(frame);
        // Counted first, so that the frame's next block finds this thread instead of making another.
        pthread_mutex_lock(&blocking.mutex);
        blocking.unoccupied++;
        pthread_mutex_unlock(&blocking.mutex);
        wake(frame, false);
        bide_outside_release();
        pthread_mutex_lock(&blocking.mutex);
    }
    blocking.threads--;
    worker->older = blocking.spare;
    blocking.spare = worker;
    pthread_mutex_unlock(&blocking.mutex);
}
