// What the files that run the pool of workers share: pool.c, steal.c and watcher.c.

#pragma once

#include "bide.h"

enum {
    SHORTEST_NAP_NS = 50000, // between two looks of the watcher, which also leaves a timer so long to its own worker
    LONG_TURN_NS = 200000,   // A worker that has not ticked for so long is not attending to its queue or to I/O.
    STUCK_NS = 4000000,      // When no worker has ticked for so long, a spare one is lent.
    MOST_SPARES = 64,        // Only the first half take tasks from a line, which keeps the rest for events.
};

// The mutex guards all of it, with each worker's `role` and `wakes_at`. Atomics are also read as hints.
static struct {
    pthread_mutex_t mutex;
    Worker *first;            // the thread that runs `bide_program`
    Worker *poller, *watcher; // either may be null
    bool poller_roused;
    _Atomic bool reactor_taken; // a thread is waiting in it
    _Atomic int busy;           // the workers that are BUSY, the poller among them; never zero
    _Atomic intptr_t holds;     // of threads outside the pool
    int seats;                  // how many workers are busy unless all are stuck; set by the first `spawn`
    int started, most_started;
    Queue injected;                // events from threads outside the pool, and the tasks that a worker left behind
    uint64_t polls;                // how often a poller has begun to wait
    int64_t nap;                   // the watcher's, which doubles while it finds nothing
    int64_t retreat;               // how long the last retreat was
    _Atomic int64_t retreat_until; // No worker that is out of tasks steals before then.
    _Atomic bool lingering;        // the last busy worker is about to look at `injected`
    _Atomic int64_t joined_at;     // when a thread last joined in
} workforce = {.mutex = PTHREAD_MUTEX_INITIALIZER, .busy = 1, .seats = 1, .started = 1, .nap = SHORTEST_NAP_NS};

static inline void pool_lock(void) { pthread_mutex_lock(&workforce.mutex); }
static inline void pool_unlock(void) { pthread_mutex_unlock(&workforce.mutex); }

// The busy workers, without one that waits in the reactor.
static inline int running_workers(void) {
    return load_relaxed(&workforce.busy) - load_relaxed(&workforce.reactor_taken);
}

// Whether a worker is one of the spares that are kept for events, if `busy` workers are busy with it.
static inline bool is_kept_for_events(int busy) { return busy > workforce.seats + MOST_SPARES / 2; }

static inline bool is_retreating(int64_t now) { return now < load_relaxed(&workforce.retreat_until); }

static inline int64_t since_tick(Worker *worker, int64_t now) { return now - load_relaxed(&worker->ticked_at); }

// pool.c
static bool is_recalled(Worker *worker);
static void doze(Worker *worker, int64_t until);
static void wait_in_reactor(Worker *worker, int64_t until);
static void make_busy(Worker *worker);
static void make_watcher(Worker *worker);

// steal.c
static bool is_worth_joining(Worker *watcher);
static void search(Worker *thief);
static void rescue(Worker *thief, int64_t now);
static void open_account(Worker *worker, int64_t now);
static bool settle_account(Worker *worker, int64_t now);
static void begin_retreat(Worker *worker, int64_t now);

// watcher.c
static void watch(Worker *worker);
static int64_t latest_tick(Worker *except);
