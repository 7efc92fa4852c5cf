// With BIDE_CHECK_LEAKS, finds the allocations and heap frames that no global can reach.
//
// The search is conservative: any word that points into a block, or just past it, keeps it.

#include "bide.h"

#ifndef BIDE_CHECK_LEAKS

enum { TRACKING_BYTES = 0 };

bool bide_report_leaks(const char *globals, size_t size) {
    (void)globals, (void)size;
    return false;
}

static void *track(void *block, size_t size) {
    (void)size;
    return block;
}

static void *untrack(void *memory) { return memory; }

#else

#include <stdlib.h>
#include <string.h>

// Precedes each allocation.
typedef struct Tracked {
    struct Tracked *next;
    struct Tracked *prev;
    size_t size;
    size_t padding; // keeps the alignment of a block whose size is a multiple of 16
} Tracked;

enum { TRACKING_BYTES = sizeof(Tracked), MAX_REPORTED_LEAKS = 10 };

static Lock tracked_lock;
static Tracked tracked = {.next = &tracked, .prev = &tracked};

typedef struct Block {
    const char *start;
    size_t size;
    bool is_frame, reached;
    struct Block *unscanned; // links the reached blocks whose words are still to be followed
} Block;

typedef struct {
    Block *blocks; // null while they are only being counted
    size_t count;
    Block *unscanned;
} Census;

static void count_blocks(Census *census);
static void scan(Census *census, const char *start, size_t size);

static int by_address(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const Block *)a)->start;
    uintptr_t right = (uintptr_t)((const Block *)b)->start;
    return (left > right) - (left < right);
}

// Once every frame has ended. True if anything leaked.
bool bide_report_leaks(const char *globals, size_t size) {
    Census census = {0};
    count_blocks(&census);
    census = (Census){.blocks = untracked_alloc((census.count + 1) * sizeof(Block))};
    count_blocks(&census);
    qsort(census.blocks, census.count, sizeof(Block), by_address);
    scan(&census, globals, size);
    scan(&census, (const char *)&bide_standard_streams, sizeof bide_standard_streams);
    for (Block *block; (block = census.unscanned);) {
        census.unscanned = block->unscanned;
        scan(&census, block->start, block->size);
    }
    size_t leaks = 0, bytes = 0;
    for (Block *block = census.blocks; block < census.blocks + census.count; block++) {
        if (block->reached) continue;
        bytes += block->size;
        if (++leaks > MAX_REPORTED_LEAKS) continue;
        report("leak: %s of %zu bytes\n", block->is_frame ? "a frame" : "an allocation", block->size);
    }
    if (leaks) report("error: leaked %zu bytes; allocations still live: %zu\n", bytes, leaks);
    untracked_free(census.blocks);
    return leaks != 0;
}

static void add_block(Census *census, const void *start, size_t size, bool is_frame) {
    if (census->blocks) census->blocks[census->count] = (Block){start, size, is_frame, false, NULL};
    census->count++;
}

static void add_frame(Frame *frame, size_t size, void *census) {
    if (frame->state != FREE) add_block(census, frame, size, true);
}

static void count_blocks(Census *census) {
    for (Tracked *block = tracked.next; block != &tracked; block = block->next) {
        add_block(census, block + 1, block->size, false);
    }
    visit_slots(add_frame, census);
}

static Block *block_around(Census *census, uintptr_t address) {
    size_t low = 0, high = census->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)census->blocks[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == 0) return NULL;
    Block *block = &census->blocks[low - 1];
    return address - (uintptr_t)block->start <= block->size ? block : NULL;
}

static void scan(Census *census, const char *start, size_t size) {
    for (size_t offset = 0; offset + sizeof(uintptr_t) <= size; offset += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, start + offset, sizeof word);
        Block *block = block_around(census, word << 16 >> 16); // a boxed enum has its tag on top
        if (!block || block->reached) continue;
        block->reached = true;
        block->unscanned = census->unscanned;
        census->unscanned = block;
    }
}

static void *track(void *block, size_t size) {
    Tracked *header = block;
    lock(&tracked_lock);
    *header = (Tracked){.next = tracked.next, .prev = &tracked, .size = size};
    tracked.next = header->next->prev = header;
    unlock(&tracked_lock);
    return header + 1;
}

static void *untrack(void *memory) {
    if (!memory) return NULL;
    Tracked *header = (Tracked *)memory - 1;
    lock(&tracked_lock);
    header->prev->next = header->next;
    header->next->prev = header->prev;
    unlock(&tracked_lock);
    return header;
}

#endif
