/* Records made by hand from the layouts, and what the decoder says of them. */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/host_port.h"
#include "cm/mad.h"
#include "decode/decoder.h"
#include "hostif/qed/register_layout.h"
#include "support/test.h"
#include "wire/builder.h"
#include "wire/opcode.h"

#define TEXT(words) .data = (const uint8_t *)(words), .length = sizeof(words) - 1

enum {
    BTH_AT = 42,
    ORIGIN = 1000000,
    PERIOD = 2000
};

static struct decoder *started(void)
{
    struct decoder *decoder = decoder_create();

    decoder_follow(decoder, &(struct record){.kind = RECORD_HOST, TEXT("a")});
    decoder_follow(decoder, &(struct record){.kind = RECORD_SETTING, .value = PERIOD, TEXT("clock")});
    decoder_follow(decoder, &(struct record){.kind = RECORD_ORIGIN, .at = ORIGIN});
    return decoder;
}

static const char *printed(struct decoder *decoder, struct record record, bool json)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    if (json)
        decoder_print_json(decoder, &record, out);
    else
        decoder_print(decoder, &record, false, out);
    (void)fclose(out);
    decoder_follow(decoder, &record);

    const char *line = test_format("%s", text);

    free(text);
    return line;
}

static struct record frame_of(struct pkt_desc desc, const uint8_t *payload, uint8_t *room)
{
    struct frame_pool pool = {0};
    struct frame *frame = frame_alloc(&pool, desc.payload_length);

    memcpy(frame_payload_room(frame), payload, desc.payload_length);
    pkt_build(&desc, frame);

    const struct record record = {.kind = RECORD_FRAME_IN,
                                  .time = ORIGIN,
                                  .at = ORIGIN,
                                  .link = frame->link,
                                  .data = memcpy(room, frame->bytes, frame->length),
                                  .length = frame->length};

    frame_release(frame);
    frame_pool_release(&pool);
    return record;
}

static const char *difference_of(struct decoder *decoder, const struct record *left, const struct record *right)
{
    struct difference found;

    if (!decoder_differ(decoder, left, right, false, &found))
        return "";
    return test_format("%s: %s, %s", found.field, found.left, found.right);
}

TEST(decode, a_difference_names_the_cause_and_not_the_checksum)
{
    struct decoder *decoder = started();
    uint8_t payload[8] = {0}, rooms[2][128];
    struct pkt_desc desc = {.opcode = IB_WRITE_ONLY, .psn = 256, .rkey = 7, .payload_length = 4};
    const struct record first = frame_of(desc, payload, rooms[0]);
    struct record second = frame_of(desc, payload, rooms[1]);

    CHECK_STR(difference_of(decoder, &first, &second), "");
    second.time += 1500;
    CHECK_STR(difference_of(decoder, &first, &second), "time: 0.000 ns, 1.500 ns");
    CHECK(!decoder_differ(decoder, &first, &second, true, &(struct difference){0}));
    CHECK_STR(difference_of(decoder, &first, NULL), "kind: frame_in, none");
    payload[2] = 0xab;
    second = frame_of(desc, payload, rooms[1]);
    CHECK_STR(difference_of(decoder, &first, &second), "payload[2]: 0000, ab00");
    desc.payload_length = 8;
    second = frame_of(desc, payload, rooms[1]);
    CHECK_STR(difference_of(decoder, &first, &second), "payload_length: 4, 8");
    desc.psn = 0;
    second = frame_of(desc, payload, rooms[1]);
    CHECK_STR(difference_of(decoder, &first, &second), "BTH.psn: 256, 0");
    decoder_destroy(decoder);
}

TEST(decode, every_flipped_bit_of_a_frame_is_a_named_difference)
{
    struct decoder *decoder = started();
    uint8_t payload[3] = {1, 2, 3}, room[160], flipped[160];

    for (unsigned encap = 0; encap < ENCAP_COUNT; encap++) {
        const struct pkt_desc desc = {.route.encap = (uint8_t)encap, .opcode = IB_WRITE_ONLY_IMM, .payload_length = 3};
        const struct record good = frame_of(desc, payload, room);
        struct record bad = good;

        bad.data = flipped;
        for (uint32_t bit = 0; bit < 8 * good.length; bit++) {
            struct difference found;

            memcpy(flipped, room, good.length);
            flipped[bit / 8] ^= (uint8_t)(0x80U >> bit % 8);
            REQUIRE(decoder_differ(decoder, &good, &bad, false, &found));
            CHECK_MSG(strcmp(found.left, found.right) != 0, "bit %u: %s", bit, found.field);
            if (encap == ENCAP_ROCE_V2_IPV4 && bit / 8 == BTH_AT + 11)
                CHECK_STR(found.field, "BTH.psn");
            if (encap == ENCAP_ROCE_V2_IPV4 && bit / 8 == 22)
                CHECK_MSG(strcmp(found.field, "IPv4.ttl") == 0, "%s", found.field);
        }
    }
    decoder_destroy(decoder);
}

TEST(decode, a_cm_message_has_its_fields)
{
    struct decoder *decoder = started();
    uint8_t mad[MAD_SIZE] = {1, 7, 2, 3, [17] = 0x13}, room[400];
    const struct pkt_desc desc = {.opcode = IB_OPCODE_UD_SEND_ONLY, .dest_qp = 1, .payload_length = MAD_SIZE};

    store_be32(mad + 24 + 12, 0x123456U << 8);
    store_be32(mad + 24 + 20, 777U << 8);

    const struct record record = frame_of(desc, mad, room);

    CHECK_CONTAINS(printed(decoder, record, false), "CM REP: qp=0x1");
    CHECK_CONTAINS(printed(decoder, record, false), "CM.qpn=0x123456 CM.starting_psn=777");
    CHECK_CONTAINS(printed(decoder, record, true), "\"qpn\":1193046,\"starting_psn\":777");
    decoder_destroy(decoder);
}

static const char *written(struct decoder *decoder, uint64_t bar, uint64_t offset, uint64_t value)
{
    return printed(decoder,
                   (struct record){.kind = RECORD_BAR_WRITE, .bar = bar, .address = offset, .size = 4, .value = value},
                   false);
}

TEST(decode, registers_are_named_through_their_windows)
{
    struct decoder *decoder = started();

    CHECK_CONTAINS(written(decoder, 0, QED_BAR0_PTT_BASE(2), QED_GRC_ILT(5) / 4), "PTT_BASE[2]:");
    CHECK_CONTAINS(written(decoder, 0, QED_BAR0_PTT(2) + 12, 9), "ILT[6]+0x4: value=0x9");
    CHECK_CONTAINS(written(decoder, 0, QED_BAR0_PTT(1) + 12, 9), "grc_address=0xc value=0x9");
    written(decoder, 0, QED_BAR0_PTT_BASE(0), QED_GRC_DOORBELL_PAGES_START / 4);
    written(decoder, 0, QED_BAR0_PTT(0), 2);
    CHECK_CONTAINS(written(decoder, 2, 0x2000 + QED_DOORBELL_SQ, 0x70005),
                   "send doorbell: qp=0xff0004 doorbell.posted=7");
    CHECK_CONTAINS(written(decoder, 2, QED_DOORBELL_SQ, 0x70005), "cid doorbell: doorbell.cid=132 doorbell.posted=7");
    decoder_destroy(decoder);
}

TEST(decode, a_completion_has_its_status_and_its_cycle)
{
    struct decoder *decoder = started();
    const uint8_t cqe[32] = {3, [30] = 1, [31] = 10};
    const struct record record = {
        .kind = RECORD_DMA_WRITE, .time = ORIGIN + 12 * PERIOD, .purpose = DMA_CQE, .data = cqe, .length = sizeof cqe};

    CHECK_STR(printed(decoder, record, false),
              "      24.000 a dma_write send completion: cqe.status=retries_exceeded cqe.count=3\n");
    CHECK_CONTAINS(printed(decoder, record, true), "\"time_ps\":24000,\"cycle\":12,");
    CHECK_CONTAINS(printed(decoder, record, true), "\"status\":10,\"status_name\":\"retries_exceeded\"");
    decoder_destroy(decoder);
}

TEST(decode, texts_stay_texts)
{
    struct decoder *decoder = started();
    const struct record record = {.kind = RECORD_FAILURE, TEXT("\"\xc3\xa9\"\n\x1b[2J \xff\xc3")};

    CHECK_CONTAINS(printed(decoder, record, false), "\"\xc3\xa9\" ?[2J ??\n");
    CHECK_CONTAINS(printed(decoder, record, true), "\"text\":\"\\\"\xc3\xa9\\\" ?[2J ??\"");
    decoder_destroy(decoder);
}
