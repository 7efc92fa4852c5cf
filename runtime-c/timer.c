// Timers: a hierarchical wheel of sleeping frames, each with its deadline in `value`.
//
// A timer's level is the highest base-64 digit in which its tick differs from the wheel's, and its
// slot is that digit. A slot is spread over the lower levels as the wheel enters it. So a timer's
// place always follows from its deadline, and equal deadlines stay in order of creation.

#include "bide.h"

enum { DIGIT_BITS = 6 };

_Static_assert(TICK_SHIFT + DIGIT_BITS * WHEEL_LEVELS > 63, "the levels cover every deadline");

typedef struct {
    unsigned level, slot;
} Place;

static void wheel_advance(Wheel *wheel, uint64_t now);

int64_t bide_clock(void) { return is_simulated() ? virtual_clock() : real_clock(); }

static inline int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t real_clock(void) { return read_clock(CLOCK_MONOTONIC); }

// Several times as quick to read as `bide_clock`, and behind it by up to one of the kernel's ticks.
static int64_t coarse_clock(void) { return is_simulated() ? virtual_time() : read_clock(CLOCK_MONOTONIC_COARSE); }

// Rounds up, so that nothing wakes early.
static inline uint64_t tick_of(const Wheel *wheel, const Frame *frame) {
    uint64_t tick = ((uint64_t)frame->value + (1 << TICK_SHIFT) - 1) >> TICK_SHIFT;
    return tick > wheel->tick ? tick : wheel->tick;
}

// Saturates just short of NEVER, which means that there is no timer.
static inline int64_t time_of(uint64_t tick) {
    return tick >= NEVER >> TICK_SHIFT ? NEVER - 1 : (int64_t)(tick << TICK_SHIFT);
}

static inline Place place_of(const Wheel *wheel, const Frame *frame) {
    uint64_t tick = tick_of(wheel, frame);
    unsigned level = (63 - __builtin_clzll((tick ^ wheel->tick) | 1)) / DIGIT_BITS;
    return (Place){level, (tick >> (level * DIGIT_BITS)) % WHEEL_SLOTS};
}

static inline void wheel_insert(Wheel *wheel, Frame *frame) {
    Place place = place_of(wheel, frame);
    list_append(&wheel->slots[place.level][place.slot], frame);
    wheel->occupied[place.level] |= UINT64_C(1) << place.slot;
}

// The deadline is not negative. A task always uses one wheel, which keeps its timers in order.
void bide_timer_start(Frame *frame, int64_t deadline) {
    Wheel *wheel = &home_of(frame->task)->wheel;
    frame->value = deadline;
    frame->state = PARKED;
    lock(&wheel->lock);
    wheel_insert(wheel, frame);
    int64_t due = time_of(tick_of(wheel, frame));
    if (due < load_relaxed(&wheel->due)) store_relaxed(&wheel->due, due);
    unlock(&wheel->lock);
}

// Ends the sleep of an interrupted frame.
void bide_timer_cancel(Frame *frame) {
    Wheel *wheel = &home_of(frame->task)->wheel;
    lock(&wheel->lock);
    Place place = place_of(wheel, frame);
    Frame **slot = &wheel->slots[place.level][place.slot];
    bide_withdraw(slot, frame);
    if (!*slot) wheel->occupied[place.level] &= ~(UINT64_C(1) << place.slot);
    unlock(&wheel->lock);
}

// Wakes the frames whose time has come.
static void expire_timers(int64_t now) {
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        Wheel *wheel = &worker->wheel;
        if (now < load_relaxed(&wheel->due)) continue;
        lock(&wheel->lock);
        wheel_advance(wheel, (uint64_t)now >> TICK_SHIFT);
        unlock(&wheel->lock);
    }
}

// The first slot that holds a timer, and the tick at which the wheel enters it. False if none does.
static bool first_occupied(const Wheel *wheel, Place *place, uint64_t *tick) {
    for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
        if (!wheel->occupied[level]) continue;
        unsigned shift = level * DIGIT_BITS;
        *place = (Place){level, __builtin_ctzll(wheel->occupied[level])};
        *tick = (((wheel->tick >> shift) & -(uint64_t)WHEEL_SLOTS) | place->slot) << shift;
        return true;
    }
    return false;
}

// Makes the wheel's `due` exact, which cancelled timers leave too early.
static int64_t refresh_due(Wheel *wheel) {
    Place place;
    uint64_t tick;
    int64_t due = first_occupied(wheel, &place, &tick) ? time_of(tick) : NEVER;
    store_relaxed(&wheel->due, due);
    return due;
}

// No timer expires before this time. It takes no lock.
static int64_t earliest_timer_hint(void) {
    int64_t earliest = NEVER;
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        earliest = smaller(earliest, load_relaxed(&worker->wheel.due));
    }
    return earliest;
}

// When `expire_timers` next has work, or NEVER.
static int64_t next_timer_due(void) {
    int64_t earliest = NEVER;
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        lock(&worker->wheel.lock);
        int64_t due = refresh_due(&worker->wheel);
        unlock(&worker->wheel.lock);
        if (due < earliest) earliest = due;
    }
    return earliest;
}

// A stable merge sort of the first `count` frames of `*list`, which it takes.
static Frame *take_sorted(Frame **list, size_t count) {
    Frame *sorted = NULL;
    if (count == 1) {
        list_append(&sorted, list_pop(list));
        return sorted;
    }
    Frame *early = take_sorted(list, count / 2), *late = take_sorted(list, count - count / 2);
    while (early || late) {
        bool from_late = !early || (late && late->value < early->value);
        list_append(&sorted, list_pop(from_late ? &late : &early));
    }
    return sorted;
}

static void sort_by_deadline(Frame **list) {
    size_t count = 1;
    bool in_order = true;
    for (Frame *frame = *list; frame->next != *list; frame = frame->next, count++) {
        in_order &= frame->value <= frame->next->value;
    }
    if (!in_order) *list = take_sorted(list, count);
}

static void wheel_advance(Wheel *wheel, uint64_t now) {
    Place place;
    uint64_t tick;
    while (first_occupied(wheel, &place, &tick) && tick <= now) {
        Frame **slot = &wheel->slots[place.level][place.slot];
        wheel->occupied[place.level] &= ~(UINT64_C(1) << place.slot);
        wheel->tick = tick;
        if (place.level == 0) {
            sort_by_deadline(slot);
            while (*slot) unpark_for_event(slot);
        } else {
            while (*slot) wheel_insert(wheel, list_pop(slot));
        }
    }
    if (now > wheel->tick) wheel->tick = now;
    refresh_due(wheel);
}
