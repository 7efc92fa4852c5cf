// Mailboxes: outcomes that wait for a host's event loop, behind a file descriptor.
//
// One library may make a mailbox and another use it, so this file needs only the C library and `bide_task_create`.

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bide.h"
#include "host.h"

// As the host reads it.
typedef struct {
    uint64_t size;
    uint8_t bytes[];
} Mail;

struct bide_mailbox {
    pthread_mutex_t mutex; // guards `arriving` and `capacity`
    Mail *arriving, *taken;
    size_t capacity;
    _Atomic intptr_t owners; // the host, and each call
    int event;
};

typedef struct {
    bide_mailbox *mailbox;
    uint64_t token;
} Ticket;

static void *resized(void *memory, size_t size) {
    if (!(memory = realloc(memory, size))) out_of_memory();
    return memory;
}

static void append_mail(bide_mailbox *mailbox, const void *data, size_t size) {
    size_t used = mailbox->arriving ? mailbox->arriving->size : 0;
    if (used + size > mailbox->capacity) {
        mailbox->capacity = 2 * (used + size) + 128;
        mailbox->arriving = resized(mailbox->arriving, sizeof(Mail) + mailbox->capacity);
    }
    memcpy(mailbox->arriving->bytes + used, data, size);
    mailbox->arriving->size = used + size;
}

static void deliver_mail(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    Ticket *ticket = user;
    bide_mailbox *mailbox = ticket->mailbox;
    pthread_mutex_lock(&mailbox->mutex);
    bool was_empty = !mailbox->arriving;
    append_mail(mailbox, &ticket->token, sizeof ticket->token);
    append_mail(mailbox, &outcome, sizeof outcome);
    append_mail(mailbox, &size, sizeof size);
    append_mail(mailbox, data, size);
    pthread_mutex_unlock(&mailbox->mutex);
    if (was_empty) eventfd_write(mailbox->event, 1);
}

static void destroy_ticket(void *user) {
    bide_mailbox_release(((Ticket *)user)->mailbox);
    free(user);
}

bide_mailbox *bide_mailbox_new(void) {
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0) return NULL;
    bide_mailbox *mailbox = resized(NULL, sizeof *mailbox);
    *mailbox = (bide_mailbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .owners = 1, .event = event};
    return mailbox;
}

int bide_mailbox_descriptor(bide_mailbox *mailbox) { return mailbox->event; }

bide_task *bide_mailbox_call(bide_mailbox *mailbox, const bide_export *function, const void *arguments, size_t size,
                             uint64_t token) {
    Ticket *ticket = resized(NULL, sizeof *ticket);
    *ticket = (Ticket){mailbox, token};
    add(&mailbox->owners, 1);
    return bide_task_create(function, &(bide_closure){arguments, size, deliver_mail, ticket, destroy_ticket});
}

// The event is cleared first, so that an outcome which this take misses sets it again.
const uint8_t *bide_mailbox_take(bide_mailbox *mailbox) {
    static const uint64_t nothing;
    eventfd_read(mailbox->event, &(eventfd_t){0});
    free(mailbox->taken);
    pthread_mutex_lock(&mailbox->mutex);
    mailbox->taken = mailbox->arriving;
    mailbox->arriving = NULL;
    mailbox->capacity = 0;
    pthread_mutex_unlock(&mailbox->mutex);
    return mailbox->taken ? (const uint8_t *)mailbox->taken : (const uint8_t *)&nothing;
}

void bide_mailbox_release(bide_mailbox *mailbox) {
    if (add(&mailbox->owners, -1) != 1) return;
    close(mailbox->event);
    free(mailbox->arriving);
    free(mailbox->taken);
    free(mailbox);
}
