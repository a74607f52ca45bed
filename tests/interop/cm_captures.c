/* Other people's CM messages, and our answers to them as tshark reads them. */
#include <glob.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "cm/ip.h"
#include "support/test.h"
#include "wire/builder.h"
#include "wire/parser.h"

#define ERF_HEADER_LENGTH 16
#define ERF_WIRE_LENGTH   14
#define UD_SEND_ONLY      0x64

struct recorded {
    struct cm_address from;
    struct cm_message message;
    uint8_t mad[MAD_SIZE];
};

struct recording {
    struct recorded mads[24];
    unsigned count;
};

static void keep_if_cm(struct recording *recording, const struct frame *frame)
{
    struct pkt_parsed parsed;

    if (pkt_parse(frame, &parsed) || parsed.desc.dest_qp != CM_QPN ||
        !cm_kind_of(frame->bytes + parsed.payload_offset, parsed.desc.payload_length))
        return;
    REQUIRE(recording->count < ARRAY_SIZE(recording->mads));
    REQUIRE_EQ(parsed.desc.payload_length, MAD_SIZE);

    struct recorded *recorded = &recording->mads[recording->count++];

    recorded->from = (struct cm_address){parsed.desc.route, parsed.desc.src_qp, parsed.desc.pkey, 1};
    memcpy(recorded->mad, frame->bytes + parsed.payload_offset, MAD_SIZE);
    CHECK_EQ(cm_decode(recorded->mad, MAD_SIZE, &recorded->message), REASON_NONE);
}

static void read_recording(struct recording *recording, const char *path)
{
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(path, error);
    struct frame_pool pool = {0};
    struct pcap_pkthdr *header;
    const uint8_t *bytes;

    memset(recording, 0, sizeof *recording);
    if (!CHECK_MSG(capture, "%s", error))
        return;
    while (pcap_next_ex(capture, &header, &bytes) == 1) {
        struct frame *frame =
            pcap_datalink(capture) == DLT_ERF
                ? frame_from_bytes(&pool, LINK_INFINIBAND, bytes + ERF_HEADER_LENGTH,
                                   load_be16(bytes + ERF_WIRE_LENGTH))
                : frame_from_bytes(&pool, LINK_ETHERNET, bytes, MIN(header->caplen, FRAME_MAX_PAYLOAD));

        keep_if_cm(recording, frame);
        frame_release(frame);
    }
    frame_pool_release(&pool);
    pcap_close(capture);
}

/* The attribute id of each CM message in the files, as tshark finds them. */
static const char *attributes_by_tshark(const glob_t *files)
{
    const char *const options[] = {"mergecap", "-a", "-F", "pcapng", "-w", "all.pcapng"};
    const char **arguments = must_calloc(ARRAY_SIZE(options) + files->gl_pathc + 1, sizeof(char *));

    memcpy(arguments, options, sizeof options);
    memcpy(arguments + ARRAY_SIZE(options), files->gl_pathv, files->gl_pathc * sizeof(char *));
    CHECK_EQ(test_run(arguments).status, 0);
    free(arguments);
    return RUN("tshark", "-r", "all.pcapng", "-Y", "infiniband.mad.mgmtclass == 7", "-Tfields",
               "-einfiniband.mad.attributeid")
        .out;
}

TEST(cm_captures, every_recorded_message_encodes_back_to_its_bytes)
{
    REQUIRE_SHARED("captures");
    REQUIRE_TOOL("tshark");
    REQUIRE_TOOL("mergecap");

    struct recording recording;
    const char *attributes = "";
    glob_t files;

    REQUIRE(!glob(test_shared_path("captures/*/*.pcap"), 0, NULL, &files));
    REQUIRE(!glob(test_shared_path("captures/field/*/*.pcap"), GLOB_APPEND, NULL, &files));
    for (size_t i = 0; i < files.gl_pathc; i++) {
        read_recording(&recording, files.gl_pathv[i]);
        for (unsigned k = 0; k < recording.count; k++) {
            uint8_t again[MAD_SIZE];

            cm_encode(&recording.mads[k].message, again);
            CHECK_MSG(CHECK_BYTES(again, recording.mads[k].mad, MAD_SIZE), "in %s", files.gl_pathv[i]);
            attributes = test_format("%s0x%04x\n", attributes, load_be16(again + 16));
        }
    }
    CHECK_CONTAINS(attributes, "0x0018");
    CHECK_STR(attributes, attributes_by_tshark(&files));
    globfree(&files);
}

/* An endpoint that writes what it sends to a capture. */
struct stand_in {
    struct sched sched;
    struct observer observer;
    struct frame_pool pool;
    pcap_t *dead;
    pcap_dumper_t *dump;
    struct cm *cm;
    struct cm_id *id;
    struct cm_address to;
    uint8_t mad[MAD_SIZE]; /* the last that it sent */
};

static bool write_frame(void *owner, const struct cm_address *to, const uint8_t *mad)
{
    struct stand_in *us = owner;
    struct frame *frame = frame_alloc(&us->pool, MAD_SIZE);

    us->to = *to;
    memcpy(us->mad, mad, MAD_SIZE);
    memcpy(frame_payload_room(frame), mad, MAD_SIZE);
    pkt_build(&(struct pkt_desc){.route = to->route,
                                 .opcode = UD_SEND_ONLY,
                                 .payload_length = MAD_SIZE,
                                 .pkey = to->pkey,
                                 .dest_qp = to->qpn,
                                 .src_qp = CM_QPN,
                                 .qkey = CM_QKEY},
              frame);
    pcap_dump((u_char *)us->dump, &(struct pcap_pkthdr){.caplen = frame->length, .len = frame->length}, frame->bytes);
    frame_release(frame);
    return true;
}

static void note_id(void *owner, const struct cm_event *event)
{
    ((struct stand_in *)owner)->id = event->id;
}

static void start(struct stand_in *us, uint64_t guid)
{
    struct cm_config config = {
        .guid = guid, .period = 1, .ack_delay = 15, .owner = us, .send = write_frame, .handle = note_id};

    *us = (struct stand_in){.dead = pcap_open_dead(DLT_EN10MB, 65535)};
    us->dump = pcap_dump_open(us->dead, test_temp_path("ours.pcap"));
    us->cm = cm_create(&config, &us->sched, &us->observer);
}

static void stop(struct stand_in *us)
{
    cm_destroy(us->cm);
    sched_release(&us->sched);
    frame_pool_release(&us->pool);
    pcap_dump_close(us->dump);
    pcap_close(us->dead);
}

/* Reads a recording, reboots the stand-in, and gives it the first message, for which it may listen. */
static void play(struct stand_in *us, struct recording *recording, const char *name, bool listens)
{
    const struct recorded *first = &recording->mads[0];
    struct cm_ip_flow flow;
    struct cm_data data;

    read_recording(recording, test_shared_path(test_format("captures/linux/%s.pcap", name)));
    cm_reset(us->cm);
    us->id = NULL;
    REQUIRE(cm_ip_parse(&first->message, &flow, &data));
    CHECK_BYTES(flow.source.ip, first->from.route.src_gid, 16);
    CHECK_BYTES(flow.destination.ip, first->from.route.dst_gid, 16);
    if (first->message.kind == CM_REQ) {
        CHECK_EQ(cm_ip_flow_label(&flow), first->message.req.primary.flow_label);
        CHECK_EQ(flow.space, CM_PORTS_TCP);
    }
    if (listens)
        CHECK_EQ(cm_ip_listen(cm_id_create(us->cm, NULL), flow.space, &flow.destination, false, 0), CM_OK);
    cm_receive(us->cm, &first->from, first->mad, MAD_SIZE);
}

/* Our last message must be Linux's, but for the sender's id. */
static void check_like_linux(const struct stand_in *us, const struct recorded *theirs)
{
    CHECK_BYTES(us->mad, theirs->mad, 24);
    CHECK_BYTES(us->mad + 28, theirs->mad + 28, MAD_SIZE - 28);
    CHECK_BYTES(us->to.route.dst_mac, theirs->from.route.dst_mac, 6);
    CHECK_BYTES(us->to.route.dst_gid, theirs->from.route.dst_gid, 16);
    CHECK_EQ(us->to.route.vlan_tci, theirs->from.route.vlan_tci);
}

TEST(cm_captures, recorded_reqs_get_the_rep_that_linux_sent)
{
    REQUIRE_SHARED("captures");
    REQUIRE_TOOL("tshark");

    static const char *const names[] = {"cm-rping", "cm-rping-ipv6", "cm-rping-vlan", "cm-private-data"};
    struct recording recording;
    struct stand_in us;
    const char *expected = "";

    start(&us, UINT64_C(0x000000fffe000002));
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const struct cm_message *rep = &recording.mads[1].message;

        play(&us, &recording, names[i], true);
        REQUIRE(us.id);
        CHECK_EQ(cm_accept(us.id, &rep->rep.offer, (struct cm_data){rep->private_data, 196}), CM_OK);
        check_like_linux(&us, &recording.mads[1]);
        expected =
            test_format("%s0x%08x\t0x%08x\t0x%06x\t0x%06x\t0x0f\t0x000000fffe000002\t\n", expected, cm_id_local(us.id),
                        recording.mads[0].message.local_id, rep->rep.offer.qpn, rep->rep.offer.starting_psn);
    }
    stop(&us);
    CHECK_STR(RUN("tshark", "-r", "ours.pcap", "-Tfields", "-einfiniband.cm.rep", "-einfiniband.cm.rep.remotecommid",
                  "-einfiniband.cm.rep.localqpn", "-einfiniband.cm.rep.startpsn", "-einfiniband.cm.rep.tgtackdelay",
                  "-einfiniband.cm.rep.localcaguid", "-e_ws.malformed")
                  .out,
              expected);
}

TEST(cm_captures, recorded_requests_get_the_other_answers_that_linux_sent)
{
    REQUIRE_SHARED("captures");
    REQUIRE_TOOL("tshark");

    struct recording recording;
    const struct recorded *mads = recording.mads;
    struct stand_in us;

    start(&us, 2);
    play(&us, &recording, "cm-reject-no-listener", false);
    check_like_linux(&us, &mads[1]);
    play(&us, &recording, "cm-reject-consumer", true);
    REQUIRE(us.id);
    cm_reject(us.id, CM_REJECT_CONSUMER, CM_NO_DATA, (struct cm_data){mads[1].message.private_data, 148});
    check_like_linux(&us, &mads[1]);
    play(&us, &recording, "cm-mra", true);
    REQUIRE(us.id);
    cm_ask_for_time(us.id, CM_IP_MRA_TIMEOUT, true, CM_NO_DATA);
    cm_receive(us.cm, &mads[1].from, mads[1].mad, MAD_SIZE);
    check_like_linux(&us, &mads[2]);
    play(&us, &recording, "cm-sidr", true);
    REQUIRE(us.id);
    cm_answer_lookup(us.id, &(struct cm_lookup_answer){.qpn = mads[1].message.sidr.qpn, .qkey = CM_IP_UDP_QKEY});
    check_like_linux(&us, &mads[1]);
    stop(&us);
    CHECK_STR(RUN("tshark", "-r", "ours.pcap", "-Tfields", "-einfiniband.mad.attributeid", "-einfiniband.cm.rej.msgrej",
                  "-einfiniband.cm.rej.reason", "-e_ws.malformed")
                  .out,
              "0x0012\t0x00\t0x0008\t\n0x0012\t0x00\t0x001c\t\n0x0011\t\t\t\n0x0018\t\t\t\n");
}

TEST(cm_captures, our_req_is_the_one_that_linux_sent)
{
    REQUIRE_SHARED("captures");

    static const char *const names[] = {"cm-private-data", "cm-rping-ipv6"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct recording recording;
        const struct cm_req *req = &recording.mads[0].message.req;
        struct stand_in us;
        struct cm_ip_flow flow;

        read_recording(&recording, test_shared_path(test_format("captures/linux/%s.pcap", names[i])));

        struct cm_connect_params params = {
            .offer = req->offer,
            .path = {recording.mads[0].from.route, 1, req->primary.rate, req->primary.ack_timeout - 1},
            .pkey = 0xffff,
            .mtu = 1024,
            .retry_count = req->retry_count,
            .remote_cm_timeout = CM_IP_RESPONSE_TIMEOUT,
            .local_cm_timeout = CM_IP_RESPONSE_TIMEOUT,
            .max_cm_retries = CM_IP_MAX_RETRIES,
        };

        REQUIRE(cm_ip_parse(&recording.mads[0].message, &flow, &params.data));
        params.path.route.flow_label = cm_ip_flow_label(&flow);
        start(&us, req->guid);
        CHECK_EQ(cm_ip_connect(cm_id_create(us.cm, NULL), &flow, &params), CM_OK);
        CHECK_BYTES(us.mad + 28, recording.mads[0].mad + 28, MAD_SIZE - 28);
        stop(&us);
    }
}
