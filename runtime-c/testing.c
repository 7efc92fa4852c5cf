// What `bide test` adds: a virtual clock, and cancellation at a chosen wait. There is one worker, running the ordinary
// scheduler. With a seed, interleaving.c picks the tasks, and faults.c may disturb reads and writes.

#include <inttypes.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "testing.h"

enum {
    STEPS_PER_ADVANCE = 1000,         // turns and readings of the clock; without this, a busy wait would never end
    ADVANCE_NS = 1000000,
    IO_PATIENCE_NS = 10000000,        // of real time, after the last input or output, before the clock jumps
    BLOCKING_PATIENCE_NS = 100000000, // a block that takes longer runs beside the test, in real time
    POLL_NS = 1000000,
};

static unsigned random_below(size_t bound) { return random_step(&testing.random) % bound; }

// src/testing/trial.rs writes the variable.
static void testing_start(void) {
    const char *setting = getenv("BIDE_TEST");
    int is_virtual;
    if (!setting || sscanf(setting, "%" SCNd64 " %" SCNu64 " %" SCNd64 " %d %u %" SCNd64 " %" SCNd64, &testing.index,
                           &testing.seed, &testing.cancel_at, &is_virtual, &testing.faults, &testing.error_at[RESET],
                           &testing.error_at[FULL]) != 7) {
        STOP("error: only `bide test` can run this program\n");
    }
    testing.is_virtual = is_virtual;
    testing.random = testing.seed;
    // Some faults need a pause at every step, and others one late pause.
    testing.rarity = 1 << random_below(random_below(3) ? 3 : 10);
    testing.pause_length = 2 << random_below(4);
    faults_start();
}

// Tells `bide test` that the test reached its end, with the counts of `Report` in src/testing/trial.rs. After an injected
// error, the test may throw.
static int testing_finish(int status) {
    int64_t injected = atomic_load(&testing.injected_errors);
    FILE *report = fopen(getenv("BIDE_TEST_REPORT"), "w");
    int64_t counts[] = {testing.waits, testing.chances[RESET], testing.chances[FULL], injected};
    if (!report || !fwrite(counts, sizeof counts, 1, report) || fclose(report)) STOP("error: cannot report to `bide test`\n");
    return status > 1 || (status == 1 && !injected) ? status : testing.lost_an_error;
}

int64_t bide_test_index(void) { return testing.index; }

// The next number of a sequence that any thread may draw from.
static uint64_t seeded_number(uint64_t seed, _Atomic uint64_t *draws) {
    uint64_t state = random_step(&seed) + atomic_fetch_add(draws, 1);
    state = random_step(&state); // One step is too little to hide that the states are consecutive.
    return random_step(&state);
}

// In place of `bide_random`. It leaves the scheduler's numbers alone.
uint64_t bide_test_random(void) {
    static _Atomic uint64_t draws;
    return seeded_number(testing.seed, &draws);
}

void bide_test_lost_an_error(void) { testing.lost_an_error = true; }

static bool is_simulated(void) { return testing.is_virtual; }

static void testing_watch(Frame *root) { testing.root = root; }

// Time.

static void advance_clock(int64_t to) {
    if (to > load_relaxed(&testing.now)) store_relaxed(&testing.now, to);
}

static int64_t virtual_time(void) { return load_relaxed(&testing.now); }

// A reading of the clock by the program, which counts as a step.
static int64_t virtual_clock(void) {
    if (!this_worker->is_outside && ++testing.steps % STEPS_PER_ADVANCE == 0) {
        advance_clock(load_relaxed(&testing.now) + ADVANCE_NS);
    }
    return load_relaxed(&testing.now);
}

// A child process lives in real time, so the clock keeps pace with that while there is one.
void bide_test_count_child(int64_t change) { atomic_fetch_add(&testing.children, change); }

static void note_io(void) { testing.io_at = real_clock(); }

// In place of the poller's wait. It may return early.
static void simulate_wait(int64_t due, bool wants_io) {
    testing.steps = 0;
    int64_t began = real_clock();
    bool is_held = load_relaxed(&workforce.holds) || load_relaxed(&testing.children);
    // An injected delay is too short to matter to a peer, and there are too many for each to cost real time.
    bool is_delay = testing.faults && due - virtual_time() <= LONGEST_FAULT_DELAY_NS;
    bool is_quiet = !wants_io || is_delay || began - testing.io_at > IO_PATIENCE_NS;
    bool may_jump = due != NEVER && !is_held && !signal_is_pending() && is_quiet;
    if (wants_io) {
        reactor_poll(may_jump ? 0 : POLL_NS);
    } else if (!may_jump) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    if (is_held) advance_clock(load_relaxed(&testing.now) + real_clock() - began);
    if (may_jump && queue_is_empty(&this_worker->queue) && queue_is_empty(&workforce.injected)) advance_clock(due);
}

// TCP. The kernel may hold a send back by the real clock, which would make a replay differ from its run.

// Unlike some other kinds of congestion control, this does not pace what it sends.
static void simulate_socket(int descriptor) {
    if (!is_simulated()) return;
    setsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

// Takes the outcome of a send, and gives it back once the kernel has sent all that the peer has room for.
static int64_t simulate_delivery(int descriptor, int64_t moved) {
    if (!is_simulated()) return moved;
    int64_t began = real_clock();
    for (unsigned attempt = 0; real_clock() - began < BLOCKING_PATIENCE_NS; attempt++) {
        struct tcp_info state = {0};
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state});
        uint64_t in_flight = state.tcpi_bytes_sent - state.tcpi_bytes_acked;
        if (!state.tcpi_notsent_bytes || in_flight + state.tcpi_notsent_bytes > state.tcpi_snd_wnd) break;
        back_off(attempt);
    }
    return moved;
}

// Turns.

// A short block seems to take no time, so that it always ends at the same point of a run.
static void simulate_block(void) {
    if (!is_simulated()) return;
    if (!testing.held_since) testing.held_since = real_clock();
    for (unsigned attempt = 0; load_relaxed(&workforce.holds); attempt++) {
        if (real_clock() - testing.held_since > BLOCKING_PATIENCE_NS) return;
        back_off(attempt);
    }
    testing.held_since = 0;
}

// Comes before each turn. It queues the tasks whose blocks have ended.
static void begin_step(Worker *worker) {
    virtual_clock();
    if (!bide_shared) return;
    simulate_block();
    pool_lock();
    take_injected(worker);
    pool_unlock();
}

// With a seed this gives the next turn itself, and returns true.
static bool simulate_turn(Worker *worker, Task *unfinished) {
    worker->task = NULL;
    if (testing.seed) {
        if (unfinished) queue_push(&worker->queue, unfinished, false);
        run_chosen_task(worker);
    } else {
        begin_step(worker);
    }
    return testing.seed;
}

// At the start of every wait, in any frame.
void bide_test_wait(void) {
    bide_test_interleave();
    if (!is_simulated() || this_worker->is_outside || !testing.root) return;
    if (++testing.waits == testing.cancel_at && pin(testing.root, 0)) send_cancellation(testing.root);
}
