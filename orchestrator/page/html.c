/* The page with a run's data in it, and report.html. */
#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/page/page.h"
#include "orchestrator/page/state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* make/page.mk joins the files of web/ and the chart library into one. */
__asm__(".pushsection .rodata\n"
        ".global sc_page_code\n"
        "sc_page_code: .incbin \"" SC_PAGE_CODE "\"\n"
        ".byte 0\n"
        ".popsection\n");
extern const char sc_page_code[];

/* In JSON a '<' can stand only inside a string, where its escape means the same and cannot end the script. */
static int write_without_markup(const char *text, size_t size, void *out) {
    for (const char *bracket; (bracket = memchr(text, '<', size)); text = bracket + 1) {
        fwrite(text, 1, bracket - text, out);
        fputs("\\u003c", out);
        size -= bracket + 1 - text;
    }
    fwrite(text, 1, size, out);
    return 0;
}

void sc_page_write_data(const char *folder, const json_t *state, const char *known_stamp, FILE *out) {
    SC_SCOPED char *stamp = sc_format("%016" PRIx64, sc_page_curves_stamp(folder));
    fprintf(out, "{\"stamp\":\"%s\",\"state\":", stamp);
    json_dump_callback(state, write_without_markup, out, JSON_COMPACT | JSON_REAL_PRECISION(10));
    if (!known_stamp || strcmp(stamp, known_stamp) != 0) {
        fputs(",\"curves\":", out);
        sc_page_write_curves(folder, out);
    }
    fputc('}', out);
}

void sc_page_write_html(const char *folder, const json_t *state, FILE *out) {
    fputs(sc_page_code, out);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    sc_page_write_data(folder, state, NULL, out);
    fputs("</script>\n</body>\n</html>\n", out);
}

bool sc_report_write(const char *folder, bool keys, sc_error *err) {
    json_auto_t *state = sc_page_state(folder, keys);
    if (!json_is_object(json_object_get(state, "result")))
        return sc_refuse(err, "%s has no readable result.json; give the folder of a run or a study", folder);
    SC_SCOPED char *html = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&html, &size);
    if (out)
        sc_page_write_html(folder, state, out);
    if (!out || fclose(out) != 0)
        return sc_fail(err, "cannot make the report: %s", strerror(errno));
    SC_SCOPED char *path = sc_format("%s/report.html", folder);
    return sc_file_replace(path, html, size, err);
}
