// The order of tasks in a test that has a seed.
//
// Each turn runs on a native stack of its own. Wherever a task is about to touch shared state, the seed may pause it
// there, and then picks any ready or paused task to go on. To the others, a paused task is one whose thread has lost its
// core, and they reach it through its inbox.

#include <sys/mman.h>
#include <ucontext.h>

#include "testing.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#elif __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#endif

enum { MOST_PAUSED = 1024 };

// A native stack, and where it stopped.
typedef struct Fiber {
    ucontext_t registers;
    const void *stack;
    size_t size;
    void *sanitizer_state;
    struct Fiber *next_idle;
} Fiber;

static struct {
    Fiber scheduler, *running, *idle;
    Fiber *paused[MOST_PAUSED];
    size_t paused_count;
    Task *starting; // for the fiber that is about to run
    volatile bool is_switching, is_quit_pending;
    bool is_tracing; // A paused task that is resumed only writes its trace.
} fibers;

// The sanitizers must be told of each change of stack. This comes first on the new one.
static void note_arrival(Fiber *fiber) {
#if __has_feature(address_sanitizer)
    bool is_turn = fiber != &fibers.scheduler;
    __sanitizer_finish_switch_fiber(fiber->sanitizer_state, is_turn ? &fibers.scheduler.stack : NULL,
                                    is_turn ? &fibers.scheduler.size : NULL);
#endif
    fibers.running = fiber == &fibers.scheduler ? NULL : fiber;
}

// Ends the stretch in which SIGQUIT would find the fibers half changed.
static void finish_switch(void) {
    atomic_signal_fence(memory_order_seq_cst);
    fibers.is_switching = false;
    if (fibers.is_quit_pending) raise(SIGQUIT);
}

static void begin_switch(void) {
    fibers.is_switching = true;
    atomic_signal_fence(memory_order_seq_cst);
}

static bool put_quit_off(void) { return fibers.is_quit_pending = fibers.is_switching; }

// Returns when another fiber switches back, with the worker's bounds on its stack as they were.
static void switch_fiber(Fiber *from, Fiber *to) {
    Worker *worker = this_worker;
    char *end = worker->stack_end, *limit = worker->stack_limit, *nest = worker->nest_limit;
    fibers.running = to;
#if __has_feature(address_sanitizer)
    __sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->size);
#elif __has_feature(thread_sanitizer)
    from->sanitizer_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->sanitizer_state ? to->sanitizer_state : __tsan_create_fiber(0), 0);
#endif
    swapcontext(&from->registers, &to->registers);
    note_arrival(from);
    worker->stack_end = end, worker->stack_limit = limit, worker->nest_limit = nest;
}

static void give_turns(void) {
    Worker *worker = this_worker;
    Fiber *fiber = fibers.running;
    note_arrival(fiber);
    bound_stack(worker, (char *)fiber->stack);
    for (;;) {
        finish_switch();
        Task *unfinished = take_turn(worker, fibers.starting);
        begin_switch();
        if (unfinished) queue_push(&worker->queue, unfinished, false);
        fiber->next_idle = fibers.idle;
        fibers.idle = fiber;
        switch_fiber(fiber, &fibers.scheduler);
    }
}

static Fiber *idle_fiber(void) {
    Fiber *fiber = fibers.idle;
    if (fiber) {
        fibers.idle = fiber->next_idle;
        return fiber;
    }
    char *guard = mmap(NULL, GUARD_BYTES + stack_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard + GUARD_BYTES, stack_size, PROT_READ | PROT_WRITE)) out_of_memory();
    fiber = untracked_alloc(sizeof *fiber);
    *fiber = (Fiber){.stack = guard + GUARD_BYTES, .size = stack_size};
    getcontext(&fiber->registers);
    fiber->registers.uc_stack = (stack_t){.ss_sp = guard + GUARD_BYTES, .ss_size = stack_size};
    makecontext(&fiber->registers, give_turns, 0);
    return fiber;
}

// Takes any task out of the line.
static Task *take_any_ready(Ring *line) {
    size_t front = load_relaxed(&line->front);
    Task **chosen = ring_slot(line, front + random_below(ring_length(line))), *task = *chosen;
    *chosen = *ring_slot(line, front);
    ring_pop_oldest(line);
    return task;
}

static Fiber *take_any_paused(void) {
    Fiber **chosen = &fibers.paused[random_below(fibers.paused_count)], *fiber = *chosen;
    *chosen = fibers.paused[--fibers.paused_count];
    return fiber;
}

// Lets one task run until its turn ends or it is paused. It goes on while only paused tasks are left, so that the worker
// never takes itself to be idle.
static void run_chosen_task(Worker *worker) {
    Queue *queue = &worker->queue;
    do {
        begin_step(worker);
        while (!ring_is_empty(&queue->events)) queue_push(queue, ring_pop_oldest(&queue->events), false);
        queue_end_slice(queue);
        bool has_ready = !ring_is_empty(&queue->line);
        begin_switch();
        if (fibers.paused_count && (!has_ready || random_below(testing.pause_length) == 0)) {
            switch_fiber(&fibers.scheduler, take_any_paused());
        } else if (has_ready) {
            fibers.starting = take_any_ready(&queue->line);
            queue_end_slice(queue);
            switch_fiber(&fibers.scheduler, idle_fiber());
        }
        worker->current = &worker->outside;
        finish_switch();
        if (fibers.paused_count && --worker->until_tick < 0) tick(worker);
    } while (fibers.paused_count && queue_is_empty(queue));
}

// The caller holds no lock, unless it is inside `Cell.update`.
void bide_test_interleave(void) {
    Worker *worker = this_worker;
    if (worker->is_outside || !fibers.running || worker->current == &worker->outside) return;
    // A thread that `bide_on_fresh_stack` has started must keep to its own stack.
    if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)fibers.running->stack > stack_size) return;
    if (worker->current->bits & IN_CELL || fibers.paused_count == MOST_PAUSED || random_below(testing.rarity)) return;
    Frame *current = worker->current, *callers = worker->callers;
    Task *task = worker->task;
    Nesting *nesting = worker->nesting;
    uint32_t unyielding = worker->unyielding;
    begin_switch();
    worker->task = NULL, worker->callers = NULL, worker->nesting = NULL, worker->unyielding = 0;
    switch_fiber(fibers.paused[fibers.paused_count++] = fibers.running, &fibers.scheduler);
    worker->current = current, worker->task = task, worker->callers = callers;
    worker->nesting = nesting, worker->unyielding = unyielding;
    if (!fibers.is_tracing) return finish_switch();
    dump_running();
    switch_fiber(fibers.running, &fibers.scheduler);
}

// For SIGQUIT, after which no task goes on. Only on its own stack can a task's calls be traced.
static void dump_paused(void) {
    Worker *worker = this_worker;
    if (!worker || worker->is_outside) return;
    Frame *current = worker->current;
    Task *task = worker->task;
    Nesting *nesting = worker->nesting;
    fibers.is_tracing = true;
    while (fibers.paused_count) switch_fiber(&fibers.scheduler, fibers.paused[--fibers.paused_count]);
    worker->current = current, worker->task = task, worker->nesting = nesting;
}
