/* The traces in a client's push (proto/live.proto). */
#ifndef SC_RUNTIME_PUSH_H
#define SC_RUNTIME_PUSH_H

#include "base/bytes.h"
#include "proto/live.pb-c.h"
#include "runtime/spool.h"

/* Checks every count against the bytes that came. The traces point into the push and its samples. */
bool sc_push_traces(const Sc__Push *push, sc_bytes samples, sc_spool_traces *traces, sc_error *err);

#endif
