// The threads that run `blocking` blocks: made on demand, up to a limit, and ended when idle.
//
// A frame is RUNNING for as long as it is here, so a cancellation only sets its flag. The thread
// does not own the frame's task, and sends the frame back to it as any waker would.

#include <pthread.h>
#include <signal.h>

#include "bide.h"

enum {
    MOST_BLOCKING_THREADS = 512,
    // More threads are made only as these get a core and still find frames queued. So blocks that wait get a thread
    // each, while a burst of short ones is mostly done by the threads that there are.
    MOST_STARTING = 2,
    KEEP_ALIVE_NS = 2000000000,
};

// A thread that waits for a frame.
typedef struct Idler {
    struct Idler *older;
    pthread_cond_t alarm;
    bool is_called;
} Idler;

static struct {
    pthread_mutex_t mutex;
    Frame *queue;
    size_t queued;
    size_t threads, starting;
    size_t coming; // the threads that are about to look at the queue, the starting ones among them
    Idler *idlers; // the newest is called first, so that a light load lets the others end
} blocking = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void run_blocks(Worker *worker);

// The frame must switch out next. The run loop submits it then, with its continuation stored.
void bide_blocking_begin(Frame *frame) { this_worker->next = frame; }

// Called with the mutex, which it lets go of meanwhile. Without a new thread the frames wait for an old one.
static void add_blocking_thread(void) {
    blocking.threads++, blocking.starting++, blocking.coming++;
    pthread_mutex_unlock(&blocking.mutex);
    Worker *worker = worker_new();
    worker->is_outside = true;
    bool has_started = thread_start(worker, run_blocks);
    pthread_mutex_lock(&blocking.mutex);
    if (has_started) return;
    untracked_free(worker);
    blocking.threads--, blocking.starting--, blocking.coming--;
    if (blocking.threads == 0 && blocking.queue) STOP("panic: cannot start a thread for `blocking`\n");
}

// With the mutex. Calls or makes a thread if a queued frame has none coming.
static void find_thread(void) {
    if (blocking.queued <= blocking.coming) return;
    Idler *idler = blocking.idlers;
    if (idler) {
        blocking.idlers = idler->older;
        blocking.coming++;
        idler->is_called = true;
        pthread_cond_signal(&idler->alarm);
    } else if (blocking.starting < MOST_STARTING && blocking.threads < MOST_BLOCKING_THREADS) {
        add_blocking_thread();
    }
}

COLD static void blocking_submit(Frame *frame) {
    bide_outside_hold();
    pthread_mutex_lock(&blocking.mutex);
    list_append(&blocking.queue, frame);
    blocking.queued++;
    find_thread();
    pthread_mutex_unlock(&blocking.mutex);
    simulate_block();
}

// With the mutex, for a thread that counts as coming. It still does afterwards.
static void wait_to_be_called(int64_t until) {
    Idler idler = {.older = blocking.idlers, .alarm = PTHREAD_COND_INITIALIZER};
    blocking.idlers = &idler;
    blocking.coming--;
    while (!idler.is_called && wait_until(&idler.alarm, &blocking.mutex, until)) {}
    pthread_cond_destroy(&idler.alarm);
    if (idler.is_called) return;
    Idler **link = &blocking.idlers;
    while (*link != &idler) link = &(*link)->older;
    *link = idler.older;
    blocking.coming++;
}

// Null if none comes in time, and then the thread no longer counts.
static Frame *next_block(Worker *worker) {
    for (int64_t now = real_clock(), until = now + KEEP_ALIVE_NS;; now = real_clock()) {
        int64_t reclaim_at = reclaim_memory(worker, now);
        pthread_mutex_lock(&blocking.mutex);
        if (!blocking.queue) wait_to_be_called(smaller(until, reclaim_at));
        if (blocking.queue || now >= until) break;
        pthread_mutex_unlock(&blocking.mutex);
    }
    Frame *frame = list_pop(&blocking.queue);
    blocking.coming--;
    if (frame) {
        blocking.queued--;
        find_thread();
    } else {
        blocking.threads--;
    }
    pthread_mutex_unlock(&blocking.mutex);
    return frame;
}

// Frees all that the worker of the calling thread holds, for the thread to end.
static void discard_worker(Worker *worker) {
    return_slots(worker);
    for (unsigned class = 0; class < SLAB_CLASSES; class++) untracked_free(worker->slabs[class]);
    if (worker->signal_stack) sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    this_worker = NULL;
    untracked_free(worker->signal_stack);
    untracked_free(worker);
    heap_disown_pages(NEVER);
    reclaim_in_pool();
}

static void run_blocks(Worker *worker) {
    review_huge_pages(0);
    pthread_mutex_lock(&blocking.mutex);
    blocking.starting--;
    pthread_mutex_unlock(&blocking.mutex);
    for (Frame *frame; (frame = next_block(worker));) {
        worker->current = frame;
        bide_enter(frame);
        // Counted first, so that the frame's next block finds this thread instead of making another.
        pthread_mutex_lock(&blocking.mutex);
        blocking.coming++;
        pthread_mutex_unlock(&blocking.mutex);
        wake(frame, false);
        bide_outside_release();
    }
    discard_worker(worker);
}
