#include "driver/dma.h"

#include <errno.h>

#include "base/bytes.h"
#include "base/util.h"

/* The device fetches page addresses a line at a time, so a list ends with its last line. */
#define PAGE_LIST_LINE 32

int dma_alloc(struct host *host, uint64_t length, const char *what, struct dma *dma)
{
    struct fault_effect effect = host_faults_apply(&host->faults, POINT_ALLOCATION, 0);

    host_spend(host, effect.delay);
    dma->address = fault_prevents(effect) ? 0 : memory_alloc(&host->memory, length, what);
    dma->bytes = memory_bytes(&host->memory, dma->address, length);
    return dma->address ? 0 : -ENOMEM;
}

int dma_borrow(struct host *host, uint64_t address, uint64_t length, struct dma *dma)
{
    *dma = (struct dma){.address = window_hold(&host->windows, address, length) ? address : 0};
    return dma->address ? 0 : -EFAULT;
}

static void give_back(struct host *host, uint64_t address)
{
    if (is_window_address(address))
        window_drop(&host->windows, address);
    else
        host_free(host, address);
}

void dma_free(struct host *host, struct dma *dma)
{
    if (dma->address && host->defers_frees) {
        if (dma->bytes)
            memory_allocation_at(&host->memory, dma->address)->watch = NULL;
        *(uint64_t *)fifo_push(&host->deferred_frees) = dma->address;
    } else if (dma->address) {
        give_back(host, dma->address);
    }
    *dma = (struct dma){0};
}

void dma_free_deferred(struct host *host)
{
    host->defers_frees = false;
    for (; host->deferred_frees.count; fifo_pop(&host->deferred_frees))
        give_back(host, *(uint64_t *)fifo_front(&host->deferred_frees));
}

int page_list_alloc(struct host *host, uint64_t count, struct dma *list)
{
    return dma_alloc(host, DIV_ROUND_UP(count, PAGE_LIST_LINE) * PAGE_LIST_LINE * sizeof(uint64_t), "page list", list);
}

static int list_ring_pages(struct host *host, struct ring *ring)
{
    const size_t pages = ring->size / HOST_PAGE_SIZE;

    if (page_list_alloc(host, pages, &ring->page_list)) {
        ring_free(host, ring);
        return -ENOMEM;
    }
    for (size_t page = 0; page < pages; page++)
        store_le64(ring->page_list.bytes + page * sizeof(uint64_t), ring->memory.address + page * HOST_PAGE_SIZE);
    return 0;
}

int ring_alloc(struct host *host, uint32_t size, const char *what, struct ring *ring)
{
    *ring = (struct ring){.size = MAX(DIV_ROUND_UP(size, HOST_PAGE_SIZE), 1) * HOST_PAGE_SIZE};
    return dma_alloc(host, ring->size, what, &ring->memory) ? -ENOMEM : list_ring_pages(host, ring);
}

int ring_borrow(struct host *host, uint64_t address, uint64_t length, struct ring *ring)
{
    if (!length || (address | length) % HOST_PAGE_SIZE || length / HOST_PAGE_SIZE > UINT16_MAX)
        return -EINVAL;
    *ring = (struct ring){.size = (uint32_t)length};
    return dma_borrow(host, address, length, &ring->memory) ? -EFAULT : list_ring_pages(host, ring);
}

void ring_free(struct host *host, struct ring *ring)
{
    dma_free(host, &ring->memory);
    dma_free(host, &ring->page_list);
}

void ring_append(struct ring *ring, uint32_t *offset, const void *entry, uint32_t length)
{
    uint32_t room = ring->size - *offset;

    if (length < room) {
        memcpy(ring->memory.bytes + *offset, entry, length);
        *offset += length;
        return;
    }
    memcpy(ring->memory.bytes + *offset, entry, room);
    memcpy(ring->memory.bytes, (const uint8_t *)entry + room, length - room);
    *offset = length - room;
}
