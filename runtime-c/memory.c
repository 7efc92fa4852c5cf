// The heap: mimalloc, or under a sanitizer the allocator that it watches. Nothing here gives null.

#include "bide.h"

#ifdef BIDE_SANITIZED
#include <stdlib.h>
#define mi_malloc malloc
#define mi_realloc realloc
#define mi_realloc_aligned_at(memory, size, alignment, offset) realloc(memory, size)
#define mi_free free
#define mi_collect(force) ((void)0)
#else
void *mi_malloc(size_t size);
void *mi_realloc(void *memory, size_t size);
void *mi_realloc_aligned_at(void *memory, size_t size, size_t alignment, size_t offset);
void mi_free(void *memory);
void mi_collect(bool force);
#endif

// A large block is mostly a buffer, whose elements are made to start a cache line. They would otherwise lie 16 bytes
// into a page, to which some processors copy from a file three times as slowly.
enum { LARGE_BYTES = 8 << 10, CACHE_LINE_BYTES = 64, BUFFER_HEADER_BYTES = 16 };

// Reviewing the heap's size costs little beside filling this much.
enum { REVIEW_BYTES = 1 << 20 };

NOINLINE static void *large_block(void *old, size_t size) {
    static _Thread_local size_t unreviewed;
    if ((unreviewed += size) >= REVIEW_BYTES) {
        unreviewed = 0;
        review_huge_pages(size);
    }
    return mi_realloc_aligned_at(old, size, CACHE_LINE_BYTES, BUFFER_HEADER_BYTES);
}

void *bide_alloc(size_t size) { return track(untracked_alloc(TRACKING_BYTES + size), size); }

void *bide_realloc(void *memory, size_t size) {
    void *block = untrack(memory);
    size_t bytes = TRACKING_BYTES + (size ? size : 1);
    block = bytes < LARGE_BYTES ? mi_realloc(block, bytes) : large_block(block, bytes);
    if (unlikely(!block)) out_of_memory();
    return track(block, size);
}

// What was allocated together is mostly freed together, by following links that the processor cannot foresee.
void bide_free(void *memory) {
    __builtin_prefetch((void *)((uintptr_t)memory + 1024), 1);
    untracked_free(untrack(memory));
}

// For the runtime's own structures, which a leak check leaves out.
ALWAYS_INLINE static void *untracked_alloc(size_t size) {
    void *memory = likely(size < LARGE_BYTES) ? mi_malloc(size) : large_block(NULL, size);
    if (unlikely(!memory)) out_of_memory();
    return memory;
}

static void untracked_free(void *memory) { mi_free(memory); }

// Gives the kernel what has been freed, which the heap would keep for a while.
static void trim_heap(void) { mi_collect(true); }

COLD static _Noreturn void out_of_memory(void) { STOP("panic: out of memory\n"); }

// These are zlib's `zalloc` and `zfree`. As callbacks in Bide, they would make every such program start the pool.
static void *zlib_alloc(void *opaque, unsigned count, unsigned size) {
    (void)opaque;
    return bide_alloc((int64_t)count * size);
}

static void zlib_free(void *opaque, void *memory) {
    (void)opaque;
    bide_free(memory);
}

void bide_zlib_allocator(typeof(zlib_alloc) **allocate, typeof(zlib_free) **release) {
    *allocate = zlib_alloc;
    *release = zlib_free;
}
