#include "decode/owners.h"

#include <stdlib.h>

#include "base/util.h"

#define FIRST_CAPACITY 64
#define MULTIPLIER     UINT64_C(0x9e3779b97f4a7c15)

struct owner_slot {
    uint64_t key;
    uint64_t space; /* the host and the kind; 0 in a free slot */
    struct owner owner;
};

static uint64_t space_of(uint32_t host, enum owned kind)
{
    return (uint64_t)host << 8 | (kind + 1U);
}

static struct owner_slot *slot_for(const struct owners *owners, uint64_t space, uint64_t key)
{
    uint64_t hash = (key + space * MULTIPLIER) * MULTIPLIER;

    hash = (hash ^ hash >> 32) * MULTIPLIER >> 32;
    for (;; hash++) {
        struct owner_slot *slot = &owners->slots[hash & (owners->capacity - 1)];

        if (!slot->space || (slot->space == space && slot->key == key))
            return slot;
    }
}

static void grow(struct owners *owners)
{
    const struct owners old = *owners;

    owners->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    owners->slots = must_calloc(owners->capacity, sizeof *owners->slots);
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].space)
            *slot_for(owners, old.slots[i].space, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
}

void owners_release(struct owners *owners)
{
    free(owners->slots);
}

void owners_set(struct owners *owners, uint32_t host, enum owned kind, uint64_t key, struct owner owner)
{
    if (2 * owners->count >= owners->capacity && owners->count < MAX_OWNERS)
        grow(owners);

    struct owner_slot *slot = slot_for(owners, space_of(host, kind), key);

    if (!slot->space && owners->count == MAX_OWNERS)
        return;
    owners->count += !slot->space;
    *slot = (struct owner_slot){key, space_of(host, kind), owner};
}

const struct owner *owners_find(const struct owners *owners, uint32_t host, enum owned kind, uint64_t key)
{
    const struct owner_slot *slot = owners->capacity ? slot_for(owners, space_of(host, kind), key) : NULL;

    return slot && slot->space ? &slot->owner : NULL;
}
