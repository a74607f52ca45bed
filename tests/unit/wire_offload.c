/* Checksums, tags and segmentation, against published examples and a second, plain implementation of the sums. */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/rng.h"
#include "base/util.h"
#include "support/test.h"
#include "wire/offload.h"

static const uint8_t tcp_headers[54] = {
    2,    0,    0,    0,    0,    2,  2,    0,    0,    0,    0,   1, 0x08, 0x00, 0x45, 0,
    0,    0,    0xff, 0xff, 0x40, 0,  64,   6,    0,    0,    192, 0, 2,    1,    192,  0,
    2,    2,    0x12, 0x34, 0,    80, 0xff, 0xff, 0xff, 0x00, 0,   0, 0,    1,    0x50, 0x99 /* CWR, ACK, PSH, FIN */,
    0xff, 0xff, 0xde, 0xad};

static const uint8_t vxlan_headers[50] = {2,    0, 0,    0,    0, 4,  2,  0, 0,    0,  0, 3, 0x08, 0x00, 0x45, 0, 0,
                                          0,    0, 7,    0,    0, 64, 17, 0, 0,    10, 0, 0, 1,    10,   0,    0, 2,
                                          0xc0, 0, 0x12, 0xb5, 0, 0,  0,  0, 0x08, 0,  0, 0, 0,    0,    42,   0};

/* A sum in one's complement is a remainder of 65535, and that of a right checksum is 0. */
static uint32_t remainder_of(const uint8_t *bytes, uint32_t length, uint32_t sum)
{
    for (uint32_t i = 0; i < length; i++)
        sum += (uint32_t)bytes[i] << (i % 2 ? 0 : 8);
    return sum % 65535;
}

static void check_ipv4_packet(const uint8_t *ip, uint32_t length)
{
    CHECK_EQ(load_be16(ip + 2), length);
    CHECK_EQ(remainder_of(ip, 20, 0), 0);
    CHECK_EQ(remainder_of(ip + 12, length - 12, ip[9] + length - 20), 0);
}

TEST(offload, the_checksum_is_that_of_rfc_1071s_example)
{
    static const uint8_t bytes[] = {0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7};

    CHECK_EQ(inet_checksum(bytes, sizeof bytes), 0xffff - 0xddf2);
}

static void segment(bool tunnel)
{
    const struct offloads offloads = {.mss = 1000,
                                      .segment = true,
                                      .ip_checksum = true,
                                      .transport_checksum = true,
                                      .tunnel = tunnel,
                                      .outer_ip_checksum = tunnel,
                                      .outer_transport_checksum = tunnel};
    const uint32_t outer = tunnel ? sizeof vxlan_headers : 0, headers = outer + (uint32_t)sizeof tcp_headers;
    uint8_t whole[2700], frame[1200];
    const uint8_t *ip = frame + outer + 14, *tcp = ip + 20;
    struct offload_job job;

    for (uint32_t i = 0; i < sizeof whole; i++)
        whole[i] = (uint8_t)(i * 7);
    memcpy(whole, vxlan_headers, outer);
    memcpy(whole + outer, tcp_headers, sizeof tcp_headers);
    REQUIRE(offload_begin(&job, &offloads, whole, headers + 2501));
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t payload = i < 2 ? 1000 : 501;

        REQUIRE_EQ(offload_next_length(&job), headers + payload);
        offload_write_next(&job, frame);
        check_ipv4_packet(ip, 40 + payload);
        CHECK_EQ(load_be16(ip + 4), (0xffff + i) % 0x10000);
        CHECK_EQ(load_be32(tcp + 4), (uint32_t)(0xffffff00U + 1000 * i));
        CHECK_EQ(tcp[13], ((const uint8_t[]){0x90, 0x10, 0x19})[i]);
        CHECK_BYTES(tcp + 20, whole + headers + (size_t)1000 * i, payload);
        if (tunnel) {
            check_ipv4_packet(frame + 14, headers + payload - 14);
            CHECK(load_be16(frame + 18) == 7 + i && load_be16(frame + 38) == headers + payload - 34);
        }
    }
    CHECK_EQ(offload_next_length(&job), 0);
}

TEST(offload, segments_have_their_own_lengths_numbers_flags_and_checksums)
{
    segment(false);
}

TEST(offload, so_do_both_layers_of_a_tunnel)
{
    segment(true);
}

TEST(offload, udp_over_ipv6_gets_a_tag_and_never_a_checksum_of_zero)
{
    /* Both addresses are 0, so the sum is the protocol, the length twice and the payload. */
    uint8_t whole[64] = {[12] = 0x86, 0xdd, 0x60, [19] = 10, 17, [59] = 10}, frame[68];
    const struct offloads offloads = {.transport_checksum = true, .insert_vlan = true, .vlan_tci = 0x6005};
    struct offload_job job;

    for (uint16_t short_by = 0; short_by < 2; short_by++) {
        store_be16(whole + 62, (uint16_t)(0xffff - 17 - 2 * 10 - short_by));
        REQUIRE(offload_begin(&job, &offloads, whole, sizeof whole));
        REQUIRE_EQ(offload_next_length(&job), sizeof frame);
        offload_write_next(&job, frame);
        CHECK(load_be32(frame + 12) == 0x81006005 && load_be16(frame + 16) == 0x86dd);
        CHECK_EQ(load_be16(frame + 64), short_by ? 1 : 0xffff);
    }
}

TEST(offload, any_bytes_give_frames_that_add_up)
{
    struct rng rng = rng_stream(1, 0);
    unsigned segmented = 0;

    for (unsigned round = 0; round < 20000; round++) {
        const uint32_t length = 14 + (uint32_t)rng_below(&rng, 150), bits = (uint32_t)rng_next(&rng);
        const struct offloads offloads = {
            0, (uint16_t)(bits >> 8 & 31), bits & 1, bits & 2, true, true, bits & 4, true, true};
        uint8_t model[164] = {0}, *whole = must_calloc(length, 1);
        struct offload_job job;

        memcpy(model, vxlan_headers, sizeof vxlan_headers);
        memcpy(model + (offloads.tunnel ? sizeof vxlan_headers : 0), tcp_headers, sizeof tcp_headers);
        for (unsigned i = 0; i < 6; i++)
            model[rng_below(&rng, 104)] = (uint8_t)rng_next(&rng);
        memcpy(whole, model, length);

        const bool begun = offload_begin(&job, &offloads, whole, length);
        uint32_t carried = job.header_length;

        for (uint32_t next; (next = offload_next_length(&job));) {
            uint8_t *frame = must_calloc(next, 1);

            offload_write_next(&job, frame);
            carried += next - job.header_length - (offloads.insert_vlan ? 4 : 0);
            free(frame);
        }
        REQUIRE_EQ(carried, begun ? length : 0);
        segmented += job.segments > 1;
        free(whole);
    }
    CHECK(segmented > 1000);
}
