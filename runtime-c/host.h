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

// The data is the encoded result, the error's UTF-8 text, or nothing.
enum { BIDE_VALUE = 0, BIDE_ERROR = 1, BIDE_CANCELLED = 2 };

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

// A generator's value is a `u64`, which is the argument of these two. Make one call at a time, and close exactly once.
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
