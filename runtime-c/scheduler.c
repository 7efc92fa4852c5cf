// The run loop: gives tasks turns, and passes control between the frames of a task.
//
// A turn is one ready frame, and then whatever it causes to run next.

#include <string.h>

#include "bide.h"

enum {
    MOST_TURNS_A_TICK = 64,
    TICK_PERIOD_NS = 20000, // how often a busy worker aims to look at the clock
    LONGEST_ENDING_TURN_NS = 1000000,
};

static inline Frame *next_turn(Worker *worker);
static inline Task *end_turn(Worker *worker);
static bool tick(Worker *worker);

static void put_task_back(Worker *worker) {
    Task *unfinished = end_turn(worker);
    worker->task = NULL;
    if (!unfinished) return;
    bool gives_way = unfinished->gives_way; // A thief may take the task once it is queued.
    queue_push(&worker->queue, unfinished, false);
    if (gives_way) queue_end_slice(&worker->queue);
}

// Gives turns until `*remaining` is zero. False means that nothing can wake any frame.
static bool run(Worker *worker, _Atomic intptr_t *remaining) {
    bool alive = true;
    worker->task = NULL;
    // Acquires the outcomes of the awaited frames.
    while (alive && load_acquire(remaining) != 0) {
        if (--worker->until_tick < 0) {
            put_task_back(worker);
            if (tick(worker) && pool_offer_to_leave(worker)) alive = pool_find_work(worker);
        }
        Frame *frame = next_turn(worker);
        if (frame) {
            bide_enter_each(frame);
        } else if (alive && !worker->task && queue_is_empty(&worker->queue) && load_acquire(remaining) != 0) {
            alive = pool_find_work(worker);
        }
    }
    put_task_back(worker);
    worker->current = &worker->outside;
    worker->task = &worker->outside_task;
    return alive;
}

// Runs until every AWAITED frame has ended. False means a deadlock.
bool bide_run(void) {
    bool has_finished = run(this_worker, &awaited_frames);
    signals_set_main(NULL);
    return has_finished;
}

static void run_for_ever(Worker *worker) {
    _Atomic intptr_t never_zero = 1;
    run(worker, &never_zero);
}

// Turns. A switch costs about as much as its stores, so the usual way through calls nothing and saves no register:
// what is rare goes on in a tail call. A frame that these give is already current.

static inline Frame *first_ready(Worker *worker, Task *task) {
    Frame *frame = list_pop(&task->ready);
    if (likely(frame)) {
        frame->state = RUNNING;
        worker->current = frame;
    }
    return frame;
}

NOINLINE static Frame *begin_with_inbox(Worker *worker, Task *task) {
    handle_messages(worker, drain_inbox(task));
    return worker->task ? first_ready(worker, task) : NULL;
}

// Gives no frame if there is no task, or if its messages were all that it had.
static inline Frame *begin_turn(Worker *worker, Task *task) {
    worker->task = task;
    if (unlikely(!task)) return NULL;
    task->budget = BUDGET;
    task->gives_way = false;
    // Relaxed: draining acquires, and an item missed here stops the task from going idle.
    if (unlikely(load_relaxed(&task->inbox) != ACTIVE)) return begin_with_inbox(worker, task);
    return first_ready(worker, task);
}

// Gives the task back if it has more to do. Otherwise it has ended or now belongs to its next waker.
static inline Task *end_turn(Worker *worker) {
    Task *task = worker->task;
    if (unlikely(!task) || task->ready) return task;
    uintptr_t inbox = load_relaxed(&task->inbox);
    return inbox == ACTIVE && replace(&task->inbox, &inbox, IDLE) ? NULL : task;
}

NOINLINE static Frame *begin_with_lock(Worker *worker, Task *unfinished) {
    if (is_simulated() && simulate_turn(worker, unfinished)) return NULL;
    return begin_turn(worker, queue_rotate(&worker->queue, unfinished));
}

ALWAYS_INLINE static Frame *next_turn(Worker *worker) {
    Task *task = end_turn(worker);
    if (is_simulated() || unlikely(!queue_rotate_alone(&worker->queue, &task))) return begin_with_lock(worker, task);
    return begin_turn(worker, task);
}

// What follows directly on the frame that has just switched out, down to `base` on the run-next stack.
static inline Frame *next_in_turn(Worker *worker, Frame *base) {
    Frame *frame = worker->next;
    if (frame) {
        worker->next = NULL;
        if (likely(frame != worker->current)) return worker->current = frame;
        blocking_submit(frame);
    }
    if ((frame = worker->callers) == base) return NULL;
    worker->callers = frame->next;
    return worker->current = frame;
}

NOINLINE static Frame *go_on_with_turn(Worker *worker) { return next_in_turn(worker, NULL); }

// For `bide_enter_each`, after each frame. Null sends it back to `run`.
Frame *bide_next_frame(void) {
    Worker *worker = this_worker;
    if (unlikely(worker->next || worker->callers)) return go_on_with_turn(worker);
    if (unlikely(--worker->until_tick < 0 || !load_relaxed(&awaited_frames))) return NULL;
    return next_turn(worker);
}

// Runs the current frame and all that follow it directly.
static inline void run_chain(Worker *worker, Frame *frame) {
    for (Frame *base = worker->callers; frame; frame = next_in_turn(worker, base)) bide_enter(frame);
}

// One turn, outside the run loop. Gives what `end_turn` does.
static inline Task *take_turn(Worker *worker, Task *task) {
    run_chain(worker, begin_turn(worker, task));
    task = end_turn(worker);
    worker->task = NULL;
    return task;
}

// What a busy worker does between turns, now and then. The interval doubles while turns are short, and falls to one as
// soon as they are long. True means that the pool may be better off without this worker.
static bool tick(Worker *worker) {
    int64_t now = bide_clock(), elapsed = now - load_relaxed(&worker->ticked_at);
    if (elapsed > 4 * TICK_PERIOD_NS) {
        worker->tick_interval = 1;
    } else if (elapsed < TICK_PERIOD_NS && worker->tick_interval < MOST_TURNS_A_TICK) {
        worker->tick_interval *= 2;
    }
    worker->until_tick = worker->tick_interval - 1;
    store_relaxed(&worker->ticked_at, now);
    Queue *queue = &worker->queue;
    if (queue_slice_is_over(queue, now)) queue_end_slice(queue);
    deliver_signals();
    output_tick(now);
    queue_trim(queue);
    reclaim_memory(worker, now);
    return pool_tick(worker, now);
}

// Handing over.

// Runs a frame of the current task before the current frame goes on. True means that it has only
// been arranged, because the native stack is deep: the caller must switch out.
bool bide_hand_over(Frame *frame) {
    Worker *worker = this_worker;
    Frame *caller = worker->current;
    if (likely(bide_may_nest()) || caller->bits & NOSUSPEND) {
        bide_run_nested(frame);
        return false;
    }
    caller->next = worker->callers;
    worker->callers = caller;
    worker->next = frame;
    return true;
}

void bide_run_nested(Frame *frame) {
    Worker *worker = this_worker;
    Nesting nesting = {worker->current, worker->nesting};
    worker->nesting = &nesting;
    run_chain(worker, worker->current = frame);
    worker->current = nesting.caller;
    worker->nesting = nesting.outer;
}

Frame *bide_running_frame(void) { return this_worker->current; }

// Forced yields.

// A `select` with a time limit has joined its arms, and keeps the deadline in its own frame's `value`.
int64_t bide_deadline_of(Frame *frame) {
    if (!(frame->bits & TIMED) || frame->hold) return NEVER;
    uintptr_t word = load_relaxed(&frame->joiner);
    return has_joiner(word) ? ((Frame *)(word & ~JOINER_FLAGS))->value : NEVER;
}

// While the process is ending, cancellations must not have to wait for a long run of slow waits.
static bool holds_up_ending(Worker *worker, Frame *frame) {
    if (likely(!ending_status())) return false;
    int64_t now = bide_clock();
    store_relaxed(&worker->waited_at, now);
    deliver_signals();
    return !frame->hold && now - load_relaxed(&worker->ticked_at) > LONGEST_ENDING_TURN_NS;
}

// Whether a frame should yield before a wait that may be ready. `checkpoint` has counted the wait, unless the frame is
// TIMED.
bool bide_should_yield(Frame *frame) {
    if (frame->bits & NOSUSPEND) return false; // In a `blocking` block, the task is another thread's.
    Worker *worker = this_worker;
    if (frame->bits & TIMED) frame->task->budget--;
    bool is_due = holds_up_ending(worker, frame) || (frame->bits & TIMED && coarse_clock() > bide_deadline_of(frame));
    if (frame->task->budget < 0) {
        frame->task->budget = 0;
        is_due = true;
    }
    if (!is_due || worker->unyielding) return false;
    worker->until_tick = 0; // The turn has been a long one.
    return true;
}

// Whether yielding would let only other tasks run, and so look to this one as if its thread had paused.
bool bide_yield_is_private(void) {
    Worker *worker = this_worker;
    return !worker->nesting && !worker->callers && !worker->current->task->ready;
}

// `nosuspend`.

typedef struct {
    Frame *frame;
    char *limit;
    void *context; // for traces
    uint8_t was_nosuspend;
} SavedByNow;

enum { SAVED_BELOW_CONTEXT = 64 };

_Static_assert(sizeof(SavedByNow) <= 32, "generated code reserves 32 bytes");

Frame *bide_now_begin(void *saved) {
    Worker *worker = this_worker;
    Frame *frame = worker->current;
    *(SavedByNow *)saved = (SavedByNow){frame, frame->limit, frame->context, frame->bits & NOSUSPEND};
    frame->limit = NULL;
    frame->bits |= NOSUSPEND;
    frame->hold++;
    worker->unyielding++;
    return frame;
}

void bide_now_end(void *saved) {
    SavedByNow *before = saved;
    Frame *frame = before->frame;
    frame->limit = before->limit;
    frame->context = before->context;
    frame->bits = (frame->bits & ~NOSUSPEND) | before->was_nosuspend;
    frame->hold--;
    this_worker->unyielding--;
}

// Workers.

static Worker *worker_new(void) {
    Worker *worker = memset(untracked_alloc(sizeof *worker), 0, sizeof *worker);
    worker->outside_task.inbox = ACTIVE;
    worker->outside_task.frames = 1;
    worker->outside.task = worker->task = &worker->outside_task;
    worker->outside.state = RUNNING;
    worker->outside.joiner = NOBODY;
    worker->current = &worker->outside;
    worker->tick_interval = 1;
    worker->wheel.due = NEVER;
    sem_init(&worker->alarm, 0, 0);
    return worker;
}

// Only one thread at a time adds to the pool.
static void worker_enlist(Worker *worker) {
    worker->older = load_relaxed(&workers);
    store_release(&workers, worker);
}
