/* Simulated time is integer picoseconds since power-on. A clock's edges are the multiples of its period. */
#pragma once

#include <stdint.h>

typedef int64_t picos_t;
typedef int64_t cycle_t;

#define PICOS_PER_NS ((picos_t)1000)
#define PICOS_PER_US (1000 * PICOS_PER_NS)
#define PICOS_PER_MS (1000 * PICOS_PER_US)
#define PICOS_PER_S  (1000 * PICOS_PER_MS)

/* About 53 days. Low enough that adding any configured delay to an earlier time cannot overflow. */
#define TIME_NEVER ((picos_t)1 << 62)

static inline picos_t time_max(picos_t a, picos_t b)
{
    return a > b ? a : b;
}

static inline picos_t time_min(picos_t a, picos_t b)
{
    return a < b ? a : b;
}

/* The first clock edge at or after `time`. */
static inline picos_t time_edge(picos_t time, picos_t period)
{
    picos_t past = (picos_t)((uint64_t)time % (uint64_t)period);

    return past ? time + period - past : time;
}

/* How long a serial link takes for one byte, in 1/65536 ps, so that a burst costs one multiplication. */
typedef struct {
    uint64_t scaled;
} byte_time_t;

static inline byte_time_t byte_time_at(uint64_t bits_per_second)
{
    return (byte_time_t){(UINT64_C(8) * (uint64_t)PICOS_PER_S * 65536 + bits_per_second / 2) / bits_per_second};
}

static inline picos_t time_for_bytes(byte_time_t per_byte, uint64_t bytes)
{
    return (picos_t)((per_byte.scaled * bytes + 32768) >> 16);
}
