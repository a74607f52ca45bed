/* Offsets, codes and masks here are written out from Linux's structures and eHCA's driver, not from our headers. */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/rng.h"
#include "hostif/qed/commands.h"
#include "support/test.h"
#include "wire/opcode.h"

#define ROCE      2
#define EXTENSION 0x20

/* Returns the bad field, or "". The data gets a block of exactly the size asked for, for the sanitizer to guard. */
static const char *decode(uint8_t protocol, uint8_t opcode, uint32_t cid, const uint8_t *data, struct command *command)
{
    uint8_t element[16] = {[4] = opcode, protocol, 0x34, 0x12};
    const char *field = NULL;

    store_le32(element, cid);

    const uint32_t length = qed_decode_spqe(element, command);
    uint8_t *fetched = memcpy(must_calloc(MAX(length, 1), 1), data, length);
    const enum reason reason = qed_decode_command(fetched, command, &field);

    free(fetched);
    return reason == REASON_NONE ? "" : field;
}

TEST(hostif_commands, starts_the_function_and_its_notify_queues)
{
    const uint8_t start[48] = {[1] = 0x50, [36] = 1, [40] = 172, [41] = 3};
    const uint8_t init[1576] = {[1] = 2, [43] = 1, [64] = 2, [66] = 11, [67] = 8, [73] = 0x60, [80] = 5};
    struct command command;
    const struct notify_ring_attrs *second = &command.notify.queues[1];

    CHECK_STR(decode(8, 1, 65536, start, &command), "");
    CHECK(command.op == COMMAND_START_FUNCTION && command.event_ring.ring.pages.address == 0x5000);
    CHECK(command.event_ring.ring.page_count == 172 && command.event_ring.status_slot == 3);
    CHECK_STR(decode(ROCE, 1, 0, init, &command), "");
    CHECK(command.notify.count == 2 && second->status_block == 2 && second->status_slot == 11);
    CHECK(second->ring.page_count == 8 && second->ring.pages.address == 0x6000 && second->consumer_zone == 5);
    CHECK_STR(decode(4, 16, 0, init, &command), "");
    CHECK_EQ(command.op, COMMAND_IGNORED);
    CHECK_STR(decode(ROCE, 99, 0, init, &command), "protocol or opcode");
}

TEST(hostif_commands, a_cq_must_fit_its_ring)
{
    uint8_t data[32] = {0xcc, [9] = 0x70, [16] = 127, [20] = 1, [25] = 3, [27] = 1, [28] = 20};
    struct command command;

    CHECK_STR(decode(ROCE, 5, 65535, data, &command), "");
    CHECK(command.id == 65535 && command.cq.handle == 0xcc && command.cq.ring.pages.address == 0x7000);
    CHECK(command.cq.max_entries == 127 && command.cq.notify_queue == 3 && command.cq.toggle);
    CHECK(command.cq.moderation_us == 20 && command.cq.ring.pages.page_shift == 12);
    CHECK_STR(decode(ROCE, 5, 65536, data, &command), "cid");
    data[16] = 128;
    CHECK_STR(decode(ROCE, 5, 0, data, &command), "maximum CQEs");
}

TEST(hostif_commands, decodes_the_three_regions_that_linux_registers)
{
    uint8_t user[64] = {0x20, 0x19, 0x01, 0, 0x5a, 2, [8] = 7, [12] = 1, [16] = 0xff, 0xff, 1, [24] = 9, [33] = 0x80};
    const uint8_t whole_bus[64] = {0, 0x18, 0x14, 0x01, [16] = 1}; /* its list size code is 0 - 12 */
    const uint8_t fast[64] = {0x80, 0x10, 0x20, [16] = 2};
    struct command command;
    const struct region_attrs *region = &command.region;

    CHECK_STR(decode(ROCE, 3, 0, user, &command), "");
    CHECK(command.id == 0x1ffff && region->key == 0x1ffff5a && region->pd == 7 && region->length == 0x200000001);
    CHECK(region->pages.address == 0x8000 && region->pages.page_shift == 12 && region->pages.leaf_shift == 13);
    CHECK_EQ(region->access, ACCESS_REMOTE_READ | ACCESS_LOCAL_WRITE | ACCESS_LOCAL_READ);
    CHECK_STR(decode(ROCE, 3, 0, whole_bus, &command), "");
    CHECK(region->whole_bus && region->kind == REGION_FIXED && !region->pages.leaf_shift);
    CHECK_STR(decode(ROCE, 3, 0, fast, &command), "");
    CHECK(region->kind == REGION_FAST && !region->physical);
    user[18] = 2;
    CHECK_STR(decode(ROCE, 3, 0, user, &command), "region index");
}

TEST(hostif_commands, decodes_srqs)
{
    const uint8_t create[40] = {1, 0, 6, 0, 4, [9] = 0x10, [16] = 2, 0, 7, 0, 0x8e, 3, [25] = 0x10, [33] = 0x20};
    const uint8_t modify[8] = {0x8e, 3, 0, 0, 12};
    struct command command;

    CHECK_STR(decode(ROCE, 8, 0, create, &command), "");
    CHECK(command.id == 910 && command.srq.xrc && command.srq.xrc_domain == 6 && command.srq.cq == 4);
    CHECK(command.srq.pd == 7 && command.srq.ring.page_count == 2 && command.srq.producers_address == 0x2000);
    CHECK_STR(decode(ROCE, 9, 0, modify, &command), "");
    CHECK(command.id == 910 && command.srq.limit == 12);
}

TEST(hostif_commands, the_even_icid_creates_a_responder)
{
    uint8_t data[136] = {0x4d,         0x60,         [6] = 16,   [8] = 64, [10] = 0xff, 0xff, [16] = 2, 0,
                         0xff,         [23] = 0x04,  5,          [30] = 1, [52] = 0x11, 0x02, 0x33,     0x22,
                         0x55,         0x44,         [64] = 100, 0x60,     [80] = 1,    2,    0,        192,
                         [100] = 0xaa, [108] = 0xbb, [120] = 9};
    const uint8_t mapped[16] = {[10] = 0xff, 0xff, 192, 0, 2, 1};
    struct command command;
    const struct qp_attrs *attrs = &command.qp.attrs;
    const struct pkt_route *route = &attrs->path.route;

    CHECK_STR(decode(ROCE, 13, 4, data, &command), "");
    CHECK(command.id == 4 && command.qp.halves == QP_RESPONDER && attrs->state == QP_RTR && attrs->enabled);
    CHECK(attrs->access == (ACCESS_REMOTE_READ | ACCESS_REMOTE_WRITE) && attrs->credits && attrs->min_rnr_timer == 12);
    CHECK(attrs->dest_qp == 0xff0002 && attrs->mtu == 1024 && attrs->receive_psn == 5 && attrs->inbound_reads == 16);
    CHECK(route->encap == ENCAP_ROCE_V2_IPV4 && route->has_vlan && route->vlan_tci == 0x6064);
    CHECK(route->udp_src_port >= 0xc000 && route->hop_limit == 64 && attrs->path.pkey == 0xffff);
    CHECK_BYTES(route->src_mac, "\x02\x11\x22\x33\x44\x55", 6);
    CHECK_BYTES(route->src_gid, mapped, 16);
    CHECK(command.qp.responder.completion_handle == 0xaa && command.qp.responder.event_handle == 0xbb);
    CHECK_EQ(command.qp.responder.cq, 9);
    store_le16(data + 22, 1500);
    CHECK_STR(decode(ROCE, 13, 4, data, &command), "MTU");
}

TEST(hostif_commands, the_odd_icid_creates_a_requester)
{
    const uint8_t data[128] = {
        0x0e, 0x76, 4, [16] = 64, [20] = 7, [25] = 0x10, [28] = 2, [62] = 0x34, 0xd2, 0, 0, 0x80, 0xfe, [96] = 3};
    struct command command;
    const struct qp_attrs *attrs = &command.qp.attrs;

    CHECK_STR(decode(ROCE, 13, 5, data, &command), "");
    CHECK(command.id == 4 && command.qp.halves == QP_REQUESTER && attrs->state == QP_RTS);
    CHECK(attrs->path.retry_count == 6 && attrs->path.rnr_retry == 7 && attrs->outbound_reads == 4);
    CHECK(attrs->path.ack_timeout == 64 * PICOS_PER_MS && attrs->path.timeout_code == 14 && attrs->send_psn == 7);
    CHECK(attrs->path.route.encap == ENCAP_ROCE_V2_IPV6 && attrs->path.route.udp_src_port == 0xd234);
    CHECK_BYTES(attrs->path.route.src_gid, "\xfe\x80\0\0", 4);
    CHECK(command.qp.requester.signal_all && command.qp.requester.privileged && command.qp.requester.cq == 3);
    CHECK(!(command.qp.mask & QP_MASK(ACCESS)));
}

TEST(hostif_commands, a_modify_sets_only_what_is_flagged)
{
    uint8_t data[64] = {0x02, 0x02, 0x35};
    struct command command;

    CHECK_STR(decode(ROCE, 14, 0, data, &command), "");
    CHECK(command.qp.mask == QP_MASK(ACCESS) && command.qp.attrs.access == ACCESS_REMOTE_READ && !command.qp.resume);
    store_le16(data, 0x0084);
    CHECK_STR(decode(ROCE, 14, 1, data, &command), "");
    CHECK(command.qp.mask == QP_MASK(RETRY_COUNT) && command.qp.attrs.path.retry_count == 5 && command.qp.resume);
    store_le16(data, 0x0006);
    CHECK_STR(decode(ROCE, 14, 1, data, &command), "");
    CHECK(command.qp.attrs.state == QP_SQD && command.qp.attrs.notify_drained && !command.qp.resume);
    store_le16(data, 0x0001);
    CHECK_STR(decode(ROCE, 14, 0, data, &command), "");
    CHECK(command.qp.mask == QP_MASK(STATE) && command.qp.attrs.state == QP_ERR);
}

TEST(hostif_commands, a_modify_of_either_half_changes_the_path)
{
    const uint8_t data[2][64] = {{0x30, [4] = 8, [6] = 1, 0x80, [13] = 2, [36] = 1, [52] = 2, 2, 0, 192},
                                 {0x18, [4] = 8, [6] = 1, 0x80, [17] = 2, [44] = 1, [60] = 2, 2, 0, 192}};
    const uint8_t mapped[16] = {[10] = 0xff, 0xff, 192, 0, 2, 2};
    struct command command;
    const struct qp_attrs *attrs = &command.qp.attrs;

    for (uint32_t icid = 0; icid < 2; icid++) {
        CHECK_STR(decode(ROCE, 14, icid, data[icid], &command), "");
        CHECK(attrs->mtu == 512 && attrs->path.pkey == 0x8001 && attrs->path.route.traffic_class == 8);
        CHECK_BYTES(attrs->path.route.dst_gid, mapped, 16);
        CHECK(command.qp.mask & QP_MASK(DST_GID) && !(command.qp.mask & QP_MASK(LINK)));
    }
}

TEST(hostif_commands, encodes_results_and_events)
{
    const uint8_t data[8] = {1};
    const struct command_result result = {.attrs = {.state = QP_ERR, .send_psn = 7, .receive_psn = 9}};
    struct command command;
    uint8_t bytes[16];

    CHECK_STR(decode(ROCE, 15, 3, data, &command), "");
    CHECK_EQ(qed_encode_result(&command, &result, bytes), 8);
    CHECK_BYTES(bytes, "\7\0\0\0\1\0\0\0", 8);
    CHECK_STR(decode(ROCE, 4, 0, data, &command), "");
    qed_encode_command_done(&command, COMMAND_BAD_STATE, bytes);
    CHECK_BYTES(bytes, "\2\4\0\0\x34\x12\2\0\x20", 9);
    CHECK_STR(decode(EXTENSION, 1, 3, data, &command), "");
    CHECK_EQ(command.qp.attrs.path.ack_timeout, 8192 * PICOS_PER_NS);
    qed_encode_command_done(&command, COMMAND_BUSY, bytes);
    CHECK_EQ(bytes[6], 0x23);
    qed_encode_async_event(ASYNC_QP_DESTROYED, 5, bytes);
    CHECK_BYTES(bytes, "\2\14\0\0\0\0\0\1\5\0\0\0\0\0\0\0", 16);
}

TEST(hostif_commands, allocates_both_halves_in_reset)
{
    const uint8_t data[56] = {0x60, 0x04, [4] = 3, [32] = 1};
    struct command command;

    CHECK_STR(decode(EXTENSION, 2, 6, data, &command), "");
    CHECK(command.qp.halves == QP_BOTH_HALVES && command.qp.attrs.state == QP_RESET && !command.qp.attrs.enabled);
    CHECK(command.qp.requester.service == IB_UD && command.qp.responder.uses_srq && command.qp.responder.srq == 3);
    CHECK_STR(decode(EXTENSION, 2, 7, data, &command), "cid parity");
}

static void put_word(uint8_t *data, size_t word, uint32_t value)
{
    store_be32(data + 128 + 4 * word, value);
}

static const char *modify(uint8_t *data, uint64_t mask, struct command *command)
{
    store_le64(data, mask);
    return decode(EXTENSION, 3, 2, data, command);
}

TEST(hostif_commands, takes_the_masks_of_ehcas_transitions)
{
    const uint64_t path = QP_MASK(SERVICE_LEVEL) | QP_MASK(HAS_GRH) | QP_MASK(INTER_PACKET_DELAY) | QP_MASK(DST_LID) |
                          QP_MASK(SOURCE_PATH_BITS) | QP_MASK(LINK);
    const uint64_t retries = QP_MASK(RETRY_COUNT) | QP_MASK(RNR_RETRY) | QP_MASK(TIMEOUT);
    uint8_t data[640] = {0};
    struct command command;

    put_word(data, 4, 1), put_word(data, 5, 2), put_word(data, 8, 3), put_word(data, 9, 2), put_word(data, 12, 2);
    put_word(data, 20, 3), put_word(data, 62, 1);
    CHECK_STR(modify(data, 0x0AC0000000000000, &command), "");
    CHECK_EQ(command.qp.mask, QP_MASK(PORT) | QP_MASK(PKEY) | QP_MASK(RDMA_CONTROL) | QP_MASK(STATE));
    CHECK(command.qp.attrs.state == QP_INIT && command.qp.attrs.rdma_control == 3);
    CHECK_STR(modify(data, 0x8000, &command), "");
    CHECK(command.qp.mask == QP_MASK(ENABLED) && command.qp.attrs.enabled);
    CHECK_STR(modify(data, 0x1053CE8000000000, &command), "");
    CHECK_EQ(command.qp.mask, path | QP_MASK(RECEIVE_PSN) | QP_MASK(STATE) | QP_MASK(INBOUND_READS) | QP_MASK(DEST_QP) |
                                  QP_MASK(MIN_RNR_TIMER) | QP_MASK(MTU));
    CHECK_EQ(command.qp.attrs.mtu, 1024);
    CHECK_STR(modify(data, 0x2044310000000000, &command), "");
    CHECK_EQ(command.qp.mask, retries | QP_MASK(SEND_PSN) | QP_MASK(STATE) | QP_MASK(OUTBOUND_READS));
    CHECK_STR(modify(data, 0x05480001FE000000, &command), "");
    CHECK_EQ(command.qp.mask, (path | retries | QP_MASK(PORT) | QP_MASK(PKEY)) << QP_FIELD_ALTERNATE | QP_MASK(STATE) |
                                  QP_MASK(MIGRATION));
    CHECK(command.qp.attrs.migration == MIGRATION_REARM && command.qp.attrs.alternate.port == 2);
    CHECK_STR(modify(data, 0x1053CEFA00000000, &command), "GID field without a GRH");
    put_word(data, 17, 1);
    CHECK_STR(modify(data, 0x1053CEFA00000000, &command), "");
}

TEST(hostif_commands, refuses_undefined_mask_bits_and_values_out_of_range)
{
    static const struct {
        uint8_t word, bit;
        uint32_t value;
        const char *field;
    } cases[] = {
        {1, 1, 0, "update mask"},   {10, 10, 0, "update mask"},
        {29, 29, 0, "update mask"}, {46, 43, 0, "update mask"},
        {70, 52, 0, "update mask"}, {6, 6, 16, "P_Key index"},
        {4, 4, 0, "port"},          {12, 12, 3, "migration state"},
        {9, 9, 8, "state"},         {9, 9, 4, "state"},
        {20, 20, 6, "MTU"},         {37, 34, 32, "alternate timeout"},
    };
    struct command command;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t data[640] = {0};

        put_word(data, cases[i].word, cases[i].value);
        CHECK_STR(modify(data, BIT(63 - cases[i].bit), &command), cases[i].field);
    }
}

TEST(hostif_commands, a_query_returns_every_word_that_a_modify_set)
{
    const uint64_t undefined = BIT(63 - 1) | BIT(63 - 10) | BIT(63 - 29) | BIT(63 - 43) | 0xfff;
    uint8_t data[640] = {[16] = 2, 1, 0x64, [21] = 0xc1, [24] = 2, [36] = 0x55, [55] = 0x66, [61] = 0xc2, [95] = 0x77};
    uint8_t queried[640];
    struct command command;

    for (uint32_t word = 0; word < 68; word++)
        if (word != 1 && word != 10 && word != 29 && word != 46 && word != 47)
            put_word(data, word, 1 + word % 7);
    put_word(data, 4, 1), put_word(data, 5, 2), put_word(data, 12, 2), put_word(data, 17, 1), put_word(data, 20, 5);
    put_word(data, 54, 1), put_word(data, 62, 1);
    put_word(data, 55, 0xff0002), put_word(data, 56, 0), put_word(data, 57, 3), put_word(data, 58, 0);
    put_word(data, 59, 2), put_word(data, 60, 16), put_word(data, 61, 7);
    CHECK_STR(modify(data, ~undefined, &command), "");
    CHECK_EQ(command.qp.mask, QP_MASK_ALL & ~(QP_MASK(ACCESS) | QP_MASK(NOTIFY_DRAINED)));

    const struct command_result result = {.attrs = command.qp.attrs, .sends_done = 4, .receives_done = 5};

    CHECK_STR(decode(EXTENSION, 4, 2, data, &command), "");
    REQUIRE_EQ(qed_encode_result(&command, &result, queried), 640);
    CHECK_BYTES(queried + 16, data + 16, 624);
    CHECK_BYTES(queried + 12, "\4\0\5\0", 4);
}

TEST(hostif_commands, random_bytes_give_only_values_in_range)
{
    static const uint8_t protocols[] = {ROCE, ROCE, ROCE, EXTENSION, 8, 77};
    struct rng rng = rng_stream(2, 0);
    unsigned modifies = 0;

    for (unsigned round = 0; round < 10000; round++) {
        uint8_t data[QED_MAX_COMMAND_DATA];
        struct command command;
        const struct qp_attrs *attrs = &command.qp.attrs;

        for (size_t i = 0; i < sizeof data; i++)
            data[i] = rng_below(&rng, 1 + round % 7) ? 0 : (uint8_t)rng_next(&rng);

        const uint64_t pick = rng_next(&rng);

        if (*decode(protocols[pick % 6], (uint8_t)((pick >> 8) % 20), (uint32_t)(pick >> 16) % 70000, data, &command))
            continue;
        CHECK(command.id < 0x20000);
        CHECK(qed_encode_result(&command, &(struct command_result){0}, data) <= sizeof data);
        if (command.op != COMMAND_MODIFY_QP)
            continue;
        modifies++;
        CHECK(command.id % 2 == 0 && attrs->state < QP_STATE_COUNT && attrs->path.retry_count <= 7);
        CHECK(!(command.qp.mask & QP_MASK(MTU)) || (attrs->mtu >= 256 && 4096 % attrs->mtu == 0));
    }
    CHECK(modifies > 50);
}
