#include "import/exchanges.h"

#include <string.h>

#define MAX_MESSAGES 256 /* of one exchange */

static bool has_address(const struct judge_end *end, const uint8_t gid[16], uint16_t lid)
{
    return lid ? end->lid == lid : memcmp(end->gid, gid, sizeof end->gid) == 0;
}

static uint8_t service_of(const struct cm_req *req)
{
    if (req->transport == CM_TRANSPORT_EXTENDED)
        return IB_XRC;
    return req->transport == CM_TRANSPORT_UC ? IB_UC : IB_RC;
}

static struct exchange *begin(struct fifo *exchanges, const struct judge_packet *packet)
{
    const struct pkt_route *route = &packet->desc->route;
    const struct cm_req *req = &packet->cm->req;
    struct exchange *exchange = fifo_push(exchanges);

    *exchange = (struct exchange){.judged = {.ends = {{.lid = route->src_lid, .qpn_known = true, .qpn = req->offer.qpn},
                                                      {.lid = route->dst_lid, .first_psn = req->offer.starting_psn}},
                                             .first_frame = packet->frame->number,
                                             .mtu = 128U << (req->mtu_code & 7),
                                             .service = service_of(req),
                                             .by_cm = true},
                                  .sample = *packet->desc,
                                  .messages = FIFO_OF(struct cm_heard),
                                  .id = packet->cm->local_id};
    memcpy(exchange->judged.ends[0].gid, route->src_gid, sizeof route->src_gid);
    memcpy(exchange->judged.ends[1].gid, route->dst_gid, sizeof route->dst_gid);
    return exchange;
}

static struct exchange *find(const struct fifo *exchanges, const struct judge_packet *packet, unsigned *from)
{
    const struct pkt_route *route = &packet->desc->route;

    FOR_EACH (struct exchange, exchange, exchanges) {
        for (*from = 0; *from < 2; ++*from) {
            if (exchange->id == (*from ? packet->cm->remote_id : packet->cm->local_id) &&
                has_address(&exchange->judged.ends[*from], route->src_gid, route->src_lid) &&
                has_address(&exchange->judged.ends[!*from], route->dst_gid, route->dst_lid))
                return exchange;
        }
    }
    *from = 0;
    return NULL;
}

bool exchanges_hear(struct fifo *exchanges, const struct judge_packet *packet, picos_t time)
{
    const struct cm_message *message = packet->cm;
    const uint32_t psn = packet->desc->psn;
    unsigned from;
    struct exchange *exchange = find(exchanges, packet, &from);

    if (!exchange && message->kind == CM_REQ && exchanges->count < IMPORT_MAX_CONNECTIONS)
        exchange = begin(exchanges, packet);
    if (!exchange || exchange->messages.count == MAX_MESSAGES)
        return false;
    *(struct cm_heard *)fifo_push(&exchange->messages) =
        (struct cm_heard){*message, packet->frame->number, time, from,
                          exchange->has_sent[from] && psn != ((exchange->last_psn[from] + 1) & PSN_MASK)};
    exchange->has_sent[from] = true;
    exchange->last_psn[from] = psn;
    exchange->judged.last_frame = packet->frame->number;
    if (message->kind == CM_REP) {
        exchange->accepted = exchange->judged.ends[1].qpn_known = true;
        exchange->judged.ends[1].qpn = message->rep.offer.qpn;
        exchange->judged.ends[0].first_psn = message->rep.offer.starting_psn;
    }
    return true;
}

bool exchange_made(const struct exchange *exchange, const struct judge_connection *connection)
{
    for (unsigned i = 0; i < 2; i++) {
        const struct judge_end *end = &connection->ends[i];

        if (end->qpn != exchange->judged.ends[i].qpn || !has_address(&exchange->judged.ends[i], end->gid, end->lid))
            return false;
    }
    return exchange->accepted && connection->by_cm && connection->first_frame >= exchange->judged.first_frame &&
           connection->first_frame <= exchange->judged.last_frame;
}
