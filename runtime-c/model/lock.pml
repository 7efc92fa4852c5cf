// A solo worker takes a lock by its second byte while a thread joins in and takes it by its first: `bide_lock`.
// The worker's mark may linger in its store buffer while it reads on. Only one of them ever holds the lock.

mtype:faults = { none, no_barrier, no_first_check, no_second_check, undo_whole_word, swap_first_byte }

bool granted = true, held, mark, mark_is_buffered
byte holders, done

inline drain_store_buffer() { atomic { mark = mark || mark_is_buffered; mark_is_buffered = false } }

inline clear_word() { atomic { held = false; mark = false } }

// Only the worker's store is buffered, which is enough to show each fault.
inline use_lock(is_worker) {
    if
    :: granted || fault == no_first_check ->
       if
       :: is_worker -> mark_is_buffered = true
       :: else -> mark = true
       fi
       if
       :: granted || fault == no_second_check -> goto locked
       :: else
       fi
       if
       :: is_worker -> drain_store_buffer()
       :: else
       fi
       if
       :: fault == undo_whole_word -> clear_word()
       :: else -> mark = false
       fi
    :: else
    fi
    atomic { !held && (!mark || fault == swap_first_byte) -> held = true }
locked:
    holders++
    assert(holders == 1)
    holders--
    if
    :: is_worker -> drain_store_buffer()
    :: else
    fi
    clear_word()
    done++
}

active proctype worker() { use_lock(true) }

active proctype newcomer() {
    granted = false
    if
    :: fault != no_barrier -> drain_store_buffer()
    :: else
    fi
    use_lock(false)
}

active proctype outcome() {
    timeout -> assert(done == 2)
}
