/* Offsets and codes here are written out from Linux's structures, not taken from our layout headers. */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/rng.h"
#include "hostif/qed/rings.h"
#include "support/test.h"

static void put_header(uint8_t *wqe, uint8_t type, uint8_t flags, uint8_t elements, uint32_t length)
{
    store_le32(wqe + 4, length);
    wqe[12] = type;
    wqe[13] = flags;
    wqe[14] = elements;
}

static void put_segment(uint8_t *element, uint32_t length, uint64_t address, uint32_t key)
{
    store_le32(element, length);
    store_le64(element + 4, address);
    store_le32(element + 12, key);
}

TEST(hostif_rings, decodes_the_first_send_of_pingpong)
{
    uint8_t wqe[48] = {0, 0, 0, 0, 0x00, 0x10, 0, 0, 0, 0, 0, 0, 0x00, 0x01, 0x03, 0x00};
    struct work_request request;

    put_segment(wqe + 32, 4096, 0x7f0012345000, 0x200);
    CHECK_EQ(qed_send_elements(wqe), 3);
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_SEND && request.flags == WORK_SIGNALLED && request.length == 4096);
    CHECK(request.segment_count == 1 && request.segments[0].key == 0x200);
    CHECK_EQ(request.segments[0].address, 0x7f0012345000);
    CHECK_EQ(qed_decode_send(wqe, true, &request), REASON_BAD_WQE);
    put_segment(wqe + 32, 4095, 0, 0);
    CHECK_EQ(qed_decode_send(wqe, false, &request), REASON_BAD_WQE);
    put_header(wqe, 0, 0, 3, 0x80000001);
    put_segment(wqe + 32, 0x80000001, 0, 0);
    CHECK_EQ(qed_decode_send(wqe, false, &request), REASON_BAD_WQE);
}

TEST(hostif_rings, inline_data_is_reversed_in_eights_and_an_immediate_is_a_number)
{
    const uint8_t reversed[16] = {'h', 'g', 'f', 'e', 'd', 'c', 'b', 'a', [14] = 'j', 'i'};
    uint8_t wqe[48] = {0x04, 0x03, 0x02, 0x01};
    struct work_request request;

    put_header(wqe, 4, 0x1a, 3, 10);
    store_le64(wqe + 16, 0x1122334455);
    store_le32(wqe + 24, 0x301);
    memcpy(wqe + 32, reversed, sizeof reversed);
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK_EQ(request.flags, WORK_INLINE | WORK_FENCED | WORK_SOLICITED | WORK_WITH_IMMEDIATE);
    CHECK(request.op == WORK_WRITE && request.remote_address == 0x1122334455 && request.rkey == 0x301);
    CHECK_EQ(request.immediate, 0x01020304);
    CHECK_BYTES(request.inline_data, "abcdefghij", 10);
    put_header(wqe, 4, 0x10, 3, 17);
    CHECK_EQ(qed_decode_send(wqe, false, &request), REASON_BAD_WQE);
}

TEST(hostif_rings, the_addend_is_in_the_swap_field_and_stale_fields_are_ignored)
{
    uint8_t wqe[64] = {0};
    struct work_request request;

    put_header(wqe, 7, 0, 4, 0xdeadbeef);
    store_le64(wqe + 32, 11);
    store_le64(wqe + 40, 22);
    put_segment(wqe + 48, 8, 0x1000, 0x100);
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_FETCH_ADD && request.length == 8);
    CHECK(request.atomic.swap_or_add == 22 && request.atomic.compare == 0);
    wqe[12] = 6;
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_COMPARE_SWAP && request.atomic.swap_or_add == 22 && request.atomic.compare == 11);
}

TEST(hostif_rings, decodes_fast_registration_bind_and_invalidation)
{
    uint8_t wqe[48] = {[16] = 4, [17] = 0x1a, [19] = 1};
    struct work_request request;

    put_header(wqe, 9, 0, 2, 0);
    store_le64(wqe, 0xffff888000000123);
    store_le32(wqe + 8, 0x507);
    store_le32(wqe + 20, 0x2000);
    store_le64(wqe + 24, 0x9000);
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_FAST_REGISTER && request.region.key == 0x507);
    CHECK(request.region.address == 0xffff888000000123 && request.region.length == 0x100002000);
    CHECK(request.region.pages.address == 0x9000 && request.region.pages.page_shift == 16);
    CHECK_EQ(request.region.access, ACCESS_REMOTE_WRITE | ACCESS_LOCAL_READ | ACCESS_LOCAL_WRITE);
    wqe[12] = 10, wqe[14] = 3, wqe[16] = 1;
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_BIND && request.rkey == 0x9000 && request.region.zero_based);
    wqe[12] = 8, wqe[14] = 1;
    REQUIRE_EQ(qed_decode_send(wqe, false, &request), REASON_NONE);
    CHECK(request.op == WORK_INVALIDATE && request.immediate == 0x507);
}

TEST(hostif_rings, a_datagram_carries_its_address_and_a_purged_request_may_be_malformed)
{
    uint8_t wqe[112] = {[16] = 0x12, [20] = 0x34, [24] = 3, [32] = 1, [46] = 0xbb, [56] = 0xfe, [87] = 9, [95] = 64};
    struct work_request request;
    const struct pkt_route *route = &request.datagram.route;

    put_header(wqe, 0x20, 0, 7, 5);
    put_segment(wqe + 96, 5, 0x1000, 0x100);
    REQUIRE_EQ(qed_decode_send(wqe, true, &request), REASON_NONE);
    CHECK(request.datagram.dest_qp == 0x12 && request.datagram.qkey == 0x34);
    CHECK(request.datagram.inter_packet_delay == 3 && request.segments[0].length == 5);
    CHECK(route->encap == ENCAP_ROCE_V2_IPV6 && route->dst_mac[0] == 0xbb && route->hop_limit == 64);
    CHECK(route->src_gid[0] == 0xfe && route->dst_gid[15] == 9 && route->udp_src_port >= 0xc000);
    CHECK_EQ(qed_decode_send(wqe, false, &request), REASON_BAD_WQE);
    put_header(wqe, 0xff, 0x80, 7, 6);
    REQUIRE_EQ(qed_decode_send(wqe, true, &request), REASON_NONE);
    CHECK(request.flags == WORK_PURGED && request.length == 0);
}

TEST(hostif_rings, receive_keys_are_split_around_the_count_and_srq_keys_are_not)
{
    uint8_t elements[32] = {[0] = 0x77, [8] = 1, [24] = 200};
    const uint8_t producers[8] = {9, 0, 0, 0, 4, 0, 0, 0};
    struct receive_request request;

    store_le32(elements + 12, 2U << 26 | 0x1ffff00);
    store_le32(elements + 28, 5U << 29 | 0x100);
    CHECK_EQ(qed_receive_elements(elements), 2);
    qed_decode_receive(elements, &request);
    CHECK(request.segment_count == 2 && request.segments[0].address == 0x77 && request.segments[1].length == 200);
    CHECK(request.segments[0].key == 0x1ffff00 && request.segments[1].key == (5U << 26 | 0x100));
    CHECK_EQ(qed_srq_elements(elements), 2);
    qed_decode_srq(elements, &request);
    CHECK(request.wr_id == 0x77 && request.segment_count == 1 && request.segments[0].key == (5U << 29 | 0x100));
    CHECK_EQ(qed_decode_srq_producers(producers), 4);
}

TEST(hostif_rings, encodes_both_kinds_of_cqe)
{
    const uint8_t failed_send[32] = {0x02, 0x01, [8] = 0xaa, [30] = 0x01, [31] = 10};
    const uint8_t received[32] = {0x77, [8] = 0xaa, [16] = 4, 3, 2, 1, [20] = 60, [24] = 9, [28] = 2, 1, 0x74, 0};
    struct completion completion = {.status = STATUS_RETRIES_EXCEEDED, .count = 0x102, .qp_handle = 0xaa};
    uint8_t cqe[32];

    qed_encode_cqe(&completion, true, cqe);
    CHECK_BYTES(cqe, failed_send, 32);
    completion =
        (struct completion){COMPLETES_SRQ,          STATUS_SUCCESS,     0x102,           0xaa, 0x77, 60, 0x01020304, 9,
                            .with_immediate = true, .from_write = true, .with_grh = true};
    qed_encode_cqe(&completion, false, cqe);
    CHECK_BYTES(cqe, received, 32);
    completion.status = STATUS_FLUSHED;
    qed_encode_cqe(&completion, false, cqe);
    CHECK_EQ(cqe[31], 7);
}

/* Each request gets a block of exactly its size, so that the sanitizer sees a read past its end. */
static uint8_t *cut(const uint8_t *bytes, unsigned elements)
{
    return memcpy(must_calloc(MAX(elements, 1), 16), bytes, MAX(elements, 1) * 16);
}

TEST(hostif_rings, random_bytes_give_only_consistent_requests)
{
    struct rng rng = rng_stream(1, 0);
    unsigned accepted = 0;

    for (unsigned round = 0; round < 30000; round++) {
        uint8_t bytes[QED_MAX_WQE_ELEMENTS * 16];
        struct work_request request;
        struct receive_request receive;

        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = rng_below(&rng, 1 + round % 40) ? 0 : (uint8_t)rng_next(&rng);
        bytes[12] = (uint8_t)(round & 1 ? 0x20 + rng_below(&rng, 3) : rng_below(&rng, 12));
        bytes[13] = (uint8_t)rng_next(&rng);
        bytes[14] = (uint8_t)rng_below(&rng, 27);

        uint8_t *send = cut(bytes, qed_send_elements(bytes));
        uint8_t *plain = cut(bytes, qed_receive_elements(bytes));
        uint8_t *shared = cut(bytes, qed_srq_elements(bytes));

        if (qed_send_elements(send) && qed_decode_send(send, round & 1, &request) == REASON_NONE) {
            uint64_t sum = 0;

            for (unsigned i = 0; i < request.segment_count; i++)
                sum += request.segments[i].length;
            CHECK(request.flags & WORK_INLINE ? request.length <= 256 : sum == request.length);
            accepted += !(request.flags & WORK_PURGED);
        }
        qed_decode_receive(plain, &receive);
        qed_decode_srq(shared, &receive);
        CHECK(receive.segment_count <= MAX_RECEIVE_SEGMENTS);
        free(send), free(plain), free(shared);
    }
    CHECK(accepted > 100);
}
