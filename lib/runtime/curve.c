#include "runtime/curve.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <string.h>
#include <zmq.h>

enum { KEY_FILE_VERSION = 1, KEY_FILE_LIMIT = 1 << 20, KEY_BYTES = 32, KEY_LETTERS = 40 };

bool sc_keys_generate(sc_keys *keys, sc_error *err) {
    *keys = (sc_keys){0};
    return zmq_curve_keypair(keys->public.text, keys->secret.text) == 0 ||
           sc_fail(err, "cannot make CURVE keys: %s", zmq_strerror(errno));
}

void sc_keys_trust(sc_keys *keys, const sc_curve_key *peer) {
    *SC_APPEND(keys->peers, keys->peer_count) = *peer;
}

void sc_keys_clear(sc_keys *keys) {
    free(keys->peers);
    explicit_bzero(keys, sizeof *keys);
}

bool sc_keys_save(const sc_keys *keys, const char *path, sc_error *err) {
    json_t *peers = json_array();
    for (size_t i = 0; i < keys->peer_count; i++)
        json_array_append_new(peers, json_string(keys->peers[i].text));
    json_t *file = json_pack("{si ss ss so}", "version", KEY_FILE_VERSION, "secret", keys->secret.text,
                             "public", keys->public.text, "peers", peers);
    SC_SCOPED char *json = json_dumps(file, JSON_INDENT(2));
    SC_SCOPED char *text = sc_format("%s\n", json);
    json_decref(file);
    return sc_file_replace(path, text, strlen(text), err);
}

static bool parse_key(const json_t *value, sc_curve_key *key) {
    uint8_t bytes[KEY_BYTES];
    const char *text = json_string_value(value);
    if (!text || strlen(text) != KEY_LETTERS)
        return false;
    for (size_t i = 0; i < KEY_LETTERS; i++)
        if (text[i] <= ' ' || text[i] > '~') /* the decoder indexes a table with each letter */
            return false;
    memcpy(key->text, text, sizeof key->text);
    return zmq_z85_decode(bytes, text) != NULL;
}

static bool parse_keys(const json_t *file, sc_keys *keys, sc_error *err) {
    const json_t *peers = json_object_get(file, "peers");
    sc_curve_key key;
    if (json_integer_value(json_object_get(file, "version")) != KEY_FILE_VERSION)
        return sc_refuse(err, "not a key file of version %d; make one with `sidestream keys`",
                         KEY_FILE_VERSION);
    if (!parse_key(json_object_get(file, "secret"), &keys->secret) ||
        !parse_key(json_object_get(file, "public"), &keys->public) ||
        zmq_curve_public(key.text, keys->secret.text) != 0 || strcmp(key.text, keys->public.text) != 0)
        return sc_refuse(err, "its secret and public keys are not a pair; the file is damaged");
    for (size_t i = 0; i < json_array_size(peers); i++) {
        if (!parse_key(json_array_get(peers, i), &key))
            return sc_refuse(err, "peer %zu is not a public key of %d letters", i + 1, KEY_LETTERS);
        sc_keys_trust(keys, &key);
    }
    return keys->peer_count > 0 || sc_refuse(err, "it lists no peers, so nobody could connect");
}

bool sc_keys_load(sc_keys *keys, const char *path, sc_error *err) {
    size_t size;
    *keys = (sc_keys){0};
    SC_SCOPED char *text = sc_file_read(path, KEY_FILE_LIMIT, &size, err);
    if (!text)
        return false;
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_t *file = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!file) /* the parser's own words could quote the secret */
        return sc_refuse(err, "%s:%d:%d: not valid JSON, as a key file from `sidestream keys` is", path,
                         problem.line, problem.column);
    bool parsed = parse_keys(file, keys, err);
    json_decref(file);
    if (!parsed)
        sc_keys_clear(keys);
    return parsed || sc_wrap(err, "%s", path);
}

/* Without a handler for ZAP (ZeroMQ RFC 27), CURVE admits whoever knows the server's public key. Each
 * server is a ZAP domain, named by its index here. */
static struct {
    pthread_mutex_t lock;
    void *socket;
    const sc_keys **servers;
    size_t count;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER};

enum { ZAP_VERSION, ZAP_ID, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_IDENTITY, ZAP_MECHANISM, ZAP_KEY, ZAP_FRAMES };

typedef struct {
    char text[256];
    size_t size;
} zap_frame;

/* Returns how many frames the request had. */
static size_t receive_request(zap_frame frames[ZAP_FRAMES]) {
    size_t count = 0;
    for (int more = 1; more;) {
        zap_frame frame = {0};
        int size = zmq_recv(gate.socket, frame.text, sizeof frame.text - 1, 0);
        if (size < 0)
            continue; /* interrupted: the context is never ended */
        frame.size = SC_MIN((size_t)size, sizeof frame.text - 1);
        if (count < ZAP_FRAMES)
            frames[count] = frame;
        count++;
        zmq_getsockopt(gate.socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    }
    return count;
}

static bool admits(const zap_frame request[ZAP_FRAMES]) {
    if (strcmp(request[ZAP_MECHANISM].text, "CURVE") != 0 || request[ZAP_KEY].size != KEY_BYTES)
        return false;
    sc_curve_key client;
    zmq_z85_encode(client.text, (const uint8_t *)request[ZAP_KEY].text, KEY_BYTES);
    size_t domain = strtoul(request[ZAP_DOMAIN].text, NULL, 10);
    pthread_mutex_lock(&gate.lock);
    const sc_keys *server = domain < gate.count ? gate.servers[domain] : NULL;
    pthread_mutex_unlock(&gate.lock);
    for (size_t i = 0; server && i < server->peer_count; i++)
        if (strcmp(server->peers[i].text, client.text) == 0)
            return true;
    return false;
}

static void *keep_gate(void *unused) {
    for (;;) {
        zap_frame request[ZAP_FRAMES] = {0};
        bool admitted = receive_request(request) == ZAP_FRAMES && admits(request);
        /* Version, id, status, its text, user and metadata. */
        const zap_frame reply[6] = {
            {"1.0", 3}, request[ZAP_ID], admitted ? (zap_frame){"200", 3} : (zap_frame){"400", 3}};
        for (size_t i = 0; i < SC_COUNT(reply);)
            i += zmq_send(gate.socket, reply[i].text, reply[i].size,
                          i + 1 < SC_COUNT(reply) ? ZMQ_SNDMORE : 0) >= 0;
    }
    return unused;
}

static bool open_gate(void *context) {
    void *socket = zmq_socket(context, ZMQ_REP);
    if (zmq_bind(socket, "inproc://zeromq.zap.01") != 0)
        return false;
    gate.socket = socket;
    sc_thread_start(keep_gate, NULL);
    return true;
}

static bool set_key(void *socket, int option, const sc_curve_key *key) {
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

bool sc_curve_serve(void *context, void *socket, const sc_keys *keys, sc_error *err) {
    pthread_mutex_lock(&gate.lock);
    bool guarded = gate.socket || open_gate(context);
    SC_SCOPED char *domain = sc_format("%zu", gate.count);
    *SC_APPEND(gate.servers, gate.count) = keys;
    pthread_mutex_unlock(&gate.lock);
    return (guarded && zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0 &&
            zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0 &&
            set_key(socket, ZMQ_CURVE_SECRETKEY, &keys->secret)) ||
           sc_fail(err, "cannot turn CURVE on: %s", zmq_strerror(errno));
}

bool sc_curve_call(void *socket, const sc_keys *keys, sc_error *err) {
    if (keys->peer_count != 1)
        return sc_refuse(err, "a client's key file lists one peer, its server; this has %zu",
                         keys->peer_count);
    return (set_key(socket, ZMQ_CURVE_SERVERKEY, &keys->peers[0]) &&
            set_key(socket, ZMQ_CURVE_PUBLICKEY, &keys->public) &&
            set_key(socket, ZMQ_CURVE_SECRETKEY, &keys->secret)) ||
           sc_fail(err, "cannot turn CURVE on: %s", zmq_strerror(errno));
}
