// The children of a `Group`, and the order in which they end. The waits are in std/core/group.bide.
//
// A child's joiner word names its link, so its end needs no frame to wait for it. A `Scope` is such a group too, in
// which a child that fails cancels the others; std/core/scope.bide has the rest of that.

#include "bide.h"

typedef struct Child {
    struct Child *next, *prev;
    Group *group;
    Frame *frame;
} Child;

// The lock guards all of it but `owners`. Each list is circular through its head.
struct Group {
    Lock lock;
    Frame *waiter;
    int64_t running_count;
    // Only a scope uses these five.
    _Atomic intptr_t owners;
    Frame *closure; // the frame that runs its closure, while the first failure is to cancel that
    bool is_scope, is_cancelled, has_ended;
    bool is_void;     // a child that returns is freed at once, and only counted
    bool wants_each;  // or else the waiter is woken only by a kept outcome or by the last end
    Child running;    // those not yet asked to cancel
    Child cancelling;
    Child ended;      // a link with no frame stands for `voids` children that returned
};

static void child_append(Child *head, Child *child) {
    *child = (Child){head, head->prev, child->group, child->frame};
    head->prev = head->prev->next = child;
}

static void child_remove(Child *child) {
    child->prev->next = child->next;
    child->next->prev = child->prev;
}

// In a link with no frame, the count takes the group's place.
static uintptr_t voids_in(Child *child) { return (uintptr_t)child->group; }

Group *bide_group_new(bool is_void) {
    Group *group = bide_alloc(sizeof *group);
    *group = (Group){.is_void = is_void};
    Child *heads[] = {&group->running, &group->cancelling, &group->ended};
    for (int i = 0; i < 3; i++) heads[i]->next = heads[i]->prev = heads[i];
    return group;
}

// False, with nothing done, if the group is a scope that has ended.
bool bide_group_add(Group *group, Frame *frame) {
    Child *child = bide_alloc(sizeof *child);
    child->group = group;
    child->frame = frame;
    lock(&group->lock);
    if (unlikely(group->has_ended)) {
        unlock(&group->lock);
        bide_free(child);
        return false;
    }
    child_append(&group->running, child);
    group->running_count++;
    if (unlikely(group->is_cancelled)) bide_scope_cancel(group);
    unlock(&group->lock);
    if (!set_collector(frame, NULL, (uintptr_t)child | GROUPED)) child_ended(child);
    return true;
}

// Its end has been published, so the frame is now the group's to free.
static void child_ended(void *link) {
    Child *child = link, *spare = NULL;
    Group *group = child->group;
    Frame *frame = child->frame;
    bool is_kept = !group->is_void || frame->state == FAILED;
    lock(&group->lock);
    child_remove(child);
    Child *last = group->ended.prev;
    if (!is_kept && last != &group->ended && !last->frame) {
        last->group = (Group *)(voids_in(last) + 1);
        spare = child;
    } else {
        if (!is_kept) *child = (Child){.group = (Group *)1};
        child_append(&group->ended, child);
    }
    // The child still counts as running, which keeps the scope alive while this lets go of the lock.
    if (is_kept && group->is_scope) bide_scope_cancel(group);
    bool is_last = --group->running_count == 0 && !group->closure;
    if (group->waiter && (is_kept || is_last || group->wants_each)) bide_unpark(&group->waiter);
    unlock(&group->lock);
    if (!is_kept) bide_frame_free(frame);
    bide_free(spare);
}

// The rest are called under the lock.

// Takes the oldest outcomes: one frame into `kept`, or up to `most` void results. Gives how many.
int64_t bide_group_take(Group *group, int64_t most, Frame **kept) {
    Child *child = group->ended.next;
    group->wants_each = most == 1;
    if (child == &group->ended) return 0;
    int64_t count = (*kept = child->frame) ? 1 : (int64_t)voids_in(child);
    if (count > most) {
        child->group = (Group *)(count - most);
        return most;
    }
    child_remove(child);
    bide_free(child);
    return count;
}

// Gives a child that has not been asked to cancel, and counts it as asked. Null once there is none.
static Frame *next_to_cancel(Group *group) {
    // Those that have been asked need the lock in order to end.
    if (group->running.next != &group->running) {
        unlock(&group->lock);
        lock(&group->lock);
    }
    Child *child = group->running.next;
    if (child == &group->running) return NULL;
    child_remove(child);
    child_append(&group->cancelling, child);
    return child->frame;
}

// Asks children to cancel until one must be run here, which it gives. Null once all are asked.
Frame *bide_group_cancel(Group *group) {
    group->wants_each = false;
    for (Frame *frame; (frame = next_to_cancel(group));) {
        if (bide_cancel(frame)) return frame;
    }
    return NULL;
}

// Any thread may call this, even as a frame ends, so it runs no child and sends each a message. The closure's frame is
// only flagged: the scope's waiter, which is of the same task, interrupts it.
void bide_scope_cancel(Group *group) {
    group->is_cancelled = true;
    if (group->closure) store_relaxed(&group->closure->cancel, 1);
    for (Frame *frame; (frame = next_to_cancel(group));) {
        if (pin(frame, 0)) send_cancellation(frame);
    }
}
