#include "orchestrator/commands/command.h"
#include "orchestrator/page/page.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    bool show_keys;
    const char *serve;
} report_flags;

static const sc_option report_table[] = {
    {SC_OPT_BOOL(report_flags, show_keys), .help = "Puts the known keys and the best guesses in the report."},
    {SC_OPT_TEXT(report_flags, serve), .bare = SC_DASHBOARD_ADDRESS, .unit = "ADDRESS",
     .help = "Writes nothing; shows the folder as a live dashboard, without keys, until interrupted."},
    {0},
};

static bool watch(const char *folder, const report_flags *flags, sc_error *err) {
    if (flags->show_keys)
        return sc_refuse(err, "the dashboard never shows keys; use --show-keys or --serve, not both");
    if (access(folder, R_OK | X_OK) != 0)
        return sc_refuse(err, "cannot read the folder %s: %m", folder);
    if (!sc_dashboard_start(folder, flags->serve, err))
        return false;
    for (;;)
        pause();
}

static bool report(const void *given, sc_words arguments, sc_error *err) {
    const report_flags *flags = given;
    const char *folder = arguments.items[0];
    if (flags->serve)
        return watch(folder, flags, err);
    if (!sc_report_write(folder, flags->show_keys, err))
        return false;
    fprintf(stderr, "Wrote %s/report.html%s\n", folder, flags->show_keys ? ", with the keys in it" : "");
    return true;
}

const sc_command sc_command_report = {
    .name = "report",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Writes DIR/report.html again, or shows the run as a dashboard.",
    .flags = report_table,
    .flags_size = sizeof(report_flags),
    .run = report,
};
