// Tells where a file is stored, so that the library knows which calls on it a worker may make itself.
//
// It never asks the file system, as `statfs` would, since a server may take for ever to answer. It reads the kernel's
// table of mounts instead, once for each mount.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "system.h"

// This is STATX_MNT_ID_UNIQUE, which older headers lack. Linux 6.8 and later then give a number that is never reused.
enum { UNIQUE_MOUNT_ID = 0x4000, REMEMBERED_MOUNTS = 64 };

static struct {
    Lock lock; // guards the rest
    int64_t added;
    struct KnownMount {
        uint64_t id, device; // Before Linux 6.8, the pair is less likely to be reused than the number alone.
        int storage;
    } known[REMEMBERED_MOUNTS]; // The oldest makes room for a new one.
} mounts;

static int storage_of_type(const char *type) {
    static const char *const on_disk[] = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "overlay"};
    if (strcmp(type, "tmpfs") == 0 || strcmp(type, "ramfs") == 0) return STORAGE_MEMORY;
    for (size_t i = 0; i < sizeof on_disk / sizeof *on_disk; i++) {
        if (strcmp(type, on_disk[i]) == 0) return STORAGE_DISK;
    }
    return STORAGE_SLOW;
}

// The result is negative if the table cannot be read. Each of its lines starts with the mount's short number, and has
// the type after a lone dash: see proc(5).
static int look_up_storage(int descriptor) {
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) != 0) return -1;
    if (!(status.stx_mask & STATX_MNT_ID)) return STORAGE_SLOW;
    FILE *table = fopen("/proc/self/mountinfo", "re");
    if (!table) return -1;
    char *line = NULL, type[16] = "";
    for (size_t size = 0; !*type && getline(&line, &size, table) > 0;) {
        const char *dash = strstr(line, " - ");
        if (dash && strtoull(line, NULL, 10) == status.stx_mnt_id) sscanf(dash, " - %15s", type);
    }
    free(line);
    fclose(table);
    return storage_of_type(type);
}

// The result is negative if the mount is not remembered.
static int remembered_storage(struct KnownMount mount) {
    int storage = -1;
    lock(&mounts.lock);
    for (int64_t i = 0; storage < 0 && i < smaller(mounts.added, REMEMBERED_MOUNTS); i++) {
        const struct KnownMount *known = &mounts.known[i];
        if (known->id == mount.id && known->device == mount.device) storage = known->storage;
    }
    unlock(&mounts.lock);
    return storage;
}

// Gives where the file is stored, and puts the type and size that the kernel has cached for it in `status`. Those can
// be trusted unless the storage is slow.
static int examine_cached(int descriptor, struct statx *status) {
    unsigned wanted = STATX_TYPE | STATX_MODE | STATX_SIZE | STATX_MTIME | STATX_INO | STATX_UID | STATX_GID |
                      STATX_NLINK | UNIQUE_MOUNT_ID;
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, status) != 0) return STORAGE_SLOW;
    struct KnownMount mount = {status->stx_mnt_id, makedev(status->stx_dev_major, status->stx_dev_minor), 0};
    if ((mount.storage = remembered_storage(mount)) >= 0) return mount.storage;
    if ((mount.storage = look_up_storage(descriptor)) < 0) return STORAGE_SLOW;
    lock(&mounts.lock);
    mounts.known[mounts.added++ % REMEMBERED_MOUNTS] = mount;
    unlock(&mounts.lock);
    return mount.storage;
}

// The bytes of a device are not stored where its name is.
int64_t bide_storage_of(int32_t descriptor) {
    struct statx status;
    int storage = examine_cached(descriptor, &status);
    return storage != STORAGE_SLOW && (S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode)) ? storage : STORAGE_SLOW;
}
