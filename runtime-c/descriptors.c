// Reads, writes and closes the descriptor of a stream.
//
// Only a file makes these block. A pipe or terminal may be shared with other processes,
// so its flags are left alone: it is asked first, and given no more than a ready pipe must take.

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "system.h"

int64_t bide_medium_of(int32_t descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return MEDIUM_FILE;
    if (S_ISSOCK(status.st_mode)) return MEDIUM_SOCKET;
    return S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode) ? MEDIUM_DEVICE : MEDIUM_FILE;
}

int64_t bide_read(int32_t descriptor, int64_t medium, char *to, size_t length) {
    if (medium == MEDIUM_SOCKET) return RETRIED(recv(descriptor, to, length, MSG_DONTWAIT));
    if (medium == MEDIUM_DEVICE && !is_ready(descriptor, POLLIN)) {
        return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY ? -EBADF : NOT_READY;
    }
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

int64_t bide_write(int32_t descriptor, int64_t medium, const char *from, size_t length) {
    if (medium == MEDIUM_SOCKET) return RETRIED(send(descriptor, from, length, MSG_DONTWAIT | MSG_NOSIGNAL));
    if (medium == MEDIUM_DEVICE && !is_ready(descriptor, POLLOUT)) {
        return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : NOT_READY;
    }
    return RETRIED(write(descriptor, from, medium == MEDIUM_DEVICE && length > PIPE_BUF ? PIPE_BUF : length));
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
