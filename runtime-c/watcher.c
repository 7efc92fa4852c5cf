// The watcher: the one idle worker that looks at the busy ones now and then, and joins in when they leave work waiting.
//
// It takes a free seat as soon as that pays. With no seat free it is lent as a spare, but only once every busy worker
// is stuck in one turn. All of this is called with the pool's mutex.

#include "pool.h"

enum { LONGEST_NAP_NS = 1000000 };

// When a busy worker, other than `except`, last ticked.
static int64_t latest_tick(Worker *except) {
    int64_t latest = 0;
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        if (worker->role == BUSY && worker != except) latest = larger(latest, load_relaxed(&worker->ticked_at));
    }
    return latest;
}

// Whether something other than a queued task has waited too long for the busy workers.
static bool is_anything_overdue(int64_t now, bool are_ticking) {
    bool may_take_line = !are_ticking && !is_retreating(now) && !is_kept_for_events(load_relaxed(&workforce.busy) + 1);
    return earliest_timer_hint() < now - SHORTEST_NAP_NS || output_is_overdue(now) || signal_is_pending() ||
           !ring_is_empty(&workforce.injected.events) || (may_take_line && !ring_is_empty(&workforce.injected.line));
}

// Looking at the queues takes a moment, for which it lets go of the mutex.
static bool are_tasks_overdue(Worker *watcher) {
    pool_unlock();
    bool are_overdue = is_worth_joining(watcher);
    pool_lock();
    return are_overdue;
}

// Looks once, and then either joins in or takes a nap.
static void look(Worker *watcher) {
    int64_t now = bide_clock(), ticked_at = latest_tick(watcher);
    int busy = load_relaxed(&workforce.busy);
    if (busy >= workforce.seats && now < ticked_at + STUCK_NS) {
        doze(watcher, ticked_at + STUCK_NS);
        return;
    }
    bool are_ticking = now - ticked_at < LONG_TURN_NS;
    bool is_needed = is_anything_overdue(now, are_ticking) || are_tasks_overdue(watcher);
    if (watcher->role != WATCHING || workforce.poller || busy != load_relaxed(&workforce.busy)) return;
    if (is_needed) {
        workforce.nap = SHORTEST_NAP_NS;
        make_busy(watcher);
        return;
    }
    int64_t until = smaller(now + workforce.nap - SHORTEST_NAP_NS, earliest_timer_hint()) + SHORTEST_NAP_NS;
    workforce.nap = smaller(2 * workforce.nap, LONGEST_NAP_NS);
    if (!are_ticking && reactor_has_waiters() && !load_relaxed(&workforce.reactor_taken)) {
        make_busy(watcher); // Only a busy worker may wake frames.
        wait_in_reactor(watcher, until);
        bool is_alone = load_relaxed(&workforce.busy) == 1;
        if (queue_is_empty(&watcher->queue) && !is_alone && !is_recalled(watcher)) make_watcher(watcher);
    } else {
        doze(watcher, until);
    }
}

// Returns when the worker's role has changed.
static void watch(Worker *worker) {
    for (uint64_t polls = 0; worker->role == WATCHING;) {
        if (!workforce.poller) {
            look(worker);
        } else if (polls != workforce.polls) {
            // A poller that keeps finding work would otherwise have to wake a watcher each time.
            polls = workforce.polls;
            doze(worker, bide_clock() + (workforce.seats > 1 ? LONGEST_NAP_NS : STUCK_NS));
        } else {
            workforce.watcher = NULL;
            worker->role = ASLEEP;
        }
    }
}
