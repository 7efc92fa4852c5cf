// Calls a library whose globals panic as they are set.

#include "support.h"

int main(void) {
    for (int call = 0; call < 2; call++) {
        CHECK(fails(&svc_last, encode(""), "panic: index out of range: the length is 2 but the index is 2"));
    }
    puts("done");
}
