/* RNR NAKs, the two retry counts, and end-to-end credits. */
#include "peer.h"
#include "transport/ib/aeth.h"

#define TIMEOUT_CODE 6
#define TIMEOUT      (4096 * PICOS_PER_NS << TIMEOUT_CODE)
#define SHORT_RNR    (SYNDROME_RNR | 1)

static void open_with_counts(struct peer *peer, uint8_t retry_cnt, uint8_t rnr_retry)
{
    struct rig_options options = peer_options(0);

    options.attr.timeout = TIMEOUT_CODE;
    options.attr.retry_cnt = retry_cnt;
    options.attr.rnr_retry = rnr_retry;
    peer_open(peer, &options);
}

/* Answers each copy of the SEND at `psn` with a NAK. */
static void refuse(struct peer *peer, uint32_t psn, uint8_t syndrome, int times)
{
    for (int i = 0; i < times; i++) {
        peer_expect(peer, IB_SEND_ONLY, psn);
        peer_acknowledge(peer, psn, syndrome);
    }
}

TEST(transport_retries, each_of_the_32_rnr_timer_codes_is_sent_and_obeyed)
{
    static const picos_t microseconds[32] = {655360, 10,    20,    30,     40,     60,     80,     120,
                                             160,    240,   320,   480,    640,    960,    1280,   1920,
                                             2560,   3840,  5120,  7680,   10240,  15360,  20480,  30720,
                                             40960,  61440, 81920, 122880, 163840, 245760, 327680, 491520};
    struct peer peer;

    open_with_counts(&peer, 0, 7); /* 7 never runs out */
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    for (uint8_t code = 0; code < 32; code++) {
        peer_acknowledge(&peer, 0, SYNDROME_RNR | code);
        CHECK_RANGE(peer_next_within(&peer, PICOS_PER_S).time - peer.sent_at, microseconds[code] * PICOS_PER_US,
                    (microseconds[code] + 2) * PICOS_PER_US);
    }
    peer_acknowledge(&peer, 0, SYNDROME_ACK);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    for (uint8_t code = 0; code < 32; code++) {
        const struct rnicsim_qp_attr attr = {.qp_state = RNICSIM_QPS_RTS, .min_rnr_timer = code};

        CHECK_EQ(rnicsim_modify_qp(peer.device->qp, &attr, RNICSIM_QP_STATE | RNICSIM_QP_MIN_RNR_TIMER), 0);
        CHECK_EQ(peer_offer_plain(&peer, IB_SEND_ONLY, 0, 8), REASON_NO_RECEIVE);
        CHECK_EQ(peer_expect(&peer, IB_ACK, 0).desc.syndrome, 0x20 + code);
    }
    peer_close(&peer);
}

TEST(transport_retries, a_write_with_immediate_meets_rnr_at_its_last_packet_and_silence_follows)
{
    struct peer peer;

    open_with_counts(&peer, 7, 7);

    struct pkt_desc first = peer_packet(&peer, IB_WRITE_FIRST, 0, 1024);

    first.dma_length = 1030;
    CHECK_EQ(peer_offer(&peer, &first), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_LAST_IMM, 1, 6), REASON_NO_RECEIVE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 1).desc.syndrome, SYNDROME_RNR | 12);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 2, 8), REASON_BEHIND_RNR);
    CHECK_EQ(peer.device->bytes[1024], 0);
    rig_post_recv(peer.device, 1, 0, 0);
    CHECK(peer_hears_nothing(&peer));
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_LAST_IMM, 1, 6), REASON_NONE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 1).desc.msn, 1);
    CHECK_EQ(peer_completes(&peer, 1, RNICSIM_WC_SUCCESS).byte_len, 1030);
    peer_close(&peer);
}

TEST(transport_retries, nothing_is_sent_and_no_count_is_spent_during_an_rnr_wait)
{
    struct peer peer;

    open_with_counts(&peer, 0, 1);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK_EQ(peer_offer_ack(&peer, 0, SYNDROME_RNR | 14), REASON_NONE);
    CHECK_EQ(peer_offer_ack(&peer, 0, SYNDROME_SEQUENCE), REASON_NAK_IN_RNR_WAIT);
    CHECK_EQ(peer_offer_ack(&peer, 0, SHORT_RNR), REASON_NAK_IN_RNR_WAIT);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 2, 0, 8);
    CHECK_EQ(peer_next_within(&peer, 1200 * PICOS_PER_US).desc.opcode, PEER_NO_PACKET);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    peer_expect(&peer, IB_WRITE_ONLY, 1);
    peer_close(&peer);
}

TEST(transport_retries, each_count_allows_that_many_repeats_and_is_reloaded_by_progress)
{
    for (uint8_t count = 0; count < 8; count++) {
        for (int rnr = 0; rnr < (count == 7 ? 1 : 2); rnr++) {
            const uint8_t nak = rnr ? SHORT_RNR : SYNDROME_SEQUENCE;
            struct peer peer;

            open_with_counts(&peer, rnr ? 0 : count, rnr ? count : 0);
            rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
            refuse(&peer, 0, nak, count);
            refuse(&peer, 0, SYNDROME_ACK, 1);
            peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
            rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
            refuse(&peer, 1, nak, count + 1);
            peer_completes(&peer, 1, rnr ? RNICSIM_WC_RNR_RETRY_EXC_ERR : RNICSIM_WC_RETRY_EXC_ERR);
            CHECK_EQ(peer.failed, rnr ? REASON_RNR_RETRIES_EXCEEDED : REASON_RETRIES_EXCEEDED);
            CHECK(peer_hears_nothing(&peer));
            CHECK_EQ(peer_next_event(&peer), PEER_NO_EVENT);
            peer_close(&peer);
        }
    }
}

TEST(transport_retries, timeouts_and_naks_share_a_count_that_an_rnr_nak_does_not_reload)
{
    struct peer peer;

    open_with_counts(&peer, 2, 7);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    refuse(&peer, 0, SYNDROME_SEQUENCE, 1);
    refuse(&peer, 0, SHORT_RNR, 1);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK_EQ(peer_next_within(&peer, 4 * TIMEOUT).desc.opcode, IB_SEND_ONLY);
    peer_completes(&peer, 1, RNICSIM_WC_RETRY_EXC_ERR);
    CHECK_EQ(peer.heard.count, 0);
    peer_close(&peer);
}

TEST(transport_retries, only_progress_restarts_the_timer)
{
    struct peer peer;

    open_with_counts(&peer, 7, 7);
    for (uint32_t psn = 0; psn < 2; psn++) {
        rig_post(peer.device, RNICSIM_WR_SEND, psn, 0, 8);
        peer_expect(&peer, IB_SEND_ONLY, psn);
    }
    rig_run_for(&peer.rig, TIMEOUT / 2);
    peer_acknowledge(&peer, 0, SYNDROME_ACK);

    const picos_t progress = peer.sent_at;

    rig_run_for(&peer.rig, TIMEOUT / 2);
    peer_acknowledge(&peer, 0, SYNDROME_ACK);
    CHECK_RANGE(peer_next_within(&peer, 4 * TIMEOUT).time - progress, TIMEOUT, TIMEOUT + 2 * PICOS_PER_US);
    peer_acknowledge(&peer, 1, SYNDROME_ACK);
    CHECK_EQ(peer_next_within(&peer, 10 * TIMEOUT).desc.opcode, PEER_NO_PACKET);
    peer_close(&peer);
}

TEST(transport_retries, a_timeout_of_zero_waits_for_ever)
{
    struct rig_options options = peer_options(0);
    struct peer peer;

    options.attr.timeout = 0;
    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK_EQ(peer_next_within(&peer, 20000 * PICOS_PER_S).desc.opcode, PEER_NO_PACKET);
    CHECK(rig_stays_quiet(peer.device));
    peer_close(&peer);
}

TEST(transport_retries, an_ack_that_overtakes_a_repeat_ends_it)
{
    struct peer peer;
    uint32_t repeated = 0;

    open_with_counts(&peer, 7, 7);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 1, 0, 500 * 1024);
    while (!peer_hears_nothing(&peer))
        continue;
    peer_acknowledge(&peer, 0, SYNDROME_SEQUENCE);
    peer_expect(&peer, IB_WRITE_FIRST, 0);
    peer_acknowledge(&peer, 499, SYNDROME_ACK);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    while (!peer_hears_nothing(&peer))
        repeated++;
    CHECK_RANGE(repeated, 0, 64 + 12 + 4); /* what the buffers and the pipeline hold */
    rig_post(peer.device, RNICSIM_WR_SEND, 2, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 500);
    peer_close(&peer);
}

TEST(transport_credits, the_code_table_rounds_down)
{
    static const uint32_t counts[31] = {0,    1,    2,    3,    4,    6,     8,     12,    16,   24,   32,
                                        48,   64,   96,   128,  192,  256,   384,   512,   768,  1024, 1536,
                                        2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768};

    for (uint8_t code = 0; code < 31; code++) {
        CHECK_EQ(aeth_credit_count(code), counts[code]);
        CHECK_EQ(aeth_credit_code(counts[code]), code);
        CHECK_EQ(aeth_credit_code(code < 30 ? counts[code + 1] - 1 : UINT32_MAX), code);
    }
}

TEST(transport_credits, an_ack_counts_the_receives_that_are_left)
{
    static const struct {
        uint8_t opcode, code;
    } steps[] = {{IB_WRITE_ONLY, 5}, {IB_SEND_ONLY, 4}, {IB_WRITE_ONLY_IMM, 4}, {IB_SEND_ONLY, 3}};
    struct peer peer;

    open_with_counts(&peer, 7, 7);
    for (uint64_t id = 0; id < 6; id++)
        rig_post_recv(peer.device, id, 0, 8);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    for (uint32_t psn = 0; psn < ARRAY_SIZE(steps); psn++) {
        peer_offer_plain(&peer, steps[psn].opcode, psn, 8);
        CHECK_EQ(peer_expect(&peer, IB_ACK, psn).desc.syndrome, steps[psn].code);
    }
    peer_close(&peer);
}

TEST(transport_credits, a_qp_with_a_shared_receive_queue_gives_no_count)
{
    struct rig_options options = peer_options(0);
    struct peer peer;

    options.unconnected = true;
    peer_open(&peer, &options);

    const struct rnicsim_srq_init_attr srq = {.attr = {.max_wr = 4, .max_sge = 1}};

    REQUIRE_EQ(rnicsim_create_srq(peer.device->pd, &srq, &peer.rig.options.qp.srq), 0);
    peer.device->qp = rig_create_qp(peer.device);
    rig_connect(&peer.rig, peer.device->qp, peer.rig.b.qp);
    peer_offer_plain(&peer, IB_WRITE_ONLY, 0, 8);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0).desc.syndrome, 0x1f);
    peer_close(&peer);
}

TEST(transport_credits, a_limited_send_goes_one_packet_and_waits)
{
    /* For more credits by an unsolicited ACK, for an end to counting, or for that packet's own ACK. */
    static const struct {
        uint32_t psn;
        uint8_t code;
    } releases[] = {{1, 1}, {1, 0x1f}, {2, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        struct peer peer;

        open_with_counts(&peer, 7, 7);
        peer_offer_ack(&peer, PSN_MASK, 1); /* initial credits come with the PSN before the first */
        rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
        rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
        rig_post(peer.device, RNICSIM_WR_SEND, 2, 0, 2000);
        peer_expect(&peer, IB_SEND_ONLY, 0);
        peer_expect(&peer, IB_WRITE_ONLY, 1);
        CHECK(peer_expect(&peer, IB_SEND_FIRST, 2).desc.ack_request);
        peer_acknowledge(&peer, 1, 0);
        CHECK(peer_hears_nothing(&peer));
        peer_acknowledge(&peer, releases[i].psn, releases[i].code);
        peer_expect(&peer, IB_SEND_LAST, 3);
        peer_close(&peer);
    }
}

TEST(transport_credits, a_limited_write_with_immediate_goes_whole_and_a_read_response_brings_credits)
{
    struct peer peer;

    open_with_counts(&peer, 7, 7);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 0, 0, 8);
    peer_expect(&peer, IB_READ_REQUEST, 0);

    struct pkt_desc response = peer_packet(&peer, IB_READ_RESPONSE_ONLY, 0, 8);

    response.syndrome = 0;
    peer_offer(&peer, &response);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE_WITH_IMM, 1, 0, 2000);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 2, 0, 8);
    peer_expect(&peer, IB_WRITE_FIRST, 1);
    CHECK(peer_expect(&peer, IB_WRITE_LAST_IMM, 2).desc.ack_request);
    CHECK(peer_hears_nothing(&peer));
    peer_acknowledge(&peer, 2, 0);
    peer_expect(&peer, IB_WRITE_ONLY, 3);
    peer_close(&peer);
}
