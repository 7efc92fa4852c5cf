// What the files of a test's runtime share: testing.c, interleaving.c and faults.c.

#pragma once

#include "bide.h"

// The bits of `testing.faults`, in the order of `Fault` in src/testing/plan.rs.
enum { SPLIT, DELAY, RESET, FULL, FAULT_KINDS };

enum { LONGEST_FAULT_DELAY_NS = 100000 };

static struct {
    int64_t index, cancel_at, waits;
    bool is_virtual, lost_an_error;
    uint64_t seed, random; // the seed is zero for the ordinary order
    unsigned faults;       // a bit for each kind that was asked for
    unsigned rarity, pause_length, steps;
    int64_t error_at[FAULT_KINDS];
    _Atomic int64_t now, children, chances[FAULT_KINDS], injected_errors;
    int64_t io_at, held_since;
    Frame *root;
} testing = {.now = 1000000000};

// testing.c
static unsigned random_below(size_t bound);
static uint64_t seeded_number(uint64_t seed, _Atomic uint64_t *draws);
static void begin_step(Worker *worker);

// interleaving.c
static void run_chosen_task(Worker *worker);

// faults.c
static void faults_start(void);
