#include "runtime/socket.h"

#include "base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

typedef struct {
    int option, value;
} setting;

/* No ZeroMQ heartbeats: with a full queue they lose messages. TCP's own probes notice a partition. */
static const setting common_settings[] = {
    {ZMQ_LINGER, 0},        {ZMQ_RECONNECT_IVL, 1},      {ZMQ_RECONNECT_IVL_MAX, 200},
    {ZMQ_BACKLOG, 1024},    {ZMQ_CONNECT_TIMEOUT, 2000}, {ZMQ_TCP_MAXRT, 15000},
    {ZMQ_TCP_KEEPALIVE, 1}, {ZMQ_TCP_KEEPALIVE_IDLE, 5}, {ZMQ_TCP_KEEPALIVE_INTVL, 2},
};
static const setting server_settings[] = {{ZMQ_ROUTER_MANDATORY, 1}, {ZMQ_ROUTER_HANDOVER, 1}};

/* Every call in flight has one, and ZeroMQ's own limit is 1,023. */
enum { MOST_SOCKETS = 8192 };

static void *context;

void sc_sockets_warm_up(void) {
    static void *unused; /* a context starts its threads with its first socket */
    if (!unused)
        unused = zmq_ctx_new();
}

static void start_context(void) {
    context = zmq_ctx_new();
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MOST_SOCKETS);
}

static bool apply(void *socket, const setting *settings, size_t count, sc_error *err) {
    for (size_t i = 0; i < count; i++)
        if (zmq_setsockopt(socket, settings[i].option, &settings[i].value, sizeof(int)) != 0)
            return sc_fail(err, "ZeroMQ option %d: %s", settings[i].option, zmq_strerror(errno));
    return true;
}

static void *open_socket(int type, const char *address, size_t largest_frame, sc_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_context);
    void *socket = zmq_socket(context, type);
    setting family = {ZMQ_IPV6, strchr(address, '[') != NULL};
    if (!socket || zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){largest_frame}, sizeof(int64_t)) != 0)
        sc_error_set(err, SC_ERROR_RUN, "%s", zmq_strerror(errno));
    else if (apply(socket, common_settings, SC_COUNT(common_settings), err) && apply(socket, &family, 1, err))
        return socket;
    zmq_close(socket);
    return NULL;
}

/* Sets *path for an ipc address, and NULL for a TCP one. */
static bool check_address(const char *address, const sc_keys *keys, const char **path, sc_error *err) {
    const size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    *path = NULL;
    if (strncmp(address, "tcp://", 6) == 0)
        return keys || sc_refuse(err, "TCP needs keys; make them with `sidestream keys`");
    /* '@' and '*' would make sockets that no file permission protects. */
    if (strncmp(address, "ipc://", 6) != 0 || strchr("@*", address[6]))
        return sc_refuse(err, "an address is ipc://PATH or tcp://HOST:PORT");
    *path = address + 6;
    return strlen(*path) <= longest ||
           sc_refuse(err, "a socket's path holds at most %zu bytes; choose a shorter one", longest);
}

/* ZeroMQ deletes whatever is at the path, so allow only a socket that nobody listens on. */
static bool check_vacant(const char *path, sc_error *err) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return sc_refuse(err, "it exists and is not a socket; choose another path");
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path, path, strlen(path));
    /* A process that was just killed can let go of its run's lock before its socket. */
    for (int tries = 0; tries < 100; tries++, usleep(10000)) {
        int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        bool stale = connect(probe, (struct sockaddr *)&name, sizeof name) != 0 && errno == ECONNREFUSED;
        close(probe);
        if (stale)
            return true;
    }
    return sc_refuse(err, "another program listens there; stop it or choose another path");
}

static bool bind_to(void *socket, const char *address, const sc_endpoint *endpoint, sc_error *err) {
    const sc_keys *keys = endpoint->keys;
    const char *path;
    if (!apply(socket, server_settings, SC_COUNT(server_settings), err))
        return false;
    if (endpoint->in_process)
        return zmq_bind(socket, address) == 0 || sc_fail(err, "%s", zmq_strerror(errno));
    return check_address(address, keys, &path, err) &&
           (path ? check_vacant(path, err) : sc_curve_serve(context, socket, keys, err)) &&
           ((zmq_bind(socket, address) == 0 && (!path || chmod(path, 0600) == 0)) ||
            sc_refuse(err, "%s", zmq_strerror(errno)));
}

static bool connect_to(void *socket, const sc_endpoint *endpoint, sc_error *err) {
    const char *path;
    return (endpoint->in_process || (check_address(endpoint->address, endpoint->keys, &path, err) &&
                                     (path || sc_curve_call(socket, endpoint->keys, err)))) &&
           (zmq_connect(socket, endpoint->address) == 0 || sc_refuse(err, "%s", zmq_strerror(errno)));
}

void *sc_socket_bind(const sc_endpoint *endpoint, sc_error *err) {
    const char *address = endpoint->interface ? endpoint->interface : endpoint->address;
    void *socket = open_socket(ZMQ_ROUTER, address, SC_MAX_REQUEST_BYTES, err);
    if (socket && bind_to(socket, address, endpoint, err))
        return socket;
    zmq_close(socket);
    sc_error_prefix(err, "cannot listen on %s", address);
    return NULL;
}

void *sc_socket_connect(const sc_endpoint *endpoint, sc_error *err) {
    void *socket = open_socket(ZMQ_DEALER, endpoint->address, SC_MAX_REPLY_BYTES, err);
    if (socket && connect_to(socket, endpoint, err))
        return socket;
    zmq_close(socket);
    sc_error_prefix(err, "cannot connect to %s", endpoint->address);
    return NULL;
}
