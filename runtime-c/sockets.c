// The system calls of TCP, and the look-up of hosts.

#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "system.h"

struct Address {
    socklen_t length;
    union {
        struct sockaddr any;
        struct sockaddr_in6 v6; // the largest; both kinds keep their port in the same place
    };
};

_Static_assert(sizeof(struct Address) == 32, "std/net.bide reserves 32 bytes");

// Gives how many addresses it stored. It blocks, unless it takes only a `numeric` host.
int64_t bide_resolve(const char *host, uint16_t port, bool numeric, struct Address *to, int64_t capacity) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = numeric ? AI_NUMERICHOST : 0}, *found;
    int error = getaddrinfo(host, NULL, &hints, &found);
    if (error) return error == EAI_SYSTEM && errno ? -errno : UNKNOWN_HOST;
    int64_t count = 0;
    for (struct addrinfo *entry = found; entry && count < capacity; entry = entry->ai_next) {
        if (entry->ai_addrlen > sizeof to->v6) continue;
        to[count].length = entry->ai_addrlen;
        memcpy(&to[count].v6, entry->ai_addr, entry->ai_addrlen);
        to[count++].v6.sin6_port = htons(port);
    }
    freeaddrinfo(found);
    return count ? count : UNKNOWN_HOST;
}

// Stores the host as a C string, and gives the port.
int64_t bide_address_parts(const struct Address *address, char *host, size_t size) {
    if (getnameinfo(&address->any, address->length, host, size, NULL, 0, NI_NUMERICHOST) != 0) *host = 0;
    return ntohs(address->v6.sin6_port);
}

static bool turn_on(int descriptor, int level, int option) {
    return setsockopt(descriptor, level, option, &(int){1}, sizeof(int)) == 0;
}

// The sockets that a listener accepts inherit TCP_NODELAY from it.
static int64_t new_socket(const struct Address *address) {
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return -errno;
    return turn_on(descriptor, IPPROTO_TCP, TCP_NODELAY) ? descriptor : abandon(descriptor);
}

// Stores the port that the system chose in `address`. The system caps the backlog.
int64_t bide_listen(struct Address *address) {
    int descriptor = (int)new_socket(address);
    if (descriptor < 0) return descriptor;
    bool listening = turn_on(descriptor, SOL_SOCKET, SO_REUSEADDR) &&
                     bind(descriptor, &address->any, address->length) == 0 && listen(descriptor, UINT16_MAX) == 0 &&
                     getsockname(descriptor, &address->any, &address->length) == 0;
    return listening ? descriptor : abandon(descriptor);
}

int64_t bide_accept(int32_t listener, struct Address *peer) {
    for (;;) {
        peer->length = sizeof peer->v6;
        int64_t result = RETRIED(accept4(listener, &peer->any, &peer->length, SOCK_NONBLOCK | SOCK_CLOEXEC));
        switch (-result) { // these are failures of one connection, and not of the listener
        case ECONNABORTED: case EPROTO: case ENETDOWN: case ENETUNREACH: case EHOSTDOWN: case EHOSTUNREACH: break;
        default: return result;
        }
    }
}

int64_t bide_connect(const struct Address *address) {
    int descriptor = (int)new_socket(address);
    if (descriptor < 0) return descriptor;
    bool begun = connect(descriptor, &address->any, address->length) == 0 || errno == EINPROGRESS || errno == EINTR;
    return begun ? descriptor : abandon(descriptor);
}

int64_t bide_connect_outcome(int32_t descriptor) {
    if (!is_ready(descriptor, POLLOUT)) return NOT_READY;
    int error;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) ? -errno : -error;
}

int64_t bide_shutdown(int32_t descriptor, bool reading_too) {
    return outcome(shutdown(descriptor, reading_too ? SHUT_RDWR : SHUT_WR));
}
