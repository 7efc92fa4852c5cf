// The bounds of a worker's native stack, and the message when it overflows.

#include <pthread.h>
#include <signal.h>

#include "bide.h"

enum {
    LOW_STACK_BYTES = 256 << 10,
    NESTING_BYTES = 128 << 10, // how much stack frames may use by running one inside another
    GUARD_REACH = 16 << 20,    // how far past the end one big function may first touch
    SIGNAL_STACK_BYTES = 64 << 10,
    FRESH_STACK_BYTES = 4 << 20,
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

typedef struct {
    Worker *worker;
    void (*run)(void *argument);
    void *argument;
} Errand;

static void *run_errand(void *data) {
    Errand *errand = data;
    Worker *worker = this_worker = errand->worker;
    worker->stack_end = (char *)__builtin_frame_address(0) - FRESH_STACK_BYTES;
    worker->stack_limit = worker->stack_end + LOW_STACK_BYTES;
    worker->nest_limit = worker->stack_limit;
    errand->run(errand->argument);
    return NULL;
}

// For dropping a value that nests more deeply than one stack allows. A thread stands in for the
// worker, which does nothing meanwhile.
COLD void bide_on_fresh_stack(void (*run)(void *argument), void *argument) {
    Worker *worker = this_worker;
    char *end = worker->stack_end, *limit = worker->stack_limit, *nest = worker->nest_limit;
    Errand errand = {worker, run, argument};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    // The rest is for the thread's own data, which lies on its stack.
    pthread_attr_setstacksize(&attributes, 2 * FRESH_STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_errand, &errand)) out_of_memory();
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    worker->stack_end = end, worker->stack_limit = limit, worker->nest_limit = nest;
}
