#include "capture/unwrap.h"

#include <pcap/dlt.h>

#include "base/bytes.h"
#include "base/util.h"
#include "wire/layout.h"

#define MAX_TUNNELS     4
#define LINKTYPE_RAW    101 /* DLT_RAW, as files have it */
#define PACKET_OUTGOING 4   /* in a Linux cooked header */

enum {
    ETHERTYPE_OF_BRIDGING = 0x6558,
    ETHERTYPE_OF_ERSPAN = 0x88be, /* types I and II */
    ETHERTYPE_OF_ERSPAN_III = 0x22eb,
    ETHERTYPE_OF_SERVICE_VLAN = 0x88a8,
    ETHERTYPE_OF_OLD_QINQ = 0x9100,
    NEXT_HEADER_HOP_BY_HOP = 0,
    NEXT_HEADER_ROUTING = 43,
    NEXT_HEADER_GRE = 47,
    NEXT_HEADER_DESTINATION = 60,
    IPV4_MORE_FRAGMENTS = 0x2000,
    IPV4_FRAGMENT_OFFSET = 0x1fff,
    GRE_CHECKSUM = 0x8000,
    GRE_KEY = 0x2000,
    GRE_SEQUENCE = 0x1000,
    GRE_ROUTING_OR_VERSION = 0x4007,
    VXLAN_PORT = 4789,
    VXLAN_LINUX_PORT = 8472,
    VXLAN_LENGTH = 8,
    VXLAN_HAS_ID = 0x08,
    ERF_LENGTH = 16,
    ERF_MORE_HEADERS = 0x80,
};

enum erf_type {
    ERF_ETHERNET = 2,
    ERF_COLOR_ETHERNET = 11,
    ERF_DSM_COLOR_ETHERNET = 16,
    ERF_COLOR_HASH_ETHERNET = 20,
    ERF_INFINIBAND = 21,
    ERF_IPV4 = 22,
    ERF_IPV6 = 23,
};

const char *wrapping_name(enum wrapping wrapping)
{
    static const char *const names[WRAPPING_COUNT] = {"ERSPAN", "GRE", "VXLAN"};

    return names[wrapping];
}

const char *link_type_name(int link_type)
{
    switch (link_type) {
    case DLT_EN10MB:
        return "Ethernet";
    case DLT_LINUX_SLL:
    case DLT_LINUX_SLL2:
        return "Linux cooked";
    case DLT_NULL:
    case DLT_LOOP:
        return "BSD loopback";
    case DLT_RAW:
    case LINKTYPE_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
        return "raw IP";
    case DLT_ERF:
        return "ERF";
    case DLT_INFINIBAND:
        return "InfiniBand";
    default:
        return NULL;
    }
}

/* ---- Narrowing a frame. Its wire length is never less than its length. ---- */

static bool skip(struct judge_frame *frame, uint32_t length)
{
    if (length > frame->length)
        return false;
    frame->bytes += length;
    frame->length -= length;
    frame->wire_length -= length;
    return true;
}

static void set_wire_length(struct judge_frame *frame, uint32_t length)
{
    frame->wire_length = length;
    frame->length = MIN(frame->length, length);
}

static void refine_tap(struct judge_frame *frame, uint32_t part)
{
    frame->tap = frame->tap * 65599 + part;
}

/* Steps over the VLAN tags that `type` announces. False unless an IP header or a GRH follows. */
static bool enter_network(struct judge_frame *frame, unsigned type)
{
    while ((type == ETHERTYPE_OF_VLAN || type == ETHERTYPE_OF_SERVICE_VLAN || type == ETHERTYPE_OF_OLD_QINQ) &&
           skip(frame, VLAN_LENGTH))
        type = load_be16(frame->bytes - 2);
    frame->link = JUDGE_IP;
    return type == ETHERTYPE_OF_IPV4 || type == ETHERTYPE_OF_IPV6 || type == ETHERTYPE_OF_ROCE_V1;
}

/* ---- Link headers ---- */

static bool enter_cooked(struct judge_frame *frame)
{
    const uint8_t *header = frame->bytes;

    if (!skip(frame, 16))
        return false;
    refine_tap(frame, load_be16(header) == PACKET_OUTGOING);
    return enter_network(frame, load_be16(header + 14));
}

static bool enter_cooked_v2(struct judge_frame *frame)
{
    const uint8_t *header = frame->bytes;

    if (!skip(frame, 20))
        return false;
    refine_tap(frame, load_be32(header + 4) << 1 | (header[10] == PACKET_OUTGOING));
    return enter_network(frame, load_be16(header));
}

/* Its record length may exceed what is stored, and records are padded: only the wire length can be trusted. */
static bool enter_erf(struct judge_frame *frame, struct unwrapped *unwrapped)
{
    const uint8_t *header = frame->bytes;

    if (!skip(frame, ERF_LENGTH))
        return false;
    for (bool more = header[8] & ERF_MORE_HEADERS; more; more = frame->bytes[-8] & ERF_MORE_HEADERS) {
        if (!skip(frame, 8))
            return false;
    }

    const unsigned type = header[8] & (ERF_MORE_HEADERS - 1U);
    const bool coloured =
        type == ERF_COLOR_ETHERNET || type == ERF_DSM_COLOR_ETHERNET || type == ERF_COLOR_HASH_ETHERNET;

    if (type == ERF_INFINIBAND)
        frame->link = JUDGE_INFINIBAND;
    else if (type == ERF_IPV4 || type == ERF_IPV6)
        frame->link = JUDGE_IP;
    else if (!(type == ERF_ETHERNET || coloured) || !skip(frame, 2))
        return false;
    unwrapped->lost_before = coloured ? 0 : load_be16(header + 12);
    refine_tap(frame, header[9] & 3);
    set_wire_length(frame, load_be16(header + 14));
    return true;
}

static bool enter_link(int link_type, struct judge_frame *frame, struct unwrapped *unwrapped)
{
    frame->link = JUDGE_ETHERNET;
    switch (link_type) {
    case DLT_EN10MB:
        return true;
    case DLT_LINUX_SLL:
        return enter_cooked(frame);
    case DLT_LINUX_SLL2:
        return enter_cooked_v2(frame);
    case DLT_ERF:
        return enter_erf(frame, unwrapped);
    case DLT_INFINIBAND:
        frame->link = JUDGE_INFINIBAND;
        return true;
    default:
        frame->link = JUDGE_IP;
        return link_type == DLT_NULL || link_type == DLT_LOOP ? skip(frame, 4) : link_type_name(link_type) != NULL;
    }
}

/* ---- Tunnels ---- */

/* Goes to the IP header or GRH, and gives the length that it states for the packet; 0 if there is none. */
static uint32_t find_packet(struct judge_frame *frame)
{
    if (frame->link == JUDGE_INFINIBAND)
        return 0;
    if (frame->link == JUDGE_ETHERNET &&
        !(skip(frame, ETHERNET_LENGTH) && enter_network(frame, load_be16(frame->bytes - 2))))
        return 0;
    if (frame->length < IPV4_LENGTH)
        return 0;
    if (frame->bytes[0] >> 4 == 4)
        return load_be16(frame->bytes + 2);
    return frame->bytes[0] >> 4 == 6 ? (uint32_t)GRH_LENGTH + load_be16(frame->bytes + 4) : 0;
}

/* Gives the protocol of what follows, or a negative number. */
static int enter_ip(struct judge_frame *frame, bool *fragment)
{
    const uint32_t length = find_packet(frame);
    const uint8_t *header = frame->bytes;

    if (!length)
        return -1;
    set_wire_length(frame, length);
    if (header[0] >> 4 == 4) {
        const uint32_t header_length = 4 * (header[0] & 0xfU);

        *fragment = load_be16(header + 6) & IPV4_MORE_FRAGMENTS;
        if (header_length < IPV4_LENGTH || load_be16(header + 6) & IPV4_FRAGMENT_OFFSET)
            return -1;
        return skip(frame, header_length) ? header[9] : -1;
    }

    int next = skip(frame, GRH_LENGTH) ? header[6] : -1;

    while (next == NEXT_HEADER_HOP_BY_HOP || next == NEXT_HEADER_ROUTING || next == NEXT_HEADER_DESTINATION) {
        header = frame->bytes;
        next = frame->length >= 2 && skip(frame, 8 * (header[1] + 1U)) ? header[0] : -1;
    }
    return next;
}

static bool enter_erspan(struct judge_frame *frame, bool type_iii)
{
    const uint8_t *header = frame->bytes;

    if (!skip(frame, type_iii ? 12 : 8))
        return false;
    refine_tap(frame, load_be16(header + 2) & 0x3ff); /* the session */
    if (!type_iii)
        return true;

    const unsigned flags = load_be16(header + 10), frame_type = flags >> 10 & 0x1f;
    const bool egress = flags & 8, has_subheader = flags & 1;

    refine_tap(frame, egress);
    if (frame_type == 2)
        frame->link = JUDGE_IP;
    return !has_subheader || skip(frame, 8);
}

/* Each of the next three gives WRAPPING_COUNT if the frame is no such tunnel's. */
static enum wrapping enter_gre(struct judge_frame *frame)
{
    if (!skip(frame, 4))
        return WRAPPING_COUNT;

    const unsigned flags = load_be16(frame->bytes - 4), type = load_be16(frame->bytes - 2);
    const uint32_t words = (uint32_t)__builtin_popcount(flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE));

    if (flags & GRE_ROUTING_OR_VERSION || !skip(frame, 4 * words))
        return WRAPPING_COUNT;
    frame->link = JUDGE_ETHERNET;
    if (type == ETHERTYPE_OF_ERSPAN && !(flags & GRE_SEQUENCE))
        return WRAPPING_ERSPAN; /* type I has no header */
    if (type == ETHERTYPE_OF_ERSPAN || type == ETHERTYPE_OF_ERSPAN_III)
        return enter_erspan(frame, type == ETHERTYPE_OF_ERSPAN_III) ? WRAPPING_ERSPAN : WRAPPING_COUNT;
    return type == ETHERTYPE_OF_BRIDGING || enter_network(frame, type) ? WRAPPING_GRE : WRAPPING_COUNT;
}

static enum wrapping enter_vxlan(struct judge_frame *frame)
{
    const uint8_t *udp = frame->bytes;

    if (!skip(frame, UDP_LENGTH + VXLAN_LENGTH))
        return WRAPPING_COUNT;

    const unsigned port = load_be16(udp + 2);

    frame->link = JUDGE_ETHERNET;
    return (port == VXLAN_PORT || port == VXLAN_LINUX_PORT) && udp[UDP_LENGTH] & VXLAN_HAS_ID ? WRAPPING_VXLAN
                                                                                              : WRAPPING_COUNT;
}

static enum wrapping enter_tunnel(struct judge_frame *frame)
{
    bool fragment = false;
    const int protocol = enter_ip(frame, &fragment);

    if (protocol != NEXT_HEADER_GRE && protocol != NEXT_HEADER_UDP)
        return WRAPPING_COUNT;

    const enum wrapping wrapping = protocol == NEXT_HEADER_GRE ? enter_gre(frame) : enter_vxlan(frame);

    /* Mirrors shorten frames, often without saying so. That, or a first fragment, is as good as a snap length. */
    if (wrapping != WRAPPING_COUNT && (fragment || protocol == NEXT_HEADER_GRE)) {
        struct judge_frame packet = *frame;
        const uint32_t length = find_packet(&packet);

        if (length > packet.wire_length)
            frame->wire_length += length - packet.wire_length;
    }
    return wrapping;
}

struct unwrapped unwrap(int link_type, struct judge_frame *frame)
{
    struct unwrapped unwrapped = {0};

    frame->wire_length = MAX(frame->wire_length, frame->length);
    if (!enter_link(link_type, frame, &unwrapped))
        set_wire_length(frame, 0);
    for (int depth = 0; depth < MAX_TUNNELS; depth++) {
        struct judge_frame inner = *frame;
        const enum wrapping wrapping = enter_tunnel(&inner);

        if (wrapping == WRAPPING_COUNT)
            break;
        unwrapped.wrappings |= WRAPPING_BIT(wrapping);
        *frame = inner;
    }
    return unwrapped;
}
