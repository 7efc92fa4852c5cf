// Prints the microseconds that a call takes from C: `trip WIDTH BATCHES`.

#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "trip.h"

static atomic_long pending;
static sem_t batch_done;

static void complete(void *user, int32_t outcome, const uint8_t *data, size_t size) {
    (void)user, (void)data, (void)size;
    if (outcome != BIDE_VALUE) abort();
    if (atomic_fetch_sub(&pending, 1) == 1) sem_post(&batch_done);
}

static double microseconds(long width, long batches) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long batch = 0; batch < batches; batch++) {
        atomic_store(&pending, width);
        for (long call = 0; call < width; call++)
            bide_task_release(bide_task_create(&trip_nothing, &(bide_closure){.complete = complete}));
        while (sem_wait(&batch_done) != 0) {}
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / (width * batches);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    sem_init(&batch_done, 0, 0);
    long width = atol(arguments[1]), batches = atol(arguments[2]);
    microseconds(width, batches); // warms up
    printf("%f\n", microseconds(width, batches));
}
