// Makes the sends of many tasks with one system call, through io_uring.
//
// A sender that other events are waiting behind leaves its send in its worker's batch, and yields. The first of them to
// run again, on any thread, submits the whole batch. Each send is told not to wait, so the kernel has finished with all
// of them when the call returns, and a cancellation has nothing to take back. Readiness stays with the reactor.

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "system.h"

enum {
    MOST_SENDS = 32,
    LONGEST_DELAY_NS = 200000, // A batch that is this old is submitted by the next send.
    SETUP_SUBMIT_ALL = 1 << 7, // Linux before 5.18 refuses this flag, and so is not used.
};

// std/io/writing.bide mirrors this.
typedef struct Send {
    int64_t descriptor;
    const char *from;
    size_t length;
    int64_t outcome;
    struct Batch *batch;
    _Atomic bool is_done;
} Send;

// The lock guards `sends` and the rings, and `count` is also read as a hint. Only the batch's worker adds to it.
typedef struct Batch {
    Lock lock;
    _Atomic unsigned count;
    _Atomic intptr_t yielded; // senders that have yet to run again
    int64_t began;
    Send *sends[MOST_SENDS];
    int ring; // negative if there is none
    char *rings;
    struct io_uring_params layout;
    struct io_uring_sqe *entries;
} Batch;

static _Thread_local Batch *this_batch;

static inline _Atomic unsigned *ring_word(Batch *batch, unsigned offset) { return (void *)(batch->rings + offset); }

static void *map_ring(int ring, size_t size, off_t part) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
}

// A filter of system calls may kill the process for this one, so it is not tried under any.
COLD static Batch *batch_new(void) {
    Batch *batch = untracked_alloc(sizeof *batch);
    *batch = (Batch){.layout.flags = SETUP_SUBMIT_ALL};
    batch->ring = prctl(PR_GET_SECCOMP) ? -1 : (int)syscall(SYS_io_uring_setup, MOST_SENDS, &batch->layout);
    if (batch->ring < 0) return batch;
    struct io_uring_params *layout = &batch->layout;
    size_t size = larger(layout->sq_off.array + layout->sq_entries * sizeof(unsigned),
                         layout->cq_off.cqes + layout->cq_entries * sizeof(struct io_uring_cqe));
    batch->rings = map_ring(batch->ring, size, IORING_OFF_SQ_RING);
    batch->entries = map_ring(batch->ring, MOST_SENDS * sizeof *batch->entries, IORING_OFF_SQES);
    if (batch->rings == MAP_FAILED || batch->entries == MAP_FAILED) {
        batch->ring = (int)abandon(batch->ring);
        return batch;
    }
    for (unsigned slot = 0; slot < MOST_SENDS; slot++) store_relaxed(ring_word(batch, layout->sq_off.array) + slot, slot);
    return batch;
}

// The sender may go on as soon as it sees this.
static void finish_send(Send *send, int64_t outcome) {
    send->outcome = outcome;
    store_release(&send->is_done, true);
}

// Gives how many of the first `count` sends the kernel has taken. It takes fewer only if it is short of memory.
static unsigned submit_sends(Batch *batch, unsigned count) {
    _Atomic unsigned *tail = ring_word(batch, batch->layout.sq_off.tail);
    unsigned first = load_relaxed(tail);
    for (unsigned index = 0; index < count; index++) {
        Send *send = batch->sends[index];
        batch->entries[(first + index) % MOST_SENDS] = (struct io_uring_sqe){
            .opcode = IORING_OP_SEND, .fd = (int)send->descriptor, .addr = (uintptr_t)send->from,
            .len = (unsigned)send->length, .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL, .user_data = index,
        };
    }
    store_release(tail, first + count);
    unsigned taken = (unsigned)larger(0, syscall(SYS_io_uring_enter, batch->ring, count, 0, 0, NULL, 0));
    store_release(tail, first + taken);
    return taken;
}

static void collect_sends(Batch *batch, unsigned count) {
    struct io_cqring_offsets *at = &batch->layout.cq_off;
    struct io_uring_cqe *completions = (void *)(batch->rings + at->cqes);
    unsigned head = load_relaxed(ring_word(batch, at->head));
    while (load_acquire(ring_word(batch, at->tail)) - head < count) {
        syscall(SYS_io_uring_enter, batch->ring, 0, count, IORING_ENTER_GETEVENTS, NULL, 0);
    }
    for (; count > 0; count--) {
        struct io_uring_cqe *done = &completions[head++ % batch->layout.cq_entries];
        finish_send(batch->sends[done->user_data], done->res == -EAGAIN ? NOT_READY : done->res);
    }
    store_release(ring_word(batch, at->head), head);
}

// The caller holds the lock.
static void batch_submit(Batch *batch) {
    unsigned count = load_relaxed(&batch->count), taken = count > 1 ? submit_sends(batch, count) : 0;
    collect_sends(batch, taken);
    for (unsigned index = taken; index < count; index++) {
        Send *send = batch->sends[index];
        finish_send(send, bide_write((int32_t)send->descriptor, MEDIUM_SOCKET, send->from, send->length));
    }
    store_relaxed(&batch->count, 0);
}

// Whether a task that yields now runs as soon as the events have. Senders in line cost little, but others may compute.
static bool is_next_in_line(Worker *worker, Batch *batch) {
    return ring_length(&worker->queue.line) <= (batch ? (size_t)load_relaxed(&batch->yielded) : 0);
}

// True means that the send has been put off: the frame must yield, and then call `bide_send_end` however that ends.
// Otherwise its outcome is there.
bool bide_send_begin(Send *send) {
    Worker *worker = this_worker;
    Batch *batch = this_batch;
    unsigned count = batch ? load_relaxed(&batch->count) : 0;
    bool may_wait = !ring_is_empty(&worker->queue.events) && (count || is_next_in_line(worker, batch));
    if (may_wait && !batch && !is_simulated()) batch = this_batch = batch_new();
    if (!batch || batch->ring < 0 || (!may_wait && !count)) {
        send->outcome = bide_write((int32_t)send->descriptor, MEDIUM_SOCKET, send->from, send->length);
        return false;
    }
    int64_t now = load_relaxed(&worker->ticked_at);
    lock(&batch->lock);
    count = load_relaxed(&batch->count);
    if (!count) batch->began = now;
    send->batch = batch;
    batch->sends[count++] = send;
    store_relaxed(&batch->count, count);
    may_wait = may_wait && count < MOST_SENDS && now - batch->began < LONGEST_DELAY_NS;
    if (!may_wait) batch_submit(batch);
    unlock(&batch->lock);
    if (may_wait) add(&batch->yielded, 1);
    return may_wait;
}

void bide_send_end(Send *send) {
    Batch *batch = send->batch;
    add(&batch->yielded, -1);
    if (load_acquire(&send->is_done)) return;
    lock(&batch->lock);
    if (!load_relaxed(&send->is_done)) batch_submit(batch);
    unlock(&batch->lock);
}
