// Preloaded to make every mount seem to be of the type $MOUNT_TYPE. It prints each call that the first thread, which is
// the only worker, makes on the file named "watched".

#define _GNU_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static _Atomic int watched = -1;

static void note(const char *call) {
    if (gettid() == getpid()) dprintf(STDERR_FILENO, "%s ", call);
}

FILE *fopen(const char *path, const char *mode) {
    FILE *real = REAL(fopen)(path, mode);
    if (!real || strcmp(path, "/proc/self/mountinfo") != 0) return real;
    FILE *table = tmpfile();
    for (int id; fscanf(real, "%d%*[^\n]", &id) == 1;) {
        fprintf(table, "%d 1 0:1 / / rw - %s source rw\n", id, getenv("MOUNT_TYPE"));
    }
    fclose(real);
    rewind(table);
    return table;
}

int open(const char *path, int flags, ...) {
    int descriptor = REAL(open)(path, flags, 0666);
    if (strcmp(path, "watched") == 0) {
        note("open");
        watched = descriptor;
    }
    return descriptor;
}

int fstatat(int folder, const char *path, struct stat *status, int flags) {
    // This one is printed from any thread, to show that the file system was asked.
    if (strcmp(path, "watched") == 0) dprintf(STDERR_FILENO, gettid() == getpid() ? "stat " : "(stat) ");
    return REAL(fstatat)(folder, path, status, flags);
}

ssize_t write(int descriptor, const void *from, size_t length) {
    if (descriptor == watched) note("write");
    return REAL(write)(descriptor, from, length);
}

int close(int descriptor) {
    if (descriptor == watched) {
        note("close");
        watched = -1;
    }
    return REAL(close)(descriptor);
}
