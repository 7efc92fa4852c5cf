// Threads and their native stacks: the bounds of each, and the message when one overflows.

#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "bide.h"

enum {
    USUAL_STACK_BYTES = 8 << 20,
    LARGEST_STACK_BYTES = 1 << 30,
    LOW_STACK_BYTES = 256 << 10,
    NESTING_BYTES = 128 << 10, // how much stack frames may use by running one inside another
    GUARD_REACH = 16 << 20,    // how far past the end one big function may first touch
    GUARD_BYTES = 1 << 20,     // as the kernel leaves below the main thread's stack
    SIGNAL_STACK_BYTES = 256 << 10, // enough to print a trace
    FRESH_STACK_BYTES = 4 << 20,
};

// ThreadSanitizer keeps a list of a thread's calls, which has far less room than the stack. So under it, a deep value
// moves to a fresh stack after this many bytes.
#if __has_feature(thread_sanitizer)
enum { DEEPEST_BYTES = 512 << 10 };
#else
enum { DEEPEST_BYTES = LARGEST_STACK_BYTES };
#endif

// Of every thread, so that how deep a task may recurse does not depend on where it runs.
static size_t stack_size;

bool bide_stack_low(void) { return (char *)__builtin_frame_address(0) < this_worker->stack_limit; }

bool bide_may_nest(void) { return (char *)__builtin_frame_address(0) > this_worker->nest_limit; }

#if defined(BIDE_SANITIZED) || defined(BIDE_LIBRARY)

// The sanitizer's own report of a fault says more, and a host's handlers are its own.
static void catch_overflow(void) {}
static void give_signal_stack(Worker *worker) { (void)worker; }

#else

static struct sigaction earlier_fault_action;

static void on_fault(int number, siginfo_t *info, void *machine) {
    if (output_final_status()) _exit(output_final_status()); // a trace has lost its way
    Worker *worker = this_worker;
    uintptr_t address = (uintptr_t)info->si_addr;
    if (worker && address < (uintptr_t)worker->stack_limit &&
        address > (uintptr_t)worker->stack_end - GUARD_REACH) {
        STOP("panic: stack overflow\n");
    }
    // Any other fault is in `unsafe` code. It goes to the handler of a C library, or ends the process as it would in C.
    if (earlier_fault_action.sa_flags & SA_SIGINFO) {
        earlier_fault_action.sa_sigaction(number, info, machine);
    } else if (earlier_fault_action.sa_handler != SIG_DFL && earlier_fault_action.sa_handler != SIG_IGN) {
        earlier_fault_action.sa_handler(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

// Once for the process, so that a handler which C code installs later stays.
static void catch_overflow(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaction(SIGSEGV, &action, &earlier_fault_action);
}

static void give_signal_stack(Worker *worker) {
    if (!worker->signal_stack) worker->signal_stack = untracked_alloc(SIGNAL_STACK_BYTES);
    sigaltstack(&(stack_t){.ss_sp = worker->signal_stack, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

#endif

// A null end is that of a stack which the host made itself. Drop glue looks only once in 64 KiB, so most of a small
// stack counts as low.
static void bound_stack(Worker *worker, char *stack_end) {
    char *here = __builtin_frame_address(0);
    if (!stack_end) stack_end = here - NESTING_BYTES / 4;
    size_t quarter = (here - stack_end) / 4;
    worker->stack_end = stack_end;
    worker->stack_limit = stack_end + larger(smaller(LOW_STACK_BYTES, 3 * quarter), here - stack_end - DEEPEST_BYTES);
    worker->nest_limit = here - smaller(NESTING_BYTES, quarter);
}

static void adopt_thread(Worker *worker, char *stack_end) {
    this_worker = worker;
    bound_stack(worker, stack_end);
    give_signal_stack(worker);
    store_release(&worker->thread, pthread_self());
}

// An unlimited stack is given a limit, so that endless recursion ends with a message.
static void main_thread_start(Worker *worker) {
    struct rlimit limit = {.rlim_cur = USUAL_STACK_BYTES};
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur > LARGEST_STACK_BYTES) {
        limit.rlim_cur = LARGEST_STACK_BYTES;
        setrlimit(RLIMIT_STACK, &limit);
    }
    stack_size = limit.rlim_cur;
    // The kernel puts the program's path at the very top of the stack.
    adopt_thread(worker, (char *)getauxval(AT_EXECFN) - stack_size);
    catch_overflow();
}

// Gives an empty one if the C library cannot tell, as it cannot for the first thread while no descriptor is free.
static stack_t find_stack(void) {
    pthread_attr_t attributes;
    stack_t stack = {0};
    if (pthread_getattr_np(pthread_self(), &attributes)) return stack;
    pthread_attr_getstack(&attributes, &stack.ss_sp, &stack.ss_size);
    pthread_attr_destroy(&attributes);
    return stack;
}

static void *run_thread(void *data) {
    Worker *worker = data;
    pthread_detach(pthread_self());
    if (CPU_COUNT(&worker->cores)) sched_setaffinity(0, sizeof worker->cores, &worker->cores);
    adopt_thread(worker, find_stack().ss_sp);
    worker->run(worker);
    return NULL;
}

// With `cores`, the thread may run only on those.
static bool create_thread(pthread_t *thread, size_t size, const cpu_set_t *cores, void *(*run)(void *), void *data) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_attr_setguardsize(&attributes, GUARD_BYTES);
    if (cores) pthread_attr_setaffinity_np(&attributes, sizeof *cores, cores);
    int error = pthread_create(thread, &attributes, run, data);
    pthread_attr_destroy(&attributes);
    return !error;
}

// Nothing joins the thread. False if the system has no more to give.
static bool thread_start(Worker *worker, void (*run)(Worker *worker)) {
    worker->run = run;
    pthread_t thread;
    // In a virtual machine, Linux often starts a thread on its creator's core and leaves both there for milliseconds.
    // So one of the pool starts on another, and then lets itself run anywhere.
    if (!worker->is_outside && sched_getaffinity(0, sizeof worker->cores, &worker->cores) == 0) {
        cpu_set_t others = worker->cores;
        CPU_CLR(sched_getcpu(), &others);
        if (create_thread(&thread, stack_size, &others, run_thread, worker)) return true;
    }
    CPU_ZERO(&worker->cores);
    return create_thread(&thread, stack_size, NULL, run_thread, worker);
}

// Starts a thread that runs none of the program's code and takes no signals. False if the system has no more to give.
static bool start_deaf_thread(size_t size, void *(*run)(void *), void *data) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    bool has_started = create_thread(&thread, size, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started) pthread_detach(thread);
    return has_started;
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
    worker->stack_limit = worker->stack_end + larger(LOW_STACK_BYTES, (int64_t)FRESH_STACK_BYTES - DEEPEST_BYTES);
    worker->nest_limit = worker->stack_limit;
    give_signal_stack(worker); // a new thread has no signal stack, and the one that waits has no use for its own
    errand->run(errand->argument);
    return NULL;
}

// For recursion over a value that nests more deeply than one stack allows. A thread stands in for the
// worker, which does nothing meanwhile.
COLD void bide_on_fresh_stack(void (*run)(void *argument), void *argument) {
    Worker *worker = this_worker;
    char *end = worker->stack_end, *limit = worker->stack_limit, *nest = worker->nest_limit;
    Errand errand = {worker, run, argument};
    pthread_t thread;
    // The rest is for the thread's own data, which lies on its stack.
    if (!create_thread(&thread, 2 * FRESH_STACK_BYTES, NULL, run_errand, &errand)) out_of_memory();
    pthread_join(thread, NULL);
    worker->stack_end = end, worker->stack_limit = limit, worker->nest_limit = nest;
}
