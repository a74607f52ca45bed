/* The memory of a virtual machine, mapped from the descriptors that it sends. The guest runs while the device reads and
 * writes, so what PCIe promises about the order and size of accesses is kept here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GUEST_MAX_REGIONS 4096U

struct guest_region {
    uint64_t address, length; /* on the bus */
    bool readable, writable;
    uint8_t *bytes; /* NULL if the machine does not share it */
    void *mapping;
    size_t mapping_length;
};

/* A zeroed one is empty. */
struct guest_memory {
    struct guest_region *regions; /* in order of address */
    uint32_t count;
    bool ever_shared;
};

/* Takes the first four fields of `region`. The descriptor is borrowed; with -1 the region only takes its place.
 * Returns 0, or an errno and words in `cause`. */
int guest_memory_add(struct guest_memory *memory, struct guest_region region, int descriptor, uint64_t offset,
                     const char **cause);
/* False unless it is exactly one region. */
bool guest_memory_remove(struct guest_memory *memory, uint64_t address, uint64_t length);
void guest_memory_clear(struct guest_memory *memory);

/* False, with nothing moved, unless shared regions allow every byte. */
bool guest_memory_read(const struct guest_memory *memory, uint64_t address, void *data, uint32_t length);
bool guest_memory_write(const struct guest_memory *memory, uint64_t address, const void *data, uint32_t length);
