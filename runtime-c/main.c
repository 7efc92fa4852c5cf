// The process: its start, its arguments and its end.

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bide.h"

enum { LARGEST_STACK = 1 << 30 };

static int argument_count;
static char **arguments_given;

// An unlimited stack is given a limit, so that endless recursion ends with a message.
static size_t main_stack_size(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0) return 8 << 20;
    if (limit.rlim_cur > LARGEST_STACK) {
        limit.rlim_cur = LARGEST_STACK;
        setrlimit(RLIMIT_STACK, &limit);
    }
    return limit.rlim_cur;
}

int main(int count, char **arguments) {
    argument_count = count;
    arguments_given = arguments;
    output_start();
    prctl(PR_SET_TIMERSLACK, 1000); // the default would add 50 µs to every sleep
    // The kernel puts the program's path at the very top of the stack.
    worker_start((char *)getauxval(AT_EXECFN), main_stack_size());
    int status = bide_program();
    bide_flush();
    return status;
}

int64_t bide_arg_count(void) { return argument_count; }

const char *bide_arg(int64_t index) { return arguments_given[index]; }

// Other threads may be running, so C's exit handlers are not.
_Noreturn void bide_exit(int32_t status) {
    bide_flush();
    fflush(NULL);
    _exit(status);
}

// Differs on every call, and needs the kernel once for each thread.
uint64_t bide_random_seed(void) {
    static _Thread_local uint64_t state;
    if (unlikely(state == 0) && getrandom(&state, sizeof state, GRND_NONBLOCK) != sizeof state) {
        state = (uint64_t)bide_clock() ^ (uintptr_t)&state;
    }
    state += 0x9E3779B97F4A7C15;
    unsigned __int128 product = (unsigned __int128)state * (state ^ 0xD1B54A32D192ED03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
