// What every Bide library offers its host. A library's own header starts with this text.

#ifndef BIDE_HOST_H
#define BIDE_HOST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct bide_export bide_export;
typedef struct bide_task bide_task;
typedef struct bide_mailbox bide_mailbox;
typedef struct bide_reply bide_reply;

// The data is the encoded result, the error's UTF-8 text, or nothing. An error of a type that some export names in its
// `throws` is `BIDE_THROWN`: the type's number as a `u32`, the error's text as a `str`, and then its value.
enum { BIDE_VALUE = 0, BIDE_ERROR = 1, BIDE_CANCELLED = 2, BIDE_THROWN = 3 };

// Set in the count of a `str` or `Bytes`, it says that a `u64` address follows in place of the bytes.
#define BIDE_BY_ADDRESS (UINT64_C(1) << 63)

// The closure and its arguments are copied. `complete` is called exactly once, with data that is valid until it
// returns, and then `destroy` is, unless it is null. Neither may wait for another call.
typedef struct {
    const void *arguments;
    size_t size;
    void (*complete)(void *user, int32_t outcome, const uint8_t *data, size_t size);
    void *user;
    void (*destroy)(void *user);
} bide_closure;

// Starts a call. Release the handle exactly once, at any time. It is null if the call has ended already, as that of a
// `nosuspend` export always has, and the other two then do nothing.
bide_task *bide_task_create(const bide_export *function, const bide_closure *closure);
void bide_task_cancel(bide_task *task);
void bide_task_release(bide_task *task);

// Works like `bide_task_create`, but long `Bytes` in the outcome come by address. They are valid until the handle is
// released, and a call that has lent any has a handle even if it has ended.
bide_task *bide_task_create_lending(const bide_export *function, const bide_closure *closure);

// The encoding of an argument that is a function or a stream. The library may use these on any of its threads, and they
// must be brief. `call` is given the encoded arguments, which are valid until it returns, or if they come by address,
// until the reply is sent. `cancel` asks for a reply soon, and may come just after it. `destroy` is the last use.
typedef struct {
    void (*call)(void *user, bide_reply *reply, const uint8_t *data, size_t size);
    void (*cancel)(void *user, bide_reply *reply); // may be null
    void (*destroy)(void *user);                   // may be null
    void *user;
} bide_function;

// Answers a `call` exactly once, from any thread, with `BIDE_VALUE`, `BIDE_ERROR` or `BIDE_CANCELLED` and their data.
void bide_reply_send(bide_reply *reply, int32_t outcome, const void *data, size_t size);

// A generator's value is a `u64`, which is the argument of these two. Make one call at a time, and close exactly once.
// So is a task's, which must be given to exactly one of them.
const bide_export *bide_export_next(const bide_export *generator);
const bide_export *bide_export_close(const bide_export *generator);

// Collects outcomes for an event loop. The file descriptor is readable while there are any. A take gives a `u64` count
// of bytes, and then for each outcome a `u64` token, a `u32` outcome, a `u64` size and the data, valid until the next.
bide_mailbox *bide_mailbox_new(void);
int bide_mailbox_descriptor(bide_mailbox *mailbox);
bide_task *bide_mailbox_call(bide_mailbox *mailbox, const bide_export *function, const void *arguments, size_t size,
                             uint64_t token);
const uint8_t *bide_mailbox_take(bide_mailbox *mailbox);
void bide_mailbox_release(bide_mailbox *mailbox);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
