/* QP 1's queues, driven as Linux's qed does. Offsets are written as numbers, so that they check the layout's names. */
#include "api_fixture.h"
#include "base/rng.h"
#include "wire/framing.h"

#define CID          65537U
#define CORE         3
#define MAD_BYTES    256
#define HEADER_BYTES 62 /* Ethernet, IPv4, UDP, BTH and DETH */

struct queues {
    struct bare bare;
    struct bare_ring cqes, sends;
    struct rnicsim_buffer bd_pages[2], frame, buffer;
    uint16_t sent;
};

static struct rnicsim_buffer allocate(const struct queues *queues)
{
    struct rnicsim_buffer page;

    CHECK_EQ(rnicsim_dma_alloc(queues->bare.raw, 4096, "page", &page), 0);
    return page;
}

static void start_receives(struct queues *queues)
{
    uint8_t *data = queues->bare.data.bytes;

    /* Every BD names one buffer, and the pages link to each other. */
    for (size_t page = 0; page < 2; page++) {
        for (size_t i = 0; i < 256; i++) {
            uint8_t *bd = (uint8_t *)queues->bd_pages[page].bytes + 16 * i;

            store_le64(bd, i == 255 ? queues->bd_pages[!page].addr : queues->buffer.addr + 512 * page);
            store_le16(bd + 8, 296);
        }
    }
    store_le64(data, queues->bd_pages[0].addr);
    store_le64(data + 8, queues->cqes.list.addr);
    data[20] = 1;
    store_le16(data + 24, 1);
    data[28] = 2;
    data[33] = 1;
    CHECK_EQ(bare_command(&queues->bare, CORE, 1, CID), 0);
}

static void open_queues(struct queues *queues)
{
    bare_open(&queues->bare, NULL);
    queues->cqes = bare_ring(&queues->bare);
    queues->sends = bare_ring(&queues->bare);
    queues->bd_pages[0] = allocate(queues);
    queues->bd_pages[1] = allocate(queues);
    queues->frame = allocate(queues);
    queues->buffer = allocate(queues);
    queues->sent = 0;
    start_receives(queues);

    uint8_t *data = queues->bare.data.bytes;

    store_le64(data, queues->sends.list.addr);
    data[12] = 2;
    store_le16(data + 16, 1);
    data[20] = 1;
    CHECK_EQ(bare_command(&queues->bare, CORE, 2, CID), 0);
    CHECK_EQ(rnicsim_bar_write(queues->bare.raw, 0, 0x200 + 4 * 3, 4, 0x1c80), 0);
}

static void post_buffers(const struct queues *queues, uint32_t bds, uint32_t cqes)
{
    CHECK_EQ(rnicsim_bar_write(queues->bare.raw, 0, 0x10020 + 4 * 2, 4, cqes << 16 | bds), 0);
}

static uint16_t slot(const struct queues *queues, unsigned number)
{
    return queues->bare.function.events.produced[number];
}

static uint8_t *next_bd(struct queues *queues)
{
    return (uint8_t *)queues->sends.page.bytes + (size_t)16 * (queues->sent++ % 256);
}

static void ring(const struct queues *queues)
{
    CHECK_EQ(rnicsim_bar_write(queues->bare.raw, QED_DOORBELL_BAR, 4ULL * CID, 4, (uint32_t)queues->sent << 16), 0);
    CHECK_EQ(rnicsim_delay(queues->bare.raw, 20 * RNICSIM_US), 0);
}

/* Headers and payload in a BD each, with no IP checksum, addressed to another host but sent to the loopback. */
static void loop_back(struct queues *queues, uint32_t qkey, uint16_t length)
{
    const struct pkt_desc desc = {.route = {.src_gid = {[12] = 192, 0, 2, 1},
                                            .src_mac = {2, 0, 192, 0, 2, 1},
                                            .dst_mac = {2, 0, 192, 0, 2, 2},
                                            .hop_limit = 64},
                                  .payload_length = length,
                                  .opcode = 0x64,
                                  .dest_qp = 1,
                                  .qkey = qkey,
                                  .src_qp = 1};
    const struct pkt_layout layout = pkt_layout_of(&desc);
    uint8_t *frame = queues->frame.bytes, *first = next_bd(queues), *second = next_bd(queues);

    pkt_write_headers(&desc, &layout, frame);
    store_be16(frame + 24, 0);
    memset(frame + 1024, queues->sent, length);
    store_le64(first, queues->frame.addr);
    store_le16(first + 8, HEADER_BYTES);
    store_le16(first + 12, 0x120c);
    store_le16(first + 14, 0x4000);
    store_le64(second, queues->frame.addr + 1024);
    store_le16(second + 8, length);
    ring(queues);
}

TEST(qp1, a_frame_gets_its_checksums_and_comes_back_as_a_grh_and_a_mad)
{
    struct queues queues;

    open_queues(&queues);
    post_buffers(&queues, 1, 1);
    loop_back(&queues, 0x80010000, MAD_BYTES);

    const uint8_t *cqe = queues.cqes.page.bytes, *buffer = queues.buffer.bytes;

    CHECK(slot(&queues, 1) == 1 && slot(&queues, 2) == 2);
    CHECK(cqe[0] == 2 && load_le16(cqe + 4) == 296 && load_le32(cqe + 16) == 1);
    CHECK(load_le32(cqe + 8) == 0x0200c000 && load_le16(cqe + 12) == 0x0201);
    CHECK(buffer[19] == 0 && buffer[20] == 0x45 && load_be16(buffer + 30) != 0);
    CHECK_BYTES(buffer + 40, (uint8_t *)queues.frame.bytes + 1024, MAD_BYTES);
    CHECK_EQ(rnicsim_finding_count(queues.bare.sim), 0);
    CHECK_EQ(rnicsim_destroy(queues.bare.sim), 0);
}

TEST(qp1, each_drop_has_its_reason_and_spends_no_buffer)
{
    struct queues queues;

    open_queues(&queues);
    loop_back(&queues, 0x80010000, MAD_BYTES);
    CHECK_EQ(counter_of(queues.bare.sim, 0, "drops.no_receive"), 1);
    post_buffers(&queues, 1, 1);
    loop_back(&queues, 0x11111111, MAD_BYTES);
    CHECK_EQ(counter_of(queues.bare.sim, 0, "drops.bad_qkey"), 1);
    loop_back(&queues, 0x80010000, MAD_BYTES + 4);
    CHECK_EQ(counter_of(queues.bare.sim, 0, "drops.receive_too_short"), 1);
    loop_back(&queues, 0x80010000, MAD_BYTES);
    CHECK_EQ(slot(&queues, 1), 1);
    CHECK_EQ(bare_command(&queues.bare, CORE, 3, CID), 0);
    loop_back(&queues, 0x80010000, MAD_BYTES);
    CHECK_EQ(counter_of(queues.bare.sim, 0, "drops.no_such_qp"), 1);
    CHECK_EQ(bare_command(&queues.bare, CORE, 4, CID), 0);
    loop_back(&queues, 0x80010000, MAD_BYTES);
    CHECK_EQ(slot(&queues, 2), 10);
    CHECK_EQ(rnicsim_destroy(queues.bare.sim), 0);
}

TEST(qp1, the_producer_counts_the_link_between_two_pages)
{
    struct queues queues;

    open_queues(&queues);
    post_buffers(&queues, 257, 300);
    for (unsigned i = 0; i < 257; i++)
        loop_back(&queues, 0x80010000, MAD_BYTES);
    CHECK_EQ(slot(&queues, 1), 256);
    CHECK_EQ(((const uint8_t *)queues.buffer.bytes)[512 + 20], 0x45);
    CHECK_EQ(counter_of(queues.bare.sim, 0, "drops.no_receive"), 1);
    CHECK_EQ(rnicsim_destroy(queues.bare.sim), 0);
}

static void scribble(struct rng *rng, uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)rng_next(rng);
}

TEST(qp1, any_descriptors_and_frames_are_finished)
{
    static const uint16_t types[] = {0x0800, 0x86dd, 0x8915, 0x8100, 0x0806};
    struct rng rng = rng_stream(1, 0);
    struct queues queues;

    open_queues(&queues);
    scribble(&rng, queues.frame.bytes, 4096);
    for (unsigned round = 0; round < 500; round++) {
        scribble(&rng, queues.frame.bytes, 128);
        store_be16((uint8_t *)queues.frame.bytes + 12, types[rng_below(&rng, ARRAY_SIZE(types))]);
        for (unsigned i = 0; i < 4; i++) {
            uint8_t *bd = next_bd(&queues);

            scribble(&rng, bd, 16);
            if (rng_chance(&rng, 0.2))
                continue;
            store_le64(bd, queues.frame.addr);
            store_le16(bd + 8, (uint16_t)rng_below(&rng, rng_chance(&rng, 0.5) ? 100 : 4097));
            bd[13] &= 0xf3;
        }
        ring(&queues);
        REQUIRE_EQ(slot(&queues, 2), queues.sent);
    }
    CHECK(counter_of(queues.bare.sim, 0, "tx_packets") > 20);
    CHECK(rnicsim_finding_count(queues.bare.sim) > 20);
    CHECK_EQ(rnicsim_destroy(queues.bare.sim), 0);
}
