// The slots of heap frames: aligned pages, each cut into slots of one size. A free slot reads as an ended frame.
//
// A freed slot goes to the bin of the worker that frees it, and from there in a batch to the pool. Neither step counts
// it against its page. That is left to `settle_slots`, which runs now and then and releases the pages that are empty.

#include "bide.h"

enum {
    FINE_CLASSES = 64, // in steps of 8 bytes; above them, four classes to each doubling
    BATCH = 128,       // how many free slots a worker gathers before it gives them to the pool
};

// The mutex guards all of it, and chunks.c. It is no `Lock`, since an idle thread may take it while a worker is solo.
static struct {
    pthread_mutex_t mutex;
    Frame *batches[2 * SIZE_CLASSES]; // linked by `prev`; the slots of each by `next`, with their number in `value`
    _Atomic size_t batch_count;       // also read without the mutex, as a hint
    Page *settled[2 * SIZE_CLASSES];  // the pages that have settled slots
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static Frame *refill(Worker *worker, unsigned index);

static inline Page *page_of(void *slot) { return (Page *)((uintptr_t)slot & -(uintptr_t)PAGE_BYTES); }

static inline unsigned class_of(size_t size) {
    size_t last = size - 1;
    if (likely(last < 8 * FINE_CLASSES)) return last / 8;
    unsigned magnitude = 63 - __builtin_clzll(last);
    unsigned class = FINE_CLASSES + 4 * (magnitude - 9) + (last >> (magnitude - 2)) % 4;
    if (class >= SIZE_CLASSES) out_of_memory();
    return class;
}

static size_t size_of_class(unsigned class) {
    if (class < FINE_CLASSES) return 8 * (class + 1);
    unsigned coarse = class - FINE_CLASSES;
    return (size_t)(5 + coarse % 4) << (7 + coarse / 4);
}

// `size` leaves out the task.
static inline Frame *slot_take(Worker *worker, size_t size, bool is_root) {
    unsigned index = 2 * class_of(size + prefix_of(is_root)) + is_root;
    Bin *bin = &worker->bins[index];
    Frame *frame = bin->free;
    if (unlikely(!frame)) return refill(worker, index);
    bin->free = frame->next;
    bin->free_count--;
    return frame;
}

// Keeps a worker that only frees from hoarding.
COLD static void give_batch(Bin *bin, unsigned index) {
    bin->free->value = bin->free_count;
    pthread_mutex_lock(&pool.mutex);
    bin->free->prev = pool.batches[index];
    pool.batches[index] = bin->free;
    store_relaxed(&pool.batch_count, load_relaxed(&pool.batch_count) + 1);
    pthread_mutex_unlock(&pool.mutex);
    bin->free = NULL;
    bin->free_count = 0;
}

static inline void slot_give(Worker *worker, Frame *frame) {
    unsigned index = page_of(frame)->bin;
    Bin *bin = &worker->bins[index];
    if (unlikely(bin->free_count >= BATCH)) give_batch(bin, index);
    frame->state = FREE;
    frame->next = bin->free;
    bin->free = frame;
    bin->free_count++;
}

// The worker that made the task's page.
static inline Worker *home_of(Task *task) { return page_of(task)->home; }

// These four are called with the mutex.

static Frame *take_batch(unsigned index) {
    Frame *batch = pool.batches[index];
    if (!batch) return NULL;
    pool.batches[index] = batch->prev;
    store_relaxed(&pool.batch_count, load_relaxed(&pool.batch_count) - 1);
    return batch;
}

// Makes a batch of the page's settled slots.
static Frame *take_settled(Page *page) {
    Frame *batch = page->settled;
    batch->value = page->settled_count;
    page->settled = NULL;
    page->settled_count = 0;
    *page->link = page->next;
    if (page->next) page->next->link = page->link;
    return batch;
}

static void settle(Frame *slot) {
    Page *page = page_of(slot);
    if (!page->settled) {
        page->link = &pool.settled[page->bin];
        page->next = *page->link;
        if (page->next) page->next->link = &page->next;
        *page->link = page;
    }
    slot->next = page->settled;
    page->settled = slot;
    if (++page->settled_count < page->slot_count) return;
    take_settled(page);
    page_release(page);
}

// A slot too big for a page gets a longer page to itself.
static void add_page(Worker *worker, unsigned index) {
    size_t slot_size = size_of_class(index / 2), size = sizeof(Page) + slot_size;
    Page *page = page_take(size);
    page->home = worker->is_outside ? pool_first() : worker; // nobody looks at an outside thread's timers
    page->slot_size = slot_size;
    page->bin = index;
    page->slot_count = size <= PAGE_BYTES ? (PAGE_BYTES - sizeof(Page)) / slot_size : 1;
    page_publish(page);
    worker->bins[index].unused = (char *)(page + 1);
    worker->bins[index].unused_count = page->slot_count;
}

NOINLINE static Frame *refill(Worker *worker, unsigned index) {
    Bin *bin = &worker->bins[index];
    if (bin->unused_count == 0) {
        pthread_mutex_lock(&pool.mutex);
        Frame *batch = take_batch(index);
        if (!batch && pool.settled[index]) batch = take_settled(pool.settled[index]);
        if (!batch) add_page(worker, index);
        pthread_mutex_unlock(&pool.mutex);
        if (batch) {
            bin->free = batch->next;
            bin->free_count = batch->value - 1;
            return batch;
        }
    }
    char *slot = bin->unused;
    bin->unused += page_of(slot)->slot_size;
    bin->unused_count--;
    return (Frame *)(slot + prefix_of(index));
}

// Giving pages back.

static bool slots_are_unsettled(void) { return load_relaxed(&pool.batch_count) != 0; }

// Guesses whether the worker has gained free slots since it last returned them, so that `slot_give` need not say.
static bool may_have_slots(Worker *worker) { return load_relaxed(&worker->frames_ended) != worker->ended_at_return; }

// Gives the pool all of the worker's free slots, each of which could keep a whole page.
static void return_slots(Worker *worker) {
    worker->ended_at_return = load_relaxed(&worker->frames_ended);
    for (unsigned index = 0; index < 2 * SIZE_CLASSES; index++) {
        if (worker->bins[index].free) give_batch(&worker->bins[index], index);
    }
}

// False if the bin has no batch.
static bool settle_batch(unsigned index) {
    pthread_mutex_lock(&pool.mutex);
    Frame *batch = take_batch(index);
    for (Frame *slot = batch, *next; slot; slot = next) {
        next = slot->next;
        settle(slot);
    }
    pthread_mutex_unlock(&pool.mutex);
    return batch;
}

// Moves the pool's slots to their pages, and releases those that are then empty. False if the time ran out first.
static bool settle_slots(int64_t deadline) {
    for (unsigned index = 0; index < 2 * SIZE_CLASSES && slots_are_unsettled(); index++) {
        while (settle_batch(index)) {
            if (real_clock() >= deadline) return false;
        }
    }
    return true;
}
