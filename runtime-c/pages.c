// The memory of heap frames: aligned pages, each cut into slots of one size.
//
// A page is never unmapped and never changes its size, and a free slot reads as an ended frame.
// So shutdown and the reports can walk every frame while others come and go, with no list of tasks.

#include <sys/mman.h>

#include "bide.h"

enum {
    PAGE_BYTES = 64 << 10,
    CHUNK_BYTES = 2 << 20,
    TRIM_PERIOD = 8,   // in chunks
    FINE_CLASSES = 64, // in steps of 8 bytes; above them, four classes to each doubling
    BATCH = 128,       // how many free slots move between a worker and the pool at once
};

// Fixed once the page is in `pool.pages`.
typedef struct Page {
    _Alignas(64) struct Page *older;
    Worker *home;
    size_t slot_size;
    uint32_t bin, slot_count;
} Page;

static struct {
    Lock lock; // guards all but the reading of `pages`
    _Atomic(Page *) pages;
    char *chunk; // the unused part of the newest mapping
    size_t chunk_left, chunk_count;
    Frame *batches[2 * SIZE_CLASSES]; // linked by `prev`; the slots of each, by `next`
} pool;

static Frame *refill(Worker *worker, unsigned index);

// Roots have bins of their own, the odd ones, because their frame does not start its slot.
static inline size_t prefix_of(unsigned bin) { return bin % 2 * sizeof(Task); }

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
    lock(&pool.lock);
    bin->free->prev = pool.batches[index];
    pool.batches[index] = bin->free;
    unlock(&pool.lock);
    bin->free = NULL;
    bin->free_count = 0;
}

static inline void slot_give(Worker *worker, Frame *frame) {
    unsigned index = page_of(frame)->bin;
    Bin *bin = &worker->bins[index];
    if (unlikely(bin->free_count == BATCH)) give_batch(bin, index);
    frame->state = FREE;
    frame->next = bin->free;
    bin->free = frame;
    bin->free_count++;
}

// The worker that made the task's page.
static inline Worker *home_of(Task *task) { return page_of(task)->home; }

static void map_chunk(size_t size) {
    // Frames cannot reuse the heap's free memory, such as what a growing list of tasks leaves behind.
    if (++pool.chunk_count % TRIM_PERIOD == 0) trim_heap();
    char *mapping = mmap(NULL, size + CHUNK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) out_of_memory();
    size_t slack = -(uintptr_t)mapping % CHUNK_BYTES;
    if (slack) munmap(mapping, slack);
    munmap(mapping + slack + size, CHUNK_BYTES - slack);
    // Huge pages save most of the faults, but would cost a small program megabytes.
    if (pool.chunk) madvise(mapping + slack, size, MADV_HUGEPAGE);
#if defined(BIDE_LIBRARY) && __has_feature(address_sanitizer)
    // A host may exit while calls wait, and what their frames hold has not leaked.
    void __lsan_register_root_region(const void *start, size_t size);
    __lsan_register_root_region(mapping + slack, size);
#endif
    pool.chunk = mapping + slack;
    pool.chunk_left = size;
}

// A slot too big for a page gets a longer page to itself.
static void add_page(Worker *worker, unsigned index) {
    size_t slot_size = size_of_class(index / 2);
    size_t size = (sizeof(Page) + slot_size + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
    if (size > pool.chunk_left) map_chunk(size > CHUNK_BYTES ? size : CHUNK_BYTES);
    Page *page = (Page *)pool.chunk;
    pool.chunk += size;
    pool.chunk_left -= size;
    uint32_t count = size == PAGE_BYTES ? (size - sizeof(Page)) / slot_size : 1;
    Worker *home = worker->is_outside ? pool_first() : worker; // nobody looks at an outside thread's timers
    *page = (Page){load_relaxed(&pool.pages), home, slot_size, index, count};
    store_release(&pool.pages, page); // releases the header to `visit_slots`
    worker->bins[index].unused = (char *)(page + 1);
    worker->bins[index].unused_count = count;
}

NOINLINE static Frame *refill(Worker *worker, unsigned index) {
    Bin *bin = &worker->bins[index];
    if (bin->unused_count == 0) {
        lock(&pool.lock);
        Frame *batch = pool.batches[index];
        if (batch) {
            pool.batches[index] = batch->prev;
        } else {
            add_page(worker, index);
        }
        unlock(&pool.lock);
        if (batch) {
            bin->free = batch->next;
            bin->free_count = BATCH - 1;
            return batch;
        }
    }
    char *slot = bin->unused;
    bin->unused += page_of(slot)->slot_size;
    bin->unused_count--;
    return (Frame *)(slot + prefix_of(index));
}

// Visits every slot, used or not. While other threads run, only its joiner word may be read.
static void visit_slots(void (*visit)(Frame *frame, size_t size, void *data), void *data) {
    for (Page *page = load_acquire(&pool.pages); page; page = page->older) {
        size_t prefix = prefix_of(page->bin);
        for (size_t index = 0; index < page->slot_count; index++) {
            char *slot = (char *)(page + 1) + index * page->slot_size;
            visit((Frame *)(slot + prefix), page->slot_size - prefix, data);
        }
    }
}
