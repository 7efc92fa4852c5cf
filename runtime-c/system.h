// What the wrappers of system calls share. They lie under std.io, std.fs, std.net and std.os, and are in C because
// flags and structures differ by target.
//
// A function that can fail gives a negated `errno`, and none gives EINTR.

#pragma once

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bide.h"

// std/io/state.bide mirrors these.
enum { MEDIUM_SOCKET, MEDIUM_DEVICE, MEDIUM_FILE };
enum { STORAGE_SLOW, STORAGE_DISK, STORAGE_MEMORY };
enum { NOT_READY = INT32_MIN };

// The failures of looking up a host, which have no `errno`.
enum { UNKNOWN_HOST = -4096, LOOK_UP_LATER = -4097, LOOK_UP_FAILED = -4098 };

// Set by the first sign of Linux 5.12 or later.
static _Atomic bool kernel_is_recent;

// mounts.c
static int examine_cached(int descriptor, struct statx *status);

static int64_t outcome(int64_t result) { return result >= 0 ? result : errno == EAGAIN ? NOT_READY : -errno; }

#define RETRIED(call) outcome(TEMP_FAILURE_RETRY(call))

// Closes a descriptor that could not be set up, and gives the reason.
static int64_t abandon(int descriptor) {
    int error = errno;
    close(descriptor);
    return -error;
}

static bool is_ready(int descriptor, short events) {
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, 0)) != 0;
}
