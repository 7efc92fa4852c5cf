// A cancellation from another task: `pin` and `deliver_cancellation` of cancel.c against `publish_end`.
// Two cancellers race the frame's own end. The end is published once, and no message names a freed frame.

mtype:faults = { none, end_ignores_pin, pin_without_swap, send_when_pinned, handler_never_publishes }

bool ended, pinned // the joiner word
bool finished      // the frame's state
bool freed
byte messages, published

active [2] proctype canceller() {
    bool was_ended, must_send
    was_ended = ended
    if
    :: !was_ended ->
       atomic {
           if
           :: !ended || fault == pin_without_swap ->
              must_send = !pinned || fault == send_when_pinned
              pinned = true
           :: else
           fi
       }
    :: else
    fi
    if
    :: must_send -> atomic { assert(!freed); messages++ }
    :: else
    fi
}

inline publish_end() {
    atomic {
        if
        :: !pinned || fault == end_ignores_pin -> ended = true; published++
        :: else
        fi
    }
}

active proctype owner() {
end:
    do
    :: !finished -> finished = true; publish_end()
    :: atomic { messages -> messages--; assert(!freed) }
       pinned = false
       if
       :: finished && fault != handler_never_publishes -> publish_end()
       :: else
       fi
    od
}

active proctype collector() {
    ended -> freed = true
}

active proctype outcome() {
    timeout -> assert(published == 1 && messages == 0)
}
