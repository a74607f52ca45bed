/* A bit field is named by its mask. Every mask in these headers is one run of ones. */
#pragma once

#include <stdint.h>

static inline uint32_t field_get(uint32_t word, uint32_t mask)
{
    return (word & mask) >> __builtin_ctz(mask);
}

/* The value in its place, ready to be ORed into a word. */
static inline uint32_t field_put(uint32_t value, uint32_t mask)
{
    return value << __builtin_ctz(mask) & mask;
}

/* `to` if the word has any bit of `from`, otherwise 0: carries a flag from one format to another. */
static inline uint32_t flag_as(uint32_t word, uint32_t from, uint32_t to)
{
    return word & from ? to : 0;
}
