// Tells frames when descriptors become ready, through one edge-triggered epoll made on first use.
//
// A source only counts edges, and is recycled but never freed. So an event that a poll took just
// before a close can at worst wake the source's next user, who tries its call and waits again.

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bide.h"

enum { EVENTS_PER_POLL = 256, NS_PER_MS = 1000000 };

static struct {
    Lock lock; // guards starting, and `free`
    _Atomic bool started;
    int epoll, interrupt_event;
    Source *free;
    _Alignas(64) _Atomic intptr_t waiters;
} reactor;

static void source_notify(Source *source, uint32_t events);

// Acquires the descriptors.
static bool reactor_in_use(void) { return load_acquire(&reactor.started); }

// A woken frame counts until it has run.
int64_t bide_io_waiters(void) { return load_acquire(&reactor.waiters); }

static bool reactor_has_waiters(void) { return bide_io_waiters() != 0; }

// Wakes the frames that are ready, waiting up to `timeout_ns` for one, or for ever if that is
// negative. It may return early. Only one thread at a time may pass a timeout other than zero.
static void reactor_poll(int64_t timeout_ns) {
    int64_t timeout_ms = timeout_ns < 0 ? -1 : timeout_ns / NS_PER_MS;
    if (timeout_ms > INT32_MAX) timeout_ms = INT32_MAX;
    if (timeout_ms == 0 && timeout_ns != 0) { // epoll counts whole milliseconds
        struct pollfd watched = {.fd = reactor.epoll, .events = POLLIN};
        if (ppoll(&watched, 1, &(struct timespec){.tv_nsec = timeout_ns}, NULL) <= 0) return;
    }
    struct epoll_event events[EVENTS_PER_POLL];
    int count = epoll_wait(reactor.epoll, events, EVENTS_PER_POLL, (int)timeout_ms);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr) {
            source_notify(events[i].data.ptr, events[i].events);
        } else if (timeout_ns != 0) { // level-triggered, so that a passing poll cannot take it
            eventfd_read(reactor.interrupt_event, &(eventfd_t){0});
        }
    }
}

// Ends the poll that is waiting, or else the next one that would.
static void reactor_interrupt(void) {
    if (reactor_in_use()) eventfd_write(reactor.interrupt_event, 1);
}

static void source_notify(Source *source, uint32_t events) {
    static const uint32_t wanted[] = {[READING] = EPOLLIN | EPOLLRDHUP, [WRITING] = EPOLLOUT};
    lock(&source->lock);
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) store_relaxed(&source->unusual, 1);
    for (int side = READING; side <= WRITING; side++) {
        if (!(events & (wanted[side] | EPOLLHUP | EPOLLERR))) continue;
        // Releases `unusual` to a reader that loads the count without the lock.
        store_release(&source->sides[side].edges, load_relaxed(&source->sides[side].edges) + 1);
        while (source->sides[side].waiters) unpark_for_event(&source->sides[side].waiters);
    }
    unlock(&source->lock);
}

// Sources. A function that can fail gives a negated `errno`.

Source *bide_source_new(void) {
    lock(&reactor.lock);
    Source *source = reactor.free;
    if (source) reactor.free = source->next_free;
    unlock(&reactor.lock);
    if (source) {
        store_relaxed(&source->unusual, 0);
    } else {
        *(source = untracked_alloc(sizeof *source)) = (Source){0};
    }
    return source;
}

void bide_source_free(Source *source) {
    lock(&reactor.lock);
    source->next_free = reactor.free;
    reactor.free = source;
    unlock(&reactor.lock);
}

// The caller holds the lock.
static int reactor_start(void) {
    if (reactor_in_use()) return 0;
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) return -errno;
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, event, &(struct epoll_event){.events = EPOLLIN})) {
        int error = errno;
        close(epoll);
        if (event >= 0) close(event);
        return -error;
    }
    reactor.epoll = epoll;
    reactor.interrupt_event = event;
    store_release(&reactor.started, true);
    return 0;
}

// Counts the edges of `descriptor` in `source` until it is closed. Being ready now is an edge.
int64_t bide_source_watch(Source *source, int32_t descriptor) {
    if (unlikely(!reactor_in_use())) {
        lock(&reactor.lock);
        int status = reactor_start();
        unlock(&reactor.lock);
        if (status < 0) return status;
    }
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, {.ptr = source}};
    // The reader and the writer of a stream may both get here.
    return epoll_ctl(reactor.epoll, EPOLL_CTL_ADD, descriptor, &event) && errno != EEXIST ? -errno : 0;
}

// An edge on both sides.
void bide_source_wake(Source *source) { source_notify(source, EPOLLHUP); }

void bide_count_io_waiter(int64_t change) {
    if (is_simulated()) note_io();
    add(&reactor.waiters, change);
}
