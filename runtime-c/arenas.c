// What the heap costs in resident memory: when it has huge pages, and how its free memory goes back to the kernel.
//
// mimalloc reserves arenas, cuts them into slices of 64 KiB, and makes its pages of those. Each page serves one size of
// block, and belongs to one thread or to none. Its interface cannot measure the heap cheaply or give memory back a
// little at a time, so this file, and no other, uses its internals, which share the runtime's translation unit.

#include <sys/mman.h>

#include "bide.h"

#ifndef MI_MALLOC_VERSION

// A sanitizer's allocator looks after itself.
static void review_huge_pages(size_t coming) { (void)coming; }
static bool heap_has_unpurged(void) { return false; }
static bool heap_has_own_pages(void) { return false; }
static bool heap_disown_pages(int64_t deadline) { return (void)deadline, true; }
static bool heap_purge(int64_t deadline) { return (void)deadline, true; }

#else

_Static_assert(MI_MALLOC_VERSION == 30302, "check this file against the new version of mimalloc");

// Each thread leaves several pages barely used, which huge pages would make resident in full. So the heap gets them
// only once it has grown by this much for each thread.
enum { GROWTH_PER_THREAD = 4 << 20 };

static struct {
    pthread_mutex_t mutex;
    bool is_huge;
    int64_t low_mark; // the least that has been in use since the last purge
} arenas = {.mutex = PTHREAD_MUTEX_INITIALIZER};

// Null past the last one.
static mi_arena_t *arena_at(size_t index) {
    mi_subproc_t *process = _mi_subproc_main();
    return index < mi_arenas_get_count(process) ? mi_arena_from_index(process, index) : NULL;
}

// Huge pages.

// Gives the bits of the 64 slices from `first`.
static mi_bfield_t bits_from(mi_bchunk_t *bitmap, size_t first) {
    return mi_atomic_load_relaxed(&bitmap[first / MI_BCHUNK_BITS].bfields[first % MI_BCHUNK_BITS / MI_BFIELD_BITS]);
}

// Whether a large page starts among the 64 slices from `first`. It is as long as they are, so it would be the last.
static bool has_large_page(mi_arena_t *arena, size_t first) {
    size_t last;
    if (!mi_bsr(bits_from(arena->pages_main.pages->chunks, first), &last)) return false;
    // Another thread may be making or freeing the page, which can only spoil an estimate.
    size_t block_size = __atomic_load_n(&arena->pages_meta[first + last].block_size, __ATOMIC_RELAXED);
    return block_size > MI_MEDIUM_MAX_OBJ_SIZE && block_size <= MI_LARGE_MAX_OBJ_SIZE;
}

// Estimates the bytes in use, and stops counting once it has found `most`. A large page takes 4 MiB for its first
// block, so it counts only as one block of the largest size that it could hold.
static int64_t heap_in_use(int64_t most) {
    int64_t bytes = 0;
    mi_arena_t *arena;
    for (size_t index = 0; (arena = arena_at(index)); index++) {
        bytes -= mi_size_of_slices(arena->info_slices);
        for (size_t first = 0; first < arena->slice_count && bytes < most; first += MI_BFIELD_BITS) {
            mi_bfield_t taken = ~bits_from(arena->slices_free->chunks, first);
            if (!taken) continue;
            bytes += mi_size_of_slices(mi_popcount(taken));
            if (has_large_page(arena, first)) bytes -= MI_LARGE_PAGE_SIZE - MI_LARGE_MAX_OBJ_SIZE;
        }
        if (bytes >= most) return most;
    }
    return bytes;
}

static void expect_purge(mi_arena_t *arena) {
    mi_atomic_storei64_release(&arena->purge_expire, _mi_clock_now() + mi_arena_purge_delay());
}

// A huge page makes free slices resident along with those in use, and mimalloc does not know. This adds to the next
// purge all that may be so. A purge passes over the slices that are taken.
static void mark_neighbours(mi_arena_t *arena) {
    for (size_t first = 0; first < arena->slice_count; first += MI_BFIELD_BITS) {
        if (!bits_from(arena->slices_dirty->chunks, first) || !bits_from(arena->slices_free->chunks, first)) continue;
        mi_bitmap_setN(arena->slices_purge, first, MI_BFIELD_BITS, NULL);
    }
    expect_purge(arena);
}

// With the mutex. The huge pages that are wholly in use stay as they are.
static void advise_arenas(bool is_huge) {
    mi_option_set_enabled(mi_option_allow_thp, is_huge); // for the mappings still to come
    mi_arena_t *arena;
    for (size_t index = 0; (arena = arena_at(index)); index++) {
        madvise(mi_arena_start(arena), mi_arena_size(arena), is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        if (arenas.is_huge && !is_huge) mark_neighbours(arena);
    }
    arenas.is_huge = is_huge;
}

// Turns huge pages on or off to suit the heap's size, once it has `coming` more bytes, and the number of threads.
static void review_huge_pages(size_t coming) {
    if (pthread_mutex_trylock(&arenas.mutex)) return;
    int64_t threads = 1 + mi_atomic_load_relaxed(&_mi_subproc_main()->thread_count); // which leaves out the first
    int64_t enough = threads * GROWTH_PER_THREAD;
    int64_t in_use = heap_in_use(arenas.is_huge ? enough : arenas.low_mark + enough);
    if (in_use < arenas.low_mark) arenas.low_mark = in_use;
    int64_t shortfall = (arenas.is_huge ? enough / 2 : arenas.low_mark + enough) - in_use;
    bool is_huge = shortfall <= 0 || coming >= (size_t)shortfall;
    if (is_huge != arenas.is_huge) advise_arenas(is_huge);
    pthread_mutex_unlock(&arenas.mutex);
}

// mimalloc calls this once in 1,000 slow allocations of a thread. For small blocks that is 4 MB of growth at most.
static void on_heartbeat(bool is_forced, unsigned long long beat, void *data) {
    (void)is_forced, (void)beat, (void)data;
    review_huge_pages(0);
}

// Follows mimalloc's own constructor, which would take `allow_thp` to be about the whole process and its children.
__attribute__((constructor(102))) static void heap_start(void) {
    mi_option_disable(mi_option_allow_thp);
    mi_free(mi_malloc(1)); // reserves the first arena
    advise_arenas(false);  // for a kernel that gives huge pages unasked
    mi_register_deferred_free(on_heartbeat, NULL);
}

// Giving memory back.

static bool heap_has_own_pages(void) { return _mi_theap_default()->page_count != 0; }

// Gives the kernel the end of a long page that has no blocks in it yet, which a huge page may have made resident.
static void trim_page(mi_page_t *page) {
    if (page->block_size <= MI_SMALL_MAX_OBJ_SIZE) return;
    uintptr_t start = (uintptr_t)mi_page_start(page);
    uintptr_t from = _mi_align_up(start + page->capacity * page->block_size, _mi_os_page_size());
    uintptr_t to = _mi_align_down(start + page->reserved * page->block_size, _mi_os_page_size());
    if (from < to) madvise((void *)from, to - from, MADV_DONTNEED);
}

// Frees this thread's empty pages and gives up the others, until it needs them again. A page that has an owner is freed
// only by that thread, which may be asleep by then. One that has none is freed with its last block, by any thread.
// False if the time ran out first.
static bool heap_disown_pages(int64_t deadline) {
    mi_theap_t *heap = _mi_theap_default();
    mi_collect_t how = MI_ABANDON;
    for (mi_page_queue_t *queue = heap->pages; queue < heap->pages + MI_BIN_FULL; queue++) {
        while (queue->first) {
            trim_page(queue->first);
            mi_theap_page_collect(heap, queue, queue->first, &how, NULL);
            if (real_clock() >= deadline) return false;
        }
    }
    return true;
}

// Whether any free slices are still resident.
static bool heap_has_unpurged(void) {
    mi_arena_t *arena;
    for (size_t index = 0; (arena = arena_at(index)); index++) {
        if (mi_atomic_loadi64_relaxed(&arena->purge_expire)) return true;
    }
    return false;
}

// Visits at most 4 MiB. If it gives false, mimalloc keeps these slices and the rest for the next purge.
static bool purge_slices(size_t first, size_t count, mi_arena_t *arena, void *deadline) {
    if (real_clock() >= *(int64_t *)deadline) return false;
    return mi_arena_try_purge_visitor(first, count, arena, &(mi_purge_visit_info_t){0});
}

// Gives the kernel the free slices. False if the time ran out first.
static bool heap_purge(int64_t deadline) {
    if (!heap_has_unpurged()) return true;
    mi_arena_t *arena;
    for (size_t index = 0; (arena = arena_at(index)); index++) {
        mi_atomic_storei64_release(&arena->purge_expire, 0);
        if (_mi_bitmap_forall_setc_ranges(arena->slices_purge, purge_slices, arena, &deadline)) continue;
        expect_purge(arena);
        return false;
    }
    // The kernel would in time fill the holes to make huge pages again, so those wait for the heap's next growth.
    pthread_mutex_lock(&arenas.mutex);
    arenas.low_mark = heap_in_use(INT64_MAX);
    if (arenas.is_huge) advise_arenas(false);
    pthread_mutex_unlock(&arenas.mutex);
    return true;
}

#endif
