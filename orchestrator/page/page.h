/* The report and the dashboard: one page, drawn from what is in a run's folder and nothing else.
 *
 * Besides a run's members, result.json may hold any tables and curves, which are drawn in order:
 *
 *     {"title": TEXT, "findings": [TEXT], "sections": [{"title": TEXT, "text": TEXT,
 *       "table": {"columns": [TEXT], "rows": [[TEXT or NUMBER]]},
 *       "charts": [{"title": TEXT, "x": AXIS NAME, "y": AXIS NAME, "log_x": BOOL, "log_y": BOOL,
 *                   "series": [{"label": TEXT, "x": [], "y": [], "low": [], "high": [], "dashed": BOOL}]}]}]}
 *
 * "sources" may hold the entries of a run's sources by name, for their files. Any member may be left out. */
#ifndef SC_PAGE_PAGE_H
#define SC_PAGE_PAGE_H

#include "base/error.h"

/* Writes FOLDER/report.html. Keys are left out unless `keys` is set. */
bool sc_report_write(const char *folder, bool keys, sc_error *err);

#define SC_DASHBOARD_ADDRESS "127.0.0.1:0"

/* Serves the folder at PORT, HOST or HOST:PORT (port 0: any that is free), and
 * prints the link to stderr. The server is a child process that dies with the caller, which must have no
 * other threads. */
typedef struct sc_dashboard sc_dashboard;
sc_dashboard *sc_dashboard_start(const char *folder, const char *address, sc_error *err);

/* Ends the server. Unless `at_once`, an open page has up to 2 s to fetch the final state. Accepts NULL. */
void sc_dashboard_stop(sc_dashboard *dashboard, bool at_once);

#endif
