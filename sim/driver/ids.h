/* A pool of ids that hands out the lowest free one. Its memory grows with the highest id taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/fifo.h"

/* A growing set of bits, all clear at first. A zeroed one is ready for use. */
struct bitmap {
    uint64_t *words;
    uint32_t word_count;
};

bool bitmap_test(const struct bitmap *bitmap, uint32_t bit);
void bitmap_assign(struct bitmap *bitmap, uint32_t bit, bool value);
void bitmap_release(struct bitmap *bitmap);

/* Set `limit` in a zeroed pool. */
struct id_pool {
    uint32_t limit, count;
    struct bitmap taken;
    struct bitmap full; /* a bit for each word of `taken`, which keeps the search short */
    void **owners;
    uint32_t owner_count;
    uint32_t most_resting;
    struct fifo resting; /* of uint32_t: returned, but still in `taken`; oldest first */
};

/* From now on a returned id is not free until `count` more have been returned, or no other is left. */
void id_pool_delay_reuse(struct id_pool *pool, uint32_t count);

/* False if all are taken. */
bool id_take(struct id_pool *pool, void *owner, uint32_t *id);
void id_return(struct id_pool *pool, uint32_t id);

/* Keeps the id taken, with nobody behind it. */
void id_disown(struct id_pool *pool, uint32_t id);

/* Calls `discard` for each owner that is left. */
void id_pool_release(struct id_pool *pool, void (*discard)(void *owner));

/* NULL if there is none. Any number is safe, since the device supplies some. */
static inline void *id_owner(const struct id_pool *pool, uint64_t id)
{
    return id < pool->owner_count ? pool->owners[id] : 0;
}
