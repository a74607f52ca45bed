#include "support/packets.h"

#include <string.h>

#include "fabric/address.h"
#include "wire/builder.h"
#include "wire/opcode.h"

struct pkt_desc test_packet(uint32_t from_host, uint32_t to_host, uint16_t payload_length)
{
    struct pkt_desc packet = {
        .route = {.encap = ENCAP_ROCE_V2_IPV4, .hop_limit = 64, .udp_src_port = 49152},
        .opcode = IB_RC | IB_SEND_ONLY,
        .pkey = 0xffff,
        .dest_qp = 0x11,
        .payload_length = payload_length,
    };

    fabric_host_mac(from_host, packet.route.src_mac);
    fabric_host_mac(to_host, packet.route.dst_mac);
    fabric_host_gid(from_host, packet.route.src_gid);
    fabric_host_gid(to_host, packet.route.dst_gid);
    return packet;
}

struct frame *test_frame(struct frame_pool *pool, const struct pkt_desc *packet, uint8_t fill, bool hollow)
{
    struct frame *frame = frame_alloc(pool, packet->payload_length);

    memset(frame_payload_room(frame), fill, packet->payload_length);
    frame->hollow = hollow;
    pkt_build(packet, frame);
    return frame;
}
