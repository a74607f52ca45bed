/* Memory that is handed out piece by piece and released all at once. Start from a zeroed pool. */
#pragma once

#include <stddef.h>

struct pool {
    struct pool_block *blocks;
    char *next;
    size_t left;
};

void *pool_array(struct pool *pool, size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
char *pool_text(struct pool *pool, const char *text, size_t length) __attribute__((returns_nonnull));
char *pool_string(struct pool *pool, const char *text) __attribute__((returns_nonnull));
void pool_release(struct pool *pool);
