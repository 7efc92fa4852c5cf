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

// The name of the `errno` that decides the error's kind, or the empty string.
const char *bide_error_name(int64_t status) {
    if (status == UNKNOWN_HOST) return "ENOENT";
    if (status == LOOK_UP_LATER) return "ETIMEDOUT";
    const char *name = strerrorname_np((int)-status);
    return name ? name : "";
}

const char *bide_error_text(int64_t status) {
    switch (status) {
    case UNKNOWN_HOST: return "No address was found for the name";
    case LOOK_UP_LATER: return "The name could not be looked up for now";
    case LOOK_UP_FAILED: return "The name server failed";
    default: return strerror((int)-status);
    }
}
