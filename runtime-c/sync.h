// All synchronisation goes through here. While there is one thread, or one worker is solo, a
// read-modify-write is a load and a store.

#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// Set, for good, before a second thread starts; so no thread ever races with the write.
extern bool bide_shared;

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define load_relaxed(at) atomic_load_explicit(at, memory_order_relaxed)
#define load_acquire(at) atomic_load_explicit(at, memory_order_acquire)
#define store_relaxed(at, value) atomic_store_explicit(at, value, memory_order_relaxed)
#define store_release(at, value) atomic_store_explicit(at, value, memory_order_release)

// See solo.c.
static struct {
    _Alignas(64) _Atomic bool granted;
    _Atomic uint8_t in_step;
} solo;

static inline void solo_step_end(void) { store_release(&solo.in_step, 0); }

// Sets `mark` if this worker is solo. Any thread that joins in later will see it.
static inline bool solo_mark(_Atomic uint8_t *mark) {
    if (unlikely(!load_relaxed(&solo.granted))) return false; // without a write, which could undo a solo worker's
    store_relaxed(mark, 1);
    atomic_signal_fence(memory_order_seq_cst);
    bool granted = load_relaxed(&solo.granted);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(!granted)) store_release(mark, 0);
    return granted;
}

// True if no other thread will touch the program's state before `solo_step_end`.
static inline bool solo_step_begin(void) { return solo_mark(&solo.in_step); }

// The operations below acquire and release: each use hands a frame or task from one thread to
// another, along with everything written to it.

#define compare_and_swap(at, expected, value) \
    atomic_compare_exchange_strong_explicit(at, expected, value, memory_order_acq_rel, memory_order_acquire)

// `*expected` must be what this thread has just loaded from `at`. On failure it is loaded again.
#define replace(at, expected, value)                                                       \
    __extension__({                                                                        \
        bool done_ = true;                                                                 \
        if (!bide_shared) {                                                                \
            store_relaxed(at, value);                                                      \
        } else if (solo_step_begin()) {                                                    \
            __auto_type found_ = load_relaxed(at);                                         \
            if (likely(done_ = found_ == *(expected))) store_release(at, value);           \
            *(expected) = found_;                                                          \
            solo_step_end();                                                               \
        } else {                                                                           \
            done_ = compare_and_swap(at, expected, value);                                 \
        }                                                                                  \
        done_;                                                                             \
    })

// These two give the old value.
#define exchange(at, value)                                                                \
    __extension__({                                                                        \
        __auto_type old_ = load_relaxed(at);                                               \
        while (!replace(at, &old_, value)) {}                                              \
        old_;                                                                              \
    })

static inline intptr_t add(_Atomic intptr_t *at, intptr_t amount) {
    if (bide_shared) return atomic_fetch_add_explicit(at, amount, memory_order_acq_rel);
    intptr_t old = load_relaxed(at);
    store_relaxed(at, old + amount);
    return old;
}

#define NEVER INT64_MAX

static inline struct timespec timespec_of(int64_t ns) { return (struct timespec){ns / 1000000000, ns % 1000000000}; }

// False once the monotonic clock has reached `until`.
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until) {
    struct timespec time = timespec_of(until);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time) == 0;
}

// What a worker sleeps on. Unlike a condition variable, it can be rung from a signal handler.
typedef sem_t Alarm;

static inline void alarm_ring(Alarm *alarm) { sem_post(alarm); }

// Returns at `until`, or sooner if the alarm has been rung since the last wait ended.
static inline void alarm_wait(Alarm *alarm, int64_t until) {
    struct timespec time = timespec_of(until);
    if (until == NEVER ? sem_wait(alarm) : sem_clockwait(alarm, CLOCK_MONOTONIC, &time)) return;
    while (sem_trywait(alarm) == 0) {}
}

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

// One step of waiting for another thread, which may have lost its core or be in a system call.
// The pauses double, so that a contended lock stays with one core for a run of operations.
static inline void back_off(unsigned attempt) {
    if (attempt < 8) {
        for (unsigned pauses = 16 << (attempt < 4 ? attempt : 4); pauses; pauses--) relax();
    } else if (attempt < 100) {
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = attempt < 1000 ? 100000 : 5000000}, NULL);
    }
}

// Zero when free, and also while there is one thread: no holder in the runtime starts the second.
typedef _Atomic uint32_t Lock;

void bide_lock(Lock *at);

static inline void lock(Lock *at) {
    if (bide_shared) bide_lock(at);
}

static inline bool try_lock(Lock *at) { return !bide_shared || compare_and_swap(at, &(uint32_t){0}, 1); }

static inline void unlock(Lock *at) { store_release(at, 0); }
