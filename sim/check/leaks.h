/* Knows which objects are alive in each host's device, and names those that are left, with the host memory that is
 * still allocated. A function that closes forgets its objects, and the device itself reports any that it had. */
#pragma once

#include "world/world.h"

enum leak_scope {
    LEAKS_OBJECTS = 1 << 0,
    LEAKS_MEMORY = 1 << 1,
    LEAKS_ALL = LEAKS_OBJECTS | LEAKS_MEMORY,
};

struct leak {
    uint32_t host;
    bool is_memory;
    enum device_object object;
    uint64_t id;     /* a QP's number, a CQ's icid, an SRQ's id, a region's index; or the memory's address */
    uint64_t length; /* memory only */
    picos_t created; /* objects only */
    char name[96];   /* "the responder half of QP 0xff0002", "CQ 0x10000", "the send queue at 0x1000000000" */
    char text[160];  /* the name, and when it was created or how long it is */
};

struct leaks;

/* Knows of the objects that are created from now on. The world is borrowed: destroy this first. */
struct leaks *leaks_create(struct world *world);
void leaks_destroy(struct leaks *leaks); /* accepts NULL */

/* Visits what one host has left, objects by kind and id and then memory by address, and returns how many there are.
 * `scope` is of enum leak_scope. `visit` may be NULL, which only counts. */
uint64_t leaks_each(const struct leaks *leaks, uint32_t host, unsigned scope,
                    void (*visit)(void *context, const struct leak *leak), void *context);
