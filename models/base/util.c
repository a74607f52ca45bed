#include "base/util.h"

#include <stdlib.h>
#include <string.h>

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *must_calloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes))
        out_of_memory();
    return checked(realloc(memory, MAX(bytes, 1)));
}

void *must_cover(void *table, uint32_t *count, uint32_t index, size_t size)
{
    if (index < *count)
        return table;

    const uint32_t grown = MAX(2 * *count, index + 1);
    char *items = must_resize(table, grown, size);

    memset(items + *count * size, 0, (grown - *count) * size);
    *count = grown;
    return items;
}

void *must_align(size_t alignment, size_t size)
{
    return checked(aligned_alloc(alignment, DIV_ROUND_UP(size, alignment) * alignment));
}
