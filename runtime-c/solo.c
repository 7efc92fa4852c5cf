// Lets a worker do without atomic instructions while no other thread touches the program's state.
//
// The worker marks each step and then checks that it is still solo, with no fence between the two.
// A thread that joins in supplies that fence from outside, and waits for a marked step to end.

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bide.h"

// A prime, so that a loop over a few locks samples each of them.
enum { LOCKS_A_SAMPLE = 61 };

bool bide_shared = IS_LIBRARY;

static bool can_fence_others;

// Before a second thread starts. Registering is quick only then.
static void share(void) {
    if (bide_shared) return;
    can_fence_others = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
    bide_shared = true;
}

static bool solo_is_possible(void) { return can_fence_others && !load_relaxed(&solo.granted); }

// The callers of these two hold the pool's mutex, which orders all that other threads did or will do.

static void solo_grant(void) { store_relaxed(&solo.granted, can_fence_others); }

static void solo_revoke(void) {
    if (!load_relaxed(&solo.granted)) return;
    store_relaxed(&solo.granted, false);
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0)) {
        STOP("panic: the kernel refused a memory barrier\n");
    }
    // Acquires the worker's last plain step.
    for (unsigned attempt = 0; load_acquire(&solo.in_step); attempt++) back_off(attempt);
}

// The inner loop only reads, to keep the line shared.
NOINLINE static void wait_for_lock(Lock *at) {
    int64_t began = real_clock();
    unsigned attempt = 0;
    do {
        while (load_relaxed(at)) back_off(attempt++);
    } while (!try_lock(at));
    charge_for_waiting(real_clock() - began);
}

// The first two readings tell how long a reading takes.
NOINLINE static bool try_lock_timed(Lock *at) {
    int64_t first = real_clock(), second = real_clock();
    bool has_lock = try_lock(at);
    charge_for_locks(LOCKS_A_SAMPLE, (real_clock() - second) - (second - first));
    return has_lock;
}

// Even a free lock is slow to take from another core's cache, so a sample of all is timed.
NOINLINE static void lock_among_threads(Lock *at) {
    static _Thread_local unsigned until_sample;
    bool is_sample = unlikely(until_sample == 0);
    until_sample = (is_sample ? LOCKS_A_SAMPLE : until_sample) - 1;
    if (unlikely(!(is_sample ? try_lock_timed(at) : try_lock(at)))) wait_for_lock(at);
}

// For when `bide_shared` is set. A solo worker finds every lock free, and needs no step: its mark is the lock's second
// byte, which keeps a newcomer out, and which it can take back without touching a newcomer's first.
void bide_lock(Lock *at) {
    _Atomic uint8_t *mark = (_Atomic uint8_t *)at + 1;
    if (!solo_mark(mark)) lock_among_threads(at);
}
