#include "recorded_table.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "wire/parser.h"

/* From the recordings' index. Where B's entry differs from it, the comment names Linux's departure. */
const struct recording recordings[] = {
    {"rc-send", "send:1 send:1024 send:3001 send:0 sendimm:2050:0x11223344 send:63,se",
     .at_b = "len=1 len=1024 len=3001 len=0 len=2050,imm=0x11223344 len=63"},
    {"rc-write", .operations = "write:4 write:3003 write:2048 write:0"},
    {"rc-write-imm", "writeimm:10:0xdeadbeef writeimm:2501:7 writeimm:0:8",
     .at_b = "len=10,imm=0xdeadbeef len=2501,imm=0x7 len=0,imm=0x8"},
    {"rc-read", "read:5 read:1024 read:4099 read:2048 read:0 send:8", .at_b = "len=8"},
    {"rc-atomic", "fadd:5 cswap:1005:77 cswap:1:2 fadd:0", .at_a = "old=0x3e8 old=0x3ed old=0x4d old=0x4d"},
    {"rc-mixed-burst", "send:1500 read:3000 write:2100 fadd:1 read:100 writeimm:50:3,fence send:9",
     "ok ok ok old=0x3e8 ok ok ok", "len=1500 len=50,imm=0x3 len=9", .burst = true},
    {"rc-long-write", "write:40000", .mtu = RNICSIM_MTU_256},
    {"rc-psn-wrap", "send:2500 write:3000 read:2500 send:4", .at_b = "len=2500 len=4"},
    {"uc", "send:2501 write:2049 writeimm:30:5 sendimm:2:6", .at_b = "len=2501 len=30,imm=0x5 len=2,imm=0x6",
     .type = RNICSIM_QPT_UC},
    {"uc-loss", "send:3000 send:1500 send:20 write:8 send:30", .at_b = "len=1500 len=20 len=30", /* R5 */
     .type = RNICSIM_QPT_UC},
    {"ud", "send:1 send:1024 sendimm:101:0x55 send:0", .at_b = "len=41 len=1064 len=141,imm=0x55 len=40",
     .type = RNICSIM_QPT_UD},
    {"rc-ipv6", "send:2049 write:1025 read:2001 fadd:1", "ok ok ok old=0x3e8", .at_b = "len=2049"},
    {"rc-dscp-ecn", "send:1100 read:10", .at_b = "len=1100"},
    {"rc-ecn-ce", .operations = "write:4000"},
    {"rnr-recover", "send:1500 send:8", .at_b = "len=1500 len=8", .departure = R1_NAK_AFTER_RNR, .min_rnr_timer = 26,
     .receives_after = 350 * PICOS_PER_MS},
    {"rnr-exhausted", "send:100", "RNR_RETRY_EXC_ERR flushed", .rnr_retry = 2, .min_rnr_timer = 20,
     .no_receives = true},
    {"loss-seq-nak", "send:5000 send:10", .at_b = "len=5000 len=10"},
    {"loss-psn-wrap", .operations = "write:6000"},
    {"loss-tail-timeout", "send:2500 send:4", .at_b = "len=2500 len=4"},
    {"loss-ack", "send:100 send:4", .at_b = "len=100 len=4"},
    {"loss-read-response", "read:5000 send:4", .at_b = "len=4", .departure = R2_R3_RESUMED_READ},
    {"loss-read-response-first", "read:5000 send:4", .at_b = "len=4", .sent_as = "loss-read-response.sent",
     .departure = R2_R3_RESUMED_READ},
    {"loss-atomic-ack", "fadd:5 fadd:1", .at_a = "old=0x3e8 old=0x3ed"},
    {"loss-retry-exhausted", "send:64", "RETRY_EXC_ERR flushed", "len=64", .timeout = 16, .retry_cnt = 2},
    {"bad-icrc", "send:3000", .at_b = "len=3000"},
    {"nak-bad-rkey", "write:16 write:64,key", "ok REM_ACCESS_ERR flushed", .at_b = "flushed QP_ACCESS_ERR"}, /* R6 */
    {"nak-out-of-bounds", "read:64,oob", "REM_ACCESS_ERR flushed", .at_b = "flushed QP_ACCESS_ERR"},         /* R6 */
    {"nak-no-permission", "read:8 write:8", "ok REM_ACCESS_ERR flushed", "flushed QP_ACCESS_ERR",            /* R6 */
     .read_only = true},
    {"nak-atomic-misaligned", "fadd:1", "REM_INV_REQ_ERR flushed", .at_b = "flushed QP_ACCESS_ERR"}, /* R6 */
    {"nak-send-too-long", "send:300", "REM_OP_ERR flushed", "LOC_LEN_ERR flushed",                   /* R4 */
     .departure = R4_LONG_SEND, .receive_size = 100},
    {"cm-private-data", "send:10", .at_b = "len=10"},
    {"pingpong-unfiltered", "send:2500 send:2500 send:2500", .at_b = "len=2500 len=2500 len=2500",
     .foreign_payload = true},
    {"perftest-multi-qp", "write:4096 write:4096 write:4096 write:4096 write:4096 write:4096 write:4096 write:4096",
     .burst = true, .foreign_payload = true},
};

const size_t recording_count = ARRAY_SIZE(recordings);

static struct operation parse_operation(char *word)
{
    static const char *const names[] = {[RNICSIM_WR_RDMA_WRITE] = "write:",
                                        [RNICSIM_WR_RDMA_WRITE_WITH_IMM] = "writeimm:",
                                        [RNICSIM_WR_SEND] = "send:",
                                        [RNICSIM_WR_SEND_WITH_IMM] = "sendimm:",
                                        [RNICSIM_WR_RDMA_READ] = "read:",
                                        [RNICSIM_WR_ATOMIC_CMP_AND_SWP] = "cswap:",
                                        [RNICSIM_WR_ATOMIC_FETCH_AND_ADD] = "fadd:"};
    struct operation operation = {.length = 8,
                                  .flags = (strstr(word, ",se") ? RNICSIM_SEND_SOLICITED : 0U) |
                                           (strstr(word, ",fence") ? RNICSIM_SEND_FENCE : 0U),
                                  .bad_key = strstr(word, ",key")};
    uint64_t numbers[2] = {0};
    char *rest = strchr(word, ':');

    for (unsigned i = 0; i < ARRAY_SIZE(names); i++)
        if (!strncmp(word, names[i], strlen(names[i])))
            operation.opcode = i;
    for (size_t i = 0; i < 2 && rest && *rest == ':'; i++)
        numbers[i] = strtoull(rest + 1, &rest, 0);
    if (operation.opcode < RNICSIM_WR_ATOMIC_CMP_AND_SWP) {
        operation.length = (uint32_t)numbers[0];
        operation.first = numbers[1];
    } else {
        operation.first = numbers[0];
        operation.second = numbers[1];
    }
    return operation;
}

size_t recording_operations(const struct recording *recording, struct operation operations[MAX_OPERATIONS])
{
    char *rest = test_format("%s", recording->operations);
    size_t count = 0;

    while (rest && CHECK(count < MAX_OPERATIONS))
        operations[count++] = parse_operation(strsep(&rest, " "));
    return count;
}

static const char *path_of(const char *name)
{
    return test_shared_path(test_format("captures/linux/%s.pcap", name));
}

static bool decode(const struct pcap_pkthdr *header, const uint8_t *bytes, struct recorded_packet *recorded)
{
    struct frame_pool pool = {0};
    struct frame *frame = frame_from_bytes(&pool, LINK_ETHERNET, bytes, header->caplen);
    struct pkt_parsed parsed;
    const bool is_rdma = pkt_parse(frame, &parsed) == REASON_NONE;

    if (is_rdma) {
        recorded->packet.desc = parsed.desc;
        recorded->packet.time =
            header->ts.tv_sec * 1000000 + header->ts.tv_usec; /* microseconds, until it is made relative */
        recorded->damaged = pkt_check_crcs(frame, &parsed) != REASON_NONE;
        memcpy(recorded->packet.payload, frame->bytes + parsed.payload_offset, parsed.desc.payload_length);
    }
    frame_release(frame);
    frame_pool_release(&pool);
    return is_rdma;
}

struct fifo recording_packets(const struct recording *recording, bool responses, bool lost_too)
{
    const char *sent = path_of(recording->sent_as ? recording->sent_as : test_format("%s.sent", recording->name));
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(lost_too && test_file_exists(sent) ? sent : path_of(recording->name), error);
    struct fifo packets = FIFO_OF(struct recorded_packet);
    struct recorded_packet recorded, first = {0};
    struct pcap_pkthdr *header;
    const uint8_t *bytes;

    if (!CHECK_MSG(capture, "%s", error))
        return packets;
    while (pcap_next_ex(capture, &header, &bytes) == 1) {
        const struct pkt_desc *desc = &recorded.packet.desc;

        if (!decode(header, bytes, &recorded) || desc->dest_qp == 1)
            continue;
        if (!first.packet.desc.dest_qp)
            first = recorded;
        recorded.packet.time = (recorded.packet.time - first.packet.time) * PICOS_PER_US;

        /* Other connections, and the other direction, have their PSNs far away. */
        if (((desc->psn - first.packet.desc.psn) & PSN_MASK) < 1000 &&
            !!(opcode_table[desc->opcode].flags & OPCODE_RESPONSE) == responses)
            *(struct recorded_packet *)fifo_push(&packets) = recorded;
    }
    pcap_close(capture);
    return packets;
}
