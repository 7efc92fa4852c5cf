// Aligned copies of the items of lists, for `Ptr.to_items`.
//
// A list that has lost its front, or a constant one, may start at any address, and a reader may not move it. So C is
// given a copy, which is found by the address of the items and lasts until they are freed or lose their front again.

#include <string.h>

#include "bide.h"

enum { ITEM_ALIGNMENT = 16, COPY_BUCKETS = 256 };

typedef struct AlignedCopy {
    struct AlignedCopy *older;
    const char *items;
    size_t length, room;
    _Alignas(ITEM_ALIGNMENT) char bytes[];
} AlignedCopy;

typedef struct {
    Lock lock;
    AlignedCopy *newest;
} CopyBucket;

static CopyBucket copy_buckets[COPY_BUCKETS];

static CopyBucket *bucket_of(const char *items) {
    uint64_t state = (uintptr_t)items;
    return &copy_buckets[random_step(&state) % COPY_BUCKETS];
}

// Another owner of the items may be reading an earlier copy. So one that is too small stays, and the room doubles.
static AlignedCopy *copy_with_room(CopyBucket *bucket, const char *items, size_t size) {
    AlignedCopy *copy = bucket->newest;
    while (copy && copy->items != items) copy = copy->older;
    if (copy && copy->room >= size) return copy;
    size_t room = (larger(size, copy ? 2 * copy->room : 0) + ITEM_ALIGNMENT - 1) & -ITEM_ALIGNMENT;
    copy = untracked_alloc(sizeof *copy + room);
    *copy = (AlignedCopy){.older = bucket->newest, .items = items, .room = room};
    return bucket->newest = copy;
}

// Only bytes that differ are written. Those belong to a list that has changed, so nobody is still reading them.
const char *bide_aligned_copy(const char *items, size_t size) {
    CopyBucket *bucket = bucket_of(items);
    lock(&bucket->lock);
    AlignedCopy *copy = copy_with_room(bucket, items, size);
    size_t copied = smaller(copy->length, size);
    if (memcmp(copy->bytes, items, copied)) {
        for (size_t at = 0; at < copied; at++) {
            if (copy->bytes[at] != items[at]) copy->bytes[at] = items[at];
        }
    }
    memcpy(copy->bytes + copied, items + copied, size - copied);
    copy->length = larger(copy->length, size);
    unlock(&bucket->lock);
    return copy->bytes;
}

void bide_free_aligned_copies(const char *items) {
    CopyBucket *bucket = bucket_of(items);
    lock(&bucket->lock);
    for (AlignedCopy **link = &bucket->newest, *copy; (copy = *link);) {
        if (copy->items == items) {
            *link = copy->older;
            untracked_free(copy);
        } else {
            link = &copy->older;
        }
    }
    unlock(&bucket->lock);
}
