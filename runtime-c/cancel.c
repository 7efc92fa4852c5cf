// Requests cancellation. Waiting for the end is a separate step, a join.
//
// Only a task's owner may run its frames, so another task sends a message. The frame is pinned
// meanwhile: its end stays unpublished, which keeps it and its task alive with no count.

#include "bide.h"

// On the frame's own task: whether to run it now, to leave its wait. Its state is left alone,
// which is how the wait knows that it was interrupted.
static bool should_interrupt(Frame *frame) {
    if (frame->state == RUNNING || frame->state >= RETURNED) return false;
    if (frame->hold == 0) return true;
    frame->bits |= LATE;
    return false;
}

// True means that the frame is of this task, and that the caller must now hand over to it.
bool bide_cancel(Frame *frame) {
    if (has_ended(frame)) return false;
    if (frame->task == this_worker->task) {
        store_relaxed(&frame->cancel, 1);
        return should_interrupt(frame);
    }
    if (pin(frame, 0)) send_cancellation(frame);
    return false;
}

// Adds `flags` to a frame that has not ended, counting it if that makes it AWAITED. True if this
// call pinned it, and so must send the message.
static bool pin(Frame *frame, uintptr_t flags) {
    // Counted first, so that the frame's end never takes the count below zero.
    if (flags & AWAITED) add(&awaited_frames, 1);
    uintptr_t word = load_acquire(&frame->joiner);
    while (word != ENDED && !replace(&frame->joiner, &word, word | PINNED | flags)) {}
    if (flags & AWAITED && (word == ENDED || word & AWAITED)) add(&awaited_frames, -1);
    return word != ENDED && !(word & PINNED);
}

static void send_cancellation(Frame *frame) {
    // Relaxed: a running frame sees it at some later wait, and the message orders it for the rest.
    store_relaxed(&frame->cancel, 1);
    Message *message = untracked_alloc(sizeof *message);
    message->frame = frame;
    post(frame->task, (uintptr_t)message | MESSAGE);
}

static void deliver_cancellation(Worker *worker, Frame *frame) {
    uintptr_t word = load_acquire(&frame->joiner);
    while (!replace(&frame->joiner, &word, word & ~PINNED)) {}
    if (frame->state >= RETURNED) {
        publish_end(worker, frame);
        Frame *joiner = worker->next;
        worker->next = NULL;
        if (joiner) bide_run_nested(joiner);
    } else if (frame->state != NEW && should_interrupt(frame)) { // a NEW one is its creator's to run
        bide_run_nested(frame);
    }
}

static void handle_messages(Worker *worker, uintptr_t messages) {
    while (messages != ACTIVE) {
        Message *message = (Message *)(messages & ~(uintptr_t)MESSAGE);
        Frame *frame = message->frame;
        messages = message->next;
        untracked_free(message);
        deliver_cancellation(worker, frame);
    }
}
