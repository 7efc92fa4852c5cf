// The heap: mimalloc, or under a sanitizer the allocator that it watches. Nothing here gives null.

#include "bide.h"

#ifdef BIDE_SANITIZED
#include <stdlib.h>
#define mi_malloc malloc
#define mi_realloc realloc
#define mi_free free
#define mi_collect(force) ((void)0)
#else
void *mi_malloc(size_t size);
void *mi_realloc(void *memory, size_t size);
void mi_free(void *memory);
void mi_collect(bool force);
#endif

void *bide_alloc(size_t size) { return track(untracked_alloc(TRACKING_BYTES + size), size); }

void *bide_realloc(void *memory, size_t size) {
    void *block = mi_realloc(untrack(memory), TRACKING_BYTES + (size ? size : 1));
    if (unlikely(!block)) out_of_memory();
    return track(block, size);
}

// What was allocated together is mostly freed together, by following links that the processor cannot foresee.
void bide_free(void *memory) {
    __builtin_prefetch((void *)((uintptr_t)memory + 1024), 1);
    untracked_free(untrack(memory));
}

// For the runtime's own structures, which a leak check leaves out.
static void *untracked_alloc(size_t size) {
    void *memory = mi_malloc(size);
    if (unlikely(!memory)) out_of_memory();
    return memory;
}

static void untracked_free(void *memory) { mi_free(memory); }

// Gives the kernel what has been freed, which the heap would keep for a while.
static void trim_heap(void) { mi_collect(true); }

COLD static _Noreturn void out_of_memory(void) { STOP("panic: out of memory\n"); }
