/* Riscure's trace set format: tag-length-value items, then records of title, data and samples. */
#ifndef SC_FORMAT_TRS_H
#define SC_FORMAT_TRS_H

enum {
    SC_TRS_TRACES = 0x41,
    SC_TRS_SAMPLES = 0x42,
    SC_TRS_CODING = 0x43,
    SC_TRS_DATA_SIZE = 0x44,
    SC_TRS_TITLE_SIZE = 0x45,
    SC_TRS_DESCRIPTION = 0x47,
    SC_TRS_VERSION = 0x4f,
    SC_TRS_END = 0x5f,
    SC_TRS_INPUT_OFFSET = 0x6b, /* then the output's and the key's */
    SC_TRS_INPUT_LENGTH = 0x6e, /* likewise */
    SC_TRS_SET_PARAMETERS = 0x76,
    SC_TRS_TRACE_PARAMETERS = 0x77,
};

/* A type's code is its size in bytes, plus this for a float. */
enum { SC_TRS_FLOAT = 0x10, SC_TRS_STRING = 0x20, SC_TRS_BOOL = 0x31 };

#endif
