// A solo worker's plain steps against a thread that joins in: solo.c and `solo_step_begin`.
// The worker's mark may linger in its store buffer while it reads on. No increment is lost.

mtype:faults = { none, no_barrier, no_second_check, no_wait }

bool granted = true, in_step, mark_is_buffered
byte count, done

inline drain_store_buffer() { atomic { in_step = in_step || mark_is_buffered; mark_is_buffered = false } }

active proctype worker() {
    byte seen
    if
    :: granted ->
       mark_is_buffered = true
       if
       :: granted || fault == no_second_check ->
          seen = count
          drain_store_buffer()
          count = seen + 1
          in_step = false
       :: else -> drain_store_buffer(); in_step = false; count++
       fi
    :: else -> count++
    fi
    done++
}

active proctype newcomer() {
    granted = false
    if
    :: fault != no_barrier -> drain_store_buffer()
    :: else
    fi
    !in_step || fault == no_wait
    count++
    done++
}

active proctype outcome() {
    timeout -> assert(done == 2 && count == 2)
}
