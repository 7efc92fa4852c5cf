// The process: its start, its arguments and its end.

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "bide.h"

static int argument_count;
static char **arguments_given;

__attribute__((unused)) static int run_program(int count, char **arguments) {
    argument_count = count;
    arguments_given = arguments;
    reserve_standard_descriptors();
    output_start();
    signals_start();
    prctl(PR_SET_TIMERSLACK, 1000); // the default would add 50 µs to every sleep
    read_thread_setting();
    testing_start();
    Worker *worker = worker_new();
    worker_enlist(worker);
    main_thread_start(worker);
    pool_init(worker);
    catch_quit();
    int status = testing_finish(bide_program());
    bide_flush();
    return status;
}

#ifndef BIDE_LIBRARY
int main(int count, char **arguments) { return run_program(count, arguments); }
#endif

int64_t bide_arg_count(void) { return argument_count; }

const char *bide_arg(int64_t index) { return arguments_given[index]; }

_Atomic int64_t bide_has_read_environment; // `os.env` sets it when it finds a variable.

// Other tasks may be running, so C's exit handlers are not.
_Noreturn void bide_exit(int32_t status) {
    bide_flush();
    fflush(NULL);
    _exit(status);
}

// Differs on every call, and needs the kernel once for each state.
static inline uint64_t random_draw(uint64_t *state) {
    if (unlikely(*state == 0) && getrandom(state, sizeof *state, GRND_NONBLOCK) != sizeof *state) {
        *state = (uint64_t)real_clock() ^ (uintptr_t)state;
    }
    return random_step(state);
}

uint64_t bide_random_seed(void) {
    static _Thread_local uint64_t state;
    return random_draw(&state);
}

// `std.random` has a state of its own, so that the numbers that a program shows tell nothing about its maps' seeds.
uint64_t bide_random(void) {
    static _Thread_local uint64_t state;
    return random_draw(&state);
}

static inline uint64_t random_step(uint64_t *state) {
    *state += 0x9E3779B97F4A7C15;
    unsigned __int128 product = (unsigned __int128)*state * (*state ^ 0xD1B54A32D192ED03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
