// The date, the count of threads, and the names and texts of errors.

#include <string.h>
#include <time.h>

#include "system.h"

// Virtual time starts in the year 2000, so that a test's replay sees the same dates.
int64_t bide_unix_time(void) {
    const int64_t second = 1000000000, year_2000 = 946684800 * second;
    if (is_simulated()) return year_2000 + virtual_clock();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * second + now.tv_nsec;
}

int64_t bide_thread_count(void) { return thread_limit(); }

const char *bide_error_name(int64_t status) {
    const char *name = status == UNKNOWN_HOST ? "ENOENT" : strerrorname_np((int)-status);
    return name ? name : "";
}

const char *bide_error_text(int64_t status) {
    return status == UNKNOWN_HOST ? "No address was found for the name" : strerror((int)-status);
}
