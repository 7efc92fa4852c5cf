// The workers' roles, from pool.c. Each `atomic` is one hold of the pool's mutex, and a timed wait
// is a step that can always be taken.
//
// An outside thread wakes the first task, which spawns a second, which spawns a third. Each spins
// until all have started. All must, and then a deadlock must be reported.

mtype:faults = { none, thief_recruits_nobody, watcher_leaves_early, inject_is_silent, release_is_silent, holds_ignored }
mtype:roles = { busy, watching, asleep }

#define WORKERS 3
#define TASKS 3
#define NOBODY 255

mtype:roles role[WORKERS] = asleep
byte busy_count = 1, watcher = NOBODY, poller = NOBODY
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
    role[me] = (watcher == NOBODY -> watching : asleep)
    watcher = (watcher == NOBODY -> me : watcher)
}

inline appoint_watcher() {
    if
    :: watcher == NOBODY && role[0] == asleep -> watcher = 0; role[0] = watching
    :: watcher == NOBODY && role[1] == asleep -> watcher = 1; role[1] = watching
    :: watcher == NOBODY && role[2] == asleep -> watcher = 2; role[2] = watching
    :: else
    fi
}

inline find_work() {
    queue[me] = queue[me] + injected
    injected = 0
    stole = false
    if
    :: !queue[me] && queue[(me + 1) % WORKERS] -> queue[(me + 1) % WORKERS]--; queue[me]++; stole = true
    :: !queue[me] && queue[(me + 2) % WORKERS] -> queue[(me + 2) % WORKERS]--; queue[me]++; stole = true
    :: !queue[me] && busy_count > 1 // nothing has waited long enough yet
    :: else
    fi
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
}

proctype worker(byte me) {
    byte task
    bool stole
end:
    do
    :: atomic { role[me] == busy && queue[me] -> queue[me]--; started++; task = started }
       if
       :: task < TASKS -> queue[me]++; started == TASKS
       :: else
       fi
    :: atomic { role[me] == busy && !queue[me] && poller != me && !reported -> find_work() }
    :: atomic { poller == me && roused -> assert(busy_count == 1); poller = NOBODY }
    :: atomic {
           role[me] == watching && poller == NOBODY && (queue[0] || queue[1] || queue[2] || injected) ->
           make_busy(me)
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
