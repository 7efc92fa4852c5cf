// What `bide test` adds: a virtual clock, seeded interleavings, and cancellation at a chosen wait.
//
// There is one worker, running the ordinary scheduler. A seed picks which task has the next turn. Wherever a task is
// about to touch shared state, the seed may also give other tasks turns on top of its native stack. To them it is a
// task whose thread has paused, and they reach it through its inbox.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bide.h"

enum {
    STEPS_PER_ADVANCE = 1000,         // turns and readings of the clock; without this, a busy wait would never end
    ADVANCE_NS = 1000000,
    IO_PATIENCE_NS = 10000000,        // of real time, after the last input or output, before the clock jumps
    BLOCKING_PATIENCE_NS = 100000000, // a block that takes longer runs beside the test, in real time
    POLL_NS = 1000000,
    MOST_PAUSED = 8,
};

static struct {
    int64_t index, cancel_at, waits;
    bool is_virtual, lost_an_error;
    uint64_t seed, random; // the seed is zero for the ordinary order
    unsigned rarity, run_length, paused, steps;
    _Atomic int64_t now;
    int64_t io_at, held_since;
    Frame *root;
} testing = {.now = 1000000000};

static unsigned random_below(size_t bound) { return random_step(&testing.random) % bound; }

// src/testing/trial.rs writes the variable.
static void testing_start(void) {
    const char *setting = getenv("BIDE_TEST");
    int is_virtual;
    if (!setting || sscanf(setting, "%" SCNd64 " %" SCNu64 " %" SCNd64 " %d", &testing.index, &testing.seed, &testing.cancel_at, &is_virtual) != 4) {
        STOP("error: only `bide test` can run this program\n");
    }
    testing.is_virtual = is_virtual;
    testing.random = testing.seed;
    // Some faults need a pause at every step, and others one long pause.
    testing.rarity = 1 << (1 + random_below(4));
    testing.run_length = 1 << random_below(5);
}

// Tells `bide test` that the test reached its end, and how many waits it had.
static int testing_finish(int status) {
    FILE *report = fopen(getenv("BIDE_TEST_REPORT"), "w");
    if (!report || fprintf(report, "%" PRId64, testing.waits) < 0 || fclose(report)) STOP("error: cannot report to `bide test`\n");
    return status ? status : testing.lost_an_error;
}

int64_t bide_test_index(void) { return testing.index; }

// In place of `bide_random`. It leaves the scheduler's numbers alone, and a `blocking` block may call it too.
uint64_t bide_test_random(void) {
    static _Atomic uint64_t draws;
    uint64_t seed = testing.seed, state = random_step(&seed) + atomic_fetch_add(&draws, 1);
    state = random_step(&state); // One step is too little to hide that the states are consecutive.
    return random_step(&state);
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

static void note_io(void) { testing.io_at = real_clock(); }

// In place of the poller's wait. It may return early.
static void simulate_wait(int64_t due, bool wants_io) {
    testing.steps = 0;
    int64_t began = real_clock();
    bool is_held = load_relaxed(&workforce.holds);
    bool may_jump = due != NEVER && !is_held && !signal_is_pending() && (!wants_io || began - testing.io_at > IO_PATIENCE_NS);
    if (wants_io) {
        reactor_poll(may_jump ? 0 : POLL_NS);
    } else if (!may_jump) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    if (is_held) advance_clock(load_relaxed(&testing.now) + real_clock() - began);
    if (may_jump && queue_is_empty(&this_worker->queue) && queue_is_empty(&workforce.injected)) advance_clock(due);
}

// Interleavings.

// A short block seems to take no time, so that it always ends at the same point of a run.
static void await_blocks(Worker *worker) {
    if (!testing.held_since) testing.held_since = real_clock();
    for (unsigned attempt = 0; load_relaxed(&workforce.holds); attempt++) {
        if (real_clock() - testing.held_since > BLOCKING_PATIENCE_NS) return;
        back_off(attempt);
    }
    testing.held_since = 0;
    pool_lock();
    take_injected(worker);
    pool_unlock();
}

// Comes before each turn. With a seed, it queues the unfinished task, and moves any task to the front.
static Task *simulate_choice(Worker *worker, Task *unfinished) {
    if (bide_shared) await_blocks(worker);
    virtual_clock();
    if (!testing.seed) return unfinished;
    Queue *queue = &worker->queue;
    if (unfinished) queue_push(queue, unfinished, false);
    while (!ring_is_empty(&queue->events)) queue_push(queue, ring_pop_oldest(&queue->events), false);
    queue_end_slice(queue);
    if (ring_is_empty(&queue->line)) return NULL;
    size_t front = load_relaxed(&queue->line.front);
    Task **first = ring_slot(&queue->line, front), *task = *first;
    Task **chosen = ring_slot(&queue->line, front + random_below(ring_length(&queue->line)));
    *first = *chosen;
    *chosen = task;
    return NULL;
}

// The caller holds no lock, unless it is inside `Cell.update`.
void bide_test_interleave(void) {
    Worker *worker = this_worker;
    if (!testing.seed || worker->is_outside || worker->current == &worker->outside) return;
    if (worker->current->bits & IN_CELL || testing.paused == MOST_PAUSED || random_below(testing.rarity)) return;
    Frame *current = worker->current, *callers = worker->callers;
    Task *paused = worker->task, *task = NULL;
    Nesting *nesting = worker->nesting;
    uint32_t unyielding = worker->unyielding;
    worker->task = NULL, worker->callers = NULL, worker->nesting = NULL, worker->unyielding = 0;
    testing.paused++;
    do {
        if ((task = queue_rotate(&worker->queue, simulate_choice(worker, task)))) task = take_turn(worker, task);
    } while (random_below(testing.run_length));
    if (task) queue_push(&worker->queue, task, false);
    testing.paused--;
    worker->current = current, worker->task = paused, worker->callers = callers;
    worker->nesting = nesting, worker->unyielding = unyielding;
}

// At the start of every wait, in any frame.
void bide_test_wait(void) {
    bide_test_interleave();
    if (!is_simulated() || this_worker->is_outside || !testing.root) return;
    if (++testing.waits == testing.cancel_at && pin(testing.root, 0)) send_cancellation(testing.root);
}
