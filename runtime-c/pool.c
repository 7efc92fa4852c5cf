// The pool of workers: their roles, what one does when its queue is empty, and how it leaves its tasks to the others.
//
// Queueing a task signals nobody. Instead, while any worker is busy, one idle worker watches and joins in when work
// has been left waiting. README.md has the protocol.

#include "pool.h"

enum {
    IO_PERIOD_NS = 250000,  // how often a busy worker polls the reactor
    SOLO_DELAY_NS = 500000, // before going solo again, since ending that interrupts a core
    LONG_LINE = 256,
    LINGER_NS = 100000,     // how long a worker that has answered a host looks out for its next call
};

static bool wait_as_poller(Worker *worker);
static void stand_down(Worker *worker);
static void appoint_watcher(void);

static void pool_init(Worker *first) { workforce.first = first; }

static inline Worker *pool_first(void) { return workforce.first; }

static void count_seats(void) {
    bool is_alone = is_simulated() || wants_only_one_thread();
    has_spawned = true;
    workforce.seats = is_alone ? 1 : thread_limit();
    workforce.most_started = is_alone ? 1 : workforce.seats + MOST_SPARES;
}

#ifdef BIDE_LIBRARY
// The first worker is a thread of its own, which is never recalled, and the host has a hold for good.
static void pool_start_for_host(void) {
    Worker *first = worker_new();
    count_seats();
    store_relaxed(&workforce.holds, 1);
    store_relaxed(&awaited_frames, 1);
    worker_enlist(first);
    pool_init(first);
    if (!thread_start(first, run_for_ever)) STOP("panic: cannot start a thread\n");
}
#endif

COLD static void pool_start(void) {
    pool_lock();
    count_seats();
    if (workforce.most_started > 1) {
        share();
        if (!load_relaxed(&workforce.holds)) solo_grant();
        appoint_watcher();
    }
    pool_unlock();
}

static bool is_recalled(Worker *worker) { return worker == workforce.first && load_acquire(&awaited_frames) == 0; }

// With the mutex. Whether the pool can do without a busy worker: the seats are full, and not all in them are stuck.
static bool is_surplus(Worker *worker, int64_t now) {
    return running_workers() > workforce.seats && now - latest_tick(worker) < STUCK_NS;
}

// These two are called with the mutex.

static void take_injected(Worker *worker) {
    Queue *from = &workforce.injected;
    queue_take_all(&worker->queue, from, &from->events, true);
    if (!is_kept_for_events(load_relaxed(&workforce.busy))) queue_take_all(&worker->queue, from, &from->line, false);
}

// All the tasks of a spare that is kept for events stem from events, and must not land behind the computations.
static void leave_tasks_behind(Worker *worker) {
    Queue *from = &worker->queue;
    queue_take_all(&workforce.injected, from, &from->events, true);
    queue_take_all(&workforce.injected, from, &from->line, is_kept_for_events(load_relaxed(&workforce.busy)));
}

// A host that has its answer often calls again at once, and waking a worker would cost it more than the call.
static void linger(Worker *worker) {
    worker->has_answered = false;
    if (load_relaxed(&workforce.busy) > 1 || reactor_has_waiters()) return;
    int64_t until = smaller(bide_clock() + LINGER_NS, next_timer_due());
    store_relaxed(&workforce.lingering, true);
    while (queue_is_empty(&workforce.injected) && bide_clock() < until) sched_yield();
    store_relaxed(&workforce.lingering, false);
}

// Returns once the worker has a task, or is the first and has nothing more to await. False means that nothing can wake
// any frame.
NOINLINE static bool pool_find_work(Worker *worker) {
    Queue *queue = &worker->queue;
    if (IS_LIBRARY && worker->has_answered) linger(worker);
    // The last busy worker is about to wait in the reactor anyway.
    if (load_relaxed(&workforce.busy) > 1 && reactor_has_waiters()) reactor_poll(0);
    for (bool alive = true; alive;) {
        int64_t now = bide_clock();
        store_relaxed(&worker->ticked_at, now);
        deliver_signals();
        expire_timers(now);
        output_tick(now);
        queue_trim(queue);
        if (queue_is_empty(queue) && running_workers() > 1) search(worker);
        pool_lock();
        take_injected(worker);
        if (!queue_is_empty(queue) || is_recalled(worker)) {
            queue_note_batch(queue, now);
            appoint_watcher();
            pool_unlock();
            return true;
        }
        if (load_relaxed(&workforce.busy) == 1) {
            alive = wait_as_poller(worker);
        } else {
            if (worker->has_stolen && worker->credit <= 0) begin_retreat(worker, bide_clock());
            stand_down(worker);
        }
        pool_unlock();
    }
    return false;
}

// What a busy worker does for the pool now and then.

static void gather_events(Worker *worker, int64_t now) {
    expire_timers(now);
    if (reactor_has_waiters() && now - worker->io_polled_at >= IO_PERIOD_NS) {
        worker->io_polled_at = now;
        if (!load_relaxed(&workforce.reactor_taken)) reactor_poll(0);
    }
    if (!queue_is_empty(&workforce.injected)) {
        pool_lock();
        take_injected(worker);
        pool_unlock();
    }
    if (running_workers() > 1) rescue(worker, now);
    queue_note_batch(&worker->queue, now);
}

static bool may_go_solo(int64_t now) {
    return load_relaxed(&workforce.busy) == 1 && !load_relaxed(&workforce.holds) &&
           now - load_relaxed(&workforce.joined_at) > SOLO_DELAY_NS;
}

static void try_going_solo(int64_t now) {
    if (!bide_shared || !solo_is_possible() || !may_go_solo(now)) return;
    pool_lock();
    if (may_go_solo(now)) solo_grant();
    pool_unlock();
}

// True if the worker may be surplus or in the way, and so should call `pool_offer_to_leave`.
static bool pool_tick(Worker *worker, int64_t now) {
    int running = running_workers();
    if (running < 2) open_account(worker, now);
    // Events that it left behind would bring it back at once, so it finishes those that it has and gathers no more.
    if (!settle_account(worker, now)) return ring_is_empty(&worker->queue.events);
    if (queue_wants_events(&worker->queue, now)) gather_events(worker, now);
    try_going_solo(now);
    return running > workforce.seats;
}

// With the mutex. Moving a long line takes a long time, so it is for the others to leave.
static bool has_longest_line(Worker *worker) {
    size_t length = ring_length(&worker->queue.line);
    for (Worker *other = load_acquire(&workers); other; other = other->older) {
        if (other != worker && ring_count_before(&other->queue.line, NEVER) >= length) return false;
    }
    return length > LONG_LINE;
}

// True if the worker has left its tasks to the others and been idle for a while, and so must find work.
static bool pool_offer_to_leave(Worker *worker) {
    int64_t now = bide_clock();
    pool_lock();
    bool is_in_the_way = worker->credit <= 0 && running_workers() > 1;
    bool leaves = (is_in_the_way || is_surplus(worker, now)) && !is_recalled(worker) && !has_longest_line(worker);
    if (leaves) {
        if (is_in_the_way) begin_retreat(worker, now);
        leave_tasks_behind(worker);
        stand_down(worker);
    } else if (is_in_the_way) {
        open_account(worker, now);
    }
    pool_unlock();
    return leaves;
}

// Waiting. Each of these is called with the mutex, and lets go of it meanwhile. A wait ends early if memory is due
// to be given back.

// It may return early, since a ring of the alarm is kept until the worker next dozes.
static void doze(Worker *worker, int64_t until) {
    worker->wakes_at = until;
    pool_unlock();
    alarm_wait(&worker->alarm, smaller(until, reclaim_memory(worker, bide_clock())));
    pool_lock();
}

static void wait_in_reactor(Worker *worker, int64_t until) {
    store_relaxed(&workforce.reactor_taken, true);
    pool_unlock();
    int64_t now = bide_clock();
    until = smaller(until, reclaim_memory(worker, now));
    reactor_poll(until == NEVER ? -1 : larger(0, until - now));
    worker->io_polled_at = bide_clock();
    store_relaxed(&worker->ticked_at, worker->io_polled_at);
    pool_lock();
    store_relaxed(&workforce.reactor_taken, false);
}

// The last busy worker waits for timers, I/O, signals and outside threads. False if there are none.
static bool wait_as_poller(Worker *worker) {
    if (output_is_pending()) {
        pool_unlock();
        output_push();
        pool_lock();
        return true;
    }
    if (signal_is_pending()) return true;
    int64_t due = next_timer_due();
    bool wants_io = reactor_has_waiters();
    bool may_be_woken = load_relaxed(&workforce.holds) || expects_callbacks || signal_is_awaited();
    if (due == NEVER && !wants_io && !may_be_woken) {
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
        store_relaxed(&worker->ticked_at, bide_clock());
    }
    workforce.poller = NULL;
    return true;
}

static void wait_to_be_busy(Worker *worker) {
    while (worker->role != BUSY) {
        if (worker->role == WATCHING) {
            watch(worker);
        } else {
            doze(worker, NEVER);
        }
    }
    open_account(worker, bide_clock());
}

static void stand_down(Worker *worker) {
    make_watcher(worker);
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
    store_relaxed(&worker->ticked_at, load_relaxed(&workforce.joined_at));
    store_relaxed(&workforce.busy, load_relaxed(&workforce.busy) + 1);
    if (worker != this_worker) alarm_ring(&worker->alarm);
}

// A worker that stops being busy takes over as the watcher, since one that saw no free seat is taking a long nap.
static void make_watcher(Worker *worker) {
    store_relaxed(&workforce.busy, load_relaxed(&workforce.busy) - 1);
    if (workforce.watcher) workforce.watcher->role = ASLEEP;
    worker->role = WATCHING;
    workforce.watcher = worker;
}

static void run_worker(Worker *worker) {
    pool_lock();
    wait_to_be_busy(worker);
    // It may have found tasks in the reactor.
    appoint_watcher();
    pool_unlock();
    run_for_ever(worker);
}

// The sleeper that will wake first by itself, or null.
static Worker *lightest_sleeper(void) {
    Worker *lightest = NULL;
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        if (worker->role == ASLEEP && (!lightest || worker->wakes_at <= lightest->wakes_at)) lightest = worker;
    }
    return lightest;
}

// Null if the system has no more threads to give, and the pool then makes do with those that it has.
static Worker *start_worker(void) {
    Worker *worker = worker_new();
    if (!thread_start(worker, run_worker)) {
        workforce.most_started = workforce.started;
        untracked_free(worker);
        return NULL;
    }
    worker_enlist(worker);
    workforce.started++;
    return worker;
}

// A worker does this before it runs tasks, any of which may keep it for ever.
static void appoint_watcher(void) {
    if (workforce.watcher) return;
    Worker *worker = lightest_sleeper();
    if (worker) {
        // With no seat free there is no hurry, and a former watcher that is still in its nap wakes soon enough.
        bool is_urgent = load_relaxed(&workforce.busy) < workforce.seats;
        if (is_urgent || worker->wakes_at > bide_clock() + STUCK_NS) alarm_ring(&worker->alarm);
    } else if (workforce.started >= workforce.most_started || !(worker = start_worker())) {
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
        alarm_ring(&workforce.poller->alarm);
    }
}

// For a signal handler, which may not take the mutex to learn which worker is waiting.
static void pool_rouse_all(void) {
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) alarm_ring(&worker->alarm);
    reactor_interrupt();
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

// With no poller and no free seat, the next worker to tick takes the task, or else a spare.
COLD static void pool_inject(Task *task) {
    pool_lock();
    queue_push(&workforce.injected, task, true);
    rouse_poller();
    bool is_seen = workforce.poller || load_relaxed(&workforce.lingering);
    bool has_seat = load_relaxed(&workforce.busy) < workforce.seats;
    if (!is_seen && has_seat && workforce.watcher) alarm_ring(&workforce.watcher->alarm);
    if (!is_seen && load_relaxed(&workforce.reactor_taken)) reactor_interrupt();
    pool_unlock();
}

// The poller looked at the output, the timers and the free memory before it began to wait. This has it look again.
COLD static void pool_look_again(void) {
    pool_lock();
    rouse_poller();
    pool_unlock();
}
