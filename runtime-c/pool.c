// The pool of workers: what one does when its queue is empty, and how others join in.
//
// Queueing a task signals nobody. Instead, while any worker is busy, one idle worker watches and
// joins in when work has been left waiting. README.md has the protocol.

#include <pthread.h>

#include "bide.h"

enum {
    PATIENCE_NS = 50000,       // how long work waits for its own worker before another takes it
    LONGEST_NAP_NS = 1000000,  // between two looks of the watcher
    STUCK_NS = 200000,         // a turn this long keeps its worker from polling
    IO_PERIOD_NS = 250000,     // how often a busy worker polls the reactor
    SOLO_DELAY_NS = 2000000,   // before going solo again, since ending that interrupts a core
    COLLISION_NS = 8000,       // a thief that finds a lock held this often costs more than it gains
    RETREAT_NS = 4000000,      // and then nothing is stolen for so long
    LINGER_NS = 100000,        // how long a worker that has answered a host looks out for its next call
};

// The mutex guards all of it, with each worker's `role` and `sample`. Atomics are also read as hints.
static struct {
    pthread_mutex_t mutex;
    Worker *first;              // the thread that runs `bide_program`
    Worker *poller, *watcher;   // either may be null
    bool poller_roused;
    _Atomic bool reactor_taken; // a thread is waiting in it
    _Atomic int busy;           // the workers that are BUSY, the poller among them; never zero
    _Atomic intptr_t holds;     // of threads outside the pool
    int started, limit;         // `limit` is zero until the first `spawn`
    Ring injected;              // tasks that threads outside the pool woke
    uint64_t polls;             // how often a poller has begun to wait
    int64_t nap;                // the watcher's, which doubles while it finds nothing
    int64_t retreat_until;      // no worker that is idle steals before then
    _Atomic bool lingering;     // the last busy worker is about to look at `injected`
    _Atomic int64_t joined_at;  // when a thread last joined in
} workforce = {.mutex = PTHREAD_MUTEX_INITIALIZER, .busy = 1, .started = 1, .nap = PATIENCE_NS};

static bool wait_as_poller(Worker *worker);
static void stand_down(Worker *worker);
static void appoint_watcher(void);
static void make_busy(Worker *worker);

static inline void pool_lock(void) { pthread_mutex_lock(&workforce.mutex); }
static inline void pool_unlock(void) { pthread_mutex_unlock(&workforce.mutex); }

static void pool_init(Worker *first) { workforce.first = first; }

static inline Worker *pool_first(void) { return workforce.first; }

#ifdef BIDE_LIBRARY
// The first worker is a thread of its own, which is never recalled, and the host has a hold for good.
static void pool_start_for_host(void) {
    Worker *first = worker_new();
    has_spawned = true;
    workforce.limit = thread_limit();
    store_relaxed(&workforce.holds, 1);
    store_relaxed(&awaited_frames, 1);
    worker_enlist(first);
    pool_init(first);
    if (!thread_start(first, run_for_ever)) STOP("panic: cannot start a thread\n");
}
#endif

COLD static void pool_start(void) {
    has_spawned = true;
    workforce.limit = is_simulated() ? 1 : thread_limit();
    if (workforce.limit == 1) return;
    share();
    pool_lock();
    if (!load_relaxed(&workforce.holds)) solo_grant();
    appoint_watcher();
    pool_unlock();
}

static bool is_recalled(Worker *worker) {
    return worker == workforce.first && load_acquire(&awaited_frames) == 0;
}

static void take_injected(Worker *worker) {
    while (!ring_is_empty(&workforce.injected)) {
        queue_push(&worker->queue, ring_pop_oldest(&workforce.injected), false);
    }
}

// Tasks that mostly fight over a lock run faster on one thread.
static bool was_in_the_way(Worker *thief, int64_t now) {
    return thief->collisions > 2 + (now - thief->stole_at) / COLLISION_NS;
}

static bool steal(Worker *thief, int64_t now) {
    bool retreats = was_in_the_way(thief, now);
    thief->stole_at = now;
    thief->collisions = 0;
    if (retreats) {
        workforce.retreat_until = now + RETREAT_NS;
        return false;
    }
    for (Worker *victim = load_acquire(&workers); victim; victim = victim->older) {
        if (victim == thief || !queue_is_overdue(&victim->queue, now - PATIENCE_NS, now)) continue;
        if (!queue_steal(&thief->queue, &victim->queue)) continue;
        workforce.nap = PATIENCE_NS;
        return true;
    }
    return false;
}

// A host that has its answer often calls again at once, and waking a worker would cost it more than the call.
static void linger(Worker *worker) {
    worker->has_answered = false;
    if (load_relaxed(&workforce.busy) > 1 || reactor_has_waiters()) return;
    int64_t until = smaller(bide_clock() + LINGER_NS, next_timer_due());
    store_relaxed(&workforce.lingering, true);
    while (ring_is_empty(&workforce.injected) && bide_clock() < until) sched_yield();
    store_relaxed(&workforce.lingering, false);
}

// Returns once the worker has a task, or is the first and has nothing more to await. False means
// that nothing can wake any frame.
NOINLINE static bool pool_find_work(Worker *worker) {
    if (IS_LIBRARY && worker->has_answered) linger(worker);
    // The last busy worker is about to wait in the reactor anyway.
    if (load_relaxed(&workforce.busy) > 1 && reactor_has_waiters()) reactor_poll(0);
    for (bool alive = true; alive;) {
        int64_t now = bide_clock();
        store_relaxed(&worker->polled_at, now);
        expire_timers(now);
        output_tick(now);
        pool_lock();
        take_injected(worker);
        bool alone = load_relaxed(&workforce.busy) == 1;
        if (!queue_is_empty(&worker->queue) || is_recalled(worker) || (!alone && steal(worker, now))) {
            appoint_watcher();
            pool_unlock();
            return true;
        }
        if (alone) {
            alive = wait_as_poller(worker);
        } else {
            stand_down(worker);
        }
        pool_unlock();
    }
    return false;
}

// What a busy worker does for the pool now and then.
static void pool_tick(Worker *worker, int64_t now) {
    if (reactor_has_waiters() && now - worker->io_polled_at >= IO_PERIOD_NS) {
        worker->io_polled_at = now;
        if (!load_relaxed(&workforce.reactor_taken)) reactor_poll(0);
    }
    if (!bide_shared) return;
    bool may_go_solo = solo_is_possible() && load_relaxed(&workforce.busy) == 1 &&
                       !load_relaxed(&workforce.holds) &&
                       now - load_relaxed(&workforce.joined_at) > SOLO_DELAY_NS;
    if (!may_go_solo && ring_is_empty(&workforce.injected)) return;
    pool_lock();
    take_injected(worker);
    if (may_go_solo && load_relaxed(&workforce.busy) == 1 && !load_relaxed(&workforce.holds)) solo_grant();
    pool_unlock();
}

// Waiting. Each of these is called with the mutex, and lets go of it meanwhile.

static void doze(Worker *worker, int64_t until) {
    if (until == NEVER) {
        pthread_cond_wait(&worker->alarm, &workforce.mutex);
    } else {
        wait_until(&worker->alarm, &workforce.mutex, until);
    }
}

static void wait_in_reactor(Worker *worker, int64_t until) {
    store_relaxed(&workforce.reactor_taken, true);
    pool_unlock();
    int64_t timeout = until == NEVER ? -1 : until - bide_clock();
    reactor_poll(until != NEVER && timeout < 0 ? 0 : timeout);
    worker->io_polled_at = bide_clock();
    pool_lock();
    store_relaxed(&workforce.reactor_taken, false);
}

// The last busy worker waits for timers, I/O and outside threads. False if there are none.
static bool wait_as_poller(Worker *worker) {
    if (output_is_pending()) {
        pool_unlock();
        bide_flush();
        pool_lock();
        return true;
    }
    int64_t due = next_timer_due();
    bool wants_io = reactor_has_waiters();
    if (due == NEVER && !wants_io && !load_relaxed(&workforce.holds)) {
        if (worker == workforce.first) return false;
        make_busy(workforce.first); // to find the same, and report it
        stand_down(worker);
        return true;
    }
    if (is_simulated()) {
        pool_unlock();
        simulate_wait(due, wants_io);
        pool_lock();
        return true;
    }
    workforce.poller = worker;
    workforce.poller_roused = false;
    workforce.polls++;
    if (wants_io) {
        wait_in_reactor(worker, due);
    } else {
        doze(worker, due);
    }
    workforce.poller = NULL;
    return true;
}

// What the watcher sees of the busy workers.
typedef struct {
    bool overdue; // something has waited too long for them
    bool queued;  // they have tasks that may come to that
    bool polling; // one of them is between short turns, and so attends to I/O
    int64_t timer_due;
} Outlook;

static Outlook look(int64_t now) {
    Outlook outlook = {.timer_due = NEVER};
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        int64_t due = load_relaxed(&worker->wheel.due);
        if (due < outlook.timer_due) outlook.timer_due = due;
        if (worker->role != BUSY) continue;
        outlook.polling |= now - load_relaxed(&worker->polled_at) < STUCK_NS;
        if (now < workforce.retreat_until) continue;
        outlook.overdue |= queue_is_overdue(&worker->queue, now - PATIENCE_NS, now);
        outlook.queued |= !queue_is_empty(&worker->queue);
    }
    outlook.overdue |= outlook.timer_due < now - PATIENCE_NS || output_is_overdue(now) ||
                       !ring_is_empty(&workforce.injected);
    return outlook;
}

// Until the worker's role changes. It only reads hints, and so leaves a solo worker undisturbed.
static void watch(Worker *worker) {
    uint64_t polls = 0;
    bool second_look = false;
    while (worker->role == WATCHING) {
        int64_t now = bide_clock();
        if (workforce.poller) {
            // A poller that keeps finding work would otherwise have to wake a watcher each time.
            if (polls == workforce.polls) {
                workforce.watcher = NULL;
                worker->role = ASLEEP;
                return;
            }
            polls = workforce.polls;
            doze(worker, now + LONGEST_NAP_NS);
            continue;
        }
        Outlook outlook = look(now);
        if (outlook.overdue) {
            make_busy(worker);
            return;
        }
        second_look = outlook.queued && !second_look;
        int64_t until = now + (second_look ? PATIENCE_NS : workforce.nap);
        if (outlook.timer_due < until - PATIENCE_NS) until = outlook.timer_due + PATIENCE_NS;
        if (!second_look) workforce.nap = smaller(2 * workforce.nap, LONGEST_NAP_NS);
        if (!outlook.polling && reactor_has_waiters() && !load_relaxed(&workforce.reactor_taken)) {
            make_busy(worker);
            wait_in_reactor(worker, until);
        } else {
            doze(worker, until);
        }
    }
}

static void wait_to_be_busy(Worker *worker) {
    while (worker->role != BUSY) {
        if (worker->role == WATCHING) {
            watch(worker);
        } else {
            doze(worker, NEVER);
        }
    }
}

static void stand_down(Worker *worker) {
    store_relaxed(&workforce.busy, load_relaxed(&workforce.busy) - 1);
    worker->role = workforce.watcher ? ASLEEP : WATCHING;
    if (!workforce.watcher) workforce.watcher = worker;
    wait_to_be_busy(worker);
}

// Changing roles, with the mutex.

static void note_joining(void) {
    solo_revoke();
    store_relaxed(&workforce.joined_at, bide_clock());
}

static void make_busy(Worker *worker) {
    if (worker->role == BUSY) return;
    note_joining();
    if (workforce.watcher == worker) workforce.watcher = NULL;
    worker->role = BUSY;
    store_relaxed(&workforce.busy, load_relaxed(&workforce.busy) + 1);
    pthread_cond_signal(&worker->alarm);
}

static void run_worker(Worker *worker) {
    pool_lock();
    wait_to_be_busy(worker);
    pool_unlock();
    run_for_ever(worker);
}

// A worker does this before it runs tasks, any of which may keep it for ever.
static void appoint_watcher(void) {
    if (workforce.watcher) return;
    Worker *worker = NULL;
    if (load_relaxed(&workforce.busy) < workforce.started) {
        for (worker = load_acquire(&workers); worker->role != ASLEEP;) worker = worker->older;
        pthread_cond_signal(&worker->alarm);
    } else if (workforce.started < workforce.limit) {
        worker = worker_new();
        if (!thread_start(worker, run_worker)) { // the pool makes do with the threads that it has
            workforce.limit = workforce.started;
            untracked_free(worker);
            return;
        }
        worker_enlist(worker);
        workforce.started++;
    } else {
        return;
    }
    worker->role = WATCHING;
    workforce.watcher = worker;
}

// The first worker has a program to end.
COLD static void pool_recall_first(void) {
    pool_lock();
    make_busy(workforce.first);
    pool_unlock();
}

// Once every frame has ended, lets the other workers finish the turns in which they did.
static void pool_settle(void) {
    pool_lock();
    for (unsigned attempt = 0; load_relaxed(&workforce.busy) > 1; attempt++) {
        pool_unlock();
        back_off(attempt);
        pool_lock();
    }
    pool_unlock();
}

// Threads outside the pool.

static void rouse_poller(void) {
    if (!workforce.poller || workforce.poller_roused) return;
    workforce.poller_roused = true;
    if (load_relaxed(&workforce.reactor_taken)) {
        reactor_interrupt();
    } else {
        pthread_cond_signal(&workforce.poller->alarm);
    }
}

// Lets a thread outside the pool touch the program's state until `bide_outside_release`. Since it
// may wake a frame, there is no deadlock meanwhile. The first hold is taken before that thread starts.
void bide_outside_hold(void) {
    share();
    pool_lock();
    note_joining();
    store_relaxed(&workforce.holds, load_relaxed(&workforce.holds) + 1);
    pool_unlock();
}

void bide_outside_release(void) {
    pool_lock();
    store_relaxed(&workforce.holds, load_relaxed(&workforce.holds) - 1);
    if (!load_relaxed(&workforce.holds)) rouse_poller();
    pool_unlock();
}

// With neither a poller nor a watcher every worker is busy, and the next to tick takes the task.
COLD static void pool_inject(Task *task) {
    pool_lock();
    ring_push(&workforce.injected, task);
    rouse_poller();
    bool is_seen = workforce.poller || load_relaxed(&workforce.lingering);
    if (!is_seen && workforce.watcher) pthread_cond_signal(&workforce.watcher->alarm);
    pool_unlock();
}

// Output has appeared behind the back of the poller, which flushed before it began to wait.
COLD static void pool_notice_output(void) {
    pool_lock();
    rouse_poller();
    pool_unlock();
}
