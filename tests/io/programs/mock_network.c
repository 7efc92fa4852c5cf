// Preloaded in place of a name server and of a network that fails. No look-up leaves the process.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (hints->ai_flags & AI_NUMERICHOST) return REAL(getaddrinfo)(host, service, hints, found);
    if (strcmp(host, "later.test") == 0) return EAI_AGAIN;
    if (strcmp(host, "broken.test") == 0) return EAI_FAIL;
    if (strcmp(host, "two.test") != 0) return EAI_NONAME;
    return REAL(getaddrinfo)("127.0.0.1", service, &numeric, found) ||
           REAL(getaddrinfo)("127.0.0.2", service, &numeric, &(*found)->ai_next);
}

// Fails once in each way that accept(2) says to retry.
int accept4(int listener, __SOCKADDR_ARG peer, socklen_t *length, int flags) {
    static const int errors[] = {ECONNABORTED, ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                                 ENONET,       EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
    static size_t failed;
    if (failed == sizeof errors / sizeof *errors) return REAL(accept4)(listener, peer, length, flags);
    errno = errors[failed++];
    return -1;
}

// Acts as the kernel does when net.ipv6.bindv6only is set.
int socket(int family, int type, int protocol) {
    int descriptor = REAL(socket)(family, type, protocol);
    if (descriptor < 0 || family != AF_INET6) return descriptor;
    setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    return descriptor;
}
