// What the C hosts share: building arguments, making calls, and waiting for their outcomes.

#pragma once

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "svc.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

typedef struct {
    size_t size;
    uint8_t bytes[4096];
} Data;

static inline void put(Data *data, const void *bytes, size_t size) {
    CHECK(data->size + size <= sizeof data->bytes);
    memcpy(data->bytes + data->size, bytes, size);
    data->size += size;
}

// One letter for each value: an integer of 1, 2 or 4 bytes, an `int64_t` (8), a float (f, d) or a string (s).
static inline Data encode(const char *format, ...) {
    Data data = {0};
    __builtin_va_list values;
    __builtin_va_start(values, format);
    for (; *format; format++) {
        if (*format == 's') {
            const char *text = __builtin_va_arg(values, const char *);
            put(&data, &(uint64_t){strlen(text)}, 8);
            put(&data, text, strlen(text));
        } else if (*format == 'f') {
            put(&data, &(float){__builtin_va_arg(values, double)}, 4);
        } else if (*format == 'd') {
            put(&data, &(double){__builtin_va_arg(values, double)}, 8);
        } else if (*format == '8') {
            put(&data, &(int64_t){__builtin_va_arg(values, int64_t)}, 8);
        } else {
            put(&data, &(int){__builtin_va_arg(values, int)}, *format - '0');
        }
    }
    __builtin_va_end(values);
    return data;
}

typedef struct {
    bide_task *task;
    sem_t destroyed;
    int completions, outcome;
    Data data;
} Call;

static inline void on_complete(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    Call *call = user;
    call->completions++;
    call->outcome = outcome;
    put(&call->data, data, size);
}

static inline void on_destroy(void *user) { sem_post(&((Call *)user)->destroyed); }

static inline Call *start(const bide_export *function, Data arguments) {
    Call *call = calloc(1, sizeof *call);
    sem_init(&call->destroyed, 0, 0);
    call->task = bide_task_create(function, &(bide_closure){arguments.bytes, arguments.size, on_complete, call, on_destroy});
    return call;
}

static inline Data finish(Call *call, int outcome) {
    while (sem_wait(&call->destroyed)) {}
    Data data = call->data;
    if (call->outcome != outcome) fprintf(stderr, "outcome %d: %.*s\n", call->outcome, (int)data.size, data.bytes);
    CHECK(call->completions == 1 && call->outcome == outcome);
    bide_task_cancel(call->task);
    bide_task_release(call->task);
    free(call);
    return data;
}

static inline Data value_of(const bide_export *function, Data arguments) { return finish(start(function, arguments), BIDE_VALUE); }

static inline bool same(Data left, Data right) { return left.size == right.size && !memcmp(left.bytes, right.bytes, left.size); }

static inline bool gives(const bide_export *function, Data arguments, Data result) {
    return same(value_of(function, arguments), result);
}

static inline bool fails(const bide_export *function, Data arguments, const char *message) {
    Data text = finish(start(function, arguments), BIDE_ERROR);
    if (text.size == strlen(message) && !memcmp(text.bytes, message, text.size)) return true;
    fprintf(stderr, "the error is: %.*s\n", (int)text.size, text.bytes);
    return false;
}

static inline int64_t number_of(const bide_export *function) {
    int64_t number;
    memcpy(&number, value_of(function, encode("")).bytes, 8);
    return number;
}

static inline long resident_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}
