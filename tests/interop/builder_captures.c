/* Other people's frames: the parser must accept each, and both builders must make it again from its fields. */
#include <glob.h>
#include <pcap/pcap.h>

#include "base/bytes.h"
#include "base/util.h"
#include "cosim/lockstep.h"
#include "rtl/stimulus.h"
#include "support/test.h"
#include "wire/layout.h"
#include "wire/parser.h"

/* libpcap's own idea of which frames are RoCE, to count against. */
#define ROCE_FILTER "udp dst port 4791 or ether proto 0x8915 or (vlan and udp dst port 4791)"

#define ERF_HEADER_LENGTH 16
#define ERF_WIRE_LENGTH   14

struct survey {
    struct frame_pool pool;
    struct builder_tap *tap;
    cycle_t cycle;
    unsigned expected, rebuilt, by_encap[ENCAP_COUNT], tagged;
    const char *refused; /* a line for each RDMA frame that the parser would not have */
};

static bool built_as(struct survey *survey, const struct pkt_desc *desc, const uint8_t *payload,
                     const struct frame *original)
{
    struct frame *model = copy_payload(&survey->pool, payload, desc->payload_length);
    struct frame *rtl = copy_payload(&survey->pool, payload, desc->payload_length);

    pkt_build(desc, model);
    survey->tap->start(survey->tap, survey->cycle, desc, rtl);
    survey->cycle += pkt_build_cycles(desc).done;

    bool mac_padded = original->link == LINK_ETHERNET && original->length == 60 && model->length < 60;
    bool same = CHECK(survey->tap->finish(survey->tap, rtl)) && CHECK_EQ(rtl->length, model->length) &&
                (mac_padded || CHECK_EQ(model->length, original->length)) &&
                CHECK_BYTES(model->bytes, original->bytes, model->length) &&
                CHECK_BYTES(rtl->bytes, original->bytes, model->length);

    frame_release(model);
    frame_release(rtl);
    return same;
}

/* As a host would hand it over: without its IP checksum and CRCs. */
static bool completed_from_raw(struct survey *survey, const struct pkt_parsed *parsed, const struct frame *original)
{
    struct frame *bare = frame_copy(original);
    struct pkt_desc desc = {.route = parsed->desc.route, .raw = true, .add_ip_checksum = true, .add_icrc = true};

    desc.payload_length = (uint16_t)(parsed->payload_offset + parsed->desc.payload_length + parsed->pad);
    if (desc.route.encap == ENCAP_ROCE_V2_IPV4)
        store_be16(bare->bytes + parsed->network_offset + IPV4_CHECKSUM_OFFSET, 0x1234);

    bool same = built_as(survey, &desc, bare->bytes, original);

    frame_release(bare);
    return same;
}

static void examine(struct survey *survey, const struct frame *frame, const char *file, unsigned number)
{
    struct pkt_parsed parsed;
    enum reason reason = pkt_parse(frame, &parsed);

    if (!reason)
        reason = pkt_check_crcs(frame, &parsed);
    if (reason && reason != REASON_NOT_RDMA)
        survey->refused = test_format("%s%s %u %s\n", survey->refused, file, number, reason_name(reason));
    if (reason)
        return;
    if (CHECK_MSG(built_as(survey, &parsed.desc, frame->bytes + parsed.payload_offset, frame) &&
                      completed_from_raw(survey, &parsed, frame),
                  "in %s, frame %u", file, number))
        survey->rebuilt++;
    survey->by_encap[parsed.desc.route.encap]++;
    survey->tagged += parsed.desc.route.has_vlan;
}

static void read_capture(struct survey *survey, const char *path)
{
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(path, error);
    struct bpf_program filter = {0};
    struct pcap_pkthdr *header;
    const uint8_t *bytes;

    if (!CHECK_MSG(capture, "%s", error))
        return;

    bool infiniband = pcap_datalink(capture) == DLT_ERF;

    REQUIRE(infiniband || !pcap_compile(capture, &filter, ROCE_FILTER, 1, PCAP_NETMASK_UNKNOWN));
    for (unsigned number = 1; pcap_next_ex(capture, &header, &bytes) == 1; number++) {
        struct frame *frame =
            infiniband ? frame_from_bytes(&survey->pool, LINK_INFINIBAND, bytes + ERF_HEADER_LENGTH,
                                          load_be16(bytes + ERF_WIRE_LENGTH))
                       : frame_from_bytes(&survey->pool, LINK_ETHERNET, bytes, MIN(header->caplen, FRAME_MAX_PAYLOAD));

        survey->expected += infiniband || pcap_offline_filter(&filter, header, bytes);
        examine(survey, frame, strrchr(path, '/') + 1, number);
        frame_release(frame);
    }
    pcap_freecode(&filter);
    pcap_close(capture);
}

static struct survey survey_of(const char *pattern)
{
    struct lockstep_options options = {.plugin = test_build_path(LOCKSTEP_DEFAULT_PLUGIN)};
    struct lockstep_error error;
    struct lockstep *lockstep = lockstep_open(&options, &error);
    struct survey survey = {.refused = ""};
    glob_t files;

    if (!CHECK_MSG(lockstep, "%s", error.text))
        return survey;
    survey.tap = lockstep_tap(lockstep, "nic");
    CHECK_EQ(glob(test_shared_path(pattern), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_capture(&survey, files.gl_pathv[i]);
    if (lockstep_mismatch(lockstep))
        lockstep_print_mismatch(lockstep_mismatch(lockstep), stderr);
    globfree(&files);
    lockstep_discard(lockstep);
    frame_pool_release(&survey.pool);
    return survey;
}

TEST(builder_captures, rebuilds_every_frame_from_linux)
{
    REQUIRE_SHARED("captures/linux");

    struct survey survey = survey_of("captures/linux/*.pcap");

    CHECK_STR(survey.refused, "bad-icrc.pcap 2 bad_icrc\n"); /* damaged on purpose */
    CHECK_EQ(survey.rebuilt, survey.expected - 1);
    CHECK_EQ(survey.by_encap[ENCAP_ROCE_V2_IPV6], 12 + 19); /* rc-ipv6 and cm-rping-ipv6, by their index */
    CHECK_EQ(survey.tagged, 19);
}

TEST(builder_captures, rebuilds_every_frame_from_the_field)
{
    REQUIRE_SHARED("captures/field");

    struct survey survey = survey_of("captures/field/*/*.pcap");

    CHECK_STR(survey.refused, "");
    CHECK_EQ(survey.rebuilt, survey.expected);
    CHECK_EQ(survey.by_encap[ENCAP_ROCE_V2_IPV4] + survey.by_encap[ENCAP_ROCE_V1], 133); /* by their index */
    CHECK_EQ(survey.by_encap[ENCAP_ROCE_V1], 2);
    CHECK_EQ(survey.by_encap[ENCAP_IB_LOCAL] + survey.by_encap[ENCAP_IB_GLOBAL], 43 + 77);
    CHECK(survey.by_encap[ENCAP_IB_GLOBAL] > 0);
}
