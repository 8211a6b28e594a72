/* How the processes of a run on several machines find each other. Each is given the same flags. */
#ifndef SC_DEPLOY_CLUSTER_H
#define SC_DEPLOY_CLUSTER_H

#include "runtime/option.h"
#include "runtime/placement.h"

typedef struct {
    const char *pipeline, *keys;
    SC_LIST(const char *) host;
    size_t port;
} sc_cluster_flags;

/* Rows for the flag table of a command whose flags start with an sc_cluster_flags. */
#define SC_CLUSTER_FLAGS                                                                                     \
    {SC_OPT_TEXT(sc_cluster_flags, pipeline), .required = true, .unit = "FILE",                              \
     .help = "The pipeline; the same for every process."},                                                   \
        {SC_OPT_TEXT(sc_cluster_flags, keys), .required = true, .unit = "FILE",                              \
         .help = "The cluster.key that `deploy` made."},                                                     \
        {SC_OPT_LIST(SC_OPTION_TEXT, sc_cluster_flags, host), .unit = "STAGE=HOST",                          \
         .help =                                                                                             \
             "Where a stage, or its replica STAGE.N, runs. The default is a host named STAGE, or STAGE-N."}, \
    {                                                                                                        \
        SC_OPT_SIZE(sc_cluster_flags, port),                                                                 \
            .min = 1, .max = 65535, .preset = "7300", .unit = "PORT",                                        \
            .help = "The first stage's TCP port. The other stages and replicas take those after it."         \
    }

/* Loads the pipeline and the keys. The placement lives as long as the process. */
sc_placement *sc_cluster_placement(const sc_cluster_flags *flags, sc_error *err);

/* A replica's default host, which is also its service under Compose. The caller frees it. */
char *sc_cluster_host(const sc_place *place);

#endif
