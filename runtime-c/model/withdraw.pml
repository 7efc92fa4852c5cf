// A wait queue: `bide_unpark` on another thread against `bide_withdraw` of an interrupted frame.
// The one wake-up ends with the frame behind it, and the frame that left is in no list.

mtype:faults = { none, trust_state, skip_dequeue, keep_wake_up, withdraw_unlocked }
mtype:places = { wait_queue, in_flight, inbox, ready_list, nowhere }

mtype:places place = wait_queue
bool locked, prev_is_null, second_woken

inline lock() { atomic { !locked -> locked = true } }

active proctype waker() {
    lock()
    if
    :: place == wait_queue ->
       place = in_flight
       prev_is_null = true
       place = inbox // the task is active, since it is running the canceller
    :: else -> second_woken = true
    fi
    locked = false
}

inline drain() {
    atomic {
        if
        :: place == inbox -> place = ready_list; prev_is_null = false
        :: else
        fi
    }
}

active proctype owner() {
    if
    :: drain() // a turn may begin between the wake-up and the cancellation
    :: skip
    fi
    if
    :: fault != withdraw_unlocked -> lock()
    :: else
    fi
    if
    :: place == ready_list || (prev_is_null && fault != trust_state) ->
       if
       :: fault != skip_dequeue -> place == inbox || place == ready_list; drain(); place = nowhere
       :: else
       fi
       second_woken = fault != keep_wake_up
    :: else -> atomic { assert(place == wait_queue); place = nowhere }
    fi
    if
    :: fault != withdraw_unlocked -> locked = false
    :: else
    fi
}

active proctype outcome() {
    timeout -> assert(place == nowhere && second_woken && !locked)
}
