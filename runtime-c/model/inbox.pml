// A task's inbox: `wake` and `post` of wake.c against `take_turn` of scheduler.c.
// Two wakers wake a frame each. Each frame runs once, and the task never has two owners.

mtype:faults = { none, idle_without_swap, claim_without_swap, post_never_queues }

#define IDLE 0
#define ACTIVE 1 // and one more for each frame in the inbox

byte inbox = ACTIVE, queued = 1, owners, ready, ran, wakers_done

active [2] proctype waker() {
    byte seen
    seen = inbox
    if
    :: atomic { seen == IDLE && (inbox == IDLE || fault == claim_without_swap) -> inbox = ACTIVE; owners++ }
       assert(owners == 1)
       ready++
       atomic { owners--; queued++ }
    :: else ->
       atomic { seen = inbox; inbox = (seen == IDLE -> ACTIVE : seen) + 1 }
       if
       :: seen == IDLE && fault != post_never_queues -> queued++
       :: else
       fi
    fi
    wakers_done++
}

active [2] proctype worker() {
    byte seen
end:
    do
    :: atomic { queued -> queued--; owners++ }
       assert(owners == 1)
       if
       :: inbox != ACTIVE -> atomic { ready = ready + inbox - ACTIVE; inbox = ACTIVE }
       :: else
       fi
       if
       :: ready -> ready--; ran++
       :: else
       fi
       seen = inbox
       atomic {
           owners--
           if
           :: !ready && seen == ACTIVE && (inbox == ACTIVE || fault == idle_without_swap) -> inbox = IDLE
           :: else -> queued++
           fi
       }
    od
}

active proctype outcome() {
    timeout -> assert(wakers_done == 2 && ran == 2 && inbox == IDLE)
}
