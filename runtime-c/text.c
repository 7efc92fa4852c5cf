// What the library's strings need from C: unusual floats to and from decimal, and look-ups in the Unicode tables.

#include <float.h>
#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unicode.c"

// A host program may have chosen a locale with a decimal comma.
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

static void leave_c_locale(locale_t outer) {
    locale_t ours = uselocale(outer);
    if (ours != outer) freelocale(ours);
}

// Gives how many bytes of `text` the number takes.
int64_t bide_parse_float(const char *text, double *value) {
    char *end;
    locale_t outer = enter_c_locale();
    *value = strtod(text, &end);
    leave_c_locale(outer);
    return end - text;
}

// Writes a finite `value` with `precision` digits after the point, and gives the length. `out` is large enough.
int64_t bide_format_float(char *out, int64_t size, double value, int32_t precision, int32_t scientific) {
    locale_t outer = enter_c_locale();
    int len = snprintf(out, (size_t)size, scientific ? "%.*e" : "%.*f", precision, value);
    leave_c_locale(outer);
    if (len < 0) return 0;
    if (!scientific) return len;
    // C writes the exponent as `+03`, and Bide as `3`.
    char *exponent = strchr(out, 'e') + 1;
    return exponent - out + snprintf(exponent, (size_t)(out + size - exponent), "%d", atoi(exponent));
}

static bool reads_back(uint64_t digits, int64_t exponent, double value, bool single) {
    char text[48];
    snprintf(text, sizeof text, "%llue%lld", (unsigned long long)digits, (long long)exponent);
    return (single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value;
}

// The first 18 digits of `value`, cut off and not rounded, and the power of ten of the first.
static uint64_t leading_digits(double value, int64_t *power) {
    char text[64];
    snprintf(text, sizeof text, "%.40e", value);
    *power = atoi(strchr(text, 'e') + 1);
    uint64_t digits = 0;
    for (const char *at = text; digits < 100000000000000000; at++) {
        if (*at >= '0' && *at <= '9') digits = digits * 10 + (uint64_t)(*at - '0');
    }
    return digits;
}

static uint64_t searched_digits(double value, bool single, int64_t *exponent) {
    // A normal float keeps any decimal of this many digits, so a shorter answer shows as trailing zeros.
    int count = value < (single ? (double)FLT_MIN : DBL_MIN) ? 1 : single ? FLT_DIG : DBL_DIG;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int64_t power;
    uint64_t leading = leading_digits(value, &power);
    for (;; count++) {
        uint64_t unit = 1;
        for (int i = count; i < 18; i++) unit *= 10;
        uint64_t digits = (leading + unit / 2) / unit;
        *exponent = power - (count - 1);
        if (count == (single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG)) return digits;
        if (reads_back(digits, *exponent, value, single)) return digits;
        // Floats lie twice as far apart above a power of two, so there the further decimal may do.
        if (bits << 12 == 0 && reads_back(digits + 1, *exponent, value, single)) return digits + 1;
    }
}

// The shortest decimal that reads back as `value`, which is finite and not negative: the result times ten to
// the `*exponent`. `single` says that it is to be read as a 32-bit float.
uint64_t bide_float_digits(double value, int32_t single, int64_t *exponent) {
    *exponent = 0;
    if (value == 0) return 0;
    uint64_t digits = searched_digits(value, single, exponent);
    for (; digits % 10 == 0; digits /= 10) ++*exponent;
    return digits;
}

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
