/* Small helpers that C lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array)                   (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b)                           ((a) < (b) ? (a) : (b))
#define MAX(a, b)                           ((a) > (b) ? (a) : (b))
#define DIV_ROUND_UP(value, unit)           (((value) + (unit)-1) / (unit))
#define BIT(n)                              (UINT64_C(1) << (n))

/* These never return NULL: they call out_of_memory(). Release with free(). */
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *must_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *must_align(size_t alignment, size_t size) __attribute__((returns_nonnull, malloc)); /* not zeroed */

/* Returns a table of `*count` items that has one at `index`, at least doubling it if need be. New items are zero. */
void *must_cover(void *table, uint32_t *count, uint32_t index, size_t size) __attribute__((returns_nonnull));

/* Aborts. It is a weak symbol, so that a program can report the cause and exit instead. */
_Noreturn void out_of_memory(void);
