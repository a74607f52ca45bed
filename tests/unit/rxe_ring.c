/* librxe's rings, with the test in the program's place. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/test.h"
#include "verbs/rxe/ring.h"

static struct rxe_queue_buf *map_as_program(const struct ring_file *file, const struct shared_ring *ring)
{
    const struct mminfo mapping = shared_ring_mapping(ring);

    return mmap(NULL, mapping.size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, (off_t)mapping.offset);
}

static void close_file(struct ring_file *file)
{
    close(file->fd);
    ring_file_release(file);
}

/* By librxe's rule for a full ring. */
static uint32_t post_until_full(struct rxe_queue_buf *queue)
{
    uint32_t count = 0;

    for (; queue->consumer_index != ((queue->producer_index + 1) & queue->index_mask); count++)
        queue->producer_index = (queue->producer_index + 1) & queue->index_mask;
    return count;
}

TEST(rxe_ring, holds_exactly_its_capacity_on_every_lap)
{
    struct ring_file file;

    REQUIRE(!ring_file_open(&file));
    for (uint32_t capacity = 0; capacity < 35; capacity++) {
        struct shared_ring ring;
        uint8_t entry[24];

        REQUIRE(!shared_ring_open(&file, capacity, sizeof entry, &ring));

        struct rxe_queue_buf *queue = map_as_program(&file, &ring);

        for (uint32_t in_use = 0; in_use <= capacity; in_use++) {
            shared_ring_offer_room(&ring, in_use);
            CHECK_EQ(post_until_full(queue), capacity - in_use);
            CHECK_EQ(shared_ring_posted(&ring), capacity - in_use);
            while (shared_ring_posted(&ring))
                shared_ring_take(&ring, entry, sizeof entry);
        }
        munmap(queue, ring.extent.size);
        shared_ring_close(&file, &ring);
    }
    close_file(&file);
}

TEST(rxe_ring, the_program_can_neither_shorten_nor_seal_the_file)
{
    struct ring_file file;
    struct shared_ring small, large;

    REQUIRE(!ring_file_open(&file) && !shared_ring_open(&file, 1, 64, &small));
    CHECK(ftruncate(file.fd, 0) && errno == EPERM);
    CHECK(fcntl(file.fd, F_ADD_SEALS, F_SEAL_GROW) && errno == EPERM);
    CHECK(!ftruncate(file.fd, 1 << 30));
    REQUIRE(!shared_ring_open(&file, 100000, 64, &large));
    shared_ring_put(&large, "x", 1);
    CHECK_EQ(shared_ring_unread(&large), 1);
    close_file(&file);
}

TEST(rxe_ring, closed_rings_make_room_for_new_ones)
{
    struct ring_file file;
    struct shared_ring ring;

    REQUIRE(!ring_file_open(&file));
    for (int i = 0; i < 1000; i++) {
        REQUIRE(!shared_ring_open(&file, 1000, 64, &ring));
        CHECK_EQ(shared_ring_unread(&ring) + shared_ring_posted(&ring), 0);
        shared_ring_put(&ring, "x", 1);
        shared_ring_close(&file, &ring);
    }
    CHECK_EQ(file.chunks.count, 1);
    close_file(&file);
}
