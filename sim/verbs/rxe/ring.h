/* librxe's rings, in a file that the program maps. The program can write every byte at any time, so a ring's size and
 * our own index are kept here, its index is masked, and an entry is copied out before it is looked at. */
#pragma once

#include <rdma/rdma_user_rxe.h>
#include <stddef.h>

#include "base/fifo.h"

#define RING_SIZE_CLASSES 32

/* Grows by chunks, each mapped once, so that a program's many rings cannot use up the simulator's mappings. */
struct ring_file {
    int fd; /* the caller closes it */
    uint64_t size, unused_from;
    struct fifo chunks;                   /* of struct extent; the last one is being handed out */
    struct fifo spare[RING_SIZE_CLASSES]; /* likewise, by the logarithm of their size */
};

struct extent {
    uint8_t *bytes;
    uint64_t offset, size;
};

/* A zeroed one is closed. */
struct shared_ring {
    struct extent extent;
    uint32_t capacity; /* in entries, exactly as the program was told */
    uint32_t entry_shift, mask;
    uint32_t next; /* the entry that we take or fill next */
};

/* These give 0 or a negative errno. */
int ring_file_open(struct ring_file *file);
int shared_ring_open(struct ring_file *file, uint32_t capacity, size_t entry_size, struct shared_ring *ring);

void ring_file_release(struct ring_file *file);
void shared_ring_close(struct ring_file *file, struct shared_ring *ring);

/* What the program gives to mmap(). */
struct mminfo shared_ring_mapping(const struct shared_ring *ring);

/* ---- A ring that the program fills ---- */

uint32_t shared_ring_posted(const struct shared_ring *ring);
void shared_ring_take(struct shared_ring *ring, void *entry, size_t size);
void shared_ring_discard_posted(struct shared_ring *ring);

/* How many more may be taken, while `in_use` that were taken earlier have not completed. */
uint32_t shared_ring_room(const struct shared_ring *ring, uint32_t in_use);

/* Lets the program post just that many. */
void shared_ring_offer_room(struct shared_ring *ring, uint32_t in_use);

/* ---- A ring that the program reads ---- */

uint32_t shared_ring_unread(const struct shared_ring *ring);

/* The program sees the entry, and all that was written before it, at once. */
void shared_ring_put(struct shared_ring *ring, const void *entry, size_t size);

/* Appends the unread entries of `from`, as far as they fit. */
void shared_ring_inherit(struct shared_ring *ring, const struct shared_ring *from);
