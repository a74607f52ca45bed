#include "cm/table.h"

#include <stdlib.h>

#include "base/rng.h"
#include "base/util.h"

#define FIRST_BUCKET_COUNT 8U

static struct cm_entry **bucket_of(const struct cm_table *table, uint64_t high, uint64_t low)
{
    return &table->buckets[rng_mix(rng_mix(high) + low) & (table->bucket_count - 1)];
}

static void link_entry(struct cm_table *table, struct cm_entry *entry)
{
    struct cm_entry **bucket = bucket_of(table, entry->high, entry->low);

    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct cm_table *table)
{
    struct cm_table old = *table;

    table->bucket_count = MAX(FIRST_BUCKET_COUNT, 2 * old.bucket_count);
    table->buckets = must_calloc(table->bucket_count, sizeof(struct cm_entry *));
    for (uint32_t i = 0; i < old.bucket_count; i++) {
        for (struct cm_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    }
    free(old.buckets);
}

void cm_table_add(struct cm_table *table, struct cm_entry *entry, uint64_t high, uint64_t low)
{
    if (table->count++ == table->bucket_count)
        grow(table);
    *entry = (struct cm_entry){.table = table, .high = high, .low = low};
    link_entry(table, entry);
}

void cm_table_remove(struct cm_entry *entry)
{
    if (!entry->table)
        return;

    struct cm_entry **link = bucket_of(entry->table, entry->high, entry->low);

    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    entry->table->count--;
    entry->table = NULL;
}

void cm_table_release(struct cm_table *table)
{
    free(table->buckets);
    *table = (struct cm_table){0};
}

static struct cm_entry *first_with_key(struct cm_entry *entry, uint64_t high, uint64_t low)
{
    while (entry && (entry->high != high || entry->low != low))
        entry = entry->next;
    return entry;
}

struct cm_entry *cm_table_find(const struct cm_table *table, uint64_t high, uint64_t low)
{
    return table->count ? first_with_key(*bucket_of(table, high, low), high, low) : NULL;
}

struct cm_entry *cm_table_find_next(const struct cm_entry *entry)
{
    return first_with_key(entry->next, entry->high, entry->low);
}
