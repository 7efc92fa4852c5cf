// What is left when `main` has ended or nothing can run, found by walking the pages.

#include "bide.h"

// The rounds of a shutdown. Owners cancel what they own, in their own order, so a round is
// tried only when the earlier ones find nothing.
typedef enum { THE_DETACHED, THE_UNAWAITED, THE_REST } Round;

typedef struct {
    Round round;
    bool found;
} Sweep;

enum { MAX_REPORTED_FRAMES = 100, MAX_REPORTED_WAITS = 16 };

// Unlike a `spawn`, this starts no worker.
void bide_start_main(Frame *frame) {
    add(&awaited_frames, 1);
    store_relaxed(&frame->joiner, NOBODY | AWAITED);
    bide_enqueue(frame);
    queue_push(&this_worker->queue, frame->task, true);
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
    return balance != 0;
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
    if (!any_frame_alive()) {
        pool_settle();
        return false;
    }
    for (Sweep sweep = {THE_DETACHED, false}; !sweep.found && sweep.round <= THE_REST; sweep.round++) {
        visit_slots(sweep_frame, &sweep);
    }
    return true;
}

// No timer is pending in a deadlock, so each waiting frame's `value` is the place of its wait.
static void report_waits(Frame *frame, size_t size, void *data) {
    (void)size;
    size_t *count = data;
    if (has_ended(frame) || frame->state == NEW || ++*count > MAX_REPORTED_FRAMES) return;
    report("frame %zu", *count);
    for (int depth = 0; depth < MAX_REPORTED_WAITS; depth++) {
        const char *verb = frame->state == JOINING     ? "awaits a frame"
                           : frame->state == SUSPENDED ? "is suspended"
                                                       : "waits";
        report("%s %s at %s\n", depth ? "  which" : "", verb, (const char *)frame->value);
        if (frame->state != JOINING) break;
        frame = frame->prev;
    }
}

void bide_report_deadlock(void) {
    size_t count = 0;
    report("panic: deadlock: every frame is waiting, and nothing can wake one\n");
    visit_slots(report_waits, &count);
    if (count > MAX_REPORTED_FRAMES) report("and %zu more frames\n", count - MAX_REPORTED_FRAMES);
}
