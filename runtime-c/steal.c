// Taking tasks from other workers, and telling whether that pays.
//
// No task carries a time. A thief notes where a ring ends, spins for a moment, and takes only what is still there. So
// tasks that hand over to each other faster than a task can change cores stay together.
//
// Each worker also keeps an account. Time at work earns credit, and time spent searching or waiting for a lock costs
// more than that. A worker whose credit runs out is in the way, and leaves the tasks to the others.

#include "pool.h"

enum {
    JOIN_PATIENCE_NS = 4000, // how long a task must wait for an idle worker to join in, which ends going solo
    STEAL_PATIENCE_NS = 500, // the same, for a worker that is busy already
    LONGEST_SEARCH_NS = 50000,
    LONGEST_SPIN_NS = 3000, // for a `Mutex`; about what it costs to wait and be stolen back
    RESCUE_PERIOD_NS = 1000000,
    SHORTEST_RETREAT_NS = 250000,
    LONGEST_RETREAT_NS = 4000000,
    GOOD_STAY_NS = 2000000, // A worker that paid its way for so long is soon tried again.
};

// Accounts. A nanosecond earns one of credit, and each cost multiplies the time that is lost.
enum {
    FIRST_CREDIT_NS = 40000,
    MOST_CREDIT_NS = 400000,
    THEFT_NS = 1000,  // A theft costs its victim and its tasks about this much.
    SEARCH_COST = 2,  // A worker stays while it works for longer than it searches.
    WAITING_COST = 3, // The holder of a lock is slowed by those who wait for it.
    MISS_COST = 7,    // What a lock guards changes cores with it, and so do the messages that pass under it.
    SHORTEST_MISS_NS = 25,
    LONGEST_MISS_NS = 1000, // A sample that takes longer was interrupted.
};

// Tasks that have waited in one ring of a victim. There are none if `count` is zero.
typedef struct {
    Queue *queue;
    Ring *ring;
    size_t count;
} Loot;

static _Atomic int searching_workers;

static void spin_until(int64_t until) {
    while (real_clock() < until) relax();
}

// Goes round all the workers, so that thieves start with different victims.
static Worker *next_victim(Worker *worker) { return worker->older ? worker->older : load_acquire(&workers); }

// The ring from which to steal, or null. `busy` counts the thief.
static Ring *ring_to_rob(Queue *queue, int busy) {
    if (!ring_is_empty(&queue->events)) return &queue->events;
    return ring_is_empty(&queue->line) || is_kept_for_events(busy) ? NULL : &queue->line;
}

// This only reads hints, and so leaves a solo worker undisturbed.
static Loot find_loot(Worker *thief, int busy, int64_t patience) {
    for (Worker *victim = next_victim(thief); victim != thief; victim = next_victim(victim)) {
        Ring *ring = ring_to_rob(&victim->queue, busy);
        if (!ring) continue;
        size_t back = load_relaxed(&ring->back);
        int64_t now = real_clock();
        if (is_retreating(now)) break;
        if (since_tick(victim, now) < LONG_TURN_NS) spin_until(now + patience);
        size_t count = ring_count_before(ring, back);
        if (count) return (Loot){&victim->queue, ring, count};
    }
    return (Loot){0};
}

static bool is_worth_joining(Worker *watcher) {
    return find_loot(watcher, load_relaxed(&workforce.busy) + 1, JOIN_PATIENCE_NS).count;
}

// Takes the older half of the tasks that have waited in some ring.
static bool steal(Worker *thief) {
    Loot loot = find_loot(thief, load_relaxed(&workforce.busy), STEAL_PATIENCE_NS);
    return loot.count &&
           queue_take(&thief->queue, loot.queue, loot.ring, (loot.count + 1) / 2, loot.ring == &loot.queue->events);
}

// Only a worker that runs tasks can make more of them ready.
static bool may_find_more(Worker *thief) {
    return load_relaxed(&searching_workers) < running_workers() && running_workers() <= workforce.seats &&
           queue_is_empty(&workforce.injected) && !is_recalled(thief);
}

// Looks for tasks to steal, for as long as the thief can afford.
static void search(Worker *thief) {
    int64_t began = real_clock(), now = began;
    if (!settle_account(thief, began) || is_retreating(began)) return;
    atomic_fetch_add_explicit(&searching_workers, 1, memory_order_relaxed);
    int64_t until = began + smaller(LONGEST_SEARCH_NS, thief->credit / (SEARCH_COST - 1));
    bool has_stolen;
    while (!(has_stolen = steal(thief)) && (now = real_clock()) < until && may_find_more(thief)) {
        spin_until(now + STEAL_PATIENCE_NS); // Each look takes a cache line from the victim.
    }
    atomic_fetch_sub_explicit(&searching_workers, 1, memory_order_relaxed);
    now = real_clock();
    thief->costs += SEARCH_COST * (now - began) + has_stolen * THEFT_NS;
    settle_account(thief, now);
    thief->has_stolen |= has_stolen;
}

// A worker that never runs out of tasks must still help one that is in a long turn, or has a much longer line. What
// it takes runs next, so that no task goes from the front of one line to the back of another.
static void rescue(Worker *thief, int64_t now) {
    if (now < thief->rescues_at) return;
    thief->rescues_at = now + RESCUE_PERIOD_NS;
    size_t long_line = is_retreating(now) ? SIZE_MAX : 2 * ring_length(&thief->queue.line) + 2;
    for (Worker *victim = next_victim(thief); victim != thief; victim = next_victim(victim)) {
        Ring *ring = ring_to_rob(&victim->queue, load_relaxed(&workforce.busy));
        if (!ring) continue;
        if (since_tick(victim, now) < RESCUE_PERIOD_NS && ring_count_before(ring, NEVER) <= long_line) continue;
        // It takes as many as it runs between two ticks, which is only one while its turns are long.
        if (queue_take(&thief->queue, &victim->queue, ring, thief->tick_interval, true)) thief->rescues_at = now;
        return;
    }
}

// Accounts.

static void open_account(Worker *worker, int64_t now) {
    worker->credit = FIRST_CREDIT_NS;
    worker->costs = 0;
    worker->has_stolen = false;
    worker->joined_at = worker->settled_at = now;
}

// Brings the worker's credit up to date, and tells whether it has any.
static bool settle_account(Worker *worker, int64_t now) {
    worker->credit = smaller(MOST_CREDIT_NS, worker->credit + (now - worker->settled_at) - worker->costs);
    worker->costs = 0;
    worker->settled_at = now;
    return worker->credit > 0;
}

// Called with the pool's mutex, for a worker whose credit has run out. Each short stay doubles the time to the next.
// A retreat is never extended, so that a thief has its chance between any two.
static void begin_retreat(Worker *worker, int64_t now) {
    if (is_retreating(now)) return;
    bool starts_again = !workforce.retreat || now - worker->joined_at > GOOD_STAY_NS;
    workforce.retreat = starts_again ? SHORTEST_RETREAT_NS : smaller(2 * workforce.retreat, LONGEST_RETREAT_NS);
    store_relaxed(&workforce.retreat_until, now + workforce.retreat);
}

static void charge_for_waiting(int64_t ns) {
    if (this_worker) this_worker->costs += WAITING_COST * ns;
}

// Each of `count` locks took about `ns` to take, apart from any waiting.
static void charge_for_locks(int count, int64_t ns) {
    if (this_worker && ns > SHORTEST_MISS_NS && ns < LONGEST_MISS_NS) this_worker->costs += MISS_COST * count * ns;
}

// Gives a holder on another core a moment to return a permit. Waiting would move this task to that core.
void bide_spin_for_permit(_Atomic int64_t *free) {
    if (running_workers() < 2) return;
    int64_t began = real_clock();
    while (!load_relaxed(free) && real_clock() - began < LONGEST_SPIN_NS) relax();
    charge_for_waiting(real_clock() - began);
}
