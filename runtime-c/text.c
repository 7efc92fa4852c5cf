// What the library's strings need from C: look-ups in the Unicode tables, and a clock for regular expressions.

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "unicode.c"

// How many of the `rows` of `table`, each `width` long, start with a number that is at most `code`.
static size_t rows_up_to(const int32_t *table, size_t rows, size_t width, uint32_t code) {
    size_t low = 0;
    while (low < rows) {
        size_t middle = (low + rows) / 2;
        if ((uint32_t)table[middle * width] <= code) low = middle + 1;
        else rows = middle;
    }
    return low;
}

#define ROWS_UP_TO(table, width, code) rows_up_to(table, sizeof table / sizeof *table / width, width, code)

int32_t bide_is_alphabetic(uint32_t code) { return ROWS_UP_TO(unicode_alphabetic, 1, code) & 1; }
int32_t bide_is_numeric(uint32_t code) { return ROWS_UP_TO(unicode_numeric, 1, code) & 1; }
int32_t bide_is_lowercase(uint32_t code) { return ROWS_UP_TO(unicode_lowercase, 1, code) & 1; }
int32_t bide_is_uppercase(uint32_t code) { return ROWS_UP_TO(unicode_uppercase, 1, code) & 1; }
int32_t bide_is_printable(uint32_t code) { return ROWS_UP_TO(unicode_printable, 1, code) & 1; }
int32_t bide_is_cased(uint32_t code) { return ROWS_UP_TO(unicode_cased, 1, code) & 1; }
int32_t bide_is_case_ignorable(uint32_t code) { return ROWS_UP_TO(unicode_case_ignorable, 1, code) & 1; }

// Up to three characters of 21 bits each, the first lowest. The counts are of the rows that start by `code`.
static uint64_t other_case(uint32_t code, const int32_t *runs, size_t run_count, const int32_t *longer,
                           size_t longer_count) {
    if (longer_count > 0) {
        const int32_t *row = longer + (longer_count - 1) * 4;
        if ((uint32_t)row[0] == code) return (uint64_t)row[1] | (uint64_t)row[2] << 21 | (uint64_t)row[3] << 42;
    }
    if (run_count == 0) return code;
    const int32_t *run = runs + (run_count - 1) * 4;
    int32_t distance = (int32_t)code - run[0];
    return distance <= run[1] && distance % run[2] == 0 ? code + (uint32_t)run[3] : code;
}

uint64_t bide_to_upper(uint32_t code) {
    return other_case(code, unicode_upper_runs, ROWS_UP_TO(unicode_upper_runs, 4, code), unicode_upper_longer,
                      ROWS_UP_TO(unicode_upper_longer, 4, code));
}

uint64_t bide_to_lower(uint32_t code) {
    return other_case(code, unicode_lower_runs, ROWS_UP_TO(unicode_lower_runs, 4, code), unicode_lower_longer,
                      ROWS_UP_TO(unicode_lower_longer, 4, code));
}

// The nanoseconds for which this thread has run, so that a busy machine makes no search fail.
int64_t bide_processor_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

// Mirrors std/regex/pcre2.bide.
typedef struct {
    int64_t calls, deadline;
} MatchTimer;

// PCRE2 calls this before each item of a pattern. A negative result ends the match, and -37 is PCRE2_ERROR_CALLOUT.
static int check_match_time(void *block, void *data) {
    (void)block;
    MatchTimer *timer = data;
    return ++timer->calls % 4096 == 0 && bide_processor_time() > timer->deadline ? -37 : 0;
}

// A callout in Bide would count as a callback, and so end the reports of deadlocks.
int (*bide_match_callout(void))(void *, void *) { return check_match_time; }
