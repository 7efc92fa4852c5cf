// What `bide test --io-faults` does to reads and writes. std/io/faults.bide asks before each one.
//
// A split or a delay changes no outcome. A reset or a full disk is an error, so a seed's first run only counts the chances
// for those, and `bide test` then names the chance at which a further run is to have one.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "system.h"
#include "testing.h"

enum { MOST_REFUSED_WRITES = 4, MOST_ERRORS = 3, LATER_ERROR_RARITY = 32 };

static struct {
    uint64_t rarity[FAULT_KINDS]; // one call in so many is split, or delayed
    _Atomic uint64_t draws;
    _Atomic int refusals; // how many more writes the full disk refuses
} faults;

// These numbers are apart from the scheduler's, and any thread may draw them.
static uint64_t draw_below(uint64_t bound) { return seeded_number(~testing.seed, &faults.draws) % bound; }

// Each power of two is as likely as another, since faults hide at the edges of small messages and of large ones.
static int64_t draw_up_to(int64_t most) {
    int64_t power = INT64_C(1) << draw_below(64 - __builtin_clzll(most));
    return smaller(most, power + draw_below(power));
}

static bool is_wanted(int kind) { return testing.faults >> kind & 1; }

static bool meets(int kind) { return is_wanted(kind) && draw_below(faults.rarity[kind]) == 0; }

// Up to its error, a run draws the same numbers as the one that counted the chances. A few more errors follow it.
static bool meets_error(int kind) {
    if (!is_wanted(kind)) return false;
    int64_t injected = atomic_load(&testing.injected_errors);
    if (injected) return injected < MOST_ERRORS && draw_below(LATER_ERROR_RARITY) == 0;
    return atomic_fetch_add(&testing.chances[kind], 1) + 1 == testing.error_at[kind];
}

static void faults_start(void) {
    faults.rarity[SPLIT] = 1 << draw_below(3);
    faults.rarity[DELAY] = 1 << draw_below(3);
}

bool bide_test_has_faults(void) { return testing.faults; }

int64_t bide_test_delay(void) { return meets(DELAY) ? draw_up_to(LONGEST_FAULT_DELAY_NS) : 0; }

static void note_error(const char *what) {
    atomic_fetch_add(&testing.injected_errors, 1);
    report("injected fault: %s\n", what);
}

static int socket_option(int descriptor, int option) {
    int value;
    return getsockopt(descriptor, SOL_SOCKET, option, &value, &(socklen_t){sizeof value}) ? -1 : value;
}

// Dissolving a TCP connection sends its peer a reset, and leaves the same error here. After that error a connection that
// has been reset reads as ended, which the shutdown brings about.
static void reset_connection(int descriptor) {
    if (connect(descriptor, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr))) return;
    shutdown(descriptor, SHUT_RDWR);
    note_error("a connection was reset");
}

// Gives how many of `length` bytes the next read or write may move, and perhaps resets its connection first.
int64_t bide_test_portion(int32_t descriptor, int64_t length, bool is_write) {
    struct stat status;
    if (!testing.faults || length == 0 || fstat(descriptor, &status)) return length;
    bool is_stream = S_ISSOCK(status.st_mode) && socket_option(descriptor, SO_TYPE) == SOCK_STREAM;
    if (is_stream && socket_option(descriptor, SO_PROTOCOL) == IPPROTO_TCP && meets_error(RESET)) {
        reset_connection(descriptor);
    }
    // A datagram, and a short write to a pipe, are whole or nothing.
    bool may_split = is_stream || S_ISREG(status.st_mode) || (S_ISFIFO(status.st_mode) && !is_write);
    return may_split && meets(SPLIT) ? draw_up_to(length) : length;
}

// Gives how much of a write there is room for, or -1. The disk fills in the middle of one, and refuses the next few.
static ssize_t room_on_disk(int descriptor, size_t length) {
    struct stat status;
    if (!is_wanted(FULL) || descriptor <= STDERR_FILENO || length == 0) return length;
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode)) return length;
    if (atomic_load(&faults.refusals) <= 0) {
        if (!meets_error(FULL)) return length;
        note_error("the disk is full");
        atomic_store(&faults.refusals, 1 + draw_below(MOST_REFUSED_WRITES));
        size_t room = draw_below(length);
        if (room) return room;
    }
    atomic_fetch_sub(&faults.refusals, 1);
    errno = ENOSPC;
    return -1;
}

// These take the place of the C library's own, so that a library such as SQLite finds the disk full too.
#pragma GCC visibility push(default)

ssize_t write(int descriptor, const void *from, size_t length) {
    ssize_t room = room_on_disk(descriptor, length);
    return room < 0 ? -1 : syscall(SYS_write, descriptor, from, room);
}

ssize_t pwrite(int descriptor, const void *from, size_t length, off_t offset) {
    ssize_t room = room_on_disk(descriptor, length);
    return room < 0 ? -1 : syscall(SYS_pwrite64, descriptor, from, room, offset);
}

ssize_t pwrite64(int descriptor, const void *from, size_t length, off_t offset) __attribute__((alias("pwrite")));

#pragma GCC visibility pop
