// Makes as many calls as its argument says, while another thread cancels and releases them as they end.
// Prints how many bytes the process grew by after the first fifth.

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "support.h"

enum { WINDOW = 256 };

typedef struct {
    _Atomic int completed, destroyed;
    _Atomic(bide_task *) task;
} Slot;

static Slot slots[WINDOW];
static _Atomic long outcomes[3];
static long calls;
static Data argument, doubled;

static void complete(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    Slot *slot = user;
    CHECK(slot->completed++ == slot->destroyed);
    CHECK(outcome == BIDE_CANCELLED || (size == doubled.size && !memcmp(data, doubled.bytes, size)));
    outcomes[outcome]++;
}

static void destroy(void *user) {
    Slot *slot = user;
    int completed = slot->completed;
    CHECK(++slot->destroyed == completed);
}

static void *cancel_all(void *unused) {
    for (long call = 0; call < calls; call++) {
        bide_task *task;
        while (!(task = atomic_exchange(&slots[call % WINDOW].task, NULL))) sched_yield();
        if (call % 8) bide_task_cancel(task);
        bide_task_release(task);
    }
    return unused;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    calls = atol(arguments[1]);
    argument = encode("s", "more than fifteen bytes;");
    doubled = encode("s", "more than fifteen bytes;more than fifteen bytes;");
    pthread_t canceller;
    pthread_create(&canceller, NULL, cancel_all, NULL);
    long warm = 0;
    for (long call = 0; call < calls + WINDOW; call++) {
        Slot *slot = &slots[call % WINDOW];
        while (slot->destroyed != call / WINDOW || slot->task) sched_yield();
        if (call == calls / 5) warm = resident_bytes();
        if (call >= calls) continue;
        slot->task = bide_task_create(&svc_race, &(bide_closure){argument.bytes, argument.size, complete, slot, destroy});
        if (call % 8 == 1) sched_yield();
    }
    long grown = resident_bytes() - warm;
    pthread_join(canceller, NULL);
    CHECK(outcomes[BIDE_VALUE] > 0 && outcomes[BIDE_CANCELLED] > 0);
    CHECK(outcomes[BIDE_VALUE] + outcomes[BIDE_CANCELLED] == calls);
    printf("%ld\n", grown);
}
