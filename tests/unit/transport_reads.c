/* READs and atomics: duplicates, depths and lost responses, on the responder and on the requester. */
#include "base/bytes.h"
#include "peer.h"

static void open_with_depth(struct peer *peer, uint8_t depth)
{
    struct rig_options options = peer_options(0);

    options.attr.max_rd_atomic = options.attr.max_dest_rd_atomic = depth;
    peer_open(peer, &options);
}

static struct pkt_desc read_of(const struct peer *peer, uint32_t psn, uint32_t offset, uint32_t length)
{
    struct pkt_desc read = peer_packet(peer, IB_READ_REQUEST, psn, 0);

    read.address += offset;
    read.dma_length = length;
    return read;
}

static enum reason offer_read(struct peer *peer, uint32_t psn, uint32_t offset, uint32_t length)
{
    const struct pkt_desc read = read_of(peer, psn, offset, length);

    return peer_offer(peer, &read);
}

static enum reason offer_atomic(struct peer *peer, uint8_t opcode, uint32_t psn, uint64_t compare, uint64_t operand)
{
    struct pkt_desc atomic = peer_packet(peer, opcode, psn, 0);

    atomic.compare = compare;
    atomic.swap_or_add = operand;
    return peer_offer(peer, &atomic);
}

static void expect_data(struct peer *peer, uint8_t opcode, uint32_t psn, size_t offset, uint32_t length)
{
    const struct heard_packet heard = peer_expect(peer, opcode, psn);

    CHECK_EQ(heard.desc.payload_length, length);
    CHECK_BYTES(heard.payload, peer->device->bytes + offset, length);
}

/* Skips READ data, and returns what follows it. `count` gets the number of packets skipped. */
static struct pkt_desc after_data(struct peer *peer, uint32_t *count)
{
    for (*count = 0;; ++*count) {
        const struct pkt_desc desc = peer_next_within(peer, PICOS_PER_MS).desc;

        if (!(opcode_table[desc.opcode].flags & OPCODE_READ))
            return desc;
    }
}

TEST(transport_reads, a_duplicate_atomic_gets_the_saved_result_and_runs_once)
{
    struct peer peer;

    open_with_depth(&peer, 4);
    store_le64(peer.device->bytes, UINT64_MAX - 1);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(offer_atomic(&peer, IB_FETCH_ADD, 0, 0, 5), REASON_NONE);
        CHECK_EQ(offer_atomic(&peer, IB_COMPARE_SWAP, 1, 3, 77), REASON_NONE);
        CHECK_EQ(offer_atomic(&peer, IB_COMPARE_SWAP, 2, 3, 99), REASON_NONE);
        CHECK(peer_expect(&peer, IB_ATOMIC_ACK, 0).desc.swap_or_add == UINT64_MAX - 1);
        CHECK_EQ(peer_expect(&peer, IB_ATOMIC_ACK, 1).desc.swap_or_add, 3);
        CHECK_EQ(peer_expect(&peer, IB_ATOMIC_ACK, 2).desc.swap_or_add, 77);
        CHECK_EQ(load_le64(peer.device->bytes), 77);
    }
    /* The key is not checked again. */
    struct pkt_desc again = peer_packet(&peer, IB_COMPARE_SWAP, 2, 0);

    CHECK_EQ(rnicsim_dereg_mr(peer.device->mr), 0);
    CHECK_EQ(peer_offer(&peer, &again), REASON_NONE);
    again = peer_expect(&peer, IB_ATOMIC_ACK, 2).desc;
    CHECK(again.swap_or_add == 77 && again.msn == 3);
    peer_close(&peer);
}

TEST(transport_reads, a_duplicate_from_beyond_the_responders_depth_is_dropped_in_silence)
{
    struct peer peer;

    open_with_depth(&peer, 2);
    for (uint32_t psn = 0; psn < 3; psn++) {
        offer_atomic(&peer, IB_FETCH_ADD, psn, 0, 1);
        peer_expect(&peer, IB_ATOMIC_ACK, psn);
    }
    CHECK_EQ(offer_atomic(&peer, IB_FETCH_ADD, 0, 0, 1), REASON_DUPLICATE_FORGOTTEN);
    CHECK_EQ(offer_read(&peer, 0, 0, 8), REASON_DUPLICATE_FORGOTTEN);
    CHECK_EQ(offer_read(&peer, 1, 0, 8), REASON_DUPLICATE_DIFFERS);
    CHECK(peer_hears_nothing(&peer));
    CHECK_EQ(offer_atomic(&peer, IB_FETCH_ADD, 1, 0, 1), REASON_NONE);
    CHECK_EQ(peer_expect(&peer, IB_ATOMIC_ACK, 1).desc.swap_or_add, 1);
    CHECK_EQ(load_le64(peer.device->bytes), 3);
    peer_close(&peer);
}

TEST(transport_reads, a_duplicate_read_is_read_again_from_where_it_resumes)
{
    struct peer peer;

    open_with_depth(&peer, 4);
    for (uint64_t seed = 1; seed <= 2; seed++) {
        rig_fill(peer.device->bytes, 2500, seed);
        CHECK_EQ(offer_read(&peer, 0, 0, 2500), REASON_NONE);
        expect_data(&peer, IB_READ_RESPONSE_FIRST, 0, 0, 1024);
        expect_data(&peer, IB_READ_RESPONSE_MIDDLE, 1, 1024, 1024);
        expect_data(&peer, IB_READ_RESPONSE_LAST, 2, 2048, 452);
    }
    CHECK_EQ(offer_read(&peer, 1, 1024, 1476), REASON_NONE);
    expect_data(&peer, IB_READ_RESPONSE_FIRST, 1, 1024, 1024);
    expect_data(&peer, IB_READ_RESPONSE_LAST, 2, 2048, 452);
    CHECK_EQ(offer_read(&peer, 1, 1024, 1024), REASON_NONE);
    expect_data(&peer, IB_READ_RESPONSE_ONLY, 1, 1024, 1024);
    CHECK_EQ(offer_read(&peer, 1, 1024, 1477), REASON_DUPLICATE_DIFFERS);
    CHECK_EQ(offer_read(&peer, 1, 0, 1024), REASON_DUPLICATE_DIFFERS);
    /* None of that has moved the expected PSN or the MSN. */
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 3, 8), REASON_NONE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 3).desc.msn, 2);
    peer_close(&peer);
}

TEST(transport_reads, an_earlier_duplicate_interrupts_a_later_response)
{
    struct peer peer;
    struct pkt_desc heard;

    open_with_depth(&peer, 4);
    offer_read(&peer, 0, 0, 8);
    peer_expect(&peer, IB_READ_RESPONSE_ONLY, 0);
    offer_read(&peer, 1, 0, 1 << 20);
    offer_read(&peer, 0, 0, 8);
    do
        heard = peer_next_within(&peer, PICOS_PER_MS).desc;
    while (heard.opcode == IB_READ_RESPONSE_FIRST || heard.opcode == IB_READ_RESPONSE_MIDDLE);
    CHECK(heard.opcode == IB_READ_RESPONSE_ONLY && heard.psn == 0);
    peer_close(&peer);
}

TEST(transport_reads, a_key_that_goes_during_the_answer_draws_a_nak_but_not_for_a_duplicate)
{
    for (int duplicate = 0; duplicate < 2; duplicate++) {
        struct peer peer;
        uint32_t count;

        open_with_depth(&peer, 4);

        const struct pkt_desc read = read_of(&peer, 0, 0, 1 << 20);

        if (duplicate) {
            peer_send(&peer, &read);
            after_data(&peer, &count);
            CHECK_EQ(count, 1024);
        }
        peer_send(&peer, &read);
        CHECK_EQ(rnicsim_dereg_mr(peer.device->mr), 0);

        const struct pkt_desc next = after_data(&peer, &count);

        CHECK_RANGE(count, 1, 1023);
        if (duplicate) {
            CHECK_EQ(next.opcode, PEER_NO_PACKET);
            CHECK_EQ(peer_offer(&peer, &read), REASON_KEY_UNKNOWN);
            CHECK(peer_hears_nothing(&peer));
        } else {
            CHECK(next.opcode == IB_ACK && next.psn == count && next.syndrome == SYNDROME_ACCESS);
        }
        CHECK_EQ(rig_state(peer.device->qp), duplicate ? RNICSIM_QPS_RTS : RNICSIM_QPS_ERR);
        peer_close(&peer);
    }
}

TEST(transport_reads, more_than_the_responders_depth_draws_a_nak_after_the_earlier_answers)
{
    for (uint8_t depth = 0; depth < 3; depth++) {
        struct peer peer;
        uint32_t count;

        open_with_depth(&peer, depth);
        for (uint32_t i = 0; i <= depth; i++) {
            const struct pkt_desc read = read_of(&peer, 2 * i, 0, 2048);

            peer_send(&peer, &read);
        }

        const struct pkt_desc nak = after_data(&peer, &count);

        CHECK_EQ(count, 2 * depth);
        CHECK(nak.opcode == IB_ACK && nak.psn == count && nak.syndrome == SYNDROME_INVALID);
        CHECK_EQ(peer.failed, REASON_TOO_MANY_READS);
        CHECK_EQ(peer_next_event(&peer), RNICSIM_EVENT_QP_ACCESS_ERR);
        peer_close(&peer);
    }
}

TEST(transport_reads, the_requester_counts_reads_and_atomics_against_one_depth)
{
    struct peer peer;

    open_with_depth(&peer, 2);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 0, 0, 2000);
    rig_post(peer.device, RNICSIM_WR_ATOMIC_FETCH_AND_ADD, 1, 4096, 8);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 2, 0, 8);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 3, 0, 8);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 4, 0, 8);
    peer_expect(&peer, IB_READ_REQUEST, 0);
    peer_expect(&peer, IB_FETCH_ADD, 2);
    peer_expect(&peer, IB_WRITE_ONLY, 3);
    peer_offer_plain(&peer, IB_READ_RESPONSE_FIRST, 0, 1024);
    CHECK(peer_hears_nothing(&peer));
    peer_offer_plain(&peer, IB_READ_RESPONSE_LAST, 1, 976);
    peer_expect(&peer, IB_READ_REQUEST, 4);
    peer_expect(&peer, IB_WRITE_ONLY, 5);
    peer_close(&peer);
}

TEST(transport_reads, a_read_fails_at_an_outbound_depth_of_zero)
{
    struct peer peer;

    open_with_depth(&peer, 0);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 1, 0, 8);
    peer_completes(&peer, 1, RNICSIM_WC_LOC_QP_OP_ERR);
    CHECK_EQ(peer.failed, REASON_NO_READ_DEPTH);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_reads, any_response_beyond_an_atomic_is_an_implied_nak)
{
    static const uint8_t syndromes[] = {SYNDROME_ACK, SYNDROME_SEQUENCE, SYNDROME_RNR | 1, SYNDROME_ACCESS};

    for (size_t i = 0; i < ARRAY_SIZE(syndromes); i++) {
        struct peer peer;

        open_with_depth(&peer, 4);
        rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
        rig_post(peer.device, RNICSIM_WR_ATOMIC_CMP_AND_SWP, 1, 0, 8);
        rig_post(peer.device, RNICSIM_WR_SEND, 2, 0, 8);
        peer_expect(&peer, IB_SEND_ONLY, 0);
        for (int round = 0; round < 2; round++) {
            peer_expect(&peer, IB_COMPARE_SWAP, 1);
            peer_expect(&peer, IB_SEND_ONLY, 2);
            CHECK_EQ(peer_offer_ack(&peer, 2, syndromes[i]), REASON_OUT_OF_SEQUENCE);
        }
        /* Until there is progress, only the timer asks again. */
        CHECK_EQ(peer.rig.reasons[REASON_IMPLIED_NAK], 1);
        CHECK(peer_hears_nothing(&peer));
        peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
        CHECK(rig_stays_quiet(peer.device));
        CHECK_EQ(peer_next_within(&peer, PICOS_PER_S).desc.opcode, IB_COMPARE_SWAP);

        struct pkt_desc answer = peer_packet(&peer, IB_ATOMIC_ACK, 1, 0);

        answer.swap_or_add = 0x0102030405060708;
        peer_send(&peer, &answer);
        CHECK_EQ(peer_completes(&peer, 1, RNICSIM_WC_SUCCESS).byte_len, 8);
        CHECK_EQ(load_le64(peer.device->bytes), 0x0102030405060708);
        CHECK(rig_stays_quiet(peer.device));
        peer_close(&peer);
    }
}

TEST(transport_reads, a_response_acknowledges_the_requests_before_it_and_its_copy_changes_nothing)
{
    struct peer peer;

    open_with_depth(&peer, 4);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 1, 0, 2048);
    peer_expect(&peer, IB_WRITE_ONLY, 0);
    peer_expect(&peer, IB_READ_REQUEST, 1);
    CHECK_EQ(peer_offer_plain(&peer, IB_READ_RESPONSE_FIRST, 1, 1024), REASON_NONE);
    peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
    peer.device->bytes[0] = 0xee;
    CHECK_EQ(peer_offer_plain(&peer, IB_READ_RESPONSE_FIRST, 1, 1024), REASON_STALE_RESPONSE);
    CHECK_EQ(peer_offer_plain(&peer, IB_READ_RESPONSE_LAST, 2, 1024), REASON_NONE);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    CHECK_EQ(peer.device->bytes[0], 0xee);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_reads, the_key_of_an_empty_read_or_write_is_not_checked)
{
    struct peer peer;

    open_with_depth(&peer, 4);

    struct pkt_desc read = read_of(&peer, 0, 0, 0), write = peer_packet(&peer, IB_WRITE_ONLY, 1, 0);

    read.rkey = write.rkey = 0xdeadbeef;
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(peer_offer(&peer, &read), REASON_NONE);
        expect_data(&peer, IB_READ_RESPONSE_ONLY, 0, 0, 0);
    }
    CHECK_EQ(peer_offer(&peer, &write), REASON_NONE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 1).desc.msn, 2);
    peer_close(&peer);
}
