#include "hostif/qed/word_store.h"

#include <stdlib.h>

#include "base/util.h"

#define FIRST_CAPACITY 64U

/* Open addressing, at most half full. */
struct stored_word {
    uint32_t tag; /* the address with bit 0 set; 0 in a free slot */
    uint32_t value;
};

/* The slot that has the tag, or the free one that would take it. */
static struct stored_word *find_slot(const struct word_store *store, uint32_t tag)
{
    uint32_t at = (uint32_t)(tag * UINT64_C(0x9e3779b97f4a7c15) >> 40);

    for (;; at++) {
        struct stored_word *slot = &store->slots[at & (store->capacity - 1)];

        if (slot->tag == tag || !slot->tag)
            return slot;
    }
}

/* Moves the words to new slots, but for those in [start, end). */
static void rebuild(struct word_store *store, uint32_t capacity, uint32_t start, uint32_t end)
{
    const struct word_store old = *store;

    *store = (struct word_store){.slots = must_calloc(capacity, sizeof *store->slots), .capacity = capacity};
    for (uint32_t i = 0; i < old.capacity; i++) {
        const uint32_t tag = old.slots[i].tag;

        if (!tag || (tag > start && tag < end))
            continue;
        *find_slot(store, tag) = old.slots[i];
        store->count++;
    }
    free(old.slots);
}

void word_store_release(struct word_store *store)
{
    free(store->slots);
    *store = (struct word_store){0};
}

uint32_t word_store_get(const struct word_store *store, uint32_t address, uint32_t unwritten)
{
    const struct stored_word *slot = store->capacity ? find_slot(store, address | 1) : NULL;

    return slot && slot->tag ? slot->value : unwritten;
}

void word_store_forget(struct word_store *store, uint32_t start, uint32_t end)
{
    if (store->count)
        rebuild(store, store->capacity, start, end);
}

bool word_store_set(struct word_store *store, uint32_t address, uint32_t value)
{
    if (store->count < WORD_STORE_LIMIT && 2 * store->count >= store->capacity)
        rebuild(store, MAX(FIRST_CAPACITY, 2 * store->capacity), 0, 0);

    struct stored_word *slot = find_slot(store, address | 1);

    if (!slot->tag) {
        if (store->count == WORD_STORE_LIMIT)
            return false;
        store->count++;
    }
    *slot = (struct stored_word){address | 1, value};
    return true;
}
