/* The profile's settings for the on-chip caches. */
#pragma once

#include <stdint.h>

struct cache_config {
    uint32_t contexts;         /* at least 16: QP halves, CQs, SRQs and regions held on chip */
    uint32_t translations;     /* a power of two: lines of 32 page addresses */
    uint32_t misses_in_flight; /* context reads under way at once */
};
