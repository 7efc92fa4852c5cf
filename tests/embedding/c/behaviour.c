// Values, failures, cancellation, streams and manners, as a C host sees them.

#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

#define NOTHING encode("")
#define ECHOES(function, ...) CHECK(gives(&function, encode(__VA_ARGS__), encode(__VA_ARGS__)))
#define MALFORMED(function, why, ...) CHECK(fails(&function, encode(__VA_ARGS__), "malformed arguments: " why))
#define LONG "a text too long to be held inline: ζωή 🙂"

static void values(void) {
    CHECK(gives(&svc_add, encode("88", 40L, 2L), encode("8", 42L)));
    CHECK(gives(&svc_nothing, NOTHING, NOTHING));
    CHECK(gives(&svc_greet, encode("s", "世界"), encode("s", "grüß dich, 世界")));
    CHECK(gives(&svc_fetch_all, encode("8ss", 2L, "a", "é"), encode("888", 2L, 1L, 2L)));
    CHECK(gives(&svc_moved, encode("8ds8", 1L, 1.5, LONG, 2L), encode("8ds", 3L, 3.0, LONG "!")));
    CHECK(gives(&svc_twice, encode("4484", 1, 0, 7L, 0), encode("4448484484", 1, 1, 0, 7L, 0, 0L, 1, 0, 7L, 0)));
    CHECK(gives(&svc_after_blocking, encode("8", 1L), encode("8", 2L)));
    CHECK(gives(&svc_class, encode("88", 5L, 3L), encode("8", 2L)));
    ECHOES(svc_echo_numbers, "12481248fd1", -128, -32768, INT32_MIN, INT64_MIN, 255, 65535, -1, -1L, 0.5, -1e300, 1);
    ECHOES(svc_echo_text, "s", "");
    ECHOES(svc_echo_bytes, "8111", 3L, 0, 255, 7);
    ECHOES(svc_echo_option, "1", 0);
    ECHOES(svc_echo_option, "18", 1, -9L);
    ECHOES(svc_echo_lists, "888ss", 2L, 0L, 2L, LONG, "b");
    ECHOES(svc_echo_tuple, "1s1", 200, LONG, 1);
    ECHOES(svc_echo_pair, "8s", 1L, "one");
    ECHOES(svc_echo_color, "4", 2);
    ECHOES(svc_echo_shape, "4d", 1, 2.5);
    ECHOES(svc_echo_shape, "4s88ds", 2, LONG, 1L, 3L, 4.0, LONG);
    ECHOES(svc_echo_tree, "4448484", 1, 1, 0, 1L, 0, 2L, 0);
    ECHOES(svc_echo_link, "s1s1", LONG, 1, LONG, 0);
    ECHOES(svc_echo_json, "48448", 2, 2L, 0, 2, 0L);
    ECHOES(svc_register, "8sd", 1L, "λ", 2.0);
    CHECK(gives(&svc_shout, encode("s", LONG), encode("s", LONG "!")));
}

static void failures(void) {
    CHECK(fails(&svc_fail, encode("s", LONG), LONG));
    CHECK(fails(&svc_refuse, encode("8", 7L), "Refusal { code: 7 }"));
    CHECK(fails(&svc_divide, encode("88", 1L, 0L), "panic: division by zero"));
    CHECK(fails(&svc_plain_divide, encode("88", 1L, 0L), "panic: division by zero"));
    CHECK(fails(&svc_panic_in_task, encode("s", "boom"), "panic: boom"));
    CHECK(fails(&svc_deep_tree, encode("8", 300000L), "the result nests too deeply"));
}

static void malformed_arguments(void) {
    MALFORMED(svc_add, "they end too soon", "84", 1L, 2);
    MALFORMED(svc_echo_text, "bytes are left over", "s1", LONG, 0);
    MALFORMED(svc_echo_lists, "a string is not UTF-8", "88ss", 1L, 2L, LONG, "\xff");
    MALFORMED(svc_echo_bytes, "a length is too great", "8", -1L);
    MALFORMED(svc_echo_lists, "a length is too great", "8", 1L << 40);
    MALFORMED(svc_echo_tuple, "a `bool` is neither 0 nor 1", "1s1", 0, LONG, 2);
    MALFORMED(svc_echo_tree, "a tag names no variant", "444", 1, 1, 2);
    Data deep = {0}, whole = encode("4s88ds", 2, LONG, 1L, 3L, 4.0, LONG);
    while (deep.size < sizeof deep.bytes) put(&deep, &(uint32_t){1}, 4);
    CHECK(fails(&svc_echo_tree, deep, "malformed arguments: they nest too deeply"));
    while (whole.size-- > 0) finish(start(&svc_echo_shape, whole), BIDE_ERROR);
}

// Cancels a call once it has reached the wait in `hang`.
static void cancel_hanging(const bide_export *function, Data arguments) {
    int64_t waiting = number_of(&svc_waiting), cleanups = number_of(&svc_count);
    Call *call = start(function, arguments);
    while (number_of(&svc_waiting) == waiting) usleep(100);
    bide_task_cancel(call->task);
    bide_task_cancel(call->task);
    finish(call, BIDE_CANCELLED);
    CHECK(number_of(&svc_count) == cleanups + 1);
}

static void streams(void) {
    const bide_export *next = bide_export_next(&svc_ticks), *close = bide_export_close(&svc_ticks);
    int64_t cleanups = number_of(&svc_count);
    Data stream = value_of(&svc_ticks, encode("8", 1L));
    CHECK(gives(next, stream, encode("18", 1, 0L)) && gives(next, stream, encode("1", 0)));
    value_of(close, stream);

    stream = value_of(&svc_ticks, encode("8", 100L));
    value_of(next, stream);
    Call *closing = start(close, stream);
    bide_task_cancel(closing->task);
    finish(closing, BIDE_VALUE);
    CHECK(number_of(&svc_count) == cleanups + 2);

    stream = value_of(&svc_failing_ticks, NOTHING);
    value_of(bide_export_next(&svc_failing_ticks), stream);
    CHECK(fails(bide_export_next(&svc_failing_ticks), stream, "no more"));
    value_of(bide_export_close(&svc_failing_ticks), stream);

    stream = value_of(&svc_stuck_ticks, NOTHING);
    value_of(bide_export_next(&svc_stuck_ticks), stream);
    cancel_hanging(bide_export_next(&svc_stuck_ticks), stream);
    value_of(bide_export_close(&svc_stuck_ticks), stream);

    value_of(bide_export_close(&svc_words), value_of(&svc_words, encode("s", LONG)));
    stream = value_of(&svc_prefetched, encode("8", 100L));
    for (int64_t item = 0; item < 41; item++) {
        CHECK(gives(bide_export_next(&svc_prefetched), stream, encode("18", 1, item % 2 ? item / 2 : -1L)));
    }
    value_of(bide_export_close(&svc_prefetched), stream);
}

static void call_from_callback(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    CHECK(gives(&svc_shout, encode("s", "in"), encode("s", "in!")));
    on_complete(user, outcome, data, size);
}

static void plain_calls(void) {
    Call *plain = start(&svc_count, NOTHING);
    CHECK(!plain->task && plain->completions == 1);
    finish(plain, BIDE_VALUE);
    const bide_export *outer[] = {&svc_count, &svc_nothing};
    for (int index = 0; index < 2; index++) {
        Call *call = calloc(1, sizeof *call);
        sem_init(&call->destroyed, 0, 0);
        call->task = bide_task_create(outer[index], &(bide_closure){NULL, 0, call_from_callback, call, on_destroy});
        finish(call, BIDE_VALUE);
    }
    int64_t cleanups = number_of(&svc_count);
    value_of(&svc_clean_up_later, NOTHING);
    while (number_of(&svc_count) != cleanups + 2) usleep(1000);
}

static void ten_thousand_at_once(void) {
    enum { CALLS = 10000 };
    static bool seen[CALLS];
    bide_mailbox *mailbox = bide_mailbox_new();
    for (int64_t token = 0; token < CALLS; token++) {
        int64_t arguments[] = {3 * token, 50};
        bide_task_release(bide_mailbox_call(mailbox, &svc_delayed, arguments, sizeof arguments, token));
    }
    for (int left = CALLS; left > 0;) {
        CHECK(poll(&(struct pollfd){.fd = bide_mailbox_descriptor(mailbox), .events = POLLIN}, 1, -1) == 1);
        struct __attribute__((packed)) {
            uint64_t size;
            struct __attribute__((packed)) { uint64_t token; uint32_t outcome; uint64_t size, value; } letters[];
        } const *mail = (const void *)bide_mailbox_take(mailbox);
        for (size_t index = 0; index < mail->size / sizeof *mail->letters; index++, left--) {
            uint64_t token = mail->letters[index].token;
            CHECK(mail->letters[index].outcome == BIDE_VALUE && mail->letters[index].value == 3 * token && !seen[token]);
            seen[token] = true;
        }
    }
    bide_task_release(bide_mailbox_call(mailbox, &svc_nothing, NULL, 0, 0));
    bide_mailbox_release(mailbox);
}

typedef struct {
    void (*of[32])(int);
} Handlers;

static Handlers handlers(void) {
    Handlers found = {0};
    for (int number = 1; number < 32; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        found.of[number] = action.sa_handler;
    }
    return found;
}

int main(void) {
    Handlers before = handlers();
    values();
    failures();
    malformed_arguments();
    cancel_hanging(&svc_hang, NOTHING);
    streams();
    plain_calls();
    ten_thousand_at_once();
    Handlers after = handlers();
    CHECK(!memcmp(&before, &after, sizeof before));

    // An idle library neither spins nor reports a deadlock.
    usleep(20000);
    clock_t idle_from = clock();
    usleep(200000);
    CHECK(clock() - idle_from < CLOCKS_PER_SEC / 20);

    // The host leaves with calls still waiting.
    bide_task_release(bide_mailbox_call(bide_mailbox_new(), &svc_hang, NULL, 0, 0));
    value_of(&svc_say, encode("s", "done"));
}
