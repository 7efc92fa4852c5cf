// A plain call allocates and frees on the host's own thread, while every worker waits. That memory still goes back.

#include "support.h"

enum { LISTS = 200000, SLACK_BYTES = 8 << 20, POLL_MICROS = 100000, MOST_POLLS = 80 };

int main(void) {
    CHECK(gives(&svc_spike, encode("8", (int64_t)1), encode("8", (int64_t)1)));
    sleep(1); // for the workers to finish with what starting left behind
    long before = resident_bytes();
    CHECK(gives(&svc_spike, encode("8", (int64_t)LISTS), encode("8", (int64_t)LISTS)));
    for (int polls = 0; resident_bytes() > before + SLACK_BYTES; polls++) {
        CHECK(polls < MOST_POLLS);
        usleep(POLL_MICROS);
    }
    puts("done");
}
