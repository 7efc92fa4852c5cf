// A library blocks only the signals that its host does, and a closed pipe ends neither.

#include <signal.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    signal(SIGPIPE, SIG_DFL);

    int ends[2], output = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    int64_t sum = number_of(&svc_shout) + number_of(&svc_shout_here);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);

    CHECK(sum == 6 && number_of(&svc_blocked) == 1 << (SIGUSR1 - 1));
    puts("done");
}
