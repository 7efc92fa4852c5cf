// A worker's queue of tasks that have something to do.
//
// Fresh tasks go newest first, so that a tree of spawns keeps only one path alive. Periodic turns
// for the woken and for the oldest fresh task keep that from starving anybody.

#include "bide.h"

enum { WOKEN_PERIOD = 16, OLDEST_PERIOD = 4096, FIRST_RING_CAPACITY = 4 };

static inline bool ring_is_empty(Ring *ring) { return ring->front == ring->back; }

static inline Task **ring_slot(Ring *ring, size_t position) {
    return &ring->slots[position & (ring->capacity - 1)];
}

COLD static void ring_grow(Ring *ring) {
    Ring grown = *ring;
    grown.capacity = ring->capacity ? 2 * ring->capacity : FIRST_RING_CAPACITY;
    grown.slots = untracked_alloc(grown.capacity * sizeof(Task *));
    for (size_t at = ring->front; at != ring->back; at++) {
        *ring_slot(&grown, at) = *ring_slot(ring, at);
    }
    untracked_free(ring->slots);
    *ring = grown;
}

static inline void ring_push(Ring *ring, Task *task) {
    if (unlikely(ring->back - ring->front == ring->capacity)) ring_grow(ring);
    *ring_slot(ring, ring->back++) = task;
}

static inline Task *ring_pop_oldest(Ring *ring) { return *ring_slot(ring, ring->front++); }
static inline Task *ring_pop_newest(Ring *ring) { return *ring_slot(ring, --ring->back); }

static inline void queue_push(Queue *queue, Task *task, bool fresh) {
    lock(&queue->lock);
    ring_push(fresh ? &queue->fresh : &queue->woken, task);
    unlock(&queue->lock);
}

static inline Task *queue_pick(Queue *queue) {
    bool any_woken = !ring_is_empty(&queue->woken);
    if (ring_is_empty(&queue->fresh)) return any_woken ? ring_pop_oldest(&queue->woken) : NULL;
    unsigned pick = ++queue->picks;
    if (pick % OLDEST_PERIOD == 0) return ring_pop_oldest(&queue->fresh);
    if (pick % WOKEN_PERIOD == 0 && any_woken) return ring_pop_oldest(&queue->woken);
    return ring_pop_newest(&queue->fresh);
}

// Puts back the task that has just had a turn, if any, and gives the next, under one lock.
static inline Task *queue_rotate(Queue *queue, Task *unfinished) {
    lock(&queue->lock);
    Ring *woken = &queue->woken;
    Task *task = unfinished;
    if (!unfinished || !ring_is_empty(&queue->fresh)) {
        if (unfinished) ring_push(woken, unfinished);
        task = queue_pick(queue);
    } else if (!ring_is_empty(woken)) {
        task = ring_pop_oldest(woken);
        *ring_slot(woken, woken->back++) = unfinished; // the pop has made room
    }
    unlock(&queue->lock);
    return task;
}
