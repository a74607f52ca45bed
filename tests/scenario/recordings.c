/* Each scenario in traces/linux against the recording of Linux that lies beside it. traces/README.md lists what may
 * differ. The completions are those that Linux's side reported, but where a comment names a departure. */
#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "program.h"
#include "wire/builder.h"
#include "wire/opcode.h"

#define ACKNOWLEDGE   0x11
#define READ_FIRST    0x0d
#define READ_MIDDLE   0x0e
#define KIND_MASK     0xe0
#define RNR_NAK       0x20
#define NAK_SEQUENCE  0x60
#define NAK_INVALID   0x61
#define NAK_OPERATION 0x63
#define ECN_CE        3

/* How a recording's responses differ from what the specification asks for, or from what was sent. */
enum amendment {
    AS_RECORDED,
    R1_SEQUENCE_NAK_AFTER_RNR,
    R2_RESUMES_WITH_MIDDLE,
    R4_WRONG_NAK_CODE,
    LACKS_THIRD_RESPONSE, /* only what arrived was recorded */
};

/* Completions are in the order of the scenario's steps, where b's receives come before a's. */
static const struct recording {
    const char *name, *completions;
    enum amendment amendment;
} recordings[] = {
    /* clang-format off */
    {"rc-send", "recv=1 recv=1024 recv=3001 recv=0 recv=2050 recv=63 ok ok ok ok ok ok", AS_RECORDED},
    {"rc-write", "ok ok ok ok", AS_RECORDED},
    {"rc-write-imm", "recv=10 recv=2501 recv=0 ok ok ok", AS_RECORDED},
    {"rc-read", "recv=8 ok ok ok ok ok ok", AS_RECORDED},
    {"rc-atomic", "old=0x3e8 old=0x3ed old=0x4d old=0x4d", AS_RECORDED},
    {"rc-mixed-burst", "recv=1500 recv=50 recv=9 ok ok ok old=0x3e8 ok ok ok", AS_RECORDED},
    {"rc-long-write", "ok", AS_RECORDED},
    {"rc-psn-wrap", "recv=2500 recv=4 ok ok ok ok", AS_RECORDED},
    {"rc-ipv6", "recv=2049 ok ok ok old=0x3e8", AS_RECORDED},
    {"rc-dscp-ecn", "recv=1100 ok ok", AS_RECORDED},
    {"rc-ecn-ce", "ok", AS_RECORDED},
    {"uc", "recv=2501 recv=30 recv=2 ok ok ok ok", AS_RECORDED},
    {"uc-loss", "recv=1500 recv=20 recv=30 ok ok ok ok ok", AS_RECORDED}, /* R5: Linux lacks the 1500 */
    {"ud", "recv=41 recv=1064 recv=141 recv=40 ok ok ok ok", AS_RECORDED},
    {"rnr-recover", "ok recv=1500 recv=8 ok", R1_SEQUENCE_NAK_AFTER_RNR},
    {"rnr-exhausted", "WR_FLUSH_ERR RNR_RETRY_EXC_ERR", AS_RECORDED},
    {"loss-seq-nak", "recv=5000 recv=10 ok ok", AS_RECORDED},
    {"loss-psn-wrap", "ok", AS_RECORDED},
    {"loss-tail-timeout", "recv=2500 recv=4 ok ok", AS_RECORDED},
    {"loss-ack", "recv=100 recv=4 ok ok", AS_RECORDED},
    {"loss-read-response", "recv=4 ok ok", R2_RESUMES_WITH_MIDDLE},
    {"loss-read-response-first", "recv=4 ok ok", LACKS_THIRD_RESPONSE},
    {"loss-atomic-ack", "old=0x3e8 old=0x3ed", AS_RECORDED},
    {"loss-retry-exhausted", "recv=64 WR_FLUSH_ERR RETRY_EXC_ERR", AS_RECORDED},
    {"bad-icrc", "recv=3000 ok", AS_RECORDED},
    {"nak-bad-rkey", "WR_FLUSH_ERR WR_FLUSH_ERR ok REM_ACCESS_ERR", AS_RECORDED},
    {"nak-out-of-bounds", "WR_FLUSH_ERR WR_FLUSH_ERR REM_ACCESS_ERR", AS_RECORDED},
    {"nak-no-permission", "WR_FLUSH_ERR WR_FLUSH_ERR ok REM_ACCESS_ERR", AS_RECORDED},
    {"nak-atomic-misaligned", "WR_FLUSH_ERR WR_FLUSH_ERR REM_INV_REQ_ERR", AS_RECORDED},
    /* R4: Linux has LOC_QP_OP_ERR and REM_OP_ERR */
    {"nak-send-too-long", "LOC_LEN_ERR WR_FLUSH_ERR WR_FLUSH_ERR REM_INV_REQ_ERR", R4_WRONG_NAK_CODE},
    /* clang-format on */
};

/* ---- Completions ---- */

static const char *completion_in_words(struct outcome run, const char *step, const char *status)
{
    if (strcmp(status, "SUCCESS") != 0)
        return status;
    if (!strcmp(text_at(run, test_format("%s/op", step)), "recv"))
        return test_format("recv=%s", text_at(run, test_format("%s/bytes", step)));
    if (has_field(run, test_format("%s/last_value", step)))
        return test_format("old=%#x", (unsigned)number_at(run, test_format("%s/last_value", step)));
    return "ok";
}

static const char *completions_of(struct outcome run)
{
    const char *words = "", *step;

    for (unsigned i = 0; has_field(run, step = test_format("/steps/%u", i)); i++) {
        struct json_object *counts;

        if (!has_field(run, test_format("%s/posted", step)) ||
            json_pointer_getf(run.json, &counts, "%s/completions", step))
            continue;

        struct json_object_iterator at = json_object_iter_begin(counts), end = json_object_iter_end(counts);

        for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
            words = test_format("%s%s%s", words, *words ? " " : "",
                                completion_in_words(run, step, json_object_iter_peek_name(&at)));
    }
    return words;
}

/* ---- Packets ---- */

static bool is_plain_ack(const struct pkt_desc *desc)
{
    return desc->opcode == ACKNOWLEDGE && !(desc->syndrome & KIND_MASK);
}

/* All that is compared. The frame's length stands for the pad and the headers. */
static const char *in_words(const struct pkt_desc *desc)
{
    const uint8_t class = desc->route.traffic_class;

    return test_format(
        "{opcode %#x, PSN %#x, %u bytes in %u, DMA length %u, solicited %d, immediate %#x, syndrome %#x, "
        "MSN %u, operands %" PRIu64 " and %" PRIu64 ", P_Key %#x, Q_Key %#x, traffic class %#x}",
        desc->opcode, desc->psn, desc->payload_length, pkt_frame_length(desc), desc->dma_length, desc->solicited,
        desc->immediate, desc->syndrome & KIND_MASK ? desc->syndrome : 0, desc->msn, desc->swap_or_add, desc->compare,
        desc->pkey, desc->qkey, (class & ECN_CE) == ECN_CE ? class - 1 : class);
}

static void remove_packet(struct packets *packets, size_t index)
{
    packets->count--;
    memmove(packets->items + index, packets->items + index + 1, (packets->count - index) * sizeof *packets->items);
}

static void amend(enum amendment amendment, struct packets *theirs, struct packets *ours)
{
    if (amendment == LACKS_THIRD_RESPONSE && ours->count > 2)
        remove_packet(ours, 2);
    for (size_t i = 0; i < theirs->count; i++) {
        struct pkt_desc *desc = &theirs->items[i].desc;
        const struct pkt_desc *before = &theirs->items[i ? i - 1 : 0].desc;

        if (amendment == R1_SEQUENCE_NAK_AFTER_RNR && desc->syndrome == NAK_SEQUENCE &&
            (before->syndrome & KIND_MASK) == RNR_NAK) {
            remove_packet(theirs, i--);
        } else if (amendment == R2_RESUMES_WITH_MIDDLE && desc->opcode == READ_MIDDLE && desc->psn < before->psn) {
            desc->opcode = READ_FIRST;
            desc->msn = before->msn;
        } else if (amendment == R4_WRONG_NAK_CODE && desc->syndrome == NAK_OPERATION) {
            desc->syndrome = NAK_INVALID;
        }
    }
}

/* Linux answers the end of every message, so its responses give the MSN that goes with any PSN. */
static uint32_t msn_at(struct packets theirs, uint32_t psn)
{
    uint32_t msn = 0;

    for (const struct packet *packet = theirs.items; packet < theirs.items + theirs.count; packet++) {
        if (((psn - packet->desc.psn) & PSN_MASK) < PSN_MASK / 2)
            msn = MAX(msn, packet->desc.msn);
    }
    return msn;
}

static const char *wrong_ack(struct packets theirs, struct packets ours)
{
    for (const struct packet *packet = ours.items; packet < ours.items + ours.count; packet++) {
        if (is_plain_ack(&packet->desc) && packet->desc.msn != msn_at(theirs, packet->desc.psn))
            return test_format("%s should have MSN %u", in_words(&packet->desc), msn_at(theirs, packet->desc.psn));
    }
    return NULL;
}

/* Skips ACKs that a later response makes unnecessary. */
static const char *next_in_words(struct packets packets, size_t *index)
{
    while (*index + 1 < packets.count && is_plain_ack(&packets.items[*index].desc))
        ++*index;
    return *index < packets.count ? in_words(&packets.items[(*index)++].desc) : "nothing";
}

static const char *wrong_packet(struct packets theirs, struct packets ours)
{
    for (size_t i = 0, j = 0; i < theirs.count || j < ours.count;) {
        const char *expected = next_in_words(theirs, &i), *sent = next_in_words(ours, &j);

        if (strcmp(expected, sent) != 0)
            return test_format("%s in place of %s", sent, expected);
    }
    return wrong_ack(theirs, ours);
}

/* ---- Comparing ---- */

static const char *trace_path(const char *name, const char *suffix)
{
    return test_source_path(test_format("traces/linux/%s%s", name, suffix));
}

static struct outcome run_recording(const struct recording *recording, const char *change)
{
    const char *sent = trace_path(recording->name, ".sent.pcap");
    size_t length;
    const char *bytes = test_read_file(test_file_exists(sent) ? sent : trace_path(recording->name, ".pcap"), &length);

    test_write_bytes("linux.pcap", bytes, length);
    return SIMULATE(test_read_file(trace_path(recording->name, ".yaml"), NULL), "--pcap", "ours.pcap", "--set", change);
}

/* NULL if the captures of the last run agree. */
static const char *packet_difference(enum amendment amendment)
{
    struct packets requests = packets_from("linux.pcap", 0);
    struct packets theirs = packets_from("linux.pcap", 1), ours = packets_from("ours.pcap", 1);
    const char *difference = wrong_packet(requests, packets_from("ours.pcap", 0));

    CHECK(requests.count > 0);
    amend(amendment, &theirs, &ours);
    return difference ? difference : wrong_packet(theirs, ours);
}

TEST(recordings, each_scenario_gives_linuxs_completions_and_packets)
{
    for (const struct recording *recording = recordings; recording < recordings + ARRAY_SIZE(recordings); recording++) {
        struct outcome run = run_recording(recording, "seed=1");
        const char *difference = packet_difference(recording->amendment), *completions = completions_of(run);

        CHECK_MSG(run.status == 0 && !has_field(run, "/notes/0"), "%s: %s", recording->name, run.err);
        CHECK_MSG(!strcmp(completions, recording->completions), "%s: %s", recording->name, completions);
        CHECK_MSG(!difference, "%s: %s", recording->name, difference);
        CHECK_MSG(!recording->amendment || packet_difference(AS_RECORDED), "%s needs no amendment", recording->name);
    }
}

TEST(recordings, the_table_has_every_scenario)
{
    glob_t found;

    REQUIRE_EQ(glob(trace_path("*", ".yaml"), 0, NULL, &found), 0);
    CHECK_EQ(found.gl_pathc, ARRAY_SIZE(recordings));
    globfree(&found);
}

TEST(recordings, a_planted_difference_is_found)
{
    static const struct {
        const char *name, *change, *found;
    } plants[] = {
        {"rc-write", "steps.0.write.size=3", "3 bytes"},
        {"rc-write", "connections.0.psn=0x101", "PSN 0x101"},
        {"rc-write", "short_of_wrap.msn=1", "MSN 3"},
        {"rc-send", "steps.16.send.solicited=false", "solicited 0"},
        {"rc-write-imm", "steps.3.write.imm=1", "immediate 0x1,"},
        {"rc-atomic", "connections.0.atomic_word=999", "operands 999"},
        {"rc-ipv6", "connections.0.encapsulation=ipv4", "1024 bytes in 1082"},
        {"rc-dscp-ecn", "connections.0.traffic_class=2", "traffic class 0x2}"},
        {"ud", "connections.0.qkey=5", "Q_Key 0x5"},
        {"rnr-exhausted", "connections.0.min_rnr_timer=19", "syndrome 0x33"},
        {"loss-seq-nak", "faults.0.drop.psn=0x101", "PSN 0x101"},
        {"loss-retry-exhausted", "connections.0.retry_cnt=1", "nothing in place of"},
        {"loss-retry-exhausted", "connections.0.retry_cnt=3", "in place of nothing"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
        CHECK_PASSED(run_recording(&(struct recording){.name = plants[i].name}, plants[i].change));

        const char *difference = packet_difference(AS_RECORDED);

        CHECK_CONTAINS(difference ? difference : plants[i].change, plants[i].found);
    }
}

TEST(recordings, a_wrong_msn_in_an_ack_that_may_be_left_out_is_found)
{
    CHECK_PASSED(run_recording(&(struct recording){.name = "rc-write"}, "seed=1"));

    struct packets theirs = packets_from("linux.pcap", 1), ours = packets_from("ours.pcap", 1);

    REQUIRE(ours.count > 1 && !wrong_packet(theirs, ours));
    ours.items[0].desc.msn++;
    CHECK(wrong_packet(theirs, ours));
}
