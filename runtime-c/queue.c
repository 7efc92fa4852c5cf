// A worker's ready tasks, and the order in which they run. README.md states the policy.
//
//     events  | woken by a timer, I/O or an outside thread |        these run first, oldest first
//     line    | waiting their turn | spawned or woken in this slice |
//               front              slice_start                     back
//
// The tasks after `slice_start` run newest first. Moving that mark to the back ends the slice, and so sends them all
// to the end of the line in one step.
//
// Only the queue's worker pushes, and needs no lock to. Taking a task and resizing a ring need it.

#include "bide.h"

enum {
    ROUND_NS = 2000000,         // The tasks in line divide this among their slices, and so wait about this long.
    SHORTEST_SLICE_NS = 100000, // Each slice that ends keeps one more path of a tree of spawns alive.
    MOST_STOLEN = 256,
};

// Exact for the queue's worker if true, since no other thread adds to it.
static inline bool queue_is_empty(Queue *queue) { return ring_is_empty(&queue->line) && ring_is_empty(&queue->events); }

static inline void queue_end_slice(Queue *queue) { queue->slice_start = load_relaxed(&queue->line.back); }

static inline bool slice_has_tasks(Queue *queue) {
    return load_relaxed(&queue->line.back) > queue->slice_start && !ring_is_empty(&queue->line);
}

COLD static void queue_push_growing(Queue *queue, Ring *ring, Task *task) {
    lock(&queue->lock);
    ring_push(ring, task);
    unlock(&queue->lock);
}

static inline void queue_push(Queue *queue, Task *task, bool is_event) {
    Ring *ring = is_event ? &queue->events : &queue->line;
    if (unlikely(ring_is_full(ring))) {
        queue_push_growing(queue, ring, task);
    } else {
        ring_push_into_room(ring, task);
    }
}

// Picking the next task. `unfinished` is the one that has just had a turn, if that has more to do.

// For when there is no event, and any unfinished task gives way. The caller has the lock, or needs none.
ALWAYS_INLINE static Task *pick_from_line(Queue *queue, Task *unfinished) {
    Ring *line = &queue->line;
    if (unfinished) {
        Task *task = ring_rotate(line, unfinished);
        queue_end_slice(queue);
        return task;
    }
    if (unlikely(ring_is_empty(line))) return NULL;
    return load_relaxed(&line->back) > queue->slice_start ? ring_pop_newest(line) : ring_pop_oldest(line);
}

static inline bool can_pick_from_line(Queue *queue, Task *unfinished) {
    return ring_is_empty(&queue->events) && (!unfinished || unfinished->gives_way);
}

// An unfinished task that does not give way stays in the slice, and lets only events and the newest task go first.
static Task *pick_ahead_of_line(Queue *queue, Task *unfinished) {
    Task *task = !ring_is_empty(&queue->events) ? ring_pop_oldest(&queue->events)
                 : slice_has_tasks(queue)       ? ring_pop_newest(&queue->line)
                                                : NULL;
    if (!task) return unfinished;
    if (unfinished) ring_push(&queue->line, unfinished);
    if (unfinished && unfinished->gives_way) queue_end_slice(queue);
    return task;
}

// Puts `unfinished` back, and gives the next task or null.
static inline Task *queue_rotate(Queue *queue, Task *unfinished) {
    if (queue_is_empty(queue)) return unfinished;
    lock(&queue->lock);
    Task *task = likely(can_pick_from_line(queue, unfinished)) ? pick_from_line(queue, unfinished)
                                                               : pick_ahead_of_line(queue, unfinished);
    unlock(&queue->lock);
    return task;
}

// The same without the lock, in place of `*task`. False if that cannot be done just now.
ALWAYS_INLINE static bool queue_rotate_alone(Queue *queue, Task **task) {
    if (unlikely(!can_pick_from_line(queue, *task))) return false;
    if (!bide_shared) {
        *task = pick_from_line(queue, *task);
        return true;
    }
    if (!solo_step_begin()) return false;
    *task = pick_from_line(queue, *task);
    solo_step_end();
    return true;
}

// Sharing out time. The worker calls these at its ticks.

// Whether the line has stood still for as long as one slice may last.
static bool queue_slice_is_over(Queue *queue, int64_t now) {
    size_t front = load_relaxed(&queue->line.front), waiting = ring_length(&queue->line);
    if (front != queue->slice_front || !waiting) {
        queue->slice_front = front;
        queue->slice_began = now;
        return false;
    }
    int64_t elapsed = now - queue->slice_began;
    return elapsed >= SHORTEST_SLICE_NS && elapsed >= ROUND_NS / (int64_t)waiting;
}

// Whether the worker may gather more events. Since those go first, each batch is followed by as much time for the
// line, or by a turn for each task in it if that comes sooner.
static bool queue_wants_events(Queue *queue, int64_t now) {
    if (!ring_is_empty(&queue->events)) return false;
    if (queue->batch_began) {
        queue->line_until = now + (now - queue->batch_began);
        queue->round_end = load_relaxed(&queue->line.back);
        queue->batch_began = 0;
    }
    return now >= queue->line_until || !ring_count_before(&queue->line, queue->round_end);
}

static void queue_note_batch(Queue *queue, int64_t now) { queue->batch_began = ring_is_empty(&queue->events) ? 0 : now; }

// Only the queue's worker resizes its rings, so it may read their capacities without the lock.
static void queue_trim(Queue *queue) {
    Ring *rings[] = {&queue->events, &queue->line};
    for (int index = 0; index < 2; index++) {
        while (ring_is_oversized(rings[index])) {
            lock(&queue->lock);
            ring_resize(rings[index], rings[index]->capacity / 4);
            unlock(&queue->lock);
        }
    }
}

// Moving tasks between queues. The caller may push on `to`.

// Moves up to `most` of the oldest tasks of `ring`, which is one of `from`'s, and tells how many.
static size_t queue_take(Queue *to, Queue *from, Ring *ring, size_t most, bool as_events) {
    Task *taken[MOST_STOLEN];
    lock(&from->lock);
    size_t count = smaller(smaller(most, MOST_STOLEN), ring_length(ring));
    for (size_t index = 0; index < count; index++) taken[index] = ring_pop_oldest(ring);
    unlock(&from->lock);
    for (size_t index = 0; index < count; index++) queue_push(to, taken[index], as_events);
    if (count && !as_events) queue_end_slice(to);
    return count;
}

static void queue_take_all(Queue *to, Queue *from, Ring *ring, bool as_events) {
    while (!ring_is_empty(ring)) queue_take(to, from, ring, MOST_STOLEN, as_events);
    queue_trim(from);
}
