// Rings of tasks, which grow at the back and are taken from at either end.
//
// A position only ever counts up, so one that was noted earlier still tells which tasks have left since.

#include <sys/mman.h>

#include "bide.h"

enum {
    FIRST_RING_CAPACITY = 4,
    MAPPED_RING_CAPACITY = 8192, // from here on, the memory goes back to the kernel at once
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
    size_t back = load_relaxed(&ring->back) - 1;
    if (back == load_relaxed(&ring->front)) return ring_pop_oldest(ring);
    store_relaxed(&ring->back, back);
    return *ring_slot(ring, back);
}

// Adds `newest` at the back, and then takes the oldest task. This needs no room. The caller has the lock.
static inline Task *ring_rotate(Ring *ring, Task *newest) {
    size_t front = load_relaxed(&ring->front), back = load_relaxed(&ring->back), mask = ring->capacity - 1;
    if (unlikely(front == back)) return newest;
    Task **slots = ring->slots, *oldest = slots[front & mask];
    slots[back & mask] = newest;
    store_release(&ring->front, front + 1);
    store_release(&ring->back, back + 1);
    return oldest;
}

// How many tasks still lie before `position`. Without the ring's lock, that is a hint.
static size_t ring_count_before(Ring *ring, size_t position) {
    intptr_t count = smaller(position, load_relaxed(&ring->back)) - load_relaxed(&ring->front);
    return count > 0 ? count : 0;
}

static bool ring_is_oversized(Ring *ring) {
    return unlikely(ring->capacity >= MAPPED_RING_CAPACITY) && ring_length(ring) <= ring->capacity / 16;
}
