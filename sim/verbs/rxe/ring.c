#include "verbs/rxe/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"

#define FIRST_CHUNK BIT(20)
#define MAX_FILE    BIT(34)

static uint32_t log2_above(uint64_t value)
{
    return value > 1 ? 64 - (uint32_t)__builtin_clzll(value - 1) : 0;
}

int ring_file_open(struct ring_file *file)
{
    *file = (struct ring_file){.fd = memfd_create("rnicsim-rxe-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                               .chunks = FIFO_OF(struct extent)};
    for (size_t i = 0; i < ARRAY_SIZE(file->spare); i++)
        file->spare[i] = FIFO_OF(struct extent);
    if (file->fd < 0)
        return -errno;
    /* If the program could shorten the file, our next access would raise SIGBUS. */
    if (!fcntl(file->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
        return 0;

    const int error = -errno;

    close(file->fd);
    return error;
}

void ring_file_release(struct ring_file *file)
{
    for (uint32_t i = 0; i < file->chunks.count; i++) {
        const struct extent *chunk = fifo_at(&file->chunks, i);

        munmap(chunk->bytes, chunk->size);
    }
    fifo_release(&file->chunks);
    for (size_t i = 0; i < ARRAY_SIZE(file->spare); i++)
        fifo_release(&file->spare[i]);
}

/* Growing past the limit of `ulimit -f` would raise SIGXFSZ. */
static uint64_t largest_file(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) ? MAX_FILE : MIN(limit.rlim_cur, MAX_FILE);
}

static bool add_chunk(struct ring_file *file, uint64_t least)
{
    const uint64_t size = MAX(least, MAX(file->size, FIRST_CHUNK));

    /* The seal gives EPERM if the program has made the file longer still. */
    if (file->size + size > largest_file() || (ftruncate(file->fd, (off_t)(file->size + size)) && errno != EPERM))
        return false;

    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, (off_t)file->size);

    if (bytes == MAP_FAILED)
        return false;
    *(struct extent *)fifo_push(&file->chunks) = (struct extent){bytes, file->size, size};
    file->unused_from = file->size;
    file->size += size;
    return true;
}

static bool take_extent(struct ring_file *file, uint32_t size_class, struct extent *extent)
{
    struct fifo *spare = &file->spare[size_class];
    const uint64_t size = BIT(size_class);

    if (spare->count) {
        *extent = *(struct extent *)fifo_front(spare);
        fifo_pop(spare);
        return true;
    }
    if (file->size - file->unused_from < size && !add_chunk(file, size))
        return false;

    const struct extent *chunk = fifo_at(&file->chunks, file->chunks.count - 1);

    *extent = (struct extent){chunk->bytes + (file->unused_from - chunk->offset), file->unused_from, size};
    file->unused_from += size;
    return true;
}

static struct rxe_queue_buf *header_of(const struct shared_ring *ring)
{
    return (void *)ring->extent.bytes;
}

static uint8_t *entry_at(const struct shared_ring *ring, uint32_t index)
{
    return header_of(ring)->data + ((size_t)(index & ring->mask) << ring->entry_shift);
}

int shared_ring_open(struct ring_file *file, uint32_t capacity, size_t entry_size, struct shared_ring *ring)
{
    const uint32_t entry_shift = log2_above(entry_size), slot_shift = log2_above((uint64_t)capacity + 1);
    const uint64_t size = sizeof(struct rxe_queue_buf) + BIT(slot_shift + entry_shift);
    const uint32_t size_class = log2_above(MAX(size, (uint64_t)getpagesize()));
    struct extent extent;

    if (size_class >= RING_SIZE_CLASSES || !take_extent(file, size_class, &extent))
        return -ENOMEM;
    *ring = (struct shared_ring){extent, capacity, entry_shift, (uint32_t)BIT(slot_shift) - 1, 0};
    *header_of(ring) = (struct rxe_queue_buf){.log2_elem_size = entry_shift, .index_mask = ring->mask};
    return 0;
}

void shared_ring_close(struct ring_file *file, struct shared_ring *ring)
{
    if (!ring->extent.bytes)
        return;
    (void)madvise(ring->extent.bytes, ring->extent.size, MADV_REMOVE); /* only to give the pages back */
    *(struct extent *)fifo_push(&file->spare[log2_above(ring->extent.size)]) = ring->extent;
    *ring = (struct shared_ring){0};
}

struct mminfo shared_ring_mapping(const struct shared_ring *ring)
{
    return (struct mminfo){.offset = ring->extent.offset, .size = (uint32_t)ring->extent.size};
}

uint32_t shared_ring_posted(const struct shared_ring *ring)
{
    return (__atomic_load_n(&header_of(ring)->producer_index, __ATOMIC_ACQUIRE) - ring->next) & ring->mask;
}

void shared_ring_take(struct shared_ring *ring, void *entry, size_t size)
{
    memcpy(entry, entry_at(ring, ring->next++), MIN(size, BIT(ring->entry_shift)));
    /* The compiler must not read the ring again in place of the copy. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void shared_ring_discard_posted(struct shared_ring *ring)
{
    ring->next += shared_ring_posted(ring);
}

uint32_t shared_ring_room(const struct shared_ring *ring, uint32_t in_use)
{
    return ring->capacity - MIN(in_use, ring->capacity);
}

/* librxe only asks whether the consumer index is one past its own. So the index can name the end of the room instead
 * of the oldest entry, and a capacity need not be one less than a power of two. */
void shared_ring_offer_room(struct shared_ring *ring, uint32_t in_use)
{
    const uint32_t end = ring->next + shared_ring_room(ring, in_use);

    __atomic_store_n(&header_of(ring)->consumer_index, (end + 1) & ring->mask, __ATOMIC_RELEASE);
}

uint32_t shared_ring_unread(const struct shared_ring *ring)
{
    return (ring->next - __atomic_load_n(&header_of(ring)->consumer_index, __ATOMIC_ACQUIRE)) & ring->mask;
}

void shared_ring_put(struct shared_ring *ring, const void *entry, size_t size)
{
    memcpy(entry_at(ring, ring->next++), entry, size);
    __atomic_store_n(&header_of(ring)->producer_index, ring->next & ring->mask, __ATOMIC_RELEASE);
}

void shared_ring_inherit(struct shared_ring *ring, const struct shared_ring *from)
{
    const uint32_t unread = shared_ring_unread(from);

    for (uint32_t i = 0; i < MIN(unread, ring->mask); i++)
        shared_ring_put(ring, entry_at(from, from->next - unread + i), BIT(ring->entry_shift));
}
