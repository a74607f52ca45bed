#include "fabric/damage.h"

#include "base/bytes.h"
#include "base/util.h"
#include "wire/crc.h"
#include "wire/layout.h"

#define BTH_FECN_OFFSET 4
#define BTH_FECN        0x80
#define BTH_PSN_OFFSET  9
#define BTH_PSN_LENGTH  3
#define ECN_CE          3

static struct frame *for_changing(struct frame *frame)
{
    if (frame->references > 1) {
        struct frame *copy = frame_copy(frame);

        frame_release(frame);
        return copy;
    }
    frame->as_built = false;
    return frame;
}

struct byte_range {
    uint32_t offset, length;
};

/* Damage here leaves a packet that still parses, so the receiver always finds it by the first CRC that it checks. */
static struct byte_range range_to_corrupt(const struct frame *frame, const struct pkt_parsed *parsed)
{
    if (!parsed)
        return (struct byte_range){0, frame->length};
    if (frame->hollow && frame->link == LINK_INFINIBAND)
        return (struct byte_range){frame->length - VCRC_LENGTH, VCRC_LENGTH};
    if (frame->hollow)
        return (struct byte_range){(uint32_t)parsed->payload_offset + parsed->desc.payload_length + parsed->pad,
                                   ICRC_LENGTH};
    if (parsed->desc.payload_length)
        return (struct byte_range){parsed->payload_offset, parsed->desc.payload_length};
    return (struct byte_range){parsed->bth_offset + BTH_PSN_OFFSET, BTH_PSN_LENGTH};
}

struct frame *damage_flip_bit(struct frame *frame, const struct pkt_parsed *parsed, struct rng *rng)
{
    const struct byte_range range = range_to_corrupt(frame, parsed);

    if (!range.length)
        return frame;

    const uint64_t bit = rng_below(rng, UINT64_C(8) * range.length);

    frame = for_changing(frame);
    frame->bytes[range.offset + bit / 8] ^= (uint8_t)BIT(bit % 8);
    return frame;
}

/* The ICRC covers neither mark. The VCRC is changed by the difference, so that one that was wrong stays wrong. */
static void set_fecn(struct frame *frame, const struct pkt_parsed *parsed)
{
    const bool has_vcrc = frame->link == LINK_INFINIBAND && !frame->hollow;
    const uint32_t covered = frame->length - VCRC_LENGTH;
    const uint16_t error = has_vcrc ? load_le16(frame->bytes + covered) ^ pkt_vcrc(frame->bytes, covered) : 0;

    frame->bytes[parsed->bth_offset + BTH_FECN_OFFSET] |= BTH_FECN;
    if (has_vcrc)
        store_le16(frame->bytes + covered, pkt_vcrc(frame->bytes, covered) ^ error);
}

struct frame *damage_mark_congestion(struct frame *frame, const struct pkt_parsed *parsed)
{
    frame = for_changing(frame);

    uint8_t *header = frame->bytes + parsed->network_offset;

    if (parsed->desc.route.encap == ENCAP_ROCE_V2_IPV4) {
        header[1] |= ECN_CE;
        store_be16(header + IPV4_CHECKSUM_OFFSET, 0);
        store_be16(header + IPV4_CHECKSUM_OFFSET, pkt_ipv4_checksum(header));
    } else if (parsed->desc.route.encap == ENCAP_ROCE_V2_IPV6) {
        header[1] |= ECN_CE << 4;
    } else {
        set_fecn(frame, parsed);
    }
    return frame;
}
