#include "orchestrator/run/progress.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void sc_progress_start(sc_progress *progress, bool quiet) {
    const char *terminal = getenv("TERM");
    *progress =
        (sc_progress){.quiet = quiet,
                      .terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                      .started = sc_now(),
                      .next_line = sc_now() + 0.25};
}

/* The cursor rests at the top of the table, so whatever is printed next can just erase downwards. */
void sc_progress_clear(sc_progress *progress) {
    if (progress->terminal && !progress->quiet)
        fputs("\033[J", stderr);
}

void sc_progress_say(sc_progress *progress, const char *format, ...) {
    if (progress->quiet)
        return;
    sc_progress_clear(progress);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

static void write_duration(FILE *out, double seconds) {
    if (seconds < 100)
        fprintf(out, "%.0f s", ceil(seconds));
    else if (seconds < 6000)
        fprintf(out, "%.0f min", seconds / 60);
    else
        fprintf(out, "%.1f h", seconds / 3600);
}

static bool is_running(const json_t *stage) {
    return strcmp(sc_json_string(stage, "state"), "running") == 0;
}

static void write_stage(FILE *out, const json_t *stage) {
    double total = sc_json_number(stage, "total"), rate = sc_json_number(stage, "rate");
    double backlog = sc_json_number(stage, "backlog"), restarts = sc_json_number(stage, "restarts");
    if (total > 0)
        fprintf(out, "%s of %s traces", SC_GROUPED(sc_json_number(stage, "traces")), SC_GROUPED(total));
    else
        fputs(sc_json_string(stage, "state"), out);
    if (rate >= 1)
        fprintf(out, ", %s/s", SC_GROUPED(rate));
    if (rate >= 1 && backlog > 0) {
        fputs(", ", out);
        write_duration(out, backlog / rate);
        fputs(" left", out);
    }
    if (*sc_json_string(stage, "activity"))
        fprintf(out, ", %s", sc_json_string(stage, "activity"));
    if (restarts > 0)
        fprintf(out, ", %.0f restart%s", restarts, restarts > 1 ? "s" : "");
}

static void write_rank(FILE *out, const char *before, const json_t *status, const char *after) {
    const json_t *latest = json_object_get(status, "latest");
    if (json_is_object(latest))
        fprintf(out, "%s2^%.1f (%s%s)%s", before, sc_json_number(latest, "log2_rank"),
                sc_json_string(latest, "attack"), json_object_get(latest, "partial") ? ", partial" : "",
                after);
}

void sc_progress_table(FILE *out, json_t *status) {
    const char *name;
    json_t *stage, *stages = json_object_get(status, "stages");
    int width = 0;
    json_object_foreach (stages, name, stage)
        width = SC_MAX(width, (int)strlen(name));
    json_object_foreach (stages, name, stage) {
        fprintf(out, "  %-*s  ", width, name);
        write_stage(out, stage);
        fputc('\n', out);
    }
    write_rank(out, "Rank so far: ", status, "\n");
}

static void write_line(FILE *out, json_t *status) {
    const char *name, *separator = "";
    json_t *stage;
    json_object_foreach (json_object_get(status, "stages"), name, stage) {
        if (!is_running(stage) || !(sc_json_number(stage, "total") > 0 || *sc_json_string(stage, "activity")))
            continue;
        fprintf(out, "%s%s: ", separator, name);
        write_stage(out, stage);
        separator = "; ";
    }
    write_rank(out, *separator ? "; rank so far " : "rank so far ", status, "");
}

/* Lines are cut to the window, since one that wrapped or scrolled away could not be redrawn. */
static void redraw(char *table) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : 80, rows = window.ws_row ? window.ws_row : 24, drawn = 0;
    SC_SCOPED char *frame = NULL;
    size_t size;
    FILE *out = open_memstream(&frame, &size);
    for (char *line; (line = strsep(&table, "\n")) && table && drawn < rows - 1; drawn++)
        fprintf(out, "%.*s\033[K\n", columns - 1, line);
    fprintf(out, "\033[J\033[%dA", drawn);
    fclose(out);
    if (drawn)
        fputs(frame, stderr);
}

void sc_progress_show(sc_progress *progress, json_t *status) {
    if (progress->quiet || (!progress->terminal && sc_now() < progress->next_line))
        return;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    (progress->terminal ? sc_progress_table : write_line)(out, status);
    fclose(out);
    if (progress->terminal) {
        redraw(text);
    } else if (*text && (!progress->last_line || strcmp(text, progress->last_line) != 0)) {
        fprintf(stderr, "%s\n", text);
        /* Ever less often, so that a week's log stays short. */
        progress->next_line = sc_now() + fmin(600, 1 + (sc_now() - progress->started) / 10);
    }
    free(progress->last_line);
    progress->last_line = text;
}
