/* A sound spool, changed as the input says: each three bytes are a place and a new value. An odd first byte
 * has the marks' checksums made right again, so that their contents are reached. Otherwise whatever is
 * read must be what was written. */
#include "runtime/spool.h"

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/file.h"
#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROWS = 6, SAMPLES = 8, MARK_ROOM = 16384, CHECKSUM_AT = 16, SUMMED_FROM = 24 };
enum { WRITER_COUNT_AT = SUMMED_FROM + 8 + sizeof(sc_spool_state), WRITERS_AT = WRITER_COUNT_AT + 8 };

static uint8_t samples[ROWS][SAMPLES];

static bool append(sc_spool *spool, size_t first, size_t rows) {
    sc_error err;
    sc_spool_traces traces = {{1, first}, {samples[first], SC_U8, rows, SAMPLES, SAMPLES}};
    return sc_spool_append(spool, &traces, ROWS, &err);
}

static sc_bytes sound_spool(void) {
    char folder[] = "/tmp/sidestream-fuzz-XXXXXX";
    SC_SCOPED char *path = sc_format("%s/spool", mkdtemp(folder));
    sc_error err;
    sc_bytes file;
    for (size_t row = 0; row < ROWS; row++)
        memset(samples[row], (int)row + 1, SAMPLES);
    sc_spool *spool = sc_spool_open(path, &err);
    if (!spool || !append(spool, 0, 2) || !append(spool, 2, 2))
        abort();
    sc_spool_close(spool);
    file.data = (uint8_t *)sc_file_read(path, SIZE_MAX, &file.size, &err);
    sc_path_remove(folder, &err);
    return file;
}

static void repair_checksum(uint8_t *mark) {
    uint64_t writers;
    memcpy(&writers, mark + WRITER_COUNT_AT, sizeof writers);
    size_t end = WRITERS_AT + SC_MIN(writers, SC_SPOOL_WRITERS) * sizeof(sc_spool_origin);
    uint64_t checksum = sc_checksum(mark + SUMMED_FROM, end - SUMMED_FROM, 0);
    memcpy(mark + CHECKSUM_AT, &checksum, sizeof checksum);
}

static void compare(void *forged, size_t position, const sc_spool_traces *trace) {
    SC_SCOPED void *copy =
        sc_copy(trace->samples.data, trace->samples.cols * sc_dtype_size(trace->samples.type));
    if (!*(bool *)forged && (position >= ROWS || memcmp(copy, samples[position], SAMPLES) != 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static sc_bytes sound;
    if (!sound.data)
        sound = sound_spool();
    if (size < 2)
        return 0;
    bool forged = data[0] & 1;
    SC_SCOPED uint8_t *file = sc_copy(sound.data, sound.size);
    for (const uint8_t *change = data + 2; change + 3 <= data + size; change += 3)
        file[((size_t)change[0] % 3 * MARK_ROOM + change[1]) % sound.size] = change[2];
    for (size_t copy = 0; forged && copy < 2; copy++)
        repair_checksum(file + copy * MARK_ROOM);
    int fd = memfd_create("spool", 0);
    sc_write_all(fd, file, sound.size - (data[0] & 2 ? data[1] : 0));

    sc_error err;
    SC_SCOPED char *path = sc_format("/proc/self/fd/%d", fd);
    sc_spool *spool = sc_spool_open(path, &err);
    if (spool) {
        append(spool, 3, 3);
        sc_spool_read(spool, (sc_range){0, sc_spool_look(spool).traces}, compare, &forged, &err);
    }
    sc_spool_close(spool);
    close(fd);
    return 0;
}
