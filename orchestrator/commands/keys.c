#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "runtime/curve.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *client;
} keys_flags;

static const sc_option flag_table[] = {
    {SC_OPT_TEXT(keys_flags, client), .preset = "client", .unit = "NAME",
     .help = "The capture machine whose key to make, as NAME.key."},
    {0},
};

static bool add_client(sc_keys *listener, const char *listener_path, const char *client_path, sc_error *err) {
    sc_keys client;
    if (!sc_keys_generate(&client, err))
        return false;
    sc_keys_trust(&client, &listener->public);
    sc_keys_trust(listener, &client.public);
    bool saved = sc_keys_save(listener, listener_path, err) && sc_keys_save(&client, client_path, err);
    sc_keys_clear(&client);
    return saved;
}

static bool run_keys(const void *given, sc_words arguments, sc_error *err) {
    const char *folder = arguments.items[0], *name = ((const keys_flags *)given)->client;
    if (!*name || strchr(name, '/') || strcmp(name, "listener") == 0)
        return sc_refuse(err, "'%s' cannot name a client; choose a file name other than 'listener'", name);
    SC_SCOPED char *listener_path = sc_format("%s/listener.key", folder);
    SC_SCOPED char *client_path = sc_format("%s/%s.key", folder, name);
    if (access(client_path, F_OK) == 0)
        return sc_refuse(err, "%s exists, and keys are never replaced; add another with --client NAME",
                         client_path);
    SC_CLEANUP(sc_keys_clear) sc_keys listener = {0};
    bool extends = access(listener_path, F_OK) == 0;
    if (!sc_folder_make(folder, err) ||
        !(extends ? sc_keys_load(&listener, listener_path, err) : sc_keys_generate(&listener, err)) ||
        !add_client(&listener, listener_path, client_path, err))
        return false;
    fprintf(stderr, "%s: for the ingest stage's `listen_keys`%s\n%s: for the capture machine, as keys=...\n",
            listener_path, extends ? "; a running stage admits the new client once restarted" : "",
            client_path);
    return true;
}

const sc_command sc_command_keys = {
    .name = "keys",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Makes the keys that live acquisition over TCP needs.",
    .details =
        "Writes DIR/listener.key for the pipeline and DIR/client.key for the capture script. Run it again "
        "with --client to admit another machine. To shut one out, remove its public key from the "
        "peers in listener.key.",
    .flags = flag_table,
    .flags_size = sizeof(keys_flags),
    .run = run_keys,
};
