/* Follows the connection manager: which messages are repeats, and what each exchange agrees on. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "judge/state.h"

enum {
    MAX_PARTIES = 32768,
    /* How much of a MAD a snap length must leave. */
    THROUGH_IDS = 32,
    THROUGH_STATUS = 36,
    THROUGH_REP_QPN = 40,
    THROUGH_REQ_QPN = 60,
};

/* One side of one exchange, known by its path and its communication id. */
struct party {
    struct cm_entry entry;
    struct list by_age;
    struct {
        uint64_t transaction, frame; /* the frame is 0 if it has sent none */
    } sent[CM_KIND_COUNT];
    int64_t last_time;
    uint32_t qpn, starting_psn; /* if `offered` */
    uint32_t mtu;
    uint16_t local_lid, remote_lid;
    uint8_t service;
    bool offered, answered;
};

static void forget(struct judge *judge, struct list *node)
{
    struct party *party = CONTAINER_OF(node, struct party, by_age);

    if (party->sent[CM_REQ].frame && !party->answered)
        judge_recall(judge, NULL, party->sent[CM_REQ].frame, FINDING_UNANSWERED, SEVERITY_NOTE,
                     "no REP or REJ was seen for this CM REQ");
    cm_table_remove(&party->entry);
    list_remove(node);
    free(party);
}

void judge_forget_parties(struct judge *judge)
{
    for (struct list *node = judge->parties_by_age.next, *next; node != &judge->parties_by_age; node = next) {
        next = node->next;
        forget(judge, node);
    }
}

static struct party *find_party(const struct judge *judge, uint64_t path, uint32_t id)
{
    struct cm_entry *entry = cm_table_find(&judge->parties, path, id);

    return entry ? CONTAINER_OF(entry, struct party, entry) : NULL;
}

static struct party *sender_in_hand(struct judge *judge)
{
    uint64_t path = path_between(judge->view.source, judge->view.target);
    struct party *party = find_party(judge, path, judge->message.local_id);

    if (!party) {
        if (judge->parties.count == MAX_PARTIES)
            forget(judge, judge->parties_by_age.next);
        party = must_calloc(1, sizeof *party);
        cm_table_add(&judge->parties, &party->entry, path, judge->message.local_id);
    }
    list_remove(&party->by_age);
    list_append(&judge->parties_by_age, &party->by_age);
    return party;
}

static struct party *receiver_in_hand(const struct judge *judge)
{
    return find_party(judge, path_between(judge->view.target, judge->view.source), judge->message.remote_id);
}

static const char *reject_words(unsigned reason)
{
    switch (reason) {
    case CM_REJECT_TIMEOUT:
        return "the sender timed out";
    case CM_REJECT_NO_SERVICE:
        return "nobody listens on that service or port";
    case CM_REJECT_BAD_TRANSPORT:
        return "invalid transport type";
    case CM_REJECT_STALE:
        return "stale connection: that QP is still connected";
    case CM_REJECT_BAD_GID:
    case CM_REJECT_BAD_ALTERNATE_GID:
        return "invalid GID";
    case CM_REJECT_BAD_MTU:
        return "invalid path MTU";
    case CM_REJECT_CONSUMER:
        return "the application refused";
    case CM_REJECT_BAD_CLASS_VERSION:
        return "invalid class version";
    default:
        return "see the specification's table of rejection reasons";
    }
}

static const struct cm_offer *offer_of(const struct cm_message *message)
{
    if (message->kind == CM_REQ)
        return &message->req.offer;
    return message->kind == CM_REP ? &message->rep.offer : NULL;
}

static void report_repeat(struct judge *judge, const struct party *party)
{
    const struct cm_message *message = &judge->message;
    const struct cm_offer *offer = offer_of(message);
    enum cm_kind kind = message->kind;
    bool is_reply = kind == CM_RTU || kind == CM_DREP || kind == CM_SIDR_REP || kind == CM_APR;
    char time[DURATION_TEXT];

    judge->view.packet.repeat = true;
    judge_report(judge, FINDING_CM_REPEAT, SEVERITY_EVENT,
                 "CM %s is sent again (first in frame %" PRIu64 "), %s after "
                 "this side's last message: %s",
                 cm_kind_name(kind), party->sent[kind].frame, judge_duration(judge->view.time - party->last_time, time),
                 is_reply ? "the other side repeated its own" : "no answer reached it in time");
    if (offer && party->offered && judge->view.packet.cm &&
        (offer->qpn != party->qpn || offer->starting_psn != party->starting_psn))
        judge_report(judge, FINDING_CM_MISMATCH, SEVERITY_VIOLATION,
                     "the repeated %s offers QP 0x%x and PSN 0x%x, but the first offered 0x%x and 0x%x",
                     cm_kind_name(kind), offer->qpn, offer->starting_psn, party->qpn, party->starting_psn);
}

static struct connection *connection_to(const struct judge *judge, uint64_t path, uint32_t qpn)
{
    static const uint8_t services[] = {IB_RC, IB_UC, IB_XRC};

    for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
        struct half *half = judge_find_half(judge, path, qpn, services[i]);

        if (half)
            return half->connection;
    }
    return NULL;
}

/* A QP that is offered has left any connection that it had. */
static void take_offer(struct judge *judge, struct party *party, uint32_t needed)
{
    const struct view *view = &judge->view;
    const struct cm_offer *offer = offer_of(&judge->message);
    struct connection *old = connection_to(judge, path_between(view->target, view->source), offer->qpn);

    if (old && view->packet.payload_captured >= needed)
        old->ended = true;
    party->offered = view->packet.cm;
    party->qpn = offer->qpn;
    party->starting_psn = offer->starting_psn;
}

static void take_req(struct judge *judge, struct party *party)
{
    const struct cm_req *req = &judge->message.req;

    take_offer(judge, party, THROUGH_REQ_QPN);
    party->answered = false;
    party->mtu = req->mtu_code <= 5 ? 128U << req->mtu_code : 0;
    party->local_lid = req->primary.local_lid;
    party->remote_lid = req->primary.remote_lid;
    party->service = req->transport == CM_TRANSPORT_UC ? IB_UC : IB_RC;
    if (req->transport == CM_TRANSPORT_EXTENDED)
        party->service = IB_XRC;
    if (req->transport == CM_TRANSPORT_RD)
        party->offered = false;
}

static void take_rep(struct judge *judge, struct party *passive, const struct party *active)
{
    const struct pkt_route *back = &judge->view.parsed.desc.route;

    take_offer(judge, passive, THROUGH_REP_QPN);
    if (!active || !active->sent[CM_REQ].frame || !active->offered || !passive->offered)
        return;

    /* Each side sends from the Starting PSN that the other gave. */
    struct judge_qp qp = {
        .route = {.encap = back->encap, .src_lid = back->dst_lid, .dst_lid = back->src_lid},
        .qpn = active->qpn,
        .peer_qpn = passive->qpn,
        .first_psn = passive->starting_psn,
        .mtu = active->mtu,
        .service = active->service,
    };

    memcpy(qp.route.src_gid, back->dst_gid, sizeof qp.route.src_gid);
    memcpy(qp.route.dst_gid, back->src_gid, sizeof qp.route.dst_gid);
    /* A port may have several LIDs, and the data need not use those that the CM does. */
    if (encap_is_infiniband(back->encap) && active->local_lid && active->local_lid != PERMISSIVE_LID) {
        qp.route.src_lid = active->local_lid;
        qp.route.dst_lid = active->remote_lid;
    }

    struct connection *connection = judge_connect(judge, &qp);

    judge_agree(connection, 1, active->starting_psn);
    connection->seen.by_cm = true;
    connection->seen.first_frame = active->sent[CM_REQ].frame;
    connection->seen.last_frame = judge->view.packet.frame->number;
}

static void take_disconnect(struct judge *judge, const struct party *receiver)
{
    const struct view *view = &judge->view;
    bool named = judge->message.kind == CM_DREQ && view->packet.payload_captured >= THROUGH_STATUS;
    bool known = receiver && receiver->offered;

    if (named && known && view->packet.cm && judge->message.dreq.remote_qpn != receiver->qpn)
        judge_report(judge, FINDING_CM_MISMATCH, SEVERITY_VIOLATION,
                     "the DREQ names remote QP 0x%x, but this connection's is 0x%x, so it will be ignored",
                     judge->message.dreq.remote_qpn, receiver->qpn);
    if (!named)
        return;

    struct connection *connection =
        connection_to(judge, path_between(view->source, view->target), judge->message.dreq.remote_qpn);

    if (connection) {
        connection->seen.last_frame = view->packet.frame->number;
        judge_disconnect(judge, connection);
    }
}

static void report_refusal(struct judge *judge)
{
    static const char *const subjects[] = {"REQ", "REP", "exchange", "exchange"};
    const struct cm_message *message = &judge->message;
    bool readable = judge->view.packet.payload_captured >= THROUGH_STATUS;

    if (message->kind == CM_REJ && readable)
        judge_report(judge, FINDING_CM_REJECT, SEVERITY_EVENT, "CM REJ refuses the %s with reason %u: %s",
                     subjects[message->rej.subject & 3], message->rej.reason, reject_words(message->rej.reason));
    else if (message->kind == CM_REJ)
        judge_report(judge, FINDING_CM_REJECT, SEVERITY_EVENT, "CM REJ, whose reason was not captured");
    else if (message->kind == CM_SIDR_REP && message->sidr.status)
        judge_report(judge, FINDING_CM_REJECT, SEVERITY_EVENT, "CM SIDR_REP refuses the lookup with status %u",
                     message->sidr.status);
    else if (message->kind == CM_APR && message->apr.status)
        judge_report(judge, FINDING_CM_REJECT, SEVERITY_EVENT, "CM APR refuses the alternate path with status %u",
                     message->apr.status);
}

static void report_mra(struct judge *judge)
{
    char time[DURATION_TEXT];
    bool readable = judge->view.packet.payload_captured >= THROUGH_STATUS;

    judge_report(judge, FINDING_CM_MRA, SEVERITY_EVENT, "CM MRA: the message arrived, and its answer may take %s",
                 readable ? judge_duration(INT64_C(4096) << judge->message.mra.service_timeout, time) : "longer");
}

static bool decode(struct judge *judge)
{
    struct judge_packet *packet = &judge->view.packet;
    uint8_t mad[MAD_SIZE] = {0};

    if (packet->desc->dest_qp != CM_QPN || packet->desc->payload_length < MAD_SIZE ||
        packet->payload_captured < THROUGH_IDS || !cm_kind_of(packet->payload, packet->payload_captured))
        return false;
    memcpy(mad, packet->payload, MIN(packet->payload_captured, sizeof mad));
    if (cm_decode(mad, sizeof mad, &judge->message) == REASON_NONE && packet->payload_captured >= MAD_SIZE)
        packet->cm = &judge->message;
    return true;
}

void judge_management(struct judge *judge)
{
    if (!decode(judge))
        return;

    enum cm_kind kind = judge->message.kind;
    struct party *sender = sender_in_hand(judge), *receiver = receiver_in_hand(judge);

    if (receiver && (kind == CM_REP || kind == CM_REJ))
        receiver->answered = true;
    report_refusal(judge);
    if (kind == CM_MRA) {
        report_mra(judge);
    } else if (sender->sent[kind].frame && sender->sent[kind].transaction == judge->message.transaction) {
        if (kind != CM_REJ)
            report_repeat(judge, sender);
    } else {
        sender->sent[kind].frame = judge->view.packet.frame->number;
        sender->sent[kind].transaction = judge->message.transaction;
        if (kind == CM_REQ)
            take_req(judge, sender);
        else if (kind == CM_REP)
            take_rep(judge, sender, receiver);
        else if (kind == CM_DREQ)
            take_disconnect(judge, receiver);
    }
    sender->last_time = judge->view.time;
}
