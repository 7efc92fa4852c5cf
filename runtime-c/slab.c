// The task allocator: a stack of slabs for the contexts of recursive and indirect calls.
//
// A slab is a header, room for contexts, and one byte at `limit` that gives its class. The next
// slab reads that byte, to be twice the size.

#include "bide.h"

enum { SMALLEST_SLAB = 512, OVERSIZE = SLAB_CLASSES };

typedef struct Slab {
    void *context;
    char *limit;
} Slab;

static inline size_t room_in(unsigned class) {
    return ((size_t)SMALLEST_SLAB << class) - sizeof(Slab) - 16;
}

void *bide_slab_enter(Frame *frame, void *context, size_t size) {
    unsigned class = frame->limit ? *frame->limit + 1 : 0;
    if (class >= SLAB_CLASSES) class = SLAB_CLASSES - 1;
    while (unlikely(class < OVERSIZE && room_in(class) < size)) class++;
    size_t room = class < OVERSIZE ? room_in(class) : size;
    Slab *slab = class < OVERSIZE ? this_worker->slabs[class] : NULL;
    if (likely(slab)) {
        this_worker->slabs[class] = NULL;
    } else {
        slab = untracked_alloc(sizeof(Slab) + room + 16);
    }
    *slab = (Slab){context, frame->limit};
    frame->limit = (char *)(slab + 1) + room;
    *frame->limit = (char)class;
    return slab + 1;
}

// The worker keeps one slab of each class, for a loop that keeps crossing an edge.
void *bide_slab_leave(Frame *frame, void *slab_context) {
    Slab *slab = (Slab *)slab_context - 1;
    void *context = slab->context;
    unsigned class = *frame->limit;
    frame->limit = slab->limit;
    if (likely(class < OVERSIZE && !this_worker->slabs[class])) {
        this_worker->slabs[class] = slab;
    } else {
        untracked_free(slab);
    }
    return context;
}
