// Makes frames ready: from their own task through its ready list, from elsewhere through its inbox.

#include "bide.h"

// The caller has made the task, or taken it from IDLE.
static inline void schedule(Worker *worker, Task *task, bool is_event) {
    if (unlikely(worker->is_outside)) {
        pool_inject(task);
    } else {
        queue_push(&worker->queue, task, is_event);
    }
}

// The caller must own the task.
static inline void make_ready(Task *task, Frame *frame) {
    list_append(&task->ready, frame);
    frame->state = READY;
}

// Unlike a `spawn`, this starts no worker.
void bide_task_queue(Frame *root) {
    Task *task = (Task *)root - 1;
    make_ready(task, root);
    schedule(this_worker, task, false);
}

void bide_task_start(Frame *root) {
    if (unlikely(!has_spawned)) pool_start();
    bide_task_queue(root);
}

void bide_enqueue(Frame *frame) { make_ready(frame->task, frame); }

static uintptr_t *link_of(uintptr_t item) {
    _Static_assert(offsetof(Frame, next) == 0 && offsetof(Message, next) == 0, "one link for both");
    return (uintptr_t *)(item & ~(uintptr_t)MESSAGE);
}

// Inbox links go through memcpy because a frame's is declared as a pointer.
static uintptr_t next_item(uintptr_t item) {
    uintptr_t next;
    __builtin_memcpy(&next, link_of(item), sizeof next);
    return next;
}

static void set_next_item(uintptr_t item, uintptr_t next) {
    __builtin_memcpy(link_of(item), &next, sizeof next);
}

// Takes back the wake-up of a frame that a cancellation runs first. It may still be on its way.
void bide_dequeue(Frame *frame) {
    Task *task = frame->task;
    for (unsigned attempt = 0; frame->state != READY; attempt++) {
        if (attempt > 0) back_off(attempt);
        // Messages run other frames, so they go back to wait for the task's next turn.
        for (uintptr_t message = drain_inbox(task), next; message != ACTIVE; message = next) {
            next = next_item(message);
            post(task, message);
        }
    }
    list_remove(&task->ready, frame);
    frame->state = RUNNING;
}

// Wait queues. The caller of each of these holds the queue's lock.

void bide_park(Frame **queue, Frame *frame, bool first) {
    frame->state = PARKED;
    list_append(queue, frame);
    if (first) *queue = frame;
}

static inline Frame *take_first(Frame **queue) {
    Frame *frame = *queue;
    list_remove(queue, frame);
    return frame;
}

// Wakes the first frame of a queue that is not empty.
void bide_unpark(Frame **queue) { wake(take_first(queue), false); }

// The same, when the cause is outside the program's tasks.
static void unpark_for_event(Frame **queue) { wake(take_first(queue), true); }

// Ends the wait of an interrupted frame, and tells whether it had been woken.
bool bide_withdraw(Frame **queue, Frame *frame) {
    if (frame->state == READY || !frame->prev) {
        bide_dequeue(frame);
        return true;
    }
    list_remove(queue, frame);
    frame->state = RUNNING;
    return false;
}

// The caller has taken the frame from whatever it waited in, so nobody else can wake it.
ALWAYS_INLINE static void wake(Frame *frame, bool is_event) {
    Worker *worker = this_worker;
    Task *task = frame->task;
    if (unlikely(task == worker->task)) {
        make_ready(task, frame);
        return;
    }
    uintptr_t inbox = load_acquire(&task->inbox);
    if (likely(inbox == IDLE && replace(&task->inbox, &inbox, ACTIVE))) {
        make_ready(task, frame);
        schedule(worker, task, is_event);
    } else {
        frame->prev = NULL; // how `bide_withdraw` knows, while the frame is in an inbox
        post(task, (uintptr_t)frame);
    }
}

// After the push an active task may end at any moment, so only an idle one is touched again.
static void post(Task *task, uintptr_t item) {
    uintptr_t inbox = load_acquire(&task->inbox);
    do {
        set_next_item(item, inbox == IDLE ? ACTIVE : inbox);
    } while (!replace(&task->inbox, &inbox, item));
    if (inbox == IDLE) schedule(this_worker, task, false);
}

// Makes the frames in the inbox ready and gives its messages, both oldest first.
static uintptr_t drain_inbox(Task *task) {
    uintptr_t frames = ACTIVE, messages = ACTIVE;
    for (uintptr_t item = exchange(&task->inbox, ACTIVE), next; item != ACTIVE; item = next) {
        uintptr_t *reversed = item & MESSAGE ? &messages : &frames;
        next = next_item(item);
        set_next_item(item, *reversed);
        *reversed = item;
    }
    while (frames != ACTIVE) {
        Frame *frame = (Frame *)frames;
        frames = next_item(frames);
        make_ready(task, frame);
    }
    return messages;
}
