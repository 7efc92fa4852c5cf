// The life of a frame: its creation on the heap, its end, and who collects the outcome.
//
// Publishing an end lets another thread free the frame, and with a root frame its task. So it is
// the worker's last touch of either.

#include "bide.h"

// Failed frames, whose links are otherwise unused.
static struct {
    Lock lock;
    Frame *uncollected; // nobody was waiting when they ended
    Frame *orphans;     // detached, and still to be reported
} failures;

_Atomic int64_t bide_local_keys;

static inline void count_one(_Atomic intptr_t *counter) {
    // Only this worker writes it. Released for `any_frame_alive`.
    store_release(counter, load_relaxed(counter) + 1);
}

static inline Frame *start_life(Worker *worker, Frame *frame, Task *task) {
    frame->limit = NULL;
    frame->task = task;
    frame->handle = NULL;
    frame->hold = 0;
    frame->state = NEW;
    frame->bits = HEAP | (worker->current->bits & RECOVERING);
    store_relaxed(&frame->cancel, 0);
    store_relaxed(&frame->pause, 0);
    count_one(&worker->frames_made);
    // Releases the fields above to a shutdown that finds the frame in its page.
    store_release(&frame->joiner, NOBODY);
    return frame;
}

Frame *bide_frame_new(size_t size) {
    Worker *worker = this_worker;
    Task *task = worker->current->task;
    // Only a callback from C can get here without owning a task.
    if (unlikely(worker->task == &worker->outside_task)) {
        STOP("panic: a callback cannot use `async` inside `blocking` or on a thread of C; use `spawn`\n");
    }
    task->frames++;
    return start_life(worker, slot_take(worker, size, false), task);
}

// The creator owns the task until `bide_task_start`.
Frame *bide_task_new(size_t size) {
    Worker *worker = this_worker;
    Frame *root = slot_take(worker, size, true);
    Task *task = (Task *)root - 1;
    store_relaxed(&task->inbox, ACTIVE);
    store_relaxed(&task->half_released, 0);
    task->ready = NULL;
    task->frames = 1;
    if (unlikely(worker->is_outside)) add(&tasks_made_outside, 1);
    return start_life(worker, root, task);
}

// A KEPT root is freed by the later of its collector and its task's last frame.
static void release_kept(Task *task) {
    if (exchange(&task->half_released, 1)) slot_give(this_worker, root_of(task));
}

// Frees a heap frame whose outcome has been taken.
void bide_frame_free(Frame *frame) {
    if (unlikely(frame->bits & KEPT)) {
        release_kept(frame->task);
    } else {
        slot_give(this_worker, frame);
    }
}

// Ending.

COLD static void note_failure(Frame *frame) {
    frame->next = NULL;
    if (has_joiner(load_relaxed(&frame->joiner))) return;
    lock(&failures.lock);
    list_append(&failures.uncollected, frame);
    unlock(&failures.lock);
}

// The frame's state and outcome are set already.
void bide_frame_end(Frame *frame) {
    if (unlikely(frame->handle)) handle_disconnect(frame->handle);
    if (unlikely(frame->state == FAILED)) note_failure(frame);
    publish_end(this_worker, frame);
}

static void collect_detached(Frame *frame) {
    if (likely(frame->state != FAILED)) {
        bide_frame_free(frame);
        return;
    }
    bide_error_collected(frame);
    lock(&failures.lock);
    list_append(&failures.orphans, frame);
    unlock(&failures.lock);
}

static inline void resume_joiner(Worker *worker, Task *task, uintptr_t word) {
    if (!has_joiner(word)) return;
    Frame *joiner = (Frame *)(word & ~JOINER_FLAGS);
    if (joiner->task == task) {
        if (joiner->state != JOINING) return; // A `select` that is still starting its arms looks for itself.
        joiner->state = RUNNING;
        worker->next = joiner;
    } else {
        wake(joiner, false);
    }
}

// Does nothing to a pinned frame: the handler of its message calls this again.
static void publish_end(Worker *worker, Frame *frame) {
    Task *task = frame->task;
    uintptr_t word = load_acquire(&frame->joiner);
    worker->current = &worker->outside;
    if (!(frame->bits & HEAP)) {
        store_relaxed(&frame->joiner, ENDED);
        resume_joiner(worker, task, word);
        return;
    }
    bool is_root = frame == root_of(task), is_last = task->frames == 1;
    if (is_root) frame->bits = is_last ? frame->bits & ~KEPT : frame->bits | KEPT;
    do {
        if (unlikely(word & PINNED)) return;
    } while (!replace(&frame->joiner, &word, ENDED));
    count_one(&worker->frames_ended);
    if (is_last) {
        worker->task = NULL;
    } else {
        task->frames--;
    }
    resume_joiner(worker, task, word);
    if (is_last && !is_root) release_kept(task);
    if (word & GROUPED) child_ended((void *)(word & ~JOINER_FLAGS));
    if ((word & ~JOINER_FLAGS) == DETACHED) collect_detached(frame);
    if (unlikely(word & AWAITED) && add(&awaited_frames, -1) == 1) pool_recall_first();
}

// Collecting.

// Names who collects a frame, unless it has ended. `task` is the caller's.
static inline bool set_collector(Frame *frame, Task *task, uintptr_t collector) {
    uintptr_t word = load_acquire(&frame->joiner);
    if (word == ENDED) return false;
    // A RUNNING frame may be in a `blocking` block, whose thread writes its bits.
    if (frame->task == task && frame->state != RUNNING && !(frame->bits & HEAP)) {
        store_relaxed(&frame->joiner, collector);
        return true;
    }
    while (!replace(&frame->joiner, &word, collector | (word & JOINER_FLAGS))) {
        if (word == ENDED) return false;
    }
    return true;
}

// Has the frame's end resume `joiner`. False if it has ended.
bool bide_join(Frame *frame, Frame *joiner) {
    joiner->prev = frame;
    if (!set_collector(frame, joiner->task, (uintptr_t)joiner)) return false;
    joiner->state = JOINING;
    return true;
}

// Undoes `bide_join`. False if the frame has ended, and so has resumed or woken `joiner`.
bool bide_unjoin(Frame *frame, Frame *joiner) { return set_collector(frame, joiner->task, NOBODY); }

// Lets go of a heap frame whose result needs no drop.
void bide_detach(Frame *frame) {
    if (!set_collector(frame, NULL, DETACHED)) collect_detached(frame);
}

void bide_error_collected(Frame *frame) {
    lock(&failures.lock);
    if (frame->next) list_remove(&failures.uncollected, frame);
    frame->next = NULL;
    unlock(&failures.lock);
}

static Frame *next_failure(Frame **list) {
    lock(&failures.lock);
    Frame *frame = list_pop(list);
    if (frame) frame->next = NULL;
    unlock(&failures.lock);
    return frame;
}

// Only while no frame runs: the frame still belongs to whoever holds its `Task`.
Frame *bide_next_uncollected(void) { return next_failure(&failures.uncollected); }

// The caller reports the frame's error and frees it.
Frame *bide_next_orphan(void) { return next_failure(&failures.orphans); }

// Compares what `check_layout` of std/core/frame.bide wrote with what this side reads.
void bide_check_layout(const Frame *probe, size_t frame_size, const Task *task_probe) {
    bool agree = frame_size == sizeof *probe && probe->task == task_probe &&
                 probe->joiner == NOBODY && probe->hold == 1 && probe->state == FAILED &&
                 probe->bits == IN_CELL && probe->cancel == 2 && probe->pause == 3 &&
                 probe->value == 4 && task_probe->budget == 5 && task_probe->gives_way;
    if (!agree) STOP("internal error: the library and the runtime disagree about frames\n");
}
