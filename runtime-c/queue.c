// A worker's queue of tasks that have something to do, and stealing from it.
//
// Fresh tasks go newest first, so that a tree of spawns keeps only one path alive. Periodic turns
// for the woken and for the oldest fresh task keep that from starving anybody.
//
// Only the queue's worker pushes, and needs no lock to. Taking a task and resizing a ring need it.

#include <sys/mman.h>

#include "bide.h"

enum {
    WOKEN_PERIOD = 16,
    OLDEST_PERIOD = 4096,
    FIRST_RING_CAPACITY = 4,
    MAPPED_RING_CAPACITY = 8192, // from here on, the memory goes back to the kernel at once
    MOST_STOLEN = 256,
};

// Acquires the tasks that were pushed, and the slots that were emptied.
static inline size_t ring_length(Ring *ring) { return load_acquire(&ring->back) - load_acquire(&ring->front); }
static inline bool ring_is_empty(Ring *ring) { return ring_length(ring) == 0; }

static inline Task **ring_slot(Ring *ring, size_t position) {
    return &ring->slots[position & (ring->capacity - 1)];
}

static Task **slots_new(size_t capacity) {
    if (capacity < MAPPED_RING_CAPACITY) return untracked_alloc(capacity * sizeof(Task *));
    void *slots = mmap(NULL, capacity * sizeof(Task *), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED) out_of_memory();
    return slots;
}

COLD static void ring_resize(Ring *ring, size_t capacity) {
    Task **slots = slots_new(capacity);
    for (size_t at = load_relaxed(&ring->front), back = load_relaxed(&ring->back); at != back; at++) {
        slots[at & (capacity - 1)] = *ring_slot(ring, at);
    }
    if (ring->capacity < MAPPED_RING_CAPACITY) {
        untracked_free(ring->slots);
    } else {
        munmap(ring->slots, ring->capacity * sizeof(Task *));
    }
    ring->slots = slots;
    ring->capacity = capacity;
}

static inline bool ring_is_full(Ring *ring) { return ring_length(ring) == ring->capacity; }

COLD static void ring_grow(Ring *ring) { ring_resize(ring, ring->capacity ? 2 * ring->capacity : FIRST_RING_CAPACITY); }

static inline void ring_push_into_room(Ring *ring, Task *task) {
    size_t back = load_relaxed(&ring->back);
    *ring_slot(ring, back) = task;
    store_release(&ring->back, back + 1);
}

static inline void ring_push(Ring *ring, Task *task) {
    if (unlikely(ring_is_full(ring))) ring_grow(ring);
    ring_push_into_room(ring, task);
}

static inline Task *ring_pop_oldest(Ring *ring) {
    size_t front = load_relaxed(&ring->front);
    Task *task = *ring_slot(ring, front);
    store_release(&ring->front, front + 1);
    return task;
}

// The only task leaves by the front, so that a front that stands still means a task that waits.
static inline Task *ring_pop_newest(Ring *ring) {
    if (ring_length(ring) == 1) return ring_pop_oldest(ring);
    size_t back = load_relaxed(&ring->back) - 1;
    store_relaxed(&ring->back, back);
    return *ring_slot(ring, back);
}

// Exact for the queue's worker if true, since no other thread adds to it.
static inline bool queue_is_empty(Queue *queue) {
    return ring_is_empty(&queue->fresh) && ring_is_empty(&queue->woken);
}

COLD static void queue_push_growing(Queue *queue, Ring *ring, Task *task) {
    lock(&queue->lock);
    ring_push(ring, task);
    unlock(&queue->lock);
}

static inline void queue_push(Queue *queue, Task *task, bool fresh) {
    Ring *ring = fresh ? &queue->fresh : &queue->woken;
    if (unlikely(ring_is_full(ring))) {
        queue_push_growing(queue, ring, task);
    } else {
        ring_push_into_room(ring, task);
    }
}

// Gives the oldest task and adds `newest`, if any, at the back. With the lock.
static inline Task *ring_rotate(Ring *ring, Task *newest) {
    size_t front = load_relaxed(&ring->front), back = load_relaxed(&ring->back), mask = ring->capacity - 1;
    if (unlikely(front == back)) return newest;
    Task **slots = ring->slots, *task = slots[front & mask];
    store_release(&ring->front, front + 1);
    if (newest) {
        slots[back & mask] = newest;
        store_release(&ring->back, back + 1);
    }
    return task;
}

// With the lock, while there is a fresh task.
static inline Task *queue_pick(Queue *queue, Task *unfinished) {
    if (unfinished) ring_push(&queue->woken, unfinished);
    unsigned pick = ++queue->picks;
    if (pick % OLDEST_PERIOD == 0) return ring_pop_oldest(&queue->fresh);
    if (pick % WOKEN_PERIOD == 0 && !ring_is_empty(&queue->woken)) return ring_pop_oldest(&queue->woken);
    return ring_pop_newest(&queue->fresh);
}

// Puts back the task that has just had a turn, if any, and gives the next, under one lock.
static inline Task *queue_rotate(Queue *queue, Task *unfinished) {
    lock(&queue->lock);
    Task *task = likely(ring_is_empty(&queue->fresh)) ? ring_rotate(&queue->woken, unfinished)
                                                      : queue_pick(queue, unfinished);
    unlock(&queue->lock);
    return task;
}

// The same without the lock, in place of `*task`. False if that cannot be done just now.
static inline bool queue_rotate_alone(Queue *queue, Task **task) {
    if (unlikely(!ring_is_empty(&queue->fresh))) return false;
    if (!bide_shared) {
        *task = ring_rotate(&queue->woken, *task);
        return true;
    }
    if (!solo_step_begin()) return false;
    *task = ring_rotate(&queue->woken, *task);
    solo_step_end();
    return true;
}

// Only the queue's worker resizes its rings, so it may read their capacities without the lock.
static void ring_trim(Queue *queue, Ring *ring) {
    if (likely(ring->capacity < MAPPED_RING_CAPACITY) || ring_length(ring) > ring->capacity / 16) return;
    lock(&queue->lock);
    ring_resize(ring, ring->capacity / 4);
    unlock(&queue->lock);
}

static void queue_trim(Queue *queue) {
    ring_trim(queue, &queue->fresh);
    ring_trim(queue, &queue->woken);
}

// Stealing, with the pool's mutex. No task carries a time: a sample notes where each ring ended,
// and what still lies before that has waited since.

static size_t ring_waiting(Ring *ring) {
    intptr_t sampled = ring->sampled_back - load_relaxed(&ring->front), length = ring_length(ring);
    return sampled > 0 && length > 0 ? smaller(sampled, length) : 0;
}

// Whether a task has been queued since `long_ago`. If none has, a new sample may begin.
static bool queue_is_overdue(Queue *queue, int64_t long_ago, int64_t now) {
    if (ring_waiting(&queue->fresh) || ring_waiting(&queue->woken)) return queue->sampled_at <= long_ago;
    queue->sampled_at = now;
    queue->fresh.sampled_back = load_relaxed(&queue->fresh.back);
    queue->woken.sampled_back = load_relaxed(&queue->woken.back);
    return false;
}

// Moves the older half of the tasks that have waited in one ring. False if there are none by now.
static bool queue_steal(Queue *thief, Queue *victim) {
    Task *stolen[MOST_STOLEN];
    lock(&victim->lock);
    bool fresh = ring_waiting(&victim->woken) == 0;
    Ring *ring = fresh ? &victim->fresh : &victim->woken;
    size_t count = smaller((ring_waiting(ring) + 1) / 2, MOST_STOLEN);
    for (size_t index = 0; index < count; index++) stolen[index] = ring_pop_oldest(ring);
    unlock(&victim->lock);
    for (size_t index = 0; index < count; index++) queue_push(thief, stolen[index], fresh);
    return count != 0;
}
