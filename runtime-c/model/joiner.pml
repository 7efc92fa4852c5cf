// The joiner word: `bide_join` and `bide_unjoin` of frame.c against `publish_end` in another task.
// The joiner may be interrupted. It never waits for ever, and no wake-up reaches it after it has left.

mtype:faults = { none, join_without_swap, end_without_swap, unjoin_without_swap, leave_before_wake_up }
mtype:words = { nobody, joiner, ended }

mtype:words word = nobody
bool woken, left

active proctype target() {
    mtype:words seen
    seen = word
    atomic {
        seen = (fault == end_without_swap -> seen : word)
        word = ended
    }
    if
    :: seen == joiner -> atomic { assert(!left); woken = true }
    :: else
    fi
}

inline set_collector(collector, without_swap) {
    is_set = word != ended
    atomic {
        is_set = is_set && (word != ended || fault == without_swap)
        word = (is_set -> collector : word)
    }
}

active proctype waiter() {
    bool is_set
    set_collector(joiner, join_without_swap)
    if
    :: !is_set
    :: is_set -> woken; woken = false
    :: is_set -> // interrupted
       set_collector(nobody, unjoin_without_swap)
       if
       :: !is_set && fault != leave_before_wake_up -> woken; woken = false // `bide_dequeue`
       :: else
       fi
    fi
    atomic { left = true; assert(!woken) }
}
