// What is left when `main` has ended, found by walking the pages.

#include "bide.h"

// The rounds of a shutdown. Owners cancel what they own, in their own order, so a round is
// tried only when the earlier ones find nothing.
typedef enum { THE_DETACHED, THE_UNAWAITED, THE_REST } Round;

typedef struct {
    Round round;
    bool found;
} Sweep;

// Unlike a `spawn`, this starts no worker.
void bide_start_main(Frame *frame) {
    add(&awaited_frames, 1);
    store_relaxed(&frame->joiner, NOBODY | AWAITED);
    testing_watch(frame);
    signals_set_main(frame);
    bide_enqueue(frame);
    queue_push(&this_worker->queue, frame->task, false);
}

// Ends are read before creations, and a frame is made before it ends. So equal sums mean that at
// one moment none was alive, and then there was nobody to make another.
static bool any_frame_alive(void) {
    intptr_t balance = 0;
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        balance -= load_acquire(&worker->frames_ended);
    }
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        balance += load_acquire(&worker->frames_made);
    }
    return balance + load_acquire(&tasks_made_outside) != 0;
}

static void sweep_frame(Frame *frame, size_t size, void *data) {
    (void)size;
    Sweep *sweep = data;
    uintptr_t word = load_relaxed(&frame->joiner); // `pin` acquires
    if (word == ENDED) return;
    Round round = has_joiner(word) || word & GROUPED ? THE_REST : word & DETACHED ? THE_DETACHED : THE_UNAWAITED;
    if (round > sweep->round) return;
    sweep->found = true;
    if (pin(frame, AWAITED)) send_cancellation(frame);
}

// Cancels one round of frames, for `bide_run` to wait for. False once all have ended.
bool bide_cancel_remaining(void) {
    testing_watch(NULL);
    if (!any_frame_alive()) {
        pool_settle();
        if (!any_frame_alive()) return false; // A last turn may have started a task to drop an error.
    }
    for (Sweep sweep = {THE_DETACHED, false}; !sweep.found && sweep.round <= THE_REST; sweep.round++) {
        visit_slots(sweep_frame, &sweep);
    }
    return true;
}
