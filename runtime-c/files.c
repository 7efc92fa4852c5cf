// The system calls on paths and folders.
//
// A `folder` is the descriptor from which a relative path starts, or AT_FDCWD for the current folder.

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "system.h"

// std/fs/calls.bide mirrors these.
enum { OPEN_READ, OPEN_CREATE, OPEN_APPEND, OPEN_READ_WRITE };

struct FileStatus {
    int64_t size;
    uint64_t device, inode;
    int64_t storage; // Only `bide_status_cached` finds this out.
    struct timespec modified;
    int64_t mode, owner, group, links;
    bool is_file, is_dir, is_symlink;
};

// NOT_READY means a named pipe that nobody reads yet, or a file on which another process holds a lease.
int64_t bide_open(const char *path, int64_t mode) {
    static const int flags[] = {
        [OPEN_READ] = O_RDONLY,
        [OPEN_CREATE] = O_WRONLY | O_CREAT | O_TRUNC,
        [OPEN_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
        [OPEN_READ_WRITE] = O_RDWR | O_CREAT,
    };
    struct stat status;
    int64_t descriptor = RETRIED(open(path, flags[mode] | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
    if (descriptor == -ENXIO && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) return NOT_READY;
    return descriptor;
}

static struct FileStatus with_kind(struct FileStatus status) {
    status.is_file = S_ISREG(status.mode);
    status.is_dir = S_ISDIR(status.mode);
    status.is_symlink = S_ISLNK(status.mode);
    return status;
}

// Without a `path`, it examines the descriptor `folder` itself, which may then be of any kind.
int64_t bide_status(int32_t folder, const char *path, bool follows_link, struct FileStatus *to) {
    struct stat found;
    int64_t result =
        RETRIED(path ? fstatat(folder, path, &found, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) : fstat(folder, &found));
    if (result < 0) return result;
    *to = with_kind((struct FileStatus){
        .size = found.st_size, .device = found.st_dev, .inode = found.st_ino, .storage = STORAGE_SLOW,
        .modified = found.st_mtim, .mode = found.st_mode,
        .owner = found.st_uid, .group = found.st_gid, .links = found.st_nlink,
    });
    return 0;
}

// Opens a path only if the kernel can follow it from its caches. `resolve` may restrict it further.
static int open_cached(const char *path, int flags, int resolve) {
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_CACHED | resolve};
    int descriptor = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (descriptor >= 0 && !load_relaxed(&kernel_is_recent)) store_relaxed(&kernel_is_recent, true);
    return descriptor;
}

// `bide_status`, if the kernel's caches have the answer and the file system is local. Otherwise it gives NOT_READY.
// O_PATH finds the file without opening it, which a device or a server could take long over.
int64_t bide_status_cached(const char *path, bool follows_link, struct FileStatus *to) {
    int descriptor = open_cached(path, O_PATH | (follows_link ? 0 : O_NOFOLLOW), 0);
    if (descriptor < 0) return errno == ENOENT ? -ENOENT : NOT_READY;
    struct statx found;
    int storage = examine_cached(descriptor, &found);
    close(descriptor);
    if (storage == STORAGE_SLOW) return NOT_READY;
    uint64_t device = makedev(found.stx_dev_major, found.stx_dev_minor);
    struct timespec modified = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec};
    *to = with_kind((struct FileStatus){
        .size = found.stx_size, .device = device, .inode = found.stx_ino, .storage = storage,
        .modified = modified, .mode = found.stx_mode,
        .owner = found.stx_uid, .group = found.stx_gid, .links = found.stx_nlink,
    });
    return 0;
}

// Opens a file for reading without asking about it first, which saves three calls. That is safe if its path is cached,
// and never leaves a root file system that is local. Any failure is for `bide_open` to repeat.
int64_t bide_open_on_local_root(const char *path) {
    static _Atomic bool root_is_local, root_is_known;
    if (*path != '/') return NOT_READY;
    if (!load_acquire(&root_is_known)) {
        struct FileStatus root;
        store_relaxed(&root_is_local, bide_status_cached("/", true, &root) == 0);
        store_release(&root_is_known, true);
    }
    if (!load_relaxed(&root_is_local)) return NOT_READY;
    return open_cached(path, O_RDONLY | O_NOCTTY | O_NONBLOCK, RESOLVE_NO_XDEV);
}

int64_t bide_remove(int32_t folder, const char *path, bool is_dir) {
    return RETRIED(unlinkat(folder, path, is_dir ? AT_REMOVEDIR : 0));
}

int64_t bide_rename(const char *from, const char *to) { return RETRIED(rename(from, to)); }

int64_t bide_create_dir(const char *path) { return RETRIED(mkdir(path, 0777)); }

// Replaces the six Xs at the end of `path`.
int64_t bide_create_temp_dir(char *path) { return mkdtemp(path) ? 0 : -errno; }

int64_t bide_open_dir(int32_t folder, const char *path, bool follows_link) {
    return RETRIED(openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW)));
}

// Gives a descriptor that serves only as a `folder`, and so needs no permission to read it.
int64_t bide_find_dir(const char *path) { return RETRIED(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)); }

// Stores whole entries, and gives how many bytes they take, or 0 at the end.
int64_t bide_read_dir(int32_t descriptor, char *to, size_t size) { return RETRIED(getdents64(descriptor, to, size)); }
