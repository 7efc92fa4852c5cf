// A signal's handler against a worker that is about to wait, and against the end of `main`: signals.c.
// The signal is always delivered, and a cancellation never names a `main` that has been freed.

mtype:faults = { none, rouse_before_note, no_look_before_wait, no_reactor_interrupt, main_not_forgotten }

bool is_pending, delivered
byte rings, interrupts
bool has_reactor, knows_main = true, main_is_freed

inline rouse_all() {
    rings++
    if
    :: has_reactor && fault != no_reactor_interrupt -> interrupts++
    :: else
    fi
}

active proctype handler() {
    if
    :: fault == rouse_before_note -> rouse_all(); is_pending = true
    :: else -> is_pending = true; rouse_all()
    fi
}

active proctype poller() {
    do
    :: delivered -> break
    :: else ->
       if
       :: atomic { is_pending -> is_pending = false }
          atomic { assert(!(knows_main && main_is_freed)); delivered = true }
       :: else ->
          // A task may run, and be the first to use the reactor.
          if
          :: has_reactor = true
          :: true
          fi
          if
          :: is_pending && fault != no_look_before_wait
          :: else ->
             if
             :: has_reactor -> atomic { interrupts -> interrupts = 0 }
             :: else -> atomic { rings -> rings = 0 }
             fi
          fi
       fi
    od
}

active proctype first_worker() {
    knows_main = (fault == main_not_forgotten)
    main_is_freed = true
}
