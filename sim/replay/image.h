/* What is known of hosts' memory, by the page. Zeroed, it knows nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image {
    void *pages; /* a search tree */
};

void image_release(struct image *image);
void image_store(struct image *image, uint32_t host, uint64_t address, const uint8_t *data, uint32_t length);

/* Fills in the bytes that are known, and leaves the others. True if all are. */
bool image_load(const struct image *image, uint32_t host, uint64_t address, uint8_t *data, uint32_t length);
