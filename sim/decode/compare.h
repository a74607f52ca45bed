/* Compares two traces as it reads them, up to their first difference. */
#pragma once

#include "decode/filter.h"
#include "record/reader.h"

#define COMPARE_MAX_CONTEXT 100U
#define COMPARE_MAX_LEAD    (256U << 20) /* bytes of records that may wait for their counterparts */

struct comparison {
    struct trace_reader *readers[2];
    const char *names[2];
    struct filter filter;
    bool ignore_time; /* pair the records of each host and kind in their own order */
    bool details;
    uint32_t context;
};

enum compare_result {
    TRACES_SAME,
    TRACES_DIFFER,
    TRACES_UNREADABLE,  /* a reader says why */
    TRACES_LACK_A_HOST, /* the filter's */
};

/* Writes what it finds. Other settings or versions get a note, and are no difference in themselves. */
enum compare_result traces_compare(const struct comparison *comparison, FILE *out);
