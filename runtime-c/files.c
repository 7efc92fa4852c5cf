// The system calls on paths and folders.

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "system.h"

// std/fs.bide mirrors these.
enum { OPEN_READ, OPEN_CREATE, OPEN_APPEND };

struct Metadata {
    int64_t size;
    bool is_file, is_dir;
};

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
