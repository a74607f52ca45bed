/* An intrusive hash table with keys of two words. Several entries may share a key. A zeroed table is empty. */
#pragma once

#include <stdint.h>

/* A zeroed entry is in no table. */
struct cm_entry {
    struct cm_entry *next;
    struct cm_table *table;
    uint64_t high, low;
};

struct cm_table {
    struct cm_entry **buckets;
    uint32_t bucket_count, count;
};

void cm_table_add(struct cm_table *table, struct cm_entry *entry, uint64_t high, uint64_t low);
void cm_table_remove(struct cm_entry *entry);  /* accepts an entry that is in no table */
void cm_table_release(struct cm_table *table); /* which must be empty; it stays usable */

/* The first entry with that key, and the next with the same key; NULL if there is none. */
struct cm_entry *cm_table_find(const struct cm_table *table, uint64_t high, uint64_t low);
struct cm_entry *cm_table_find_next(const struct cm_entry *entry);
