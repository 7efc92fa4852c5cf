// Loads each library that its arguments name beside libsvc.so, whose entry points then serve them all.

#include <dlfcn.h>

#include "support.h"

int main(int count, char **paths) {
    for (int index = 1; index < count; index++) {
        void *library = dlopen(paths[index], RTLD_NOW | (index % 2 ? RTLD_GLOBAL : RTLD_LOCAL));
        CHECK(library);
        const bide_export *bump = dlsym(library, "my_other_bump"), *hang = dlsym(library, "my_other_hang");
        if (index > 1) CHECK(bump != dlsym(RTLD_DEFAULT, "my_other_bump"));
        CHECK(number_of(bump) == 1 && number_of(bump) == 2);
        CHECK(gives(&svc_delayed, encode("88", 5L, 1L), encode("8", 5L)));
        Call *call = start(hang, encode(""));
        bide_task_cancel(call->task);
        finish(call, BIDE_CANCELLED);
        dlclose(library);
    }
    puts("done");
}
