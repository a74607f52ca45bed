/* What libqedr maps from its device file: a doorbell page, and a page for each queue in which it repeats that queue's
 * last doorbell. All queues share the doorbell page's three words, so only the records can be read without loss. */
#pragma once

#include "driver/ids.h"

#define RECORD_PAGE_BYTES 4096

/* The doorbell page is the file's first, so no record has this offset. */
#define DOORBELL_PAGE_OFFSET 0
#define NO_RECORD            0

struct records {
    uint8_t *pages;
    struct id_pool taken;
};

/* Returns the file to map, which the caller owns, or a negative errno. */
int records_open(struct records *records);
void records_close(struct records *records);

/* A record is named by its offset in the file. There are enough for every queue that a device can have. */
uint64_t record_add(struct records *records);
void record_remove(struct records *records, uint64_t record); /* accepts NO_RECORD */

/* Takes the doorbell, if one has been written since the last was taken. Accepts NO_RECORD. */
bool record_take(const struct records *records, uint64_t record, uint64_t *doorbell);
