// `suspend`, `resume` and `wake`, and the handles that `@frame()` gives.
//
// Any thread may try to resume a frame. They race on its `pause` byte, and the one that takes it
// from IN_BLOCK or PAUSED has claimed this suspension.

#include "bide.h"

enum {
    NOT_PAUSED,
    IN_BLOCK, // the suspend block is running
    PAUSED,
    CLAIMED, // queued or being run; if claimed inside the block, the frame queues itself
    RESUMED, // by its own task, inside the block: it goes straight on
};

// What a claim found. std/core/suspend.bide mirrors these.
enum { CLAIM_REFUSED, CLAIM_NEEDLESS, CLAIM_ARRANGED, CLAIM_RUN };

// A frame with no handle keeps the values of its `Local`s in that word, with this tag. std/core/local.bide clears them
// before the frame ends.
enum { BINDINGS_TAG = 1 };

// std/core/suspend.bide mirrors the first two fields.
struct Handle {
    _Atomic intptr_t count; // the frame is an owner until it ends
    uintptr_t bindings;     // what the frame's word would hold without the handle
    Lock lock;              // guards `frame`, and holds off its end during a claim
    Frame *frame;
};

void bide_suspend_begin(Frame *frame) { store_release(&frame->pause, IN_BLOCK); }

// At the end of the block: whether the frame must switch out. Under `nosuspend` it says so
// without registering anything.
bool bide_suspend_commit(Frame *frame) {
    uint8_t pause = load_acquire(&frame->pause);
    if (pause == RESUMED || frame->bits & NOSUSPEND) return pause != RESUMED;
    frame->state = SUSPENDED;
    if (pause != IN_BLOCK || !replace(&frame->pause, &pause, PAUSED)) bide_enqueue(frame);
    return true;
}

// However the `suspend` is left.
void bide_suspend_finish(Frame *frame) {
    if (likely(frame->state == RUNNING)) {
        store_relaxed(&frame->pause, NOT_PAUSED);
        return;
    }
    if (exchange(&frame->pause, NOT_PAUSED) == CLAIMED) bide_dequeue(frame);
    frame->state = RUNNING;
}

// `resume` if `may_run`, and otherwise `wake`. CLAIM_RUN leaves handing over to the caller.
int32_t bide_claim(Frame *frame, bool may_run) {
    bool here = may_run && frame->task == this_worker->task;
    uint8_t pause = load_acquire(&frame->pause);
    do {
        if (pause == NOT_PAUSED) return has_ended(frame) ? CLAIM_NEEDLESS : CLAIM_REFUSED;
        if (pause == CLAIMED || pause == RESUMED) return CLAIM_NEEDLESS;
    } while (!replace(&frame->pause, &pause, here && pause == IN_BLOCK ? RESUMED : CLAIMED));
    if (pause == IN_BLOCK) return CLAIM_ARRANGED;
    if (here) {
        frame->state = RUNNING;
        return CLAIM_RUN;
    }
    wake(frame, false);
    return CLAIM_ARRANGED;
}

// Gives the caller one count.
Handle *bide_handle_of(Frame *frame) {
    uintptr_t word = (uintptr_t)frame->handle;
    if (word && !(word & BINDINGS_TAG)) {
        add(&frame->handle->count, 1);
    } else {
        frame->handle = bide_alloc(sizeof(Handle));
        *frame->handle = (Handle){.count = 2, .bindings = word, .frame = frame};
    }
    return frame->handle;
}

// `*frame` is good only after CLAIM_RUN.
int32_t bide_handle_claim(Handle *handle, bool may_run, Frame **frame) {
    lock(&handle->lock);
    *frame = handle->frame;
    int32_t claim = *frame ? bide_claim(*frame, may_run) : CLAIM_NEEDLESS;
    unlock(&handle->lock);
    return claim;
}

void bide_handle_release(Handle *handle) {
    if (add(&handle->count, -1) == 1) bide_free(handle);
}

static void handle_disconnect(Handle *handle) {
    lock(&handle->lock);
    handle->frame->handle = NULL;
    handle->frame = NULL;
    unlock(&handle->lock);
    bide_handle_release(handle);
}
