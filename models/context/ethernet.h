/* The Ethernet function's typed operations, free of any byte format. */
#pragma once

#include "wire/inet.h"

#define MULTICAST_BINS       256U
#define RSS_KEY_BYTES        40U
#define RSS_TABLE_ENTRIES    128U
#define MAX_FILTER_CHANGES   10U
#define MAX_ETHERNET_FILTERS 1024U
#define MAX_FRAME_BUFFERS    5U /* of one received frame */

enum accept {
    ACCEPT_NONE,
    ACCEPT_MATCHING,
    ACCEPT_ALL,
};

/* Which fields a receive hash covers. A set of them has bit n for kind n. */
enum rss_kind {
    RSS_NONE,
    RSS_IPV4,
    RSS_TCP_IPV4,
    RSS_IPV6,
    RSS_TCP_IPV6,
    RSS_UDP_IPV4,
    RSS_UDP_IPV6,
};

struct rss_table {
    uint16_t queues[RSS_TABLE_ENTRIES];
    uint8_t index_mask;
};

struct vport {
    uint16_t mtu;
    uint8_t accept[MAC_KIND_COUNT]; /* enum accept */
    uint8_t multicast_bins[MULTICAST_BINS / 8];
    uint8_t statistics; /* which block of counters */
    bool receiving, strip_vlan, any_vlan, drop_expired;
    bool rss;
    uint8_t rss_kinds;
    uint8_t rss_key[RSS_KEY_BYTES];
    struct rss_table rss_table;
};

enum vport_field {
    VPORT_MTU = 1 << 0,
    VPORT_ACCEPT = 1 << 1,
    VPORT_MULTICAST_BINS = 1 << 2,
    VPORT_RECEIVING = 1 << 3,
    VPORT_STRIP_VLAN = 1 << 4,
    VPORT_ANY_VLAN = 1 << 5,
    VPORT_RSS = 1 << 6,
    VPORT_RSS_KINDS = 1 << 7,
    VPORT_RSS_KEY = 1 << 8,
    VPORT_RSS_TABLE = 1 << 9,
};

struct vport_change {
    struct vport values;
    uint32_t fields; /* enum vport_field; a start sets them all */
};

enum filter_kind {
    FILTER_MAC = 1,
    FILTER_VLAN,
    FILTER_PAIR,
};

/* What its kind does not look at is zero. There is no padding, so filters compare as bytes. */
struct filter {
    uint16_t kind; /* enum filter_kind */
    uint16_t vlan;
    uint8_t mac[MAC_LENGTH];
};

enum filter_action {
    FILTER_REMOVE = 1,
    FILTER_ADD,
    FILTER_REMOVE_KIND,
};

struct filter_changes {
    uint32_t count;
    struct filter filters[MAX_FILTER_CHANGES];
    uint8_t actions[MAX_FILTER_CHANGES]; /* enum filter_action */
};

/* What a receive completion says of its frame. */
struct ethernet_completion {
    struct inet_headers headers;
    uint32_t hash;
    uint16_t length, first_length;
    uint16_t vlan_tci; /* of a tag that was stripped */
    uint8_t buffers;
    uint8_t rss_kind;
    bool tagged, bad_ip_checksum, transport_checked, bad_transport_checksum;
};
