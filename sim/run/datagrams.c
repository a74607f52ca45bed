/* Checks what a UD receive says of its sender: in the completion, and in the 40 bytes before the message. */
#include <string.h>

#include "base/bytes.h"
#include "run/runner.h"

#define UDP_BYTES     8
#define BTH_DETH_ICRC (12 + 8 + 4)
#define IPV4_BYTES    20
#define PROTOCOL_UDP  17
#define NEXT_IS_IB    0x1b
#define DSCP_BITS     0xfc /* the network may change ECN */

struct comparison {
    const char *field;
    bool agrees;
};

static const char *first_difference(const struct comparison *comparisons, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!comparisons[i].agrees)
            return comparisons[i].field;
    }
    return NULL;
}

static const char *wrong_in_ipv4(const uint8_t *header, const struct end *end, const struct rnicsim_gid *source,
                                 const struct rnicsim_gid *destination, uint32_t transport_bytes)
{
    const struct comparison comparisons[] = {
        {"IP version", header[0] == 0x45},
        {"traffic class", !((header[1] ^ end->side->connection->traffic_class) & DSCP_BITS)},
        {"length", load_be16(header + 2) == IPV4_BYTES + UDP_BYTES + transport_bytes},
        {"protocol", header[9] == PROTOCOL_UDP},
        {"source address", !memcmp(header + 12, source->raw + 12, 4)},
        {"destination address", !memcmp(header + 16, destination->raw + 12, 4)},
    };

    return first_difference(comparisons, ARRAY_SIZE(comparisons));
}

static const char *wrong_in_grh(const uint8_t *header, const struct end *end, const struct rnicsim_gid *source,
                                const struct rnicsim_gid *destination, uint32_t transport_bytes)
{
    const bool udp = end->side->connection->encapsulation == RNICSIM_GID_INDEX_IPV6;
    const struct comparison comparisons[] = {
        {"IP version", header[0] >> 4 == 6},
        {"traffic class", !((load_be16(header) >> 4 ^ end->side->connection->traffic_class) & DSCP_BITS)},
        {"length", load_be16(header + 4) == (udp ? UDP_BYTES : 0) + transport_bytes},
        {"next header", header[6] == (udp ? PROTOCOL_UDP : NEXT_IS_IB)},
        {"source GID", !memcmp(header + 8, source->raw, sizeof source->raw)},
        {"destination GID", !memcmp(header + 24, destination->raw, sizeof destination->raw)},
    };

    return first_difference(comparisons, ARRAY_SIZE(comparisons));
}

static const char *wrong_in_header(const struct end *end, struct placement buffer, const struct scenario_step *step)
{
    const struct scenario_connection *connection = end->side->connection;
    const struct rnicsim_gid source = end_gid(end->peer, connection->port);
    const struct rnicsim_gid destination = connection->members ? end_group_gid(end) : end_gid(end, connection->port);
    const uint32_t transport_bytes =
        BTH_DETH_ICRC + (step->imm != SCENARIO_UNSET ? 4U : 0U) + DIV_ROUND_UP(step->size, 4) * 4;
    uint8_t area[GRH_AREA] = {0};

    for (uint32_t i = 0; i < buffer.segments; i++) {
        const struct piece piece = placement_piece(buffer, i);

        if (piece.offset < GRH_AREA)
            memcpy(area + piece.offset, (uint8_t *)end->side->app->region.bytes + piece.position,
                   MIN(piece.length, GRH_AREA - piece.offset));
    }
    if (runner_of(end)->scenario->link.layer == LINK_ETHERNET && connection->encapsulation == RNICSIM_GID_INDEX_IPV4)
        return wrong_in_ipv4(area + GRH_AREA - IPV4_BYTES, end, &source, &destination, transport_bytes);
    return wrong_in_grh(area, end, &source, &destination, transport_bytes);
}

void datagram_check(struct end *end, struct placement buffer, const struct message *message,
                    const struct rnicsim_wc *wc)
{
    const struct runner *runner = runner_of(end);
    const struct comparison comparisons[] = {
        {"src_qp", wc->src_qp == end->peer->qpn},
        {"slid", wc->slid == end_lid(end->peer, end->side->connection->port)},
        {"GRH flag", (wc->wc_flags & RNICSIM_WC_GRH) == (end_has_grh(end) ? RNICSIM_WC_GRH : 0)},
    };
    const char *field = first_difference(comparisons, ARRAY_SIZE(comparisons));

    if (field)
        fail_check(end->peer, FAILURE_COMPLETION, message->step, message->number, "was received with the wrong %s",
                   field);
    else if (runner->verifying && end_has_grh(end) &&
             (field = wrong_in_header(end, buffer, &runner->scenario->steps[message->step])))
        fail_check(end->peer, FAILURE_PAYLOAD, message->step, message->number,
                   "was received with the wrong %s in its GRH area", field);
}
