// Threads that the runtime did not start: a host's, and those on which C runs a callback.
//
// Each borrows a guest worker while it runs the program's code, so the runtime keeps nothing for a thread, and that code
// may be entered again from within.

#include <stdlib.h>

#include "bide.h"

static struct {
    _Atomic(Worker *) latest; // the last to become idle, which is taken without the lock
    Lock lock;
    Worker *idle; // the others, linked by `older`
} guests;

NOINLINE static Worker *other_guest(void) {
    lock(&guests.lock);
    Worker *guest = guests.idle;
    if (guest) guests.idle = guest->older;
    unlock(&guests.lock);
    if (guest) return guest;
    guest = worker_new();
    guest->is_outside = true;
    return guest;
}

// Gives the thread's worker until now, if it had one.
static Worker *guest_enter(void) {
    Worker *guest = atomic_exchange(&guests.latest, NULL), *outer = this_worker;
    this_worker = likely(guest) ? guest : other_guest();
    return outer;
}

static void guest_leave(Worker *outer) {
    Worker *displaced = atomic_exchange(&guests.latest, this_worker);
    this_worker = outer;
    if (unlikely(displaced)) {
        lock(&guests.lock);
        displaced->older = guests.idle;
        guests.idle = displaced;
        unlock(&guests.lock);
    }
    reclaim_in_pool();
}

static void bound_guest_stack(void) {
    static _Thread_local stack_t stack;
    if (unlikely(!stack.ss_size)) stack = find_stack();
    // A coroutine's stack may lie anywhere, even just above its thread's.
    bool is_threads_own = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.ss_sp < stack.ss_size;
    bound_stack(this_worker, is_threads_own ? stack.ss_sp : NULL);
}

// Before the program runs, since C may start a thread at any time after that.
void bide_expect_callbacks(void) {
    share();
    expects_callbacks = true;
    pool_start();
    atexit(bide_flush); // A callback may be an exit handler, and this runs after those.
}

// True if the thread is C's own, and must call `bide_callback_leave`.
bool bide_callback_enter(void) {
    if (likely(this_worker)) return false;
    bide_outside_hold();
    guest_enter();
    bound_guest_stack();
    return true;
}

void bide_callback_leave(void) {
    guest_leave(NULL);
    bide_outside_release();
}
