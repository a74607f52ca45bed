#include "live/station.h"

#include "base/bytes.h"
#include "wire/crc.h"
#include "wire/inet.h"
#include "wire/multicast.h"

enum {
    IP_BYTES = 16,
    IPV4_BYTES = 4,
    HOP_LIMIT = 64,
    NEXT_HEADER_ICMP = 1,
    NEXT_HEADER_ICMPV6 = 58,
};

/* RFC 826 */
enum {
    ETHERTYPE_OF_ARP = 0x0806,
    ARP_OPERATION = 6,
    ARP_SENDER_MAC = 8,
    ARP_SENDER_IP = 14,
    ARP_TARGET_MAC = 18,
    ARP_TARGET_IP = 24,
    ARP_LENGTH = 28,
    ARP_REQUEST = 1,
    ARP_REPLY = 2,
};

static const uint8_t arp_of_ipv4[ARP_OPERATION] = {0, 1, 8, 0, MAC_LENGTH, IPV4_BYTES};

/* RFCs 792, 4443 and 4861 */
enum {
    ICMP_CHECKSUM = 2,
    ICMP_LENGTH = 8,
    ICMP_ECHO_REPLY = 0,
    ICMP_ECHO = 8,
    ICMPV6_ECHO = 128,
    ICMPV6_ECHO_REPLY = 129,
    ND_SOLICITATION = 135,
    ND_ADVERTISEMENT = 136,
    ND_FLAGS = 4,
    ND_TARGET = 8,
    ND_OPTION = 24,
    ND_LENGTH = 32,
    ND_SOLICITED = 0x40,
    ND_OVERRIDE = 0x20,
    ND_SOURCE_MAC = 1,
    ND_TARGET_MAC = 2,
    ND_HOP_LIMIT = 255,
};

/* RFC 9293 */
enum {
    TCP_SEQUENCE = 4,
    TCP_ACKNOWLEDGED = 8,
    TCP_OFFSET = 12,
    TCP_FLAGS = 13,
    TCP_CHECKSUM = 16,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_ACK = 0x10,
};

/* A frame's headers, as read or to be written. ARP has its sender's and its target's IP address here. */
struct message {
    uint8_t src_mac[MAC_LENGTH], dst_mac[MAC_LENGTH];
    bool tagged;
    uint16_t tci, ethertype;
    uint8_t src_ip[IP_BYTES], dst_ip[IP_BYTES];
    uint8_t protocol, hop_limit;
    bool intact; /* by the checksum of the body */
    const uint8_t *body;
    uint32_t length;
};

static const uint8_t no_address[IP_BYTES];

static void map_ipv4(uint8_t *ip, const uint8_t *ipv4)
{
    store_be16(ip + IPV4_IN_GID - 2, UINT16_MAX);
    memcpy(ip + IPV4_IN_GID, ipv4, IPV4_BYTES);
}

/* Of an IP packet's body: 0 if it already holds the right one. */
static uint16_t checksum_of(const uint8_t *frame, const struct inet_headers *ip)
{
    return ip->protocol == NEXT_HEADER_ICMP ? inet_checksum(frame + ip->transport, ip->end - ip->transport)
                                            : inet_transport_checksum(frame, ip);
}

/* ---- Reading ---- */

static bool read_arp(struct message *message)
{
    if (message->length < ARP_LENGTH || memcmp(message->body, arp_of_ipv4, sizeof arp_of_ipv4) != 0)
        return false;
    memcpy(message->src_mac, message->body + ARP_SENDER_MAC, MAC_LENGTH);
    map_ipv4(message->src_ip, message->body + ARP_SENDER_IP);
    map_ipv4(message->dst_ip, message->body + ARP_TARGET_IP);
    return true;
}

static bool read_ip(const struct frame *frame, struct message *message)
{
    const struct inet_headers ip = inet_find_headers(frame->bytes, frame->length);

    if (!ip.version || !ip.whole || ip.fragment || frame->bytes + ip.network != message->body)
        return false;

    const uint8_t *addresses = inet_addresses(frame->bytes, &ip);

    message->protocol = ip.protocol;
    message->hop_limit = ip.hop_limit;
    message->body = frame->bytes + ip.transport;
    message->length = ip.end - ip.transport;
    message->intact = !checksum_of(frame->bytes, &ip);
    if (ip.version == 4) {
        map_ipv4(message->src_ip, addresses);
        map_ipv4(message->dst_ip, addresses + IPV4_BYTES);
        return !inet_checksum(frame->bytes + ip.network, ip.transport - ip.network);
    }
    memcpy(message->src_ip, addresses, IP_BYTES);
    memcpy(message->dst_ip, addresses + IP_BYTES, IP_BYTES);
    return !gid_is_ipv4(message->src_ip) && !gid_is_ipv4(message->dst_ip);
}

static bool read_message(const struct frame *frame, struct message *message)
{
    *message = (struct message){0};
    if (frame->length < ETHERNET_LENGTH + VLAN_LENGTH)
        return false;
    memcpy(message->dst_mac, frame->bytes, MAC_LENGTH);
    memcpy(message->src_mac, frame->bytes + MAC_LENGTH, MAC_LENGTH);
    message->tagged = load_be16(frame->bytes + ETHERTYPE_OFFSET) == ETHERTYPE_OF_VLAN;
    message->tci = message->tagged ? load_be16(frame->bytes + ETHERNET_LENGTH) : 0;
    message->body = frame->bytes + ETHERNET_LENGTH + (message->tagged ? VLAN_LENGTH : 0);
    message->length = frame->length - (uint32_t)(message->body - frame->bytes);
    message->ethertype = load_be16(message->body - 2);
    return message->ethertype == ETHERTYPE_OF_ARP ? read_arp(message) : read_ip(frame, message);
}

static bool is_unspecified(const uint8_t *ip)
{
    return gid_is_ipv4(ip) ? !load_be32(ip + IPV4_IN_GID) : !memcmp(ip, no_address, IP_BYTES);
}

static bool is_from_a_group(const struct message *message)
{
    return mac_is_multicast(message->src_mac) || gid_is_multicast(message->src_ip);
}

bool station_sender(const struct frame *frame, struct neighbour *sender)
{
    struct message message;

    if (!read_message(frame, &message) || is_unspecified(message.src_ip) || is_from_a_group(&message))
        return false;
    memcpy(sender->ip, message.src_ip, IP_BYTES);
    memcpy(sender->mac, message.src_mac, MAC_LENGTH);
    return true;
}

/* ---- Writing ---- */

/* Returns where the Ethernet header ends. */
static uint8_t *write_ethernet(const struct message *message, uint8_t *out)
{
    memcpy(out, message->dst_mac, MAC_LENGTH);
    memcpy(out + MAC_LENGTH, message->src_mac, MAC_LENGTH);
    out += ETHERTYPE_OFFSET;
    if (message->tagged) {
        store_be16(out, ETHERTYPE_OF_VLAN);
        store_be16(out + 2, message->tci);
        out += VLAN_LENGTH;
    }
    store_be16(out, message->ethertype);
    return out + 2;
}

static uint32_t write_arp(const struct message *message, uint16_t operation, uint8_t *out)
{
    uint8_t *arp = write_ethernet(message, out);

    memcpy(arp, arp_of_ipv4, sizeof arp_of_ipv4);
    store_be16(arp + ARP_OPERATION, operation);
    memcpy(arp + ARP_SENDER_MAC, message->src_mac, MAC_LENGTH);
    memcpy(arp + ARP_SENDER_IP, message->src_ip + IPV4_IN_GID, IPV4_BYTES);
    memcpy(arp + ARP_TARGET_MAC, operation == ARP_REPLY ? message->dst_mac : no_address, MAC_LENGTH);
    memcpy(arp + ARP_TARGET_IP, message->dst_ip + IPV4_IN_GID, IPV4_BYTES);
    return (uint32_t)(arp - out) + ARP_LENGTH;
}

static uint8_t *write_ipv4(const struct message *message, uint8_t *header)
{
    memset(header, 0, IPV4_LENGTH);
    header[0] = IPV4_VERSION_AND_LENGTH;
    store_be16(header + 2, (uint16_t)(IPV4_LENGTH + message->length));
    store_be16(header + 6, IPV4_DONT_FRAGMENT);
    header[8] = message->hop_limit;
    header[9] = message->protocol;
    memcpy(header + 12, message->src_ip + IPV4_IN_GID, IPV4_BYTES);
    memcpy(header + 16, message->dst_ip + IPV4_IN_GID, IPV4_BYTES);
    store_be16(header + IPV4_CHECKSUM_OFFSET, pkt_ipv4_checksum(header));
    return header + IPV4_LENGTH;
}

static uint8_t *write_ipv6(const struct message *message, uint8_t *header)
{
    store_be32(header, UINT32_C(6) << 28);
    store_be16(header + 4, (uint16_t)message->length);
    header[6] = message->protocol;
    header[7] = message->hop_limit;
    memcpy(header + 8, message->src_ip, IP_BYTES);
    memcpy(header + 24, message->dst_ip, IP_BYTES);
    return header + GRH_LENGTH;
}

/* Writes the headers for a body of `length` bytes, and returns the room for it. */
static uint8_t *begin_packet(struct message *message, uint32_t length, uint8_t *out)
{
    uint8_t *header = write_ethernet(message, out), *body;

    message->length = length;
    body = message->ethertype == ETHERTYPE_OF_IPV4 ? write_ipv4(message, header) : write_ipv6(message, header);
    message->body = memset(body, 0, length);
    return body;
}

static uint32_t finish_packet(const struct message *message, uint8_t *checksum, const uint8_t *out)
{
    const uint32_t length = (uint32_t)(message->body - out) + message->length;
    const struct inet_headers ip = inet_find_headers(out, length);

    store_be16(checksum, checksum_of(out, &ip));
    return length;
}

static uint32_t write_discovery(struct message *message, uint8_t type, uint8_t flags, const uint8_t *target,
                                uint8_t *out)
{
    message->hop_limit = ND_HOP_LIMIT;

    uint8_t *body = begin_packet(message, ND_LENGTH, out);

    body[0] = type;
    body[ND_FLAGS] = flags;
    memcpy(body + ND_TARGET, target, IP_BYTES);
    body[ND_OPTION] = type == ND_SOLICITATION ? ND_SOURCE_MAC : ND_TARGET_MAC;
    body[ND_OPTION + 1] = 1;
    memcpy(body + ND_OPTION + 2, message->src_mac, MAC_LENGTH);
    return finish_packet(message, body + ICMP_CHECKSUM, out);
}

static void address_to_group(struct message *message, const uint8_t *group)
{
    memcpy(message->dst_ip, group, IP_BYTES);
    multicast_mac(group, message->dst_mac);
}

uint32_t station_ask(struct endpoint station, const uint8_t ip[16], uint16_t vlan, uint8_t *out)
{
    struct message ask = {.tagged = vlan != 0, .tci = vlan, .protocol = NEXT_HEADER_ICMPV6};

    endpoint_mac(station, ask.src_mac);
    endpoint_gid(station, gid_is_ipv4(ip) ? GID_IPV4 : GID_IPV6, ask.src_ip);
    if (gid_is_ipv4(ip)) {
        ask.ethertype = ETHERTYPE_OF_ARP;
        memset(ask.dst_mac, UINT8_MAX, MAC_LENGTH);
        memcpy(ask.dst_ip, ip, IP_BYTES);
        return write_arp(&ask, ARP_REQUEST, out);
    }
    ask.ethertype = ETHERTYPE_OF_IPV6;
    address_to_group(&ask, (const uint8_t[IP_BYTES]){0xff, 0x02, [11] = 0x01, 0xff, ip[13], ip[14], ip[15]});
    return write_discovery(&ask, ND_SOLICITATION, 0, ip, out);
}

/* ---- Answering ---- */

static bool has_address(struct endpoint station, const uint8_t *ip)
{
    struct endpoint owner;

    return endpoint_of_gid(ip, &owner) && owner.host == station.host && owner.port == station.port;
}

static uint32_t advertise(struct endpoint station, const struct message *asked, struct message *answer, uint8_t *out)
{
    const uint8_t *target = asked->body + ND_TARGET;
    /* The asker is about to take the address for itself. */
    const bool is_probe = is_unspecified(asked->src_ip);

    if (asked->length < ND_OPTION || asked->hop_limit != ND_HOP_LIMIT || gid_is_ipv4(target) ||
        !has_address(station, target))
        return 0;
    memcpy(answer->src_ip, target, IP_BYTES);
    if (is_probe)
        address_to_group(answer, (const uint8_t[IP_BYTES]){0xff, 0x02, [15] = 0x01});
    return write_discovery(answer, ND_ADVERTISEMENT, is_probe ? ND_OVERRIDE : ND_OVERRIDE | ND_SOLICITED, target, out);
}

static uint32_t echo(const struct message *asked, struct message *answer, uint8_t type, uint8_t *out)
{
    uint8_t *body = begin_packet(answer, asked->length, out);

    body[0] = type;
    memcpy(body + ICMP_CHECKSUM + 2, asked->body + ICMP_CHECKSUM + 2, asked->length - ICMP_CHECKSUM - 2);
    return finish_packet(answer, body + ICMP_CHECKSUM, out);
}

/* So that a tool which first meets its peer over TCP fails at once, and not after minutes of silence. */
static uint32_t refuse(const struct message *asked, struct message *answer, uint8_t *out)
{
    if (asked->length < TCP_LENGTH || (asked->body[TCP_FLAGS] & (TCP_SYN | TCP_RST | TCP_ACK)) != TCP_SYN)
        return 0;

    uint8_t *body = begin_packet(answer, TCP_LENGTH, out);

    memcpy(body, asked->body + 2, 2);
    memcpy(body + 2, asked->body, 2);
    store_be32(body + TCP_ACKNOWLEDGED, load_be32(asked->body + TCP_SEQUENCE) + 1);
    body[TCP_OFFSET] = TCP_LENGTH / 4 << 4;
    body[TCP_FLAGS] = TCP_RST | TCP_ACK;
    return finish_packet(answer, body + TCP_CHECKSUM, out);
}

static uint32_t answer_ip(struct endpoint station, const struct message *asked, struct message *answer, uint8_t *out)
{
    const bool ipv4 = asked->ethertype == ETHERTYPE_OF_IPV4;
    const bool icmp = asked->protocol == (ipv4 ? NEXT_HEADER_ICMP : NEXT_HEADER_ICMPV6);

    if (asked->length < ICMP_LENGTH || !asked->intact)
        return 0;
    if (icmp && !ipv4 && asked->body[0] == ND_SOLICITATION)
        return advertise(station, asked, answer, out);
    if (!has_address(station, asked->dst_ip) || is_unspecified(asked->src_ip))
        return 0;
    if (icmp && asked->body[0] == (ipv4 ? ICMP_ECHO : ICMPV6_ECHO))
        return echo(asked, answer, ipv4 ? ICMP_ECHO_REPLY : ICMPV6_ECHO_REPLY, out);
    return asked->protocol == NEXT_HEADER_TCP ? refuse(asked, answer, out) : 0;
}

uint32_t station_answer(struct endpoint station, const struct frame *frame, uint8_t *out)
{
    struct message asked;

    if (!read_message(frame, &asked) || is_from_a_group(&asked))
        return 0;

    struct message answer = asked;

    endpoint_mac(station, answer.src_mac);
    memcpy(answer.dst_mac, asked.src_mac, MAC_LENGTH);
    memcpy(answer.src_ip, asked.dst_ip, IP_BYTES);
    memcpy(answer.dst_ip, asked.src_ip, IP_BYTES);
    answer.hop_limit = HOP_LIMIT;
    if (!mac_is_multicast(asked.dst_mac) && memcmp(asked.dst_mac, answer.src_mac, MAC_LENGTH) != 0)
        return 0;
    if (asked.ethertype != ETHERTYPE_OF_ARP)
        return answer_ip(station, &asked, &answer, out);
    if (load_be16(asked.body + ARP_OPERATION) != ARP_REQUEST || !has_address(station, asked.dst_ip))
        return 0;
    return write_arp(&answer, ARP_REPLY, out);
}
