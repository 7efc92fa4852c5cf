// The workers' roles, from pool.c, steal.c and watcher.c. Each `atomic` is one hold of the pool's mutex or of a queue's
// lock, and a timed wait is a step that can always be taken.
//
// An outside thread wakes the first task, which spawns a second, which spawns a third. Each spins until all have
// started. All must, though there are only two seats, and then a deadlock must be reported.

mtype:faults = { none, thief_recruits_nobody, watcher_leaves_early, inject_is_silent, release_is_silent, holds_ignored, no_spare, spare_too_soon, leaver_keeps_tasks, last_worker_leaves }
mtype:roles = { busy, watching, asleep }

#define WORKERS 3
#define SEATS 2
#define TASKS 3
#define NOBODY 255

#define NEXT ((me + 1) % WORKERS)
#define LAST ((me + 2) % WORKERS)
#define ALL_ARE_STUCK (spinning == busy_count)

mtype:roles role[WORKERS] = asleep
byte busy_count = 1, spinning, watcher = NOBODY, poller = NOBODY
byte queue[WORKERS], injected, holds = 1, started
bool roused, reported

inline make_busy(who) {
    if
    :: role[who] != busy -> role[who] = busy; busy_count++; watcher = (watcher == who -> NOBODY : watcher)
    :: else
    fi
}

inline stand_down() {
    busy_count--
    assert(busy_count > 0)
    if
    :: watcher != NOBODY -> role[watcher] = asleep
    :: else
    fi
    role[me] = watching
    watcher = me
    may_run = false
}

inline appoint_watcher() {
    if
    :: watcher == NOBODY && role[0] == asleep -> watcher = 0; role[0] = watching
    :: watcher == NOBODY && role[1] == asleep -> watcher = 1; role[1] = watching
    :: watcher == NOBODY && role[2] == asleep -> watcher = 2; role[2] = watching
    :: else
    fi
}

// The part of `pool_find_work` that holds the mutex.
inline settle_what_to_do() {
    queue[me] = queue[me] + injected
    injected = 0
    may_run = queue[me] > 0
    if
    :: queue[me] ->
       if
       :: !stole || fault != thief_recruits_nobody -> appoint_watcher()
       :: else
       fi
    :: !queue[me] && busy_count > 1 -> stand_down()
    :: !queue[me] && busy_count == 1 ->
       if
       :: holds && fault != holds_ignored -> poller = me; roused = false
       :: else ->
          if
          :: me == 0 -> assert(started == TASKS && !holds); reported = true
          :: else -> make_busy(0); stand_down()
          fi
       fi
    fi
    stole = false
}

proctype worker(byte me) {
    byte task, busy_seen
    bool may_run, stole
end:
    do
    :: atomic { role[me] == busy && may_run && queue[me] -> queue[me]--; started++; task = started; spinning++ }
       if
       :: task < TASKS -> queue[me]++; started == TASKS
       :: else
       fi
       atomic { spinning--; task = 0 }
    // A worker that is surplus or in the way leaves between two turns.
    :: atomic {
           role[me] == busy && may_run && queue[me] && (busy_count > 1 || fault == last_worker_leaves) ->
           if
           :: fault != leaver_keeps_tasks -> injected = injected + queue[me]; queue[me] = 0
           :: else
           fi
           stand_down()
       }
    // It searches without the mutex, and may find that nothing has waited long enough.
    :: atomic { role[me] == busy && !queue[me] && poller != me && !reported -> may_run = false }
       if
       :: atomic { busy_count > 1 && queue[NEXT] -> queue[NEXT]--; queue[me]++; stole = true }
       :: atomic { busy_count > 1 && queue[LAST] -> queue[LAST]--; queue[me]++; stole = true }
       :: true
       fi
       atomic { settle_what_to_do() }
    :: atomic { poller == me && roused -> assert(busy_count == 1); poller = NOBODY }
    // The watcher lets go of the mutex while it looks at the queues.
    :: atomic {
           role[me] == watching && poller == NOBODY && (queue[NEXT] || queue[LAST] || injected) &&
           (busy_count < SEATS || (ALL_ARE_STUCK && fault != no_spare) || fault == spare_too_soon) ->
           assert(busy_count < SEATS || ALL_ARE_STUCK)
           busy_seen = busy_count
       }
       atomic {
           if
           :: role[me] == watching && busy_count == busy_seen && poller == NOBODY -> make_busy(me)
           :: else
           fi
           busy_seen = 0
       }
    :: atomic {
           role[me] == watching && (poller != NOBODY || fault == watcher_leaves_early) ->
           watcher = NOBODY; role[me] = asleep
       }
    od
}

proctype outside() {
    atomic { injected++; roused = roused || fault != inject_is_silent }
    if
    :: started // a block that goes on after waking a frame, and waits for its answer
    :: fault != inject_is_silent
    fi
    atomic { holds--; roused = roused || fault != release_is_silent }
}

init {
    atomic { role[0] = busy; run worker(0); run worker(1); run worker(2); run outside() }
    timeout -> assert(reported)
}
