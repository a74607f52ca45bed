/* Unaligned loads and stores in a stated byte order: load_be16, store_le64 and so on. */
#pragma once

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian machines are supported");

#define DEFINE_BYTE_ACCESS(bits)                                                                                       \
    static inline uint##bits##_t load_le##bits(const void *from)                                                       \
    {                                                                                                                  \
        uint##bits##_t value;                                                                                          \
        memcpy(&value, from, sizeof value);                                                                            \
        return value;                                                                                                  \
    }                                                                                                                  \
    static inline void store_le##bits(void *to, uint##bits##_t value)                                                  \
    {                                                                                                                  \
        memcpy(to, &value, sizeof value);                                                                              \
    }                                                                                                                  \
    static inline uint##bits##_t load_be##bits(const void *from)                                                       \
    {                                                                                                                  \
        return __builtin_bswap##bits(load_le##bits(from));                                                             \
    }                                                                                                                  \
    static inline void store_be##bits(void *to, uint##bits##_t value)                                                  \
    {                                                                                                                  \
        store_le##bits(to, __builtin_bswap##bits(value));                                                              \
    }

DEFINE_BYTE_ACCESS(16)
DEFINE_BYTE_ACCESS(32)
DEFINE_BYTE_ACCESS(64)
