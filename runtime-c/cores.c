// What the processors can do, and how many workers there may be: BIDE_THREADS, or else the cores that the process may
// use.

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bide.h"

enum { MOST_THREADS = 4096, USAGE_STATUS = 2 };

#ifdef __x86_64__
#include <sys/platform/x86.h>

bool bide_has_avx2;

// glibc has asked already, which spares a virtual machine the traps of `cpuid`.
__attribute__((constructor)) static void read_features(void) { bide_has_avx2 = CPU_FEATURE_ACTIVE(AVX2); }
#endif

static int threads_asked_for; // zero if BIDE_THREADS is unset or empty

static int cores_of_affinity(void);
static int cores_of_cgroups(void);

static void read_thread_setting(void) {
    const char *text = getenv("BIDE_THREADS"), *at = text;
    if (!text || !*text) return;
    int count = 0;
    while (*at >= '0' && *at <= '9' && count <= MOST_THREADS) count = 10 * count + (*at++ - '0');
    if (*at || count < 1 || count > MOST_THREADS) {
        report("error: BIDE_THREADS is `%s`, but must be a whole number from 1 to %d\n", text, MOST_THREADS);
        if (IS_LIBRARY) return;
        _exit(USAGE_STATUS);
    }
    threads_asked_for = count;
}

static bool wants_only_one_thread(void) { return threads_asked_for == 1; }

static int thread_limit(void) {
    if (threads_asked_for) return threads_asked_for;
    int cores = cores_of_affinity();
    return cores == 1 ? 1 : (int)smaller(cores, cores_of_cgroups());
}

static int cores_of_affinity(void) {
    cpu_set_t sets[MOST_THREADS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof sets, sets) == 0) return CPU_COUNT_S(sizeof sets, sets);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online < 1 ? 1 : (int)smaller(online, MOST_THREADS);
}

// Up to two numbers from the start of a cgroup's file. Those that are missing stay as they were.
static void read_numbers(const char *mount, const char *group, const char *name, long *first, long *second) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return;
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fscanf(file, "%ld", first) == 1 && second && fscanf(file, "%ld", second) != 1) *second = 0;
    fclose(file);
}

// The quota of one cgroup, rounded up.
static int cores_of_group(const char *group, bool is_v2) {
    long quota = 0, period = 0;
    if (is_v2) {
        read_numbers("/sys/fs/cgroup", group, "cpu.max", &quota, &period);
    } else {
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", &period, NULL);
    }
    return quota > 0 && period > 0 ? (int)smaller((quota - 1) / period + 1, MOST_THREADS) : MOST_THREADS;
}

static bool names_cpu(char *controllers) {
    for (char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0) return true;
    }
    return false;
}

// Every ancestor's quota applies. In a container the process's own group may be mounted as the root.
static int cores_of_cgroups(void) {
    int cores = MOST_THREADS;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return cores;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { // ID:CONTROLLERS:GROUP
        char *group = line;
        line[strcspn(line, "\n")] = 0;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group) continue;
        bool is_v2 = !*controllers;
        if (!is_v2 && !names_cpu(controllers)) continue;
        for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
            *end = 0;
            cores = (int)smaller(cores, cores_of_group(group, is_v2));
        }
    }
    fclose(file);
    return cores;
}
