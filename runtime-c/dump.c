// Lists every live frame with its trace, at a deadlock and on SIGQUIT.
//
// Heap frames are found in their pages. Nothing lists the frames that lie inside others, so their memory is searched
// for headers: one that names the same task, has not ended and holds a known continuation is taken to be one.

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "bide.h"

enum { MOST_DEADLOCKED = 100, PARKING_ATTEMPTS = 1400 };

static struct {
    size_t count, most;
    _Atomic int arrived, turn; // of the threads that SIGQUIT has stopped
} dump;

static void dump_within(Task *task, char *start, char *end);

static const char *heading_of(const char *doing) {
    static char heading[80];
    snprintf(heading, sizeof heading, "frame %zu %s", dump.count + 1, doing);
    return heading;
}

static bool is_on_a_worker(Frame *frame) {
    for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
        if (worker->task == frame->task && worker->current == frame) return true;
        for (Nesting *nesting = worker->nesting; nesting; nesting = nesting->outer) {
            if (nesting->caller == frame) return true;
        }
    }
    return false;
}

COLD static void dump_frame(Frame *frame) {
    static const char *const doings[] = {
        [NEW] = "has not started", [RUNNING] = "is running", [READY] = "is ready",
        [PARKED] = "waits", [JOINING] = "awaits a frame", [SUSPENDED] = "is suspended",
    };
    if (frame->state == FREE || frame->state > SUSPENDED) return;
    const char *heading = heading_of(doings[frame->state]);
    if (dump.count >= dump.most) {
        dump.count++;
    } else if (frame->state == READY && !find_continuation(frame->resume)) {
        report("%s\n", heading_of(doings[NEW]));
        dump.count++;
    } else if (!is_on_a_worker(frame)) {
        dump.count += trace_waiting(frame, heading);
    }
    for (char *limit = frame->limit; limit && (uint8_t)*limit < OVERSIZE;) {
        char *start = limit - room_in(*limit);
        dump_within(frame->task, start, limit);
        limit = ((Slab *)start - 1)->limit;
    }
}

COLD static void dump_within(Task *task, char *start, char *end) {
    for (; start + sizeof(Frame) <= end; start += 8) {
        Frame *frame = (Frame *)start;
        if (frame->task == task && !has_ended(frame) && !(frame->bits & HEAP) && find_continuation(frame->resume)) {
            dump_frame(frame);
        }
    }
}

COLD static void dump_slot(Frame *frame, size_t size, void *data) {
    (void)data;
    if (has_ended(frame)) return;
    dump_frame(frame);
    dump_within(frame->task, (char *)(frame + 1), (char *)frame + size);
}

void bide_report_deadlock(void) {
    output_seize(PANIC_STATUS); // so that a search which loses its way still ends as a panic
    report("panic: deadlock: every frame is waiting, and nothing can wake one\n");
    dump.most = MOST_DEADLOCKED;
    visit_slots(dump_slot, NULL);
    if (dump.count > dump.most) report("and %zu more frames\n", dump.count - dump.most);
}

static void dump_running(void) {
    trace_running(heading_of("is running"));
    dump.count++;
}

// The first thread to get the signal sends it to the other workers. Each traces itself in turn, and stays here.
static void on_quit(int number) {
    if (put_quit_off()) return;
    int place = atomic_fetch_add(&dump.arrived, 1), others = 0;
    for (unsigned attempt = 0; load_acquire(&dump.turn) != place; attempt++) back_off(attempt);
    if (place == 0) {
        for (Worker *worker = load_acquire(&workers); worker; worker = worker->older) {
            pthread_t thread = load_acquire(&worker->thread);
            others += worker != this_worker && thread && pthread_kill(thread, number) == 0;
        }
        output_seize_at_once(SIGNAL_STATUS + number);
        report("quit: these frames were alive\n");
    }
    if (this_worker && !this_worker->is_outside && this_worker->current != &this_worker->outside) dump_running();
    dump_paused();
    store_release(&dump.turn, place + 1);
    while (place != 0) pause();
    for (unsigned attempt = 0; load_acquire(&dump.turn) <= others && attempt < PARKING_ATTEMPTS; attempt++) back_off(attempt);
    dump.most = SIZE_MAX;
    visit_slots(dump_slot, NULL);
    _exit(SIGNAL_STATUS + number);
}

// `bide test` sends the signal itself, whatever its parent ignores.
static void catch_quit(void) { (IS_TESTING ? handle : handle_if_default)(SIGQUIT, on_quit); }
