// The runtime's types, its entry points (`bide_*`), and what its files share (`static`).

#pragma once

#include <signal.h>
#include <stddef.h>

#include "sync.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define BIDE_SANITIZED
#endif
#endif

// In a library the process, with its signals and its end, is the host's.
#ifdef BIDE_LIBRARY
enum { IS_LIBRARY = true };
#else
enum { IS_LIBRARY = false };
#endif

#ifdef BIDE_TESTING
enum { IS_TESTING = true };
#else
enum { IS_TESTING = false };
#endif

#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

typedef struct Frame Frame;
typedef struct Group Group;
typedef struct Handle Handle;
typedef struct Task Task;
typedef struct Worker Worker;

// Frames. std/core/frame.bide mirrors `Frame`, `State` and the bits; `bide_check_layout` compares.

typedef enum {
    FREE,      // an unused slot of a page
    NEW,       // created, and in no list
    RUNNING,   // or about to go on once the frames that it handed over to have had their turn
    READY,     // in its task's ready list
    PARKED,    // in a wait queue or a timer slot
    JOINING,   // waiting for the end of `prev`
    SUSPENDED, // at a `suspend`
    RETURNED,  // ended, with its result at `value`
    CANCELLED, // ended, with nothing to collect
    FAILED,    // ended, with its exit over `resume` and `context`
} State;

enum {
    HEAP = 1,
    KEPT = 2, // a root that ended before the other frames of its task
    LATE = 4, // cancellation arrived while the frame was waiting under a hold
    NOSUSPEND = 8,
    RECOVERING = 16,
    PANICKING = 32,
    IN_CELL = 64, // running the closure of a `Cell.update`
    TIMED = 128,  // an arm of a `select` that has a time limit, or lies within one
};

// A joiner word is ENDED, or else flags with NOBODY, DETACHED, the waiting frame or a group's link.
enum {
    ENDED = 0,   // zero, so that an untouched slot reads as ended
    PINNED = 1,  // a cancellation message names the frame, whose end may not be published yet
    AWAITED = 2, // `bide_run` goes on until the frame has ended
    GROUPED = 4, // the rest of the word is a link of group.c
    JOINER_FLAGS = 7,
    NOBODY = 8,
    DETACHED = 16,
};

struct Frame {
    Frame *next, *prev;
    void *resume, *context;
    char *limit;
    Task *task;
    _Atomic uintptr_t joiner;
    Handle *handle; // or, with the low bit set, the values of its `Local`s; see suspend.c
    uint32_t hold;
    uint8_t state;
    uint8_t bits;
    _Atomic uint8_t cancel;
    _Atomic uint8_t pause;
    int64_t value; // until the end: a timer's deadline
};

// An inbox is IDLE, or a stack of frames and tagged messages that ends in ACTIVE.
enum { IDLE = 0, ACTIVE = 1, MESSAGE = 2 };

// How many ready waits a turn may have. std/core/wait.bide mirrors this.
enum { BUDGET = 256 };

// Lies just before its root frame.
struct Task {
    _Atomic uintptr_t inbox;
    Frame *ready;
    uint32_t frames; // heap frames that have not ended
    int16_t budget;  // ready waits left before a forced yield
    bool gives_way;  // it has yielded in this turn
    _Atomic uint8_t half_released;
};

// Asks the task of a pinned frame to cancel it.
typedef struct Message {
    uintptr_t next;
    Frame *frame;
} Message;

static inline Frame *root_of(Task *task) { return (Frame *)(task + 1); }

// Acquires, so that the outcome can be read.
static inline bool has_ended(Frame *frame) { return load_acquire(&frame->joiner) == ENDED; }

// Whether a joiner word names a waiting frame.
static inline bool has_joiner(uintptr_t word) { return !(word & GROUPED) && (word & ~JOINER_FLAGS) > DETACHED; }

// A list is circular and doubly linked, and is named by a pointer to its first frame. Most hold one or none.

static inline void list_append(Frame **list, Frame *frame) {
    Frame *first = *list;
    if (likely(!first)) {
        *list = frame->next = frame->prev = frame;
        return;
    }
    Frame *last = first->prev;
    frame->next = first;
    frame->prev = last;
    last->next = first->prev = frame;
}

static inline void list_remove(Frame **list, Frame *frame) {
    Frame *next = frame->next, *prev = frame->prev;
    if (likely(next == frame)) {
        *list = NULL;
        return;
    }
    prev->next = next;
    next->prev = prev;
    if (*list == frame) *list = next;
}

static inline Frame *list_pop(Frame **list) {
    Frame *first = *list;
    if (first) list_remove(list, first);
    return first;
}

enum { READING, WRITING };

// What the reactor knows of a descriptor. std/core/reactor.bide mirrors this.
typedef struct Source {
    Lock lock;
    _Atomic uint32_t unusual; // a hang-up or urgent data has come: a short read may have left more
    struct {
        _Atomic int64_t edges; // written under the lock
        Frame *waiters;
    } sides[2];
    struct Source *next_free;
} Source;

// Workers.

// A tick of the timers is 16.384 µs. In a test it is 1 ns, so that the virtual clock stops at a deadline exactly.
#ifdef BIDE_TESTING
enum { TICK_SHIFT = 0, WHEEL_LEVELS = 11 };
#else
enum { TICK_SHIFT = 14, WHEEL_LEVELS = 9 };
#endif

enum { WHEEL_SLOTS = 64, SIZE_CLASSES = 224, SLAB_CLASSES = 8 };

// A double-ended queue whose capacity is zero or a power of two.
typedef struct {
    Task **slots;
    size_t capacity;
    _Atomic size_t front, back; // thieves read them as hints
} Ring;

// queue.c draws this. Thieves touch only the lock and the rings.
typedef struct {
    Lock lock;
    Ring events, line;
    size_t slice_start;
    size_t slice_front;  // where the line's front has been since `slice_began`
    int64_t slice_began;
    int64_t batch_began; // when the events were gathered; zero once a tick has seen them all run
    int64_t line_until;  // No more are gathered before then, unless the line's front has reached `round_end`.
    size_t round_end;
} Queue;

typedef struct {
    Lock lock;
    _Atomic int64_t due; // nothing expires before this time; read without the lock, as a hint
    uint64_t tick;       // every earlier tick has expired
    uint64_t occupied[WHEEL_LEVELS];
    Frame *slots[WHEEL_LEVELS][WHEEL_SLOTS];
} Wheel;

// A worker's supply of heap frames of one size.
typedef struct {
    Frame *free;
    char *unused; // the rest of the newest page
    uint32_t free_count, unused_count;
} Bin;

enum { PAGE_BYTES = 64 << 10 };

// The header of a page of heap frames. Its slots follow it.
typedef struct Page {
    // These are fixed while the page is published.
    _Alignas(64) struct Chunk *chunk;
    Worker *home;
    size_t slot_size;
    uint32_t bin, slot_count;
    // The mutex of pages.c guards these.
    Frame *settled; // free slots that no worker or batch holds
    uint32_t settled_count;
    struct Page *next, **link; // among the pages of its bin that have such slots; `link` is what points to this one
} Page;

// Roots have bins of their own, the odd ones, because their frame does not start its slot.
static inline size_t prefix_of(unsigned bin) { return bin % 2 * sizeof(Task); }

typedef enum {
    BUSY,     // running tasks, looking for some, or waiting as the poller
    WATCHING, // idle, and looking at the busy now and then
    ASLEEP,
} Role;

typedef struct Nesting {
    Frame *caller;
    struct Nesting *outer;
} Nesting;

// Other threads touch only `queue`, `wheel`, the atomics, `older`, `role`, `alarm` and `wakes_at`.
struct Worker {
    Frame *current;
    Task *task;          // the task being run; null between turns and once its last frame has ended
    Frame *next;         // runs as soon as `current` waits or ends; `current` itself, to go `blocking`
    Nesting *nesting;    // the frames that are running others on the native stack
    Frame *callers;      // the run-next stack: frames that switched out to hand over
    char *nest_limit;    // below this, handing over switches out instead of nesting
    char *stack_limit;   // below this, the native stack is low
    char *stack_end;     // the lowest address of the native stack
    uint32_t unyielding; // `nosuspend` calls in progress
    int32_t until_tick, tick_interval; // in turns
    bool is_outside; // not of the pool: it runs no tasks, and injects those that it wakes
    bool has_answered; // a host's call, since it last ran out of tasks
    bool has_stolen;   // since it last became busy
    int64_t io_polled_at, rescues_at;
    int64_t joined_at, settled_at, credit, costs; // its account; see steal.c
    _Atomic intptr_t frames_made, frames_ended; // heap frames; each only grows
    struct Slab *slabs[SLAB_CLASSES];
    _Atomic int64_t ticked_at;
    _Atomic int64_t waited_at; // its last ready wait, noted only while the process is ending
    Queue queue;
    Worker *older;
    Role role;
    Alarm alarm;
    int64_t wakes_at; // the end of its last doze
    _Atomic pthread_t thread; // zero until it has started
    void *signal_stack;
    void (*run)(Worker *worker); // the body of its thread
    cpu_set_t cores;             // where its thread may run once it has started; empty to leave that alone
    Task outside_task; // with `outside`, what is current while no frame of the program is
    Frame outside;
    int64_t reclaim_at;       // when it next gives memory back, or zero if it knows of none
    intptr_t ended_at_return; // `frames_ended` when it last returned its free slots
    Wheel wheel;
    Bin bins[2 * SIZE_CLASSES];
};

static _Thread_local Worker *this_worker;

// The newest worker. Released when one is added, so that a reader finds it initialised.
static _Atomic(Worker *) workers;

// How many frames are marked AWAITED and have not ended.
static _Atomic intptr_t awaited_frames;

// How many tasks were made by threads outside the pool, whose workers are not listed.
static _Atomic intptr_t tasks_made_outside;

// Set while there is one thread: by the first `spawn`, or at the start of a program that has a callback.
static bool has_spawned;

// Whether C may run a callback on a thread of its own. That could wake any frame, so there is never a deadlock.
static bool expects_callbacks;

// From generated code.
int bide_program(void);
void bide_enter(Frame *frame);
void bide_enter_each(Frame *first);

// aligned.c
const char *bide_aligned_copy(const char *items, size_t size);
void bide_free_aligned_copies(const char *items);

// arenas.c
static void review_huge_pages(size_t coming);
static bool heap_has_unpurged(void);
static bool heap_has_own_pages(void);
static bool heap_disown_pages(int64_t deadline);
static bool heap_purge(int64_t deadline);

// backlog.c
static bool has_backlog(int descriptor);
static bool backlog_is_full(int descriptor);
static void backlog_add(int descriptor, const char *text, size_t length);
static bool backlog_wait(int descriptor, size_t most, int64_t until);
static bool backlog_wait_for_room(int descriptor);

// blocking.c
void bide_blocking_begin(Frame *frame);
static void blocking_submit(Frame *frame);

// cancel.c
bool bide_cancel(Frame *frame);
static bool pin(Frame *frame, uintptr_t flags);
static void send_cancellation(Frame *frame);
static void handle_messages(Worker *worker, uintptr_t messages);

// chunks.c
static Page *page_take(size_t size);
static void page_publish(Page *page);
static void page_release(Page *page);
static void visit_slots(void (*visit)(Frame *frame, size_t size, void *data), void *data);

// cores.c
static void read_thread_setting(void);
static bool wants_only_one_thread(void);
static int thread_limit(void);

// dump.c
void bide_report_deadlock(void);
static void catch_quit(void);

// frame.c
extern _Atomic int64_t bide_local_keys; // Counts the calls of `Local.new`.
Frame *bide_frame_new(size_t size);
Frame *bide_task_new(size_t size);
void bide_frame_end(Frame *frame);
void bide_frame_free(Frame *frame);
bool bide_join(Frame *frame, Frame *joiner);
bool bide_unjoin(Frame *frame, Frame *joiner);
void bide_detach(Frame *frame);
void bide_error_collected(Frame *frame);
Frame *bide_next_uncollected(void);
Frame *bide_next_orphan(void);
void bide_check_layout(const Frame *probe, size_t frame_size, const Task *task_probe);
static void publish_end(Worker *worker, Frame *frame);

// group.c
Group *bide_group_new(bool is_void);
bool bide_group_add(Group *group, Frame *frame);
int64_t bide_group_take(Group *group, int64_t most, Frame **kept);
Frame *bide_group_cancel(Group *group);
void bide_scope_cancel(Group *group);
static void child_ended(void *link);

// host.h has the entry points of host.c and mailbox.c, which only a library holds.

// guests.c
static Worker *guest_enter(void);
static void guest_leave(Worker *outer);
static void bound_guest_stack(void);
void bide_expect_callbacks(void);
bool bide_callback_enter(void);
void bide_callback_leave(void);

// leaks.c
bool bide_report_leaks(const char *globals, size_t size);
static void *track(void *block, size_t size);
static void *untrack(void *memory);

// main.c
int64_t bide_arg_count(void);
const char *bide_arg(int64_t index);
uint64_t bide_random_seed(void);
uint64_t bide_random(void);
static inline uint64_t random_step(uint64_t *state);
_Noreturn void bide_exit(int32_t status);

// memory.c
void *bide_alloc(size_t size);
void *bide_realloc(void *memory, size_t size);
void bide_free(void *memory);
static void *untracked_alloc(size_t size);
static void untracked_free(void *memory);
static void trim_heap(void);
static _Noreturn void out_of_memory(void);

// output.c
void bide_print(const char *text, size_t length);
void bide_eprint(const char *text, size_t length);
void bide_flush(void);
_Noreturn void bide_stop(const char *text, size_t length);
_Noreturn void bide_panic(const char *message, size_t length, const char *site);
static void output_start(void);
static void output_seize(int status);
static void output_seize_at_once(int status);
static int output_final_status(void);
static bool output_interrupt(void);
static void output_note_outcome(int descriptor, int error);
static void output_push(void);
static void output_tick(int64_t now);
static bool output_is_pending(void);
static bool output_is_overdue(int64_t now);
static int write_all(int descriptor, const char *text, size_t length);
__attribute__((format(printf, 1, 2))) static void report(const char *format, ...);
#define STOP(literal) bide_stop(literal, sizeof literal - 1)

// pages.c
static inline Frame *slot_take(Worker *worker, size_t size, bool is_root);
static inline void slot_give(Worker *worker, Frame *frame);
static inline Worker *home_of(Task *task);
static bool slots_are_unsettled(void);
static bool may_have_slots(Worker *worker);
static void return_slots(Worker *worker);
static bool settle_slots(int64_t deadline);

// pool.c
void bide_outside_hold(void);
void bide_outside_release(void);
static void pool_init(Worker *first);
static inline Worker *pool_first(void);
static void pool_start(void);
static bool pool_find_work(Worker *worker);
static bool pool_tick(Worker *worker, int64_t now);
static bool pool_offer_to_leave(Worker *worker);
static void pool_rouse_all(void);
static void pool_inject(Task *task);
static void pool_look_again(void);
static void pool_recall_first(void);
static void pool_settle(void);

// queue.c
static inline bool queue_is_empty(Queue *queue);
static inline void queue_push(Queue *queue, Task *task, bool is_event);
static inline void queue_end_slice(Queue *queue);
static inline Task *queue_rotate(Queue *queue, Task *unfinished);
static inline bool queue_rotate_alone(Queue *queue, Task **task);
static bool queue_slice_is_over(Queue *queue, int64_t now);
static bool queue_wants_events(Queue *queue, int64_t now);
static void queue_note_batch(Queue *queue, int64_t now);
static void queue_trim(Queue *queue);
static size_t queue_take(Queue *to, Queue *from, Ring *ring, size_t most, bool as_events);
static void queue_take_all(Queue *to, Queue *from, Ring *ring, bool as_events);

// reactor.c
Source *bide_source_new(void);
void bide_source_free(Source *source);
int64_t bide_source_watch(Source *source, int32_t descriptor);
void bide_source_wake(Source *source);
void bide_count_io_waiter(int64_t change);
int64_t bide_io_waiters(void);
static bool reactor_in_use(void);
static bool reactor_has_waiters(void);
static void reactor_poll(int64_t timeout_ns);
static void reactor_interrupt(void);

// reclaim.c
static inline int64_t reclaim_memory(Worker *worker, int64_t now);
static inline void reclaim_in_pool(void);

// ring.c
static inline size_t ring_length(Ring *ring);
static inline bool ring_is_empty(Ring *ring);
static inline bool ring_is_full(Ring *ring);
static bool ring_is_oversized(Ring *ring);
static size_t ring_count_before(Ring *ring, size_t position);
static void ring_resize(Ring *ring, size_t capacity);
static inline void ring_push(Ring *ring, Task *task);
static inline void ring_push_into_room(Ring *ring, Task *task);
static inline Task *ring_pop_oldest(Ring *ring);
static inline Task *ring_pop_newest(Ring *ring);
static inline Task *ring_rotate(Ring *ring, Task *newest);

// scheduler.c
bool bide_run(void);
Frame *bide_next_frame(void);
bool bide_hand_over(Frame *frame);
void bide_run_nested(Frame *frame);
Frame *bide_running_frame(void);
Frame *bide_now_begin(void *saved);
void bide_now_end(void *saved);
int64_t bide_deadline_of(Frame *frame);
bool bide_should_yield(Frame *frame);
bool bide_yield_is_private(void);
static void run_for_ever(Worker *worker);
static Worker *worker_new(void);
static void worker_enlist(Worker *worker);

// shutdown.c
void bide_start_main(Frame *frame);
bool bide_cancel_remaining(void);

// signals.c
enum { SIGNAL_STATUS = 128 }; // A shell adds this to the number of the signal that ended a process.
extern _Atomic int32_t bide_ending_status; // Zero, until the process is asked to end with this status.
Source *bide_take_interrupts(void);
int64_t bide_count_interrupt_waiter(int64_t change);
bool bide_answer_interrupt(int64_t answered_before);
static void signals_start(void);
static void signals_set_main(Frame *main);
static inline void deliver_signals(void);
static bool signal_is_pending(void);
static bool signal_is_awaited(void);
static bool begin_ending(int status);
static int ending_status(void);
static void end_without_cleanup(int status);

// slab.c
void *bide_slab_enter(Frame *frame, void *context, size_t size);
void *bide_slab_leave(Frame *frame, void *slab_context);

// solo.c
static void share(void);
static bool solo_is_possible(void);
static void share(void);
static void solo_grant(void);
static void solo_revoke(void);

// stack.c
static stack_t find_stack(void);
static void bound_stack(Worker *worker, char *stack_end);
bool bide_stack_low(void);
bool bide_may_nest(void);
void bide_on_fresh_stack(void (*run)(void *argument), void *argument);
static void main_thread_start(Worker *worker);
static bool thread_start(Worker *worker, void (*run)(Worker *worker));
static bool start_deaf_thread(size_t size, void *(*run)(void *), void *data);

// steal.c, whose other functions are in pool.h
void bide_spin_for_permit(_Atomic int64_t *free);
static void charge_for_waiting(int64_t ns);
static void charge_for_locks(int count, int64_t ns);

// suspend.c
void bide_suspend_begin(Frame *frame);
bool bide_suspend_commit(Frame *frame);
void bide_suspend_finish(Frame *frame);
int32_t bide_claim(Frame *frame, bool may_run);
Handle *bide_handle_of(Frame *frame);
int32_t bide_handle_claim(Handle *handle, bool may_run, Frame **frame);
void bide_handle_release(Handle *handle);
static void handle_disconnect(Handle *handle);

// The files that include system.h. Their entry points are declared where they are used: in std.io, std.fs and std.net.
typedef struct {
    Lock lock;
    void *streams[3];
} StandardStreams;
extern StandardStreams bide_standard_streams;
int64_t bide_medium_of(int32_t descriptor);
int64_t bide_write(int32_t descriptor, int64_t medium, const char *from, size_t length);
static void reserve_standard_descriptors(void);

// testing.c, interleaving.c and faults.c, which only a test holds.
#ifdef BIDE_TESTING
int64_t bide_test_index(void);
void bide_test_lost_an_error(void);
void bide_test_interleave(void);
void bide_test_wait(void);
void bide_test_count_child(int64_t change);
uint64_t bide_test_random(void);
bool bide_test_has_faults(void);
int64_t bide_test_delay(void);
int64_t bide_test_portion(int32_t descriptor, int64_t length, bool is_write);
static void testing_start(void);
static int testing_finish(int status);
static void testing_watch(Frame *root);
static bool is_simulated(void);
static int64_t virtual_time(void);
static int64_t virtual_clock(void);
static void note_io(void);
static void simulate_wait(int64_t due, bool wants_io);
static void simulate_socket(int descriptor);
static int64_t simulate_delivery(int descriptor, int64_t moved);
static bool put_quit_off(void);
static void dump_paused(void);
static void simulate_block(void);
static bool simulate_turn(Worker *worker, Task *unfinished);
#else
#define testing_start() ((void)0)
#define testing_finish(status) (status)
#define testing_watch(root) ((void)0)
#define is_simulated() false
#define virtual_time() 0
#define virtual_clock() 0
#define note_io() ((void)0)
#define simulate_wait(due, wants_io) ((void)0)
#define simulate_socket(descriptor) ((void)0)
#define simulate_delivery(descriptor, moved) (moved)
#define put_quit_off() false
#define dump_paused() ((void)0)
#define simulate_block() ((void)0)
#define simulate_turn(worker, unfinished) false
#endif

// timer.c
int64_t bide_clock(void);
static int64_t real_clock(void);
static int64_t coarse_clock(void);
void bide_timer_start(Frame *frame, int64_t deadline);
void bide_timer_cancel(Frame *frame);
static void expire_timers(int64_t now);
static int64_t earliest_timer_hint(void);
static int64_t next_timer_due(void);

// trace.c
typedef struct Trace Trace;
uintptr_t bide_error_passed(uintptr_t tag, const char *line);
static void trace_running(const char *heading);

// wake.c
void bide_task_queue(Frame *root);
void bide_task_start(Frame *root);
void bide_enqueue(Frame *frame);
void bide_dequeue(Frame *frame);
void bide_park(Frame **queue, Frame *frame, bool first);
void bide_unpark(Frame **queue);
static void unpark_for_event(Frame **queue);
bool bide_withdraw(Frame **queue, Frame *frame);
static inline void wake(Frame *frame, bool is_event);
static void post(Task *task, uintptr_t item);
static uintptr_t drain_inbox(Task *task);
