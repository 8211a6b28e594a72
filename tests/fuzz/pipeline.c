/* A pipeline's YAML, through every stage's checks; after a NUL, one --set. */
#include "base/memory.h"
#include "orchestrator/pipeline/load.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t length = strnlen((const char *)data, size);
    SC_SCOPED char *change =
        length < size ? strndup((const char *)data + length + 1, size - length - 1) : NULL;
    sc_problems problems = {0};
    sc_words changes = {(const char **)&change, change != NULL};
    sc_pipeline *pipeline = sc_pipeline_parse((const char *)data, length, "/p.yaml", changes, &problems);
    if (pipeline)
        free(sc_pipeline_text(pipeline, true));
    sc_pipeline_free(pipeline);
    sc_problems_clear(&problems);
    return 0;
}
