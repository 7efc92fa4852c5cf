// Drives the objects, callbacks, tasks and typed errors of native.bide. With a number, it races that many calls instead,
// and prints how much the process grew.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "support.h"

#define MS INT64_C(1000000)
#define N(number) ((int64_t)(number))
#define HOUR (3600000 * MS)

static int64_t word_of(Data data, size_t offset) {
    int64_t word;
    memcpy(&word, data.bytes + offset, 8);
    return word;
}

static int64_t new_session(bool slow_drop) { return word_of(value_of(&svc_Session_new, encode("1", slow_drop)), 0); }

static void close_session(int64_t session) { value_of(&svc_Session, encode("8", session)); }

static Call *cancelled(Call *call) {
    bide_task_cancel(call->task);
    return call;
}

static void objects_take_turns(void) {
    int64_t session = new_session(true), other = new_session(false);
    Call *pushes[20];
    for (int n = 0; n < 20; n++) pushes[n] = start(&svc_Session_push, encode("888", session, N(n), n % 3 * MS));
    Call *peek = start(&svc_Session_peek, encode("88", session, N(0)));
    Call *closing = start(&svc_Session, encode("8", session));
    CHECK(fails(&svc_Session_count, encode("8", session), "the object is closed"));
    finish(cancelled(closing), BIDE_VALUE);
    CHECK(number_of(&svc_live) == 1);
    Data log = finish(peek, BIDE_VALUE);
    for (int n = 0; n < 20; n++) CHECK(word_of(finish(pushes[n], BIDE_VALUE), 0) == n + 1 && word_of(log, 8 + 8 * n) == n);
    CHECK(fails(&svc_Session, encode("8", session), "the object is closed"));

    Call *slow = start(&svc_Session_peek, encode("88", other, HOUR));
    CHECK(gives(&svc_Session_count, encode("8", other), encode("8", N(0))));
    Call *waiting = start(&svc_Session_push, encode("888", other, N(1), N(0)));
    Call *behind = start(&svc_Session_peek, encode("88", other, N(0)));
    CHECK(fails(&svc_Session_count, encode("8", other), "the object is in use by another call"));
    finish(cancelled(waiting), BIDE_CANCELLED);
    CHECK(same(finish(behind, BIDE_VALUE), encode("8", N(0))));
    Call *finishing = cancelled(start(&svc_Session_finish, encode("8", other)));
    finish(cancelled(slow), BIDE_CANCELLED);
    finish(finishing, BIDE_VALUE);
    CHECK(number_of(&svc_live) == 0);
}

static void handles_are_checked(void) {
    int64_t session = new_session(false), counter = word_of(value_of(&svc_Counter_new, encode("8", N(5))), 0);
    CHECK(fails(&svc_Session_count, encode("8", counter), "the object has another type"));
    CHECK(fails(&svc_Session_count, encode("8", N(1) << 40), "the object is closed"));
    CHECK(fails(&svc_Session_absorb, encode("88", session, session), "an object that the call changes is given twice"));

    Data copy = value_of(&svc_Counter_upward, encode("88", counter, N(2)));
    CHECK(gives(&svc_Counter_add, encode("88", counter, N(2)), encode("8", N(7))));
    value_of(&svc_Counter, encode("8", counter));
    CHECK(gives(bide_export_next(&svc_Counter_upward), copy, encode("18", 1, N(5))));
    value_of(bide_export_close(&svc_Counter_upward), copy);

    Data draining = value_of(&svc_Session_drain, encode("8", session));
    CHECK(fails(&svc_Session_count, encode("8", session), "the object is closed") && number_of(&svc_live) == 1);
    value_of(bide_export_close(&svc_Session_drain), draining);

    CHECK(gives(&svc_maybe_session, encode("1", false), encode("1", 0)));
    Data stream = value_of(&svc_sessions, encode("8", N(3)));
    close_session(word_of(value_of(bide_export_next(&svc_sessions), stream), 1));
    value_of(bide_export_close(&svc_sessions), stream);
    CHECK(number_of(&svc_live) == 0);
}

// A host's function that replies as it has been told to. With an outcome under zero it waits to be cancelled.
typedef struct {
    int outcome, outcome_if_cancelled;
    Data reply, given;
    _Atomic int calls, destroyed;
} Script;

static void on_call(void *user, bide_reply *reply, const uint8_t *data, size_t size) {
    Script *script = user;
    put(&script->given, data, size);
    script->calls++;
    if (script->outcome >= 0) bide_reply_send(reply, script->outcome, script->reply.bytes, script->reply.size);
}

static void on_cancel(void *user, bide_reply *reply) {
    Script *script = user;
    if (script->outcome < 0) bide_reply_send(reply, script->outcome_if_cancelled, script->reply.bytes, script->reply.size);
}

static void on_forget(void *user) { ((Script *)user)->destroyed++; }

static Data joined(Data before, Script *script, Data after) {
    put(&before, &(bide_function){on_call, on_cancel, on_forget, script}, sizeof(bide_function));
    put(&before, after.bytes, after.size);
    return before;
}

static Data with(Script *script, Data after) { return joined(encode(""), script, after); }

static void functions_are_called(void) {
    Script echo = {.reply = encode("s", "back")};
    CHECK(gives(&svc_apply, with(&echo, encode("8", N(4))), echo.reply));
    CHECK(same(echo.given, encode("8s", N(4), "é")) && echo.destroyed == 1);

    Script failing = {.outcome = BIDE_ERROR, .reply = {2, "no"}}, malformed = {.reply = encode("1", 2)};
    CHECK(gives(&svc_caught, with(&failing, encode("")), encode("s", "caught no")));
    CHECK(fails(&svc_apply_promised, with(&malformed, encode("")), "malformed result: a `bool` is neither 0 nor 1"));
    CHECK(fails(&svc_apply, with(&echo, encode("")), "malformed arguments: they end too soon") && echo.destroyed == 2);

    Script late = {.outcome = -1, .outcome_if_cancelled = BIDE_CANCELLED};
    CHECK(gives(&svc_apply_within, with(&late, encode("8", 5 * MS)), encode("1", 0)) && late.destroyed == 1);

    Script winning = {.outcome = -1, .outcome_if_cancelled = BIDE_VALUE, .reply = encode("s", "in time")};
    Call *call = start(&svc_apply, with(&winning, encode("8", N(0))));
    while (!winning.calls) usleep(100);
    CHECK(same(finish(cancelled(call), BIDE_VALUE), winning.reply));

    Script kept = {0};
    Data counter = value_of(&svc_Counter_new, encode("8", N(9)));
    value_of(&svc_Counter_observe, joined(counter, &kept, encode("")));
    value_of(&svc_Counter_announce, counter);
    CHECK(same(kept.given, encode("8", N(9))) && !kept.destroyed);
    value_of(&svc_Counter, counter);
    CHECK(fails(&svc_Counter_observe, joined(counter, &kept, encode("")), "the object is closed") && kept.destroyed == 2);

    Script sevens = {.reply = encode("18", 1, N(7))};
    CHECK(gives(&svc_sum_first, with(&sevens, encode("8", N(3))), encode("8", N(21))));
    CHECK(same(sevens.given, encode("1111", false, false, false, true)) && sevens.destroyed == 1);
}

static void tasks_are_awaited_or_cancelled(void) {
    const bide_export *join = bide_export_next(&svc_later);
    CHECK(gives(join, value_of(&svc_later, encode("88", MS, N(3))), encode("8", N(3))));
    CHECK(fails(join, value_of(&svc_later, encode("88", MS, N(-1))), "negative"));
    finish(cancelled(start(join, value_of(&svc_later, encode("88", HOUR, N(0))))), BIDE_CANCELLED);
    Data task = value_of(&svc_session_later, encode("8", HOUR));
    while (!number_of(&svc_live)) usleep(100);
    value_of(bide_export_close(&svc_session_later), task);
    CHECK(number_of(&svc_live) == 0);
}

static bool throws(int64_t how, int number, Data value) {
    Data data = finish(start(&svc_fail, encode("8", how)), BIDE_THROWN);
    size_t start = 12 + word_of(data, 4);
    return data.bytes[0] == number && data.size == start + value.size && !memcmp(data.bytes + start, value.bytes, value.size);
}

static void errors_and_collections_cross(void) {
    CHECK(throws(0, 0, encode("s888", "a key that is not short", N(2), N(1), N(2))));
    CHECK(throws(1, 1, encode("488", 1, N(9), N(8))) && throws(2, 2, encode("8", N(7))) && throws(3, 3, encode("")));
    CHECK(fails(&svc_fail, encode("8", N(4)), "panic: no such way"));
    Data groups = encode("8s888s88", N(2), "a", N(2), N(1), N(2), "b", N(1), N(1));
    CHECK(gives(&svc_invert, groups, encode("888ss88s", N(2), N(1), N(2), "a", "b", N(2), N(1), "a")));
    for (groups.size--; groups.size; groups.size--) finish(start(&svc_invert, groups), BIDE_ERROR);
    CHECK(gives(&svc_twice, encode("8", MS), encode("8", 2 * MS)));
}

static void long_bytes_are_lent(const bide_export *function) {
    static char bytes[100000] = "start";
    Data arguments = encode("88", BIDE_BY_ADDRESS | sizeof bytes, bytes);
    Call call = {0};
    sem_init(&call.destroyed, 0, 0);
    bide_task *task =
        bide_task_create_lending(function, &(bide_closure){arguments.bytes, arguments.size, on_complete, &call, on_destroy});
    while (sem_wait(&call.destroyed)) {}
    CHECK(task && call.data.size == 16 && word_of(call.data, 0) == word_of(arguments, 0));
    CHECK(!memcmp((void *)word_of(call.data, 8), bytes, sizeof bytes));
    bide_task_release(task);
}

static void a_first_call_needs_no_descriptor(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    close_session(new_session(true));
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void a_forked_child_is_refused(void) {
    pid_t child = fork();
    if (!child) _exit(!fails(&svc_take, encode(""), "the library was in use when this process was forked, so it cannot run here"));
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// Racing.

enum { RACERS = 3, CALLS_A_ROUND = 5 };

// Whoever replaces this closes what was there, while the others are still calling it.
static _Atomic int64_t contested;

static void settle(Call *call) {
    while (sem_wait(&call->destroyed)) {}
    CHECK(call->completions == 1);
    bide_task_release(call->task);
    free(call);
}

static void *race(void *rounds) {
    for (intptr_t round = 0; round < (intptr_t)rounds; round++) {
        int64_t session = contested;
        Script script = {.outcome = round % 2 ? BIDE_VALUE : -1, .outcome_if_cancelled = BIDE_CANCELLED};
        Call *push = start(&svc_Session_push, encode("888", session, N(round), N(0)));
        Call *visit = start(&svc_Session_visit, joined(encode("8", session), &script, encode("")));
        Call *peek = start(&svc_Session_peek, encode("88", session, HOUR));
        Data old = encode("8", atomic_exchange(&contested, new_session(false)));
        Call *closing = start(round % 3 ? &svc_Session : &svc_Session_finish, old);
        Call *calls[] = {peek, visit, closing, push};
        for (int index = 0; index < 4; index++) bide_task_cancel(calls[(index + round) % 4]->task);
        for (int index = 0; index < 4; index++) settle(calls[index]);
        CHECK(script.destroyed == 1);
    }
    return NULL;
}

static void race_all(intptr_t rounds) {
    int64_t before = number_of(&svc_drops);
    contested = new_session(false);
    pthread_t threads[RACERS];
    for (int index = 0; index < RACERS; index++) pthread_create(&threads[index], NULL, race, (void *)rounds);
    for (int index = 0; index < RACERS; index++) pthread_join(threads[index], NULL);
    close_session(contested);
    CHECK(number_of(&svc_live) == 0 && number_of(&svc_drops) == before + RACERS * rounds + 1);
}

int main(int count, char **arguments) {
    if (count > 1) {
        intptr_t rounds = atol(arguments[1]) / RACERS / CALLS_A_ROUND;
        race_all(rounds / 20);
        long before = resident_bytes();
        race_all(rounds);
        return printf("%ld\n", resident_bytes() - before) < 0;
    }
    a_first_call_needs_no_descriptor();
    objects_take_turns();
    handles_are_checked();
    functions_are_called();
    tasks_are_awaited_or_cancelled();
    errors_and_collections_cross();
    long_bytes_are_lent(&svc_same_bytes);
    long_bytes_are_lent(&svc_same_bytes_later);
    a_forked_child_is_refused();
    puts("done");
}
