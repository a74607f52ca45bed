/* Range checks for decoders. A decoder reads every field and the verdict keeps the name of the first bad one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_FLOW_LABEL    0xfffffU
#define MAX_SERVICE_LEVEL 15U
#define MAX_RETRY_COUNT   7U
#define MAX_TIMER_CODE    31U
#define MAX_READ_DEPTH    128U

/* A zeroed verdict has no complaint. */
struct verdict {
    const char *bad_field;
};

static inline void verdict_require(struct verdict *verdict, bool good, const char *field)
{
    if (!good && !verdict->bad_field)
        verdict->bad_field = field;
}

/* Returns `value`, or `low` if it is out of range, so that decoding can safely go on. */
static inline uint32_t verdict_range(struct verdict *verdict, uint32_t value, uint32_t low, uint32_t high,
                                     const char *field)
{
    bool good = value >= low && value <= high;

    verdict_require(verdict, good, field);
    return good ? value : low;
}
