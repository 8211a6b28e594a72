/* The page over HTTP, from a process of its own so that the supervisor stays free of threads. */
#include "base/hex.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "orchestrator/page/page.h"
#include "orchestrator/page/state.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TOKEN_BYTES = 16, SHORTEST_TOKEN = 16, MAX_CONNECTIONS = 64, IDLE_SECONDS = 10 };
static const double watched_seconds = 2; /* an open page asks more often than this */

struct sc_dashboard {
    pid_t server;
};

typedef struct {
    const char *folder, *token;
    double watched_until;
    bool ending, told_of_end;
} site;

/* Takes as long for a token that is nearly right as for any other. */
static bool is_token(const site *self, const char *given) {
    size_t length = strlen(self->token);
    if (!given || strlen(given) != length)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned)(given[i] ^ self->token[i]);
    return !difference;
}

static bool is_admitted(const site *self, struct MHD_Connection *connection) {
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    return is_token(self, MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token")) ||
           (header && strncasecmp(header, "Bearer ", 7) == 0 && is_token(self, header + 7));
}

static unsigned refuse(unsigned status, const char *reason, FILE *out) {
    fprintf(out, "%s\n", reason);
    return status;
}

/* Writes the body and returns the status. */
static unsigned answer(site *self, struct MHD_Connection *connection, const char *url, const char *method,
                       const char **type, FILE *out) {
    if (!is_admitted(self, connection))
        return refuse(MHD_HTTP_FORBIDDEN, "Open the link that sidestream printed, with its token.", out);
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "The dashboard is read-only.", out);
    bool page = strcmp(url, "/") == 0, data = strcmp(url, "/data") == 0;
    if (!page && !data && strcmp(url, "/metrics") != 0)
        return refuse(MHD_HTTP_NOT_FOUND, "There are only /, /data and /metrics.", out);

    json_auto_t *state = sc_page_state(self->folder, false);
    json_object_set_new(state, "live", json_boolean(!self->ending));
    if (page) {
        *type = "text/html; charset=utf-8";
        sc_page_write_html(self->folder, state, out);
    } else if (data) {
        *type = "application/json";
        const char *stamp = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "stamp");
        sc_page_write_data(self->folder, state, stamp, out);
    } else {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        sc_page_write_metrics(state, out);
        return MHD_HTTP_OK;
    }
    self->watched_until = sc_now() + watched_seconds;
    self->told_of_end = self->ending;
    return MHD_HTTP_OK;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **request) {
    (void)version, (void)upload, (void)upload_size, (void)request;
    const char *type = "text/plain; charset=utf-8";
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (!out)
        return MHD_NO;
    unsigned status = answer(context, connection, url, method, &type, out);
    fclose(out);
    struct MHD_Response *response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    const char *const headers[][2] = {{"Content-Type", type},      {"Cache-Control", "no-store"},
                                      {"Allow", "GET, HEAD"},      {"X-Content-Type-Options", "nosniff"},
                                      {"X-Frame-Options", "DENY"}, {"Connection", "close"}};
    for (size_t i = 0; i < SC_COUNT(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

/* Serves until SIGTERM, and then until an open page has had its last answer. */
static bool serve(site *self, int listener, const sigset_t *stop) {
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, self, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                         IDLE_SECONDS, MHD_OPTION_END);
    if (!daemon)
        return false;
    struct pollfd events[] = {{MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
                              {signalfd(-1, stop, 0), POLLIN}};
    double deadline = 0;
    while (!self->ending || sc_now() < deadline) {
        MHD_UNSIGNED_LONG_LONG due = 1000;
        MHD_get_timeout(daemon, &due);
        poll(events, self->ending ? 1 : 2, (int)SC_MIN(due, self->ending ? 50 : 1000));
        if (!self->ending && events[1].revents) {
            self->ending = true;
            deadline = self->watched_until;
        }
        MHD_run(daemon);
        if (self->told_of_end &&
            !MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections)
            break;
    }
    return true;
}

static struct addrinfo *resolve(const char *address, sc_error *err) {
    const char *colon = strrchr(address, ':'), *port = "0";
    size_t length = strlen(address);
    if (colon && !strchr(colon, ']')) {
        port = colon + 1;
        length = colon - address;
    } else if (strspn(address, "0123456789") == length) {
        port = address;
        length = 0;
    }
    bool bracketed = length >= 2 && address[0] == '[' && address[length - 1] == ']';
    SC_SCOPED char *host = sc_format("%.*s", (int)length - 2 * bracketed, address + bracketed);
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
        (!bracketed && strchr(host, ':'))) {
        sc_refuse(err, "cannot serve at '%s'; give PORT, HOST:PORT or [IPv6]:PORT, with a port up to 65535",
                  address);
        return NULL;
    }
    struct addrinfo *found = NULL, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int problem = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, &found);
    if (problem)
        sc_refuse(err, "cannot serve at '%s': %s", address, gai_strerror(problem));
    return problem ? NULL : found;
}

static int listen_at(const char *address, sc_error *err) {
    struct addrinfo *place = resolve(address, err);
    if (!place)
        return -1;
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, place->ai_addr, place->ai_addrlen) != 0 || listen(listener, MAX_CONNECTIONS) != 0) {
        sc_refuse(err, "cannot serve at '%s': %s; with no address, a free port is chosen", address,
                  strerror(errno));
        close(listener);
        listener = -1;
    }
    freeaddrinfo(place);
    return listener;
}

static void print_link(int listener, const char *token) {
    struct sockaddr_storage place = {0};
    socklen_t size = sizeof place;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener, (struct sockaddr *)&place, &size);
    getnameinfo((struct sockaddr *)&place, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool six = place.ss_family == AF_INET6;
    fprintf(stderr, "Dashboard: http://%s%s%s:%s/?token=%s\n", six ? "[" : "", host, six ? "]" : "", port,
            token);
    if (strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0)
        fputs("Other machines can reach this address, and the dashboard is not encrypted.\n", stderr);
}

static char *make_token(sc_error *err) {
    const char *given = getenv("SIDESTREAM_TOKEN");
    uint8_t bytes[TOKEN_BYTES];
    if (given && *given) {
        size_t plain = strspn(given, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");
        if (plain >= SHORTEST_TOKEN && !given[plain])
            return sc_format("%s", given);
        sc_refuse(err, "SIDESTREAM_TOKEN must be at least %d letters, digits, '-' or '_'", SHORTEST_TOKEN);
    } else if (getrandom(bytes, sizeof bytes, 0) == sizeof bytes) {
        return sc_hex_format(bytes, sizeof bytes);
    } else {
        sc_fail(err, "cannot draw the dashboard's token: %s", strerror(errno));
    }
    return NULL;
}

static pid_t fork_server(site *self, int listener) {
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, &before);
    pid_t parent = getpid(), server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGPIPE, SIG_IGN);
        /* Holding on to the folder's lock would make a dead run look alive. */
        listener = dup2(listener, STDERR_FILENO + 1);
        closefrom(listener + 1);
        _exit(getppid() == parent && serve(self, listener, &stop) ? 0 : 1);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return server;
}

sc_dashboard *sc_dashboard_start(const char *folder, const char *address, sc_error *err) {
    SC_SCOPED char *token = make_token(err);
    int listener = token ? listen_at(address, err) : -1;
    if (listener < 0)
        return NULL;
    sc_dashboard started = {fork_server(&(site){folder, token}, listener)};
    if (started.server < 0)
        sc_fail(err, "cannot start the dashboard: %s", strerror(errno));
    else
        print_link(listener, token);
    close(listener);
    return started.server < 0 ? NULL : sc_copy(&started, sizeof started);
}

void sc_dashboard_stop(sc_dashboard *dashboard, bool at_once) {
    if (!dashboard)
        return;
    /* A server that has died may have been reaped, and its number given to another process. */
    if (waitpid(dashboard->server, NULL, WNOHANG) == 0 &&
        kill(dashboard->server, at_once ? SIGKILL : SIGTERM) == 0)
        waitpid(dashboard->server, NULL, 0);
    free(dashboard);
}
