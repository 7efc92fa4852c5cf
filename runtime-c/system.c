// The system calls under std.io, std.fs, std.net and std.os, whose flags and structures differ by target.
//
// A function that can fail gives a negated `errno`, and none gives EINTR.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/openat2.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "bide.h"

// The library mirrors these: see std/io/state.bide, std/fs.bide and std/net.bide.
enum { MEDIUM_SOCKET, MEDIUM_DEVICE, MEDIUM_FILE };
enum { OPEN_READ, OPEN_CREATE, OPEN_APPEND };
enum { UNKNOWN_HOST = -4096 };

struct Metadata {
    int64_t size;
    bool is_file, is_dir;
};

struct Address {
    socklen_t length;
    union {
        struct sockaddr any;
        struct sockaddr_in6 v6; // the largest; both kinds keep their port in the same place
    };
};

_Static_assert(sizeof(struct Address) == 32, "std/net.bide reserves 32 bytes");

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

// The process.

// Virtual time starts in the year 2000, so that a test's replay sees the same dates.
int64_t bide_unix_time(void) {
    const int64_t second = 1000000000, year_2000 = 946684800 * second;
    if (is_simulated()) return year_2000 + virtual_clock();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * second + now.tv_nsec;
}

int64_t bide_thread_count(void) { return thread_limit(); }

// Errors.

const char *bide_error_name(int64_t status) {
    const char *name = status == UNKNOWN_HOST ? "ENOENT" : strerrorname_np((int)-status);
    return name ? name : "";
}

const char *bide_error_text(int64_t status) {
    return status == UNKNOWN_HOST ? "No address was found for the name" : strerror((int)-status);
}

// Streams. Only a file makes these block. A pipe or terminal may be shared with other processes,
// so its flags are left alone: it is asked first, and given no more than a ready pipe must take.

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

// Set by the first sign of Linux 5.12 or later.
static _Atomic bool kernel_is_recent;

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

// Files.

// NOT_READY means a named pipe that nobody reads yet.
int64_t bide_open(const char *path, int64_t mode) {
    static const int flags[] = {
        [OPEN_READ] = O_RDONLY,
        [OPEN_CREATE] = O_WRONLY | O_CREAT | O_TRUNC,
        [OPEN_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
    };
    struct stat status;
    int64_t descriptor = RETRIED(open(path, flags[mode] | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
    if (descriptor == -ENXIO && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) return NOT_READY;
    return descriptor;
}

// Opens a file for reading only if its path can be followed with no disk. Any failure is for `bide_open` to repeat.
int64_t bide_open_cached(const char *path) {
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, .resolve = RESOLVE_CACHED};
    int64_t descriptor = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (descriptor >= 0 && !load_relaxed(&kernel_is_recent)) store_relaxed(&kernel_is_recent, true);
    return descriptor;
}

int64_t bide_metadata(const char *path, struct Metadata *metadata) {
    struct stat status;
    int64_t result = RETRIED(stat(path, &status));
    if (result == 0) *metadata = (struct Metadata){status.st_size, S_ISREG(status.st_mode), S_ISDIR(status.st_mode)};
    return result;
}

bool bide_is_symlink(const char *path) {
    struct stat status;
    return RETRIED(lstat(path, &status)) == 0 && S_ISLNK(status.st_mode);
}

int64_t bide_remove(const char *path) { return RETRIED(unlink(path)); }

int64_t bide_rename(const char *from, const char *to) { return RETRIED(rename(from, to)); }

int64_t bide_create_dir(const char *path) { return RETRIED(mkdir(path, 0777)); }

int64_t bide_remove_dir(const char *path) { return RETRIED(rmdir(path)); }

// Replaces the six Xs at the end of `path`.
int64_t bide_create_temp_dir(char *path) { return mkdtemp(path) ? 0 : -errno; }

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    if (place->level == 0 && kind == FTW_F) return ENOTDIR;
    return remove(path) == 0 ? 0 : errno;
}

int64_t bide_remove_dir_all(const char *path) {
    enum { MOST_OPEN_FOLDERS = 16 };
    int error = nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return error < 0 ? -errno : -error;
}

int64_t bide_open_dir(const char *path, void **folder) { return (*folder = opendir(path)) ? 0 : -errno; }

// Gives 1 and a name that is good until the next call, or 0 at the end.
int64_t bide_read_dir(void *folder, const char **name) {
    errno = 0;
    struct dirent *entry = readdir(folder);
    if (!entry) return -errno;
    *name = entry->d_name;
    return 1;
}

void bide_close_dir(void *folder) { closedir(folder); }

// Sockets.

// Gives how many addresses it stored. It blocks, unless it takes only a `numeric` host.
int64_t bide_resolve(const char *host, uint16_t port, bool numeric, struct Address *to, int64_t capacity) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = numeric ? AI_NUMERICHOST : 0}, *found;
    int error = getaddrinfo(host, NULL, &hints, &found);
    if (error) return error == EAI_SYSTEM && errno ? -errno : UNKNOWN_HOST;
    int64_t count = 0;
    for (struct addrinfo *entry = found; entry && count < capacity; entry = entry->ai_next) {
        if (entry->ai_addrlen > sizeof to->v6) continue;
        to[count].length = entry->ai_addrlen;
        memcpy(&to[count].v6, entry->ai_addr, entry->ai_addrlen);
        to[count++].v6.sin6_port = htons(port);
    }
    freeaddrinfo(found);
    return count ? count : UNKNOWN_HOST;
}

// Stores the host as a C string, and gives the port.
int64_t bide_address_parts(const struct Address *address, char *host, size_t size) {
    if (getnameinfo(&address->any, address->length, host, size, NULL, 0, NI_NUMERICHOST) != 0) *host = 0;
    return ntohs(address->v6.sin6_port);
}

static bool turn_on(int descriptor, int level, int option) {
    return setsockopt(descriptor, level, option, &(int){1}, sizeof(int)) == 0;
}

// The sockets that a listener accepts inherit TCP_NODELAY from it.
static int64_t new_socket(const struct Address *address) {
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return -errno;
    return turn_on(descriptor, IPPROTO_TCP, TCP_NODELAY) ? descriptor : abandon(descriptor);
}

// Stores the port that the system chose in `address`. The system caps the backlog.
int64_t bide_listen(struct Address *address) {
    int descriptor = (int)new_socket(address);
    if (descriptor < 0) return descriptor;
    bool listening = turn_on(descriptor, SOL_SOCKET, SO_REUSEADDR) &&
                     bind(descriptor, &address->any, address->length) == 0 && listen(descriptor, UINT16_MAX) == 0 &&
                     getsockname(descriptor, &address->any, &address->length) == 0;
    return listening ? descriptor : abandon(descriptor);
}

int64_t bide_accept(int32_t listener, struct Address *peer) {
    for (;;) {
        peer->length = sizeof peer->v6;
        int64_t result = RETRIED(accept4(listener, &peer->any, &peer->length, SOCK_NONBLOCK | SOCK_CLOEXEC));
        switch (-result) { // these are failures of one connection, and not of the listener
        case ECONNABORTED: case EPROTO: case ENETDOWN: case ENETUNREACH: case EHOSTDOWN: case EHOSTUNREACH: break;
        default: return result;
        }
    }
}

int64_t bide_connect(const struct Address *address) {
    int descriptor = (int)new_socket(address);
    if (descriptor < 0) return descriptor;
    bool begun = connect(descriptor, &address->any, address->length) == 0 || errno == EINPROGRESS || errno == EINTR;
    return begun ? descriptor : abandon(descriptor);
}

int64_t bide_connect_outcome(int32_t descriptor) {
    if (!is_ready(descriptor, POLLOUT)) return NOT_READY;
    int error;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) ? -errno : -error;
}

int64_t bide_shutdown(int32_t descriptor, bool reading_too) {
    return outcome(shutdown(descriptor, reading_too ? SHUT_RDWR : SHUT_WR));
}
