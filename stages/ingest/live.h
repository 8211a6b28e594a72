/* The part of `ingest` that takes traces while they are measured. They go to a spool, and are read back
 * from there like any file's. */
#ifndef SC_INGEST_LIVE_H
#define SC_INGEST_LIVE_H

#include "runtime/stage.h"

typedef struct {
    size_t traces;
    double log2_rank_below;
} sc_stop_options;

typedef struct {
    const char *listen, *listen_keys;
    bool follow;
    double settle;
    sc_stop_options stop;
} sc_live_options;

extern const sc_option sc_stop_table[];

/* Rows for the table of a struct whose member `live` is an sc_live_options. */
#define SC_LIVE_OPTIONS(options)                                                                             \
    {SC_OPT_PATH(options, live.listen), .as = "listen", .neutral = true,                                     \
     .help = "In place of 'path': take traces that a capture script pushes to this socket's path, or to "    \
             "tcp://ADDRESS:PORT."},                                                                         \
        {SC_OPT_PATH(options, live.listen_keys), .as = "listen_keys", .neutral = true,                       \
         .help = "For TCP: the listener.key from 'sidestream keys', which lists the clients to admit."},     \
        {SC_OPT_BOOL(options, live.follow), .as = "follow", .preset = "false",                               \
         .help = "Go on taking new files of the folder or glob in 'path'."},                                 \
        {SC_OPT_REAL(options, live.settle),                                                                  \
         .as = "settle",                                                                                     \
         .max = 86400,                                                                                       \
         .preset = "1",                                                                                      \
         .neutral = true,                                                                                    \
         .unit = "seconds",                                                                                  \
         .help = "How long a followed file must be unchanged before it is taken."},                          \
    {                                                                                                        \
        SC_OPT_GROUP(options, live.stop, sc_stop_table), .as = "stop", .preset = "{}",                       \
                                                         .help = "When a live source ends by itself."        \
    }

/* NULL unless the stage is a live source. */
const sc_live_options *sc_live_options_of(const sc_node *node);

/* The socket that `listen` names, borrowed; NULL for TCP. */
const char *sc_live_socket_path(const sc_live_options *options);

/* The callbacks of a live `ingest`. */
void sc_live_check(sc_node *node, sc_problems *problems);
bool sc_live_identify(sc_stage *stage, uint64_t *hash, sc_error *err);
bool sc_live_open(sc_stage *stage, sc_error *err);
bool sc_live_describe(sc_stage *stage, sc_stream *stream, sc_error *err);
bool sc_live_read(sc_stage *stage, const sc_request *request, sc_output *out, sc_error *err);
sc_extent sc_live_await(sc_stage *stage, size_t traces, double seconds);
extern const sc_method sc_live_methods[];

#endif
