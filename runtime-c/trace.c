// Traces: the chain of Bide calls of a running frame, of a waiting one, and of an error on its way up.
//
// The native stack is read with libbacktrace, which is told of the user's functions only. Where that shows a call of
// a fragment, the callers are in contexts, each of which starts with its caller's continuation. The compiler's table
// says where in the source that is, and how far back its context lies.

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backtrace.h"
#include "bide.h"

enum {
    MOST_LINES = 64,
    LINE_BYTES = 1024,
    RECENT_ROWS = 256,
    TRAILS = 1 << 14, // the ways up that errors may take, in all
    TRAIL_PROBES = 16,
};

// These three mirror middle/flow/src/finish/trace.rs.
enum { ROOT_MARK = 1 };
enum { TO_CALLER, TO_NOTHING, TO_EARLIER_SLAB, TO_NATIVE_STACK };

typedef struct {
    void *code;
    size_t text;
    uint32_t distance, link;
} Continuation;

// The table of each unit of the program, and then NULL.
extern const Continuation *const bide_continuations[];

// One trace as it is written. Its heading comes out with its first line, and a run of equal lines only once.
struct Trace {
    const char *heading;
    size_t lines, repeats;
    char last[LINE_BYTES];
    Frame *frame;
    char *context;
    Nesting *nesting;
};

static const Continuation *find_continuation(void *code) {
    static const Continuation *recent[RECENT_ROWS];
    const Continuation **row = &recent[(uintptr_t)code / 16 % RECENT_ROWS];
    if (*row && (*row)->code == code) return *row;
    for (const Continuation *const *table = bide_continuations; *table; table++) {
        for (const Continuation *next = *table; next->code; next++) {
            if (next->code == code) return *row = next;
        }
    }
    return NULL;
}

static void end_repeats(Trace *trace) {
    if (trace->repeats) report("  … and %zu more of the same\n", trace->repeats);
    trace->repeats = 0;
}

static bool is_full(Trace *trace) { return trace->lines > MOST_LINES; }

static void add_line(Trace *trace, const char *line, size_t length) {
    length = smaller(length, LINE_BYTES - 1);
    if (is_full(trace)) return;
    if (!strncmp(trace->last, line, length) && !trace->last[length]) {
        trace->repeats++;
        return;
    }
    end_repeats(trace);
    if (trace->heading) report("%s\n", trace->heading);
    trace->heading = NULL;
    *(char *)mempcpy(trace->last, line, length) = 0;
    report("%s\n", ++trace->lines > MOST_LINES ? "  … and more" : trace->last);
}

// Follows continuations from one that is to be given `context`. If they lead to a call under `nosuspend`, gives what
// that saved.
static SavedByNow *add_contexts(Trace *trace, void *code, char *context) {
    for (const Continuation *row; !is_full(trace) && (row = find_continuation(code)); code = *(void **)context) {
        if (row->link == TO_NATIVE_STACK) return (SavedByNow *)(context - SAVED_BELOW_CONTEXT);
        for (const char *line = (const char *)row + row->text, *end; (end = strchr(line, '\n')); line = end + 1) {
            add_line(trace, line, end - line);
        }
        if (row->link == TO_NOTHING || !context) break;
        context = row->link == TO_EARLIER_SLAB ? ((Slab *)context - 1)->context : context - row->distance;
    }
    return NULL;
}

// Says whether it wrote anything.
COLD static bool trace_waiting(Frame *frame, const char *heading) {
    Trace trace = {.heading = heading};
    add_contexts(&trace, frame->resume, frame->context);
    end_repeats(&trace);
    return trace.lines != 0;
}

// Those of other tasks may move on meanwhile. The table vouches for each step, and a fault ends the process as planned.
static void add_awaiters(Trace *trace) {
    for (Frame *frame = trace->frame; !is_full(trace);) {
        uintptr_t word = load_acquire(&frame->joiner);
        if (!has_joiner(word) || (frame = (Frame *)(word & ~JOINER_FLAGS)) == trace->frame) return;
        size_t before = trace->lines;
        add_contexts(trace, frame->resume, frame->context);
        if (trace->lines == before && frame->state != JOINING) return;
    }
}

// At a native call of a fragment. False if the native stack beyond it has nothing to add.
static bool add_fragment_callers(Trace *trace) {
    bool has_callers = trace->context && !((uintptr_t)trace->context & ROOT_MARK);
    SavedByNow *saved = has_callers ? add_contexts(trace, *(void **)trace->context, trace->context) : NULL;
    if (saved) {
        trace->context = saved->context;
    } else if (trace->nesting) {
        trace->frame = trace->nesting->caller;
        trace->context = trace->frame->context;
        trace->nesting = trace->nesting->outer;
    } else {
        add_awaiters(trace);
        return false;
    }
    return true;
}

static int on_native_call(void *data, uintptr_t address, const char *file, int number, const char *function) {
    (void)address;
    Trace *trace = data;
    if (!file || !function || number <= 0) return 0;
    if (!strcmp(function, "<fragments>")) return !add_fragment_callers(trace);
    const char *extension = strrchr(file, '.');
    if (extension && strchr("chS", extension[1]) && strlen(extension) == 2) return 0; // the runtime, or the C library
    if (!strncmp(function, "std::", 5)) return 0; // the library, which has lines only under -g
    // The folder of the build is a dot, or under -g a path that ends in one.
    const char *folder_end = file[0] == '/' ? strstr(file, "/./") : NULL;
    if (folder_end) file = folder_end + 1;
    char line[LINE_BYTES];
    add_line(trace, line, snprintf(line, sizeof line, "  in %s at %s:%d", function, file + (strncmp(file, "./", 2) ? 0 : 2), number));
    return is_full(trace);
}

static void on_no_information(void *data, const char *message, int error) { (void)data, (void)message, (void)error; }

// Of this thread. Only one thread at a time may call it. The heading comes out even if no line does.
COLD static void trace_running(const char *heading) {
    static struct backtrace_state *state;
    Worker *worker = this_worker;
    // A host's files are not ours to read.
    if (IS_LIBRARY || !worker) return;
    if (!state) state = backtrace_create_state("/proc/self/exe", false, on_no_information, NULL);
    Trace trace = {.heading = heading, .frame = worker->current, .context = worker->current->context, .nesting = worker->nesting};
    if (state) backtrace_full(state, 0, on_native_call, on_no_information, &trace);
    if (trace.heading) report("%s\n", heading);
    end_repeats(&trace);
}

// Errors. A record is static and has no owner, so a longer trace is another record, shared by all that take that way.

// std/core/error.bide mirrors this.
typedef struct Record {
    uint64_t thrown[6];
    const struct Record *earlier;
    const char *line;
    int64_t length;
} Record;

// Gives the tag of the same exit, with one more line in its trace if there is room.
uintptr_t bide_error_passed(uintptr_t tag, const char *line) {
    static _Atomic(Record *) trails[TRAILS];
    const Record *earlier = (Record *)(tag & -8);
    if (!earlier || earlier->line == line || earlier->length == MOST_LINES) return tag;
    size_t hash = ((uintptr_t)earlier * 31 + (uintptr_t)line) * 0x9E3779B97F4A7C15 >> 32;
    for (size_t probe = 0; probe < TRAIL_PROBES; probe++) {
        _Atomic(Record *) *slot = &trails[(hash + probe) % TRAILS];
        Record *record = load_acquire(slot);
        if (!record) {
            Record *made = untracked_alloc(sizeof *made);
            *made = *earlier;
            made->earlier = earlier, made->line = line, made->length++;
            if (replace(slot, &record, made)) {
                record = made;
            } else {
                untracked_free(made);
            }
        }
        if (record->earlier == earlier && record->line == line) return (uintptr_t)record | (tag & 7);
    }
    return tag;
}
