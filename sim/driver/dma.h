/* The driver's own structures in host memory: plain blocks, page lists and rings. All start zeroed. Each function that
 * allocates returns 0 or -ENOMEM, and each that frees accepts something zeroed or freed already. */
#pragma once

#include "host/host.h"

struct dma {
    uint64_t address;
    uint8_t *bytes; /* NULL in a program's memory */
};

int dma_alloc(struct host *host, uint64_t length, const char *what, struct dma *dma);
/* Holds a program's memory, in a window, until dma_free(). 0 or -EFAULT. */
int dma_borrow(struct host *host, uint64_t address, uint64_t length, struct dma *dma);
void dma_free(struct host *host, struct dma *dma);
/* Ends the host's `defers_frees`. */
void dma_free_deferred(struct host *host);

/* Room for `count` page addresses. */
int page_list_alloc(struct host *host, uint64_t count, struct dma *list);

/* Whole pages, with the list that names them to the device. */
struct ring {
    struct dma memory, page_list;
    uint32_t size; /* bytes */
};

/* Rounds `size` up to whole pages, and to one at least. */
int ring_alloc(struct host *host, uint32_t size, const char *what, struct ring *ring);
/* A ring in a program's memory. -EINVAL unless it is whole pages, and no more than a command can count; or -EFAULT. */
int ring_borrow(struct host *host, uint64_t address, uint64_t length, struct ring *ring);
void ring_free(struct host *host, struct ring *ring);

static inline bool ring_is_borrowed(const struct ring *ring)
{
    return is_window_address(ring->memory.address);
}

static inline uint16_t ring_pages(const struct ring *ring)
{
    return (uint16_t)(ring->size / HOST_PAGE_SIZE);
}

/* Copies an entry in at `*offset`, around the end if need be, and moves the offset on. */
void ring_append(struct ring *ring, uint32_t *offset, const void *entry, uint32_t length);
