#include "scenario/pool.h"

#include "base/util.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES ((size_t)64 * 1024)

struct pool_block {
    struct pool_block *next;
    alignas(max_align_t) char bytes[];
};

static char *take(struct pool *pool, size_t bytes, size_t alignment)
{
    size_t padding = -(uintptr_t)pool->next & (alignment - 1);

    if (padding + bytes >= pool->left) {
        size_t capacity = MAX(bytes, BLOCK_BYTES);
        struct pool_block *block = must_calloc(1, sizeof(*block) + capacity);

        block->next = pool->blocks;
        *pool = (struct pool){.blocks = block, .next = block->bytes, .left = capacity};
        padding = 0;
    }
    char *piece = pool->next + padding;

    pool->next = piece + bytes;
    pool->left -= padding + bytes;
    return piece;
}

void *pool_array(struct pool *pool, size_t count, size_t size)
{
    /* A type's alignment divides its size. */
    return take(pool, count * size, MIN(size & -size, alignof(max_align_t)));
}

char *pool_text(struct pool *pool, const char *text, size_t length)
{
    return memcpy(take(pool, length + 1, 1), text, length);
}

char *pool_string(struct pool *pool, const char *text)
{
    return pool_text(pool, text, strlen(text));
}

void pool_release(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *block = pool->blocks;

        pool->blocks = block->next;
        free(block);
    }
    *pool = (struct pool){0};
}
