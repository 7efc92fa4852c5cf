// The mappings from which the pages of heap frames are cut, and the walk over every frame.
//
// A chunk is never unmapped, and no page is released once a walk has begun. So shutdown and the reports can walk every
// frame while others come and go, with no lock and no list of tasks. The rest is called with the mutex of pages.c.

#include <string.h>
#include <sys/mman.h>

#include "bide.h"

enum {
    CHUNK_BYTES = 2 << 20, // one huge page
    PAGES_PER_CHUNK = CHUNK_BYTES / PAGE_BYTES,
    TRIM_PERIOD = 8, // how many chunks are begun between two trims of the heap
};

_Static_assert(PAGES_PER_CHUNK <= 32, "each page has a bit in a mask");

// Holds pages of one size, which is a power of two. A chunk is longer than usual only for a single page.
typedef struct Chunk {
    struct Chunk *older, *next_roomy;
    char *start;
    unsigned magnitude;         // the logarithm of its pages' size
    uint32_t all, vacant;       // masks of its pages; a vacant one holds only zeros
    _Atomic uint32_t published; // the pages that a walk visits
    bool is_huge;
} Chunk;

static struct {
    _Atomic(Chunk *) newest;
    Chunk *roomy[64]; // by magnitude, those that have a vacant page
    size_t pages_in_use, begun;
    _Atomic bool is_walked; // set for good, since the process is ending
} chunks;

static inline size_t page_bytes(Chunk *chunk) { return (size_t)1 << chunk->magnitude; }

static inline size_t chunk_bytes(Chunk *chunk) { return page_bytes(chunk) * __builtin_popcount(chunk->all); }

static inline uint32_t bit_of(Page *page) {
    return UINT32_C(1) << (((char *)page - page->chunk->start) >> page->chunk->magnitude);
}

static inline Page *page_at(Chunk *chunk, unsigned index) { return (Page *)(chunk->start + index * page_bytes(chunk)); }

static char *map_aligned(size_t size) {
    char *mapping = mmap(NULL, size + CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) out_of_memory();
    size_t slack = -(uintptr_t)mapping % CHUNK_BYTES;
    if (slack) munmap(mapping, slack);
    munmap(mapping + slack + size, CHUNK_BYTES - slack);
#if defined(BIDE_LIBRARY) && __has_feature(address_sanitizer)
    // A host may exit while calls wait, and what their frames hold has not leaked.
    void __lsan_register_root_region(const void *start, size_t size);
    __lsan_register_root_region(mapping + slack, size);
#endif
    return mapping + slack;
}

static Chunk *chunk_new(unsigned magnitude) {
    unsigned count = CHUNK_BYTES >> magnitude;
    uint32_t all = count ? UINT32_MAX >> (32 - count) : 1;
    Chunk *chunk = untracked_alloc(sizeof *chunk);
    *chunk = (Chunk){.older = load_relaxed(&chunks.newest), .magnitude = magnitude, .all = all, .vacant = all};
    chunk->start = map_aligned(chunk_bytes(chunk));
    store_release(&chunks.newest, chunk);
    return chunk;
}

static void advise_chunk(Chunk *chunk, bool is_huge) {
    chunk->is_huge = is_huge;
    madvise(chunk->start, chunk_bytes(chunk), is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

// Comes before the first use of a chunk that is wholly vacant.
static void begin_chunk(Chunk *chunk) {
    // Frames cannot reuse the heap's free memory, such as what a growing list of tasks leaves behind.
    if (++chunks.begun % TRIM_PERIOD == 0) trim_heap();
    // Huge pages save most of the faults, but would cost a small program megabytes, and a long page its unused end.
    advise_chunk(chunk, chunks.pages_in_use >= PAGES_PER_CHUNK && page_bytes(chunk) == PAGE_BYTES);
}

// Gives a page of at least `size` bytes, all zero but for its `chunk`.
static Page *page_take(size_t size) {
    unsigned magnitude = 64 - __builtin_clzll((size - 1) | (PAGE_BYTES - 1));
    Chunk **roomy = &chunks.roomy[magnitude];
    if (!*roomy) *roomy = chunk_new(magnitude);
    Chunk *chunk = *roomy;
    if (chunk->vacant == chunk->all) begin_chunk(chunk);
    Page *page = page_at(chunk, __builtin_ctz(chunk->vacant));
    page->chunk = chunk;
    chunk->vacant &= ~bit_of(page);
    if (!chunk->vacant) *roomy = chunk->next_roomy;
    chunks.pages_in_use++;
    return page;
}

// Releases the page's header to `visit_slots`.
static void page_publish(Page *page) { atomic_fetch_or(&page->chunk->published, bit_of(page)); }

// Gives the kernel the memory of a page whose slots are all free.
static void page_release(Page *page) {
    Chunk *chunk = page->chunk;
    uint32_t bit = bit_of(page);
    // These two and their twins in `visit_slots` are sequentially consistent. So either this sees the walk and leaves
    // the page as it is, or the walk sees that the page has gone.
    atomic_fetch_and(&chunk->published, ~bit);
    if (atomic_load(&chunks.is_walked)) return;
    // The kernel would in time fill the hole, to make a huge page again.
    if (chunk->is_huge) advise_chunk(chunk, false);
    if (!chunk->vacant) {
        chunk->next_roomy = chunks.roomy[chunk->magnitude];
        chunks.roomy[chunk->magnitude] = chunk;
    }
    chunk->vacant |= bit;
    chunks.pages_in_use--;
    // Naming a whole chunk lets the kernel free its page table too, which would be in the way of a huge page.
    bool is_last = chunk->vacant == chunk->all;
    int refused = is_last ? madvise(chunk->start, chunk_bytes(chunk), MADV_DONTNEED)
                          : madvise(page, page_bytes(chunk), MADV_DONTNEED);
    if (refused) memset(page, 0, page_bytes(chunk)); // the process has locked its memory
}

static void visit_page(Page *page, void (*visit)(Frame *frame, size_t size, void *data), void *data) {
    size_t prefix = prefix_of(page->bin);
    for (size_t index = 0; index < page->slot_count; index++) {
        char *slot = (char *)(page + 1) + index * page->slot_size;
        visit((Frame *)(slot + prefix), page->slot_size - prefix, data);
    }
}

// Visits every slot, used or not. While other threads run, only its joiner word may be read.
static void visit_slots(void (*visit)(Frame *frame, size_t size, void *data), void *data) {
    atomic_store(&chunks.is_walked, true);
    for (Chunk *chunk = load_acquire(&chunks.newest); chunk; chunk = chunk->older) {
        uint32_t published = atomic_load(&chunk->published);
        for (unsigned index = PAGES_PER_CHUNK; index--;) {
            if (published >> index & 1) visit_page(page_at(chunk, index), visit, data);
        }
    }
}
