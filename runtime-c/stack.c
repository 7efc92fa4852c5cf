// The bounds of a worker's native stack, and the message when it overflows.

#include <signal.h>

#include "bide.h"

enum {
    LOW_STACK_BYTES = 256 << 10,
    NESTING_BYTES = 128 << 10, // how much stack frames may use by running one inside another
    GUARD_REACH = 16 << 20,    // how far past the end one big function may first touch
    SIGNAL_STACK_BYTES = 64 << 10,
};

bool bide_stack_low(void) { return (char *)__builtin_frame_address(0) < this_worker->stack_limit; }

#ifdef BIDE_SANITIZED

// The sanitizer's own report of a fault says more.
static void catch_overflow(void) {}

#else

static void on_fault(int number, siginfo_t *info, void *machine) {
    (void)machine;
    Worker *worker = this_worker;
    uintptr_t address = (uintptr_t)info->si_addr;
    if (worker && address < (uintptr_t)worker->stack_limit &&
        address > (uintptr_t)worker->stack_end - GUARD_REACH) {
        STOP("panic: stack overflow\n");
    }
    // Any other fault is in `unsafe` code, and ends the process as it would in C.
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_overflow(void) {
    stack_t spare = {.ss_sp = untracked_alloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
    sigaltstack(&spare, NULL);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
}

#endif

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static void stack_start(Worker *worker, char *top, size_t size) {
    worker->stack_end = top - size;
    worker->stack_limit = worker->stack_end + smaller(LOW_STACK_BYTES, size / 4);
    worker->nest_limit = (char *)__builtin_frame_address(0) - smaller(NESTING_BYTES, size / 4);
    catch_overflow();
}
