/* Plays one side of each Soft-RoCE recording at our device, at the recorded times, with only addresses, QP numbers,
 * keys and the ICRC rewritten. The device must complete what Linux completed, and send what Linux's other side sent. */
#include <string.h>

#include "base/bytes.h"
#include "recorded_table.h"
#include "wire/builder.h"

/* The device's buffer. READ_AREA is the last, so that the recorded READ that overruns its region overruns ours. */
#define AREA         (64U << 10)
#define WRITE_AREA   0
#define ATOMIC_WORD  (AREA + 0xff8)
#define RECEIVE_AREA (2 * AREA)
#define RECEIVE_SIZE 16384
#define RECEIVES     16
#define READ_AREA    (RECEIVE_AREA + RECEIVES * RECEIVE_SIZE)
#define READ_SIZE    8192
#define PAGE_MASK    0xfffU
#define READ_PHASE   150 /* of the pattern that READs return */
#define GRH_BYTES    40

struct replay {
    const struct recording *recording;
    struct peer peer;
    struct fifo requests; /* as they arrived */
    struct pkt_desc first;
    struct rnicsim_qp_attr attr;
    struct rnicsim_gid own_gid;
    uint32_t rkey;
    picos_t start;
    struct operation operations[MAX_OPERATIONS];
    size_t count, posted, completed;
    const char *log;
};

static uint8_t pattern(size_t index)
{
    return (uint8_t)(index % 251);
}

static bool has_pattern(const struct replay *replay, size_t offset, size_t length, size_t phase)
{
    for (size_t i = 0; i < length && !replay->recording->foreign_payload; i++)
        if (replay->peer.device->bytes[offset + i] != pattern(i + phase))
            return false;
    return true;
}

static void fill_pattern(struct replay *replay, size_t offset, size_t length, size_t phase)
{
    for (size_t i = 0; i < length; i++)
        replay->peer.device->bytes[offset + i] = pattern(i + phase);
}

static struct recorded_packet *packet_at(const struct fifo *packets, uint32_t index)
{
    return fifo_at(packets, index);
}

static void open_replay(struct replay *replay, const struct recording *recording)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_qp_attr *attr = &replay->attr;

    *replay =
        (struct replay){.recording = recording, .requests = recording_packets(recording, false, false), .log = ""};
    if (CHECK(replay->requests.count))
        replay->first = packet_at(&replay->requests, 0)->packet.desc;
    replay->count = recording_operations(recording, replay->operations);
    options.unconnected = true;
    options.buffer_size = READ_AREA + READ_SIZE;
    options.qp.qp_type = recording->type ? recording->type : RNICSIM_QPT_RC;
    peer_open(&replay->peer, &options);

    struct rig_end *device = replay->peer.device;
    const int gid = replay->first.route.encap == ENCAP_ROCE_V2_IPV6 ? RNICSIM_GID_INDEX_IPV6 : RNICSIM_GID_INDEX_IPV4;

    *attr = rig_attr(device, device->peer->qp);
    attr->ah_attr.grh.sgid_index = (uint8_t)gid;
    CHECK_EQ(rnicsim_query_gid(device->device, 1, gid, &replay->own_gid), 0);
    CHECK_EQ(rnicsim_query_gid(device->peer->device, 1, gid, &attr->ah_attr.grh.dgid), 0);
    attr->sq_psn = attr->rq_psn = replay->first.psn;
    attr->path_mtu = recording->mtu ? recording->mtu : RNICSIM_MTU_1024;
    attr->max_rd_atomic = attr->max_dest_rd_atomic = 4;
    attr->timeout = recording->timeout ? recording->timeout : 18;
    attr->retry_cnt = recording->retry_cnt ? recording->retry_cnt : 7;
    attr->rnr_retry = recording->rnr_retry ? recording->rnr_retry : 7;
    attr->min_rnr_timer = recording->min_rnr_timer ? recording->min_rnr_timer : 12;
    CHECK_EQ(driver_connect_qp(device->qp, attr), 0);
    replay->rkey =
        rnicsim_mr_rkey(recording->read_only ? peer_register(&replay->peer, RNICSIM_ACCESS_REMOTE_READ) : device->mr);
    replay->start = replay->peer.rig.world->sched.now + PICOS_PER_MS;
}

static void close_replay(struct replay *replay)
{
    fifo_release(&replay->requests);
    peer_close(&replay->peer);
}

static void run_until(struct replay *replay, picos_t time)
{
    rig_run_for(&replay->peer.rig, time_max(replay->start + time - replay->peer.rig.world->sched.now, 0));
}

/* Linux's buffers began on page boundaries, so an address keeps its place in the page. */
static uint64_t rewritten_offset(const struct replay *replay, const struct pkt_desc *desc)
{
    const unsigned flags = opcode_table[desc->opcode].flags;
    const uint64_t in_page = desc->address & PAGE_MASK;

    if (flags & OPCODE_READ)
        return READ_AREA + in_page + (strstr(replay->recording->operations, ",oob") ? READ_SIZE - PAGE_MASK - 1 : 0);
    return (flags & OPCODE_ATOMIC ? ATOMIC_WORD & ~PAGE_MASK : WRITE_AREA) + in_page;
}

static uint32_t first_rkey(const struct replay *replay)
{
    uint32_t rkey = 0;

    for (uint32_t i = 0; i < replay->requests.count && !rkey; i++)
        rkey = packet_at(&replay->requests, i)->packet.desc.rkey;
    return rkey;
}

static void play(struct replay *replay, const struct recorded_packet *recorded)
{
    const struct pkt_desc ours = peer_packet(&replay->peer, recorded->packet.desc.opcode, 0, 0);
    struct pkt_desc desc = recorded->packet.desc;
    struct frame *frame = frame_alloc(&replay->peer.rig.world->frames, desc.payload_length);

    memcpy(desc.route.src_mac, ours.route.src_mac, sizeof desc.route.src_mac);
    memcpy(desc.route.dst_mac, ours.route.dst_mac, sizeof desc.route.dst_mac);
    memcpy(desc.route.src_gid, replay->attr.ah_attr.grh.dgid.raw, sizeof desc.route.src_gid);
    memcpy(desc.route.dst_gid, replay->own_gid.raw, sizeof desc.route.dst_gid);
    desc.dest_qp = ours.dest_qp;
    desc.qkey = ours.qkey;
    desc.address = ours.address + rewritten_offset(replay, &desc);
    desc.rkey ^= first_rkey(replay) ^ replay->rkey; /* a wrong key stays wrong */
    memcpy(frame_payload_room(frame), recorded->packet.payload, desc.payload_length);
    pkt_build(&desc, frame);
    frame->bytes[frame->length - 1] ^= recorded->damaged;
    frame->as_built = false;
    run_until(replay, recorded->packet.time);
    peer_send_frame(&replay->peer, frame);
    rig_run_for(&replay->peer.rig, 10 * PICOS_PER_US);
}

static void note(struct replay *replay, const char *word)
{
    replay->log = test_format("%s%s%s", replay->log, *replay->log ? " " : "", word);
}

static const char *receive_in_words(const struct replay *replay, const struct rnicsim_wc *wc)
{
    const uint32_t skipped = wc->wc_flags & RNICSIM_WC_GRH ? GRH_BYTES : 0;

    if (wc->opcode == RNICSIM_WC_RECV)
        CHECK(has_pattern(replay, RECEIVE_AREA + wc->wr_id * RECEIVE_SIZE + skipped, wc->byte_len - skipped, 0));
    return test_format("len=%u%s", wc->byte_len,
                       wc->wc_flags & RNICSIM_WC_WITH_IMM ? test_format(",imm=0x%x", wc->imm_data) : "");
}

/* As a requester, the device gives each READ or atomic the place of a receive. */
static size_t local_offset(const struct replay *replay, size_t index)
{
    return replay->operations[index].opcode >= RNICSIM_WR_RDMA_READ ? RECEIVE_AREA + index * RECEIVE_SIZE : WRITE_AREA;
}

static const char *request_in_words(const struct replay *replay, const struct rnicsim_wc *wc)
{
    const size_t offset = local_offset(replay, wc->wr_id);

    if (wc->opcode == RNICSIM_WC_COMP_SWAP || wc->opcode == RNICSIM_WC_FETCH_ADD)
        return test_format("old=0x%llx", (unsigned long long)load_le64(replay->peer.device->bytes + offset));
    if (wc->opcode == RNICSIM_WC_RDMA_READ)
        CHECK(has_pattern(replay, offset, replay->operations[wc->wr_id].length, READ_PHASE));
    return "ok";
}

static void collect(struct replay *replay)
{
    struct rnicsim_wc wc;

    while (rnicsim_poll_cq(replay->peer.device->cq, 1, &wc) == 1) {
        const bool receive = wc.opcode >= RNICSIM_WC_RECV;

        if (!receive)
            CHECK_EQ(wc.wr_id, replay->completed++);
        if (wc.status == RNICSIM_WC_SUCCESS)
            note(replay, receive ? receive_in_words(replay, &wc) : request_in_words(replay, &wc));
        else if (wc.status != RNICSIM_WC_WR_FLUSH_ERR)
            note(replay, rnicsim_wc_status_name(wc.status));
        else if (!strstr(replay->log, "flushed"))
            note(replay, "flushed");
    }
}

static void check_log(struct replay *replay, const char *expected)
{
    run_until(replay, 10 * PICOS_PER_S);
    collect(replay);
    for (int event = peer_next_event(&replay->peer); event != PEER_NO_EVENT; event = peer_next_event(&replay->peer))
        note(replay, rnicsim_event_type_name((enum rnicsim_event_type)event));
    CHECK_MSG(!strcmp(replay->log, expected), "%s: \"%s\", not \"%s\"", replay->recording->name, replay->log, expected);
}

/* The fields in which the specification leaves no choice. AckReq, MigReq and credit counts are not among them. */
static const char *in_words(const struct pkt_desc *desc)
{
    return test_format("opcode 0x%02x psn 0x%x length %u of %u se %d imm 0x%x syndrome 0x%02x msn %u atomic %llu %llu",
                       desc->opcode, desc->psn, desc->payload_length, desc->dma_length, desc->solicited,
                       desc->immediate, desc->syndrome < SYNDROME_RNR ? 0 : desc->syndrome, desc->msn,
                       (unsigned long long)desc->swap_or_add, (unsigned long long)desc->compare);
}

static void expect_packet(struct replay *replay, const struct recorded_packet *recorded)
{
    const struct heard_packet heard = peer_next_within(&replay->peer, 0);
    const char *ours = in_words(&heard.desc), *theirs = in_words(&recorded->packet.desc);

    if (CHECK_MSG(!strcmp(ours, theirs), "%s: %s, not %s", replay->recording->name, ours, theirs) &&
        !recorded->damaged && !replay->recording->foreign_payload)
        CHECK_BYTES(heard.payload, recorded->packet.payload, heard.desc.payload_length);
}

/* Compares all that the device sent with what Linux sent in that role, mended where Linux leaves the specification. */
static void check_packets(struct replay *replay, bool responses)
{
    const enum departure departure = replay->recording->departure;
    struct fifo sent = recording_packets(replay->recording, responses, true);

    CHECK_MSG(sent.count || replay->recording->type, "%s has no packets", replay->recording->name);
    for (uint32_t i = 0; i < sent.count; i++) {
        struct pkt_desc *desc = &packet_at(&sent, i)->packet.desc;
        const struct pkt_desc *previous = i ? &packet_at(&sent, i - 1)->packet.desc : desc;

        if (departure == R1_NAK_AFTER_RNR && desc->syndrome == SYNDROME_SEQUENCE)
            continue;
        if (departure == R2_R3_RESUMED_READ && desc->opcode == IB_READ_RESPONSE_MIDDLE && desc->psn < previous->psn) {
            desc->opcode = IB_READ_RESPONSE_FIRST;
            desc->msn = previous->msn;
        }
        /* We ask again at the gap. The recorded answer comes only after the timeout, by when we have asked twice. */
        if (departure == R2_R3_RESUMED_READ && desc->opcode == IB_READ_REQUEST && i)
            expect_packet(replay, packet_at(&sent, i));
        if (departure == R4_LONG_SEND && desc->syndrome == SYNDROME_OPERATION)
            desc->syndrome = SYNDROME_INVALID;
        expect_packet(replay, packet_at(&sent, i));
    }
    CHECK_MSG(!replay->peer.heard.count, "%s: %u more packets", replay->recording->name, replay->peer.heard.count);
    fifo_release(&sent);
}

static void post_receives(struct replay *replay)
{
    const uint32_t size = replay->recording->receive_size;

    for (uint64_t id = 0; id < RECEIVES; id++)
        rig_post_recv(replay->peer.device, id, RECEIVE_AREA + id * RECEIVE_SIZE, size ? size : RECEIVE_SIZE);
}

static void check_written(const struct replay *replay)
{
    uint32_t written = 0;

    for (size_t i = 0; i < replay->count && !replay->recording->read_only; i++)
        if (replay->operations[i].opcode <= RNICSIM_WR_RDMA_WRITE_WITH_IMM && !replay->operations[i].bad_key)
            written = MAX(written, replay->operations[i].length);
    CHECK_MSG(has_pattern(replay, WRITE_AREA, written, 0) && !load_le64(replay->peer.device->bytes + written),
              "%s: not exactly %u bytes written", replay->recording->name, written);
}

TEST(recorded_linux, our_responder_answers_linuxs_requests)
{
    REQUIRE_SHARED("captures/linux");
    for (const struct recording *recording = recordings; recording < recordings + recording_count; recording++) {
        struct replay replay;
        bool receives_due = !recording->no_receives;

        open_replay(&replay, recording);
        fill_pattern(&replay, READ_AREA, READ_SIZE, READ_PHASE);
        store_le64(replay.peer.device->bytes + ATOMIC_WORD, 1000);
        for (uint32_t i = 0; i < replay.requests.count; i++) {
            if (receives_due && packet_at(&replay.requests, i)->packet.time >= recording->receives_after) {
                post_receives(&replay);
                receives_due = false;
            }
            play(&replay, packet_at(&replay.requests, i));
        }
        check_log(&replay, recording->at_b ? recording->at_b : "");
        check_packets(&replay, true);
        check_written(&replay);
        close_replay(&replay);
    }
}

static void post_operation(struct replay *replay)
{
    struct rig_end *device = replay->peer.device;
    const struct operation *operation = &replay->operations[replay->posted];
    const struct rnicsim_sge sge = rig_sge(device, local_offset(replay, replay->posted), operation->length);
    struct rnicsim_send_wr wr = rig_wr(device, operation->opcode, replay->posted++, &sge);

    wr.send_flags |= operation->flags;
    wr.imm_data = (uint32_t)operation->first;
    if (operation->opcode >= RNICSIM_WR_ATOMIC_CMP_AND_SWP) {
        wr.wr.atomic.compare_add = operation->first;
        wr.wr.atomic.swap = operation->second;
    } else if (replay->recording->type == RNICSIM_QPT_UD) {
        CHECK_EQ(rnicsim_create_ah(device->pd, &replay->attr.ah_attr, &wr.wr.ud.ah), 0);
        wr.wr.ud.remote_qpn = replay->attr.dest_qp_num;
        wr.wr.ud.remote_qkey = replay->attr.qkey;
    }
    CHECK_EQ(rnicsim_post_send(device->qp, &wr, NULL), 0);
}

/* As the recording program did: each when the one before has completed, or all at once. */
static void post_what_is_due(struct replay *replay)
{
    collect(replay);
    while (replay->posted < replay->count && (replay->recording->burst || replay->posted == replay->completed)) {
        post_operation(replay);
        rig_run_for(&replay->peer.rig, 20 * PICOS_PER_US);
        collect(replay);
    }
}

TEST(recorded_linux, our_requester_takes_linuxs_responses)
{
    REQUIRE_SHARED("captures/linux");
    for (const struct recording *recording = recordings; recording < recordings + recording_count; recording++) {
        struct fifo responses = recording_packets(recording, true, false);
        struct replay replay;
        const char *all_ok = "ok";

        open_replay(&replay, recording);
        fill_pattern(&replay, WRITE_AREA, AREA, 0);
        post_receives(&replay);
        run_until(&replay, 0);
        post_what_is_due(&replay);
        for (uint32_t i = 0; i < responses.count; i++) {
            play(&replay, packet_at(&responses, i));
            post_what_is_due(&replay);
        }
        for (size_t i = 1; i < replay.count; i++)
            all_ok = test_format("%s ok", all_ok);
        check_log(&replay, recording->at_a ? recording->at_a : all_ok);
        check_packets(&replay, false);
        fifo_release(&responses);
        close_replay(&replay);
    }
}
