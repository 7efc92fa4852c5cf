// Reads, writes and closes the descriptor of a stream.
//
// Only a file makes these block. A pipe or terminal may be shared with other processes, so its flags are left alone,
// and `transfer_on_device` finds another way not to wait.

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <termios.h>

#include "system.h"

static int64_t transfer_on_device(int descriptor, short direction, struct iovec bytes);

int64_t bide_medium_of(int32_t descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return MEDIUM_FILE;
    if (S_ISSOCK(status.st_mode)) return MEDIUM_SOCKET;
    // An eventfd, a timerfd and their kin have no type at all.
    return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode) ? MEDIUM_FILE : MEDIUM_DEVICE;
}

int64_t bide_read(int32_t descriptor, int64_t medium, char *to, size_t length) {
    if (medium == MEDIUM_SOCKET) return RETRIED(recv(descriptor, to, length, MSG_DONTWAIT));
    if (medium == MEDIUM_DEVICE) return transfer_on_device(descriptor, POLLIN, (struct iovec){to, length});
    return RETRIED(read(descriptor, to, length));
}

// Reads a file only if that needs no disk. Any failure is for an ordinary read to repeat and report.
int64_t bide_read_cached(int32_t descriptor, char *to, size_t length) {
    ssize_t count = preadv2(descriptor, &(struct iovec){to, length}, 1, -1, RWF_NOWAIT);
    // Linux 5.9 and 5.10 may give 0 before the end.
    struct stat status;
    if (count == 0 && !load_relaxed(&kernel_is_recent) &&
        (fstat(descriptor, &status) || lseek(descriptor, 0, SEEK_CUR) != status.st_size)) {
        return NOT_READY;
    }
    return count < 0 ? NOT_READY : count;
}

static int64_t write_or_signal(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    if (medium == MEDIUM_DEVICE) return transfer_on_device(descriptor, POLLOUT, (struct iovec){(char *)from, length});
    return RETRIED(write(descriptor, from, length));
}

// A closed pipe and a file that is too large each raise a signal, which ends a host that has no handler for it.
static int64_t write_sparing_host(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    int64_t status = write_or_signal(descriptor, medium, from, length);
    if (status == -EPIPE || status == -EFBIG) sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

int64_t bide_write(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    if (medium == MEDIUM_SOCKET) return simulate_delivery(descriptor, RETRIED(send(descriptor, from, length, MSG_DONTWAIT | MSG_NOSIGNAL)));
    return (IS_LIBRARY ? write_sparing_host : write_or_signal)(descriptor, medium, from, length);
}

int64_t bide_sync(int32_t descriptor) { return RETRIED(fsync(descriptor)); }

StandardStreams bide_standard_streams;

// Stands in for a closed standard descriptor, so that no later file takes its number and is printed to.
static int open_unusable(void) { return open("/", O_PATH | O_CLOEXEC); }

static void reserve_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) open_unusable();
    }
}

int64_t bide_close(int32_t descriptor, bool is_standard) {
    if (!is_standard) return close(descriptor) == 0 || errno == EINTR ? 0 : -errno;
    bide_flush();
    int unusable = open_unusable();
    if (unusable < 0) return -errno;
    int64_t status = RETRIED(dup2(unusable, descriptor));
    close(unusable);
    return status;
}

// Pipes, terminals and other devices. A `direction` is POLLIN to read, or POLLOUT to write.

static int64_t transfer(int descriptor, short direction, struct iovec bytes, int flags) {
    if (direction == POLLIN) return RETRIED(preadv2(descriptor, &bytes, 1, -1, flags));
    return RETRIED(pwritev2(descriptor, &bytes, 1, -1, flags));
}

// Opens a pipe or terminal again, as a non-blocking descriptor that nobody shares. The result is negative if it cannot.
static int open_privately(int descriptor, short direction) {
    int flags = (direction == POLLIN ? O_RDONLY : O_WRONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !(S_ISFIFO(status.st_mode) || isatty(descriptor))) return -1;
    // These are /dev/ptmx, of which each opening makes a new terminal, and /dev/tty and /dev/tty0, of which each
    // opening leads to whichever terminal is current.
    if (status.st_rdev == makedev(5, 2)) return -1;
    if (status.st_rdev != makedev(5, 0) && status.st_rdev != makedev(4, 0)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        int reopened = open(path, flags);
        if (reopened >= 0) return reopened;
    }
    // The controlling terminal opens by this name even if it belongs to another user, as it does after `su`.
    return tcgetsid(descriptor) == getsid(0) ? open("/dev/tty", flags) : -1;
}

// Being ready does not promise that a call will not block: a terminal may have room for just one byte, and another
// process may get to a pipe first. So this takes the cheapest call that cannot block, where there is one.
static int64_t transfer_on_device(int descriptor, short direction, struct iovec bytes) {
    // Most writes need only this one call, which also finds a descriptor that is not open for writing.
    int64_t status = direction == POLLOUT ? transfer(descriptor, direction, bytes, RWF_NOWAIT) : NOT_READY;
    if (status != NOT_READY && status != -EOPNOTSUPP) return status;

    int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == (direction == POLLIN ? O_WRONLY : O_RDONLY)) return -EBADF;
    // Reading a named pipe that has had no writer yet would look like its end.
    if (direction == POLLIN && !is_ready(descriptor, POLLIN)) return NOT_READY;
    if (flags & O_NONBLOCK) return transfer(descriptor, direction, bytes, 0);

    if (direction == POLLIN) status = transfer(descriptor, direction, bytes, RWF_NOWAIT);
    if (status != NOT_READY && status != -EOPNOTSUPP) return status;
    if (!is_ready(descriptor, direction)) return NOT_READY;

    // It is not kept, since C code may point `descriptor` elsewhere, or close it to tell the reader that it is done.
    int reopened = open_privately(descriptor, direction);
    if (reopened >= 0) {
        status = transfer(reopened, direction, bytes, 0);
        close(reopened);
        return status;
    }
    if (direction == POLLOUT) bytes.iov_len = smaller(bytes.iov_len, PIPE_BUF); // A ready pipe takes this much.
    return transfer(descriptor, direction, bytes, 0);
}
