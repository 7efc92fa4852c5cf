// The system calls of TCP, and the look-up of hosts.

#include <linux/tcp.h>
#include <netdb.h>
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

// Translates an error of `getaddrinfo`.
static int64_t look_up_failure(int error) {
    switch (error) {
    case EAI_NONAME: case EAI_NODATA: case EAI_ADDRFAMILY: return UNKNOWN_HOST;
    case EAI_AGAIN: return LOOK_UP_LATER;
    case EAI_MEMORY: return -ENOMEM;
    case EAI_SYSTEM: return errno ? -errno : LOOK_UP_FAILED;
    default: return LOOK_UP_FAILED;
    }
}

// Gives how many addresses it stored. It blocks, unless it takes only a `numeric` host.
int64_t bide_resolve(const char *host, uint16_t port, bool numeric, struct Address *to, int64_t capacity) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = numeric ? AI_NUMERICHOST : 0}, *found;
    int error = getaddrinfo(host, NULL, &hints, &found);
    if (error) return look_up_failure(error);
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

static bool set_option(int descriptor, int level, int option, int value) {
    return setsockopt(descriptor, level, option, &value, sizeof value) == 0;
}

// The sockets that a listener accepts inherit TCP_NODELAY from it.
static int64_t new_socket(const struct Address *address) {
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return -errno;
    simulate_socket(descriptor);
    return set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1) ? descriptor : abandon(descriptor);
}

// Whether `::` also serves IPv4 would otherwise depend on the setting net.ipv6.bindv6only.
static int64_t bound_socket(const struct Address *address) {
    int descriptor = (int)new_socket(address);
    if (descriptor < 0) return descriptor;
    bool bound = (address->any.sa_family != AF_INET6 || set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
                 set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1) &&
                 bind(descriptor, &address->any, address->length) == 0;
    return bound ? descriptor : abandon(descriptor);
}

// Gives 0 if `address` could be listened on.
int64_t bide_try_address(const struct Address *address) {
    int64_t descriptor = bound_socket(address);
    return descriptor < 0 ? descriptor : outcome(close((int)descriptor));
}

// Stores the port that the system chose in `address`. The system caps the backlog.
int64_t bide_listen(struct Address *address) {
    int descriptor = (int)bound_socket(address);
    if (descriptor < 0) return descriptor;
    bool listening =
        listen(descriptor, UINT16_MAX) == 0 && getsockname(descriptor, &address->any, &address->length) == 0;
    return listening ? descriptor : abandon(descriptor);
}

int64_t bide_accept(int32_t listener, struct Address *peer) {
    for (;;) {
        peer->length = sizeof peer->v6;
        int64_t result = RETRIED(accept4(listener, &peer->any, &peer->length, SOCK_NONBLOCK | SOCK_CLOEXEC));
        switch (-result) { // accept(2) lists these as failures of one connection, and not of the listener.
        case ECONNABORTED: case ENETDOWN: case EPROTO: case ENOPROTOOPT: case EHOSTDOWN: case ENONET:
        case EHOSTUNREACH: case EOPNOTSUPP: case ENETUNREACH: case ETIMEDOUT: break;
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
