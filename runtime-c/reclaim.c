// When free memory goes back to the kernel: in a round that comes a while after it was freed, a short step at a time.
//
// No thread exists for this. Each takes part in a round only if it has seen something to give back, so a quiet program
// is not woken. Nothing here touches the program's state or takes a `Lock`, so it may run while another worker is solo.

#include "bide.h"

enum {
    // Memory that a busy program keeps reusing is faulted in again at most this often. It is less than the second after
    // which mimalloc would purge everything in one step.
    ROUND_PERIOD_NS = 750000000,
    STEP_NS = 1000000, // how long a thread works on a round before it gives its tasks as long
};

static struct {
    _Atomic int64_t round_at; // shared, so that more threads do not mean more rounds
    _Atomic bool has_roused;  // no need to rouse the poller again, until a thread next looks for memory to give back
} reclaim;

static int64_t reclaim_when_due(Worker *worker, int64_t now);

// Gives memory back if it is time to. A thread calls this for its own worker, holding no lock, now and then while it
// is busy and before each wait. It gives the time at which to call again even if idle, or NEVER.
static inline int64_t reclaim_memory(Worker *worker, int64_t now) {
    return likely(now < worker->reclaim_at) ? worker->reclaim_at : reclaim_when_due(worker, now);
}

static inline bool process_has_spare_memory(void) { return heap_has_unpurged() || slots_are_unsettled(); }

// False if the round needs another step.
static bool reclaim_step(Worker *worker) {
    int64_t deadline = real_clock() + STEP_NS;
    return_slots(worker);
    return heap_disown_pages(deadline) && settle_slots(deadline) && heap_purge(deadline);
}

NOINLINE static int64_t reclaim_when_due(Worker *worker, int64_t now) {
    if (is_simulated()) return NEVER;
    if (worker->reclaim_at) {
        if (!reclaim_step(worker)) return worker->reclaim_at = real_clock() + STEP_NS;
        worker->reclaim_at = 0;
    }
    if (load_relaxed(&reclaim.has_roused)) atomic_store(&reclaim.has_roused, false);
    if (!heap_has_own_pages() && !may_have_slots(worker) && !process_has_spare_memory()) return NEVER;
    int64_t round_at = load_relaxed(&reclaim.round_at);
    if (round_at <= now) store_relaxed(&reclaim.round_at, round_at = now + ROUND_PERIOD_NS);
    return worker->reclaim_at = round_at;
}

// For a thread that has freed memory but will not be there for the round: a host's, or one that is ending. It rouses
// the poller, which would otherwise not know.
static inline void reclaim_in_pool(void) {
    if (load_relaxed(&reclaim.has_roused) || !process_has_spare_memory()) return;
    if (!atomic_exchange(&reclaim.has_roused, true)) pool_look_again();
}
