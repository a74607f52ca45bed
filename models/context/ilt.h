/* The ILT: the page table that takes the device from an object's number to its context in host memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ILT_LINES 11000

enum ilt_client {
    ILT_CONNECTIONS, /* by icid: one record holds a CQ and half a QP */
    ILT_REGIONS,     /* by the key's index */
    ILT_SRQS,        /* by SRQ id */
    ILT_CLIENT_COUNT
};

/* As the driver programs it. Any values are safe. */
struct ilt_block {
    uint32_t first_line;
    uint32_t page_size;
    uint32_t record_size;
    uint32_t records_per_page;
};

/* A zeroed table maps nothing. */
struct ilt {
    struct ilt_block blocks[ILT_CLIENT_COUNT];
    uint64_t *pages; /* bus addresses with bit 0 set where valid */
    uint32_t line_count;
};

/* Lines past ILT_LINES are ignored. */
void ilt_set_line(struct ilt *ilt, uint32_t line, bool valid, uint64_t page_address);
void ilt_release(struct ilt *ilt);

/* False if the record's line is not valid. */
bool ilt_locate(const struct ilt *ilt, enum ilt_client client, uint32_t id, uint64_t *address);
