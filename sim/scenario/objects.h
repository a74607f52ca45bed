/* The named objects during a load. A function that returns false has reported one error. */
#pragma once

#include "scenario/reader.h"

/* What the steps so far have done to an object, if each had the result that it expects. */
struct object_fate {
    bool alive, has_peer;
    uint32_t ended_by; /* a step */
};

static inline struct object_fate *object_fate(const struct reader *reader, uint32_t index)
{
    return &reader->fates[index];
}

/* `kinds` has a bit for each kind that will do. An absent key leaves `*index` alone. */
bool object_find(const struct reader *reader, const struct cursor *at, unsigned kinds, uint32_t *index);

/* Accepts NO_OBJECT. */
bool object_check_host(const struct reader *reader, const struct cursor *at, uint32_t index, uint32_t host);

/* It becomes the scenario's last object. `lives` is false if its create is expected to fail. */
bool object_add(struct reader *reader, const struct cursor *at, struct scenario_object object, bool lives);
