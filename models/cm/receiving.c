/* Messages on their way in. Each handler finds the message's id, and returns why it had no effect, if it had none. */
#include "base/bytes.h"
#include "base/util.h"
#include "cm/endpoint.h"

struct arrival {
    struct cm *cm;
    const struct cm_address *from;
    struct cm_message message;
    struct cm_id *id; /* once it is found */
};

static void reply(const struct arrival *in, struct cm_message *message)
{
    cm_send_reply(in->cm, in->from, &in->message, message);
}

static enum reason reject(const struct arrival *in, enum cm_reject_reason code, enum reason reason)
{
    uint8_t subject = in->message.kind == CM_REQ ? CM_ABOUT_REQ : CM_ABOUT_REP;

    reply(in, &(struct cm_message){.kind = CM_REJ, .rej = {.reason = (uint16_t)code, .subject = subject}});
    return reason;
}

static bool find_by_ids(struct arrival *in, uint32_t local_id, uint32_t remote_id)
{
    struct cm_id *id = cm_find_id(in->cm, local_id);

    in->id = id && id->terms.remote_id == remote_id ? id : NULL;
    return in->id != NULL;
}

static bool find_connection(struct arrival *in)
{
    return find_by_ids(in, in->message.remote_id, in->message.local_id);
}

/* Whoever has sent a REQ and got no REP does not know the peer's id. */
static bool find_subject(struct arrival *in, uint8_t subject)
{
    return subject == CM_ABOUT_REQ ? find_by_ids(in, in->message.remote_id, 0) : find_connection(in);
}

static bool find_by_name(struct arrival *in, const struct cm_table *table, uint64_t sender)
{
    struct cm_entry *entry = cm_table_find(table, sender, in->message.local_id);

    in->id = entry ? CONTAINER_OF(entry, struct cm_id, by_name) : NULL;
    return in->id != NULL;
}

static bool allows(const struct arrival *in, enum cm_input input)
{
    return cm_rule_moves(cm_rule_of(in->id, input));
}

static enum reason follow_rule(const struct arrival *in, enum cm_input input)
{
    struct cm_rule rule = cm_rule_of(in->id, input);

    if (cm_rule_moves(rule)) {
        cm_apply(in->id, rule, &in->message);
        return REASON_NONE;
    }
    if (rule.verdict == RULE_UNEXPECTED)
        return REASON_CM_UNEXPECTED;
    if (rule.repeat && cm_kind_of(in->id->terms.answer, MAD_SIZE) == rule.repeat)
        cm_repeat_answer(in->id, in->from);
    else if (rule.repeat == CM_DREP) /* timewait began in some other way */
        reply(in, &(struct cm_message){.kind = CM_DREP});
    return REASON_CM_DUPLICATE;
}

/* The peer has forgotten a connection that we still have on that QP, whose packets could pass for a new one's. */
static bool ends_stale_connection(const struct arrival *in, uint64_t guid, uint32_t qpn)
{
    struct cm_entry *old = cm_table_find(&in->cm->remote_qps, guid, qpn);

    if (!old)
        return false;
    reject(in, CM_REJECT_STALE, REASON_CM_STALE);
    cm_disconnect(CONTAINER_OF(old, struct cm_id, by_remote_qp), CM_NO_DATA);
    return true;
}

static void meet_peer(const struct arrival *in, uint64_t guid, const struct cm_offer *offer)
{
    struct cm_id *id = in->id;

    id->terms.remote_id = in->message.local_id;
    cm_take_offer(&id->terms, offer);
    cm_table_add(&in->cm->remote_ids, &id->by_name, guid, in->message.local_id);
    cm_table_add(&in->cm->remote_qps, &id->by_remote_qp, guid, offer->qpn);
}

static bool resolve(const struct arrival *in, const struct cm_wire_path *wire, bool alternate,
                    struct cm_timed_path *resolved)
{
    const struct cm_config *config = &in->cm->config;

    *resolved = cm_path_from_wire(wire, in->from);
    return !config->resolve_path || config->resolve_path(config->owner, &resolved->path, alternate);
}

static enum reason judge_terms(const struct arrival *in, struct cm_terms *terms)
{
    const struct cm_req *req = &in->message.req;

    if (!cm_transport_is_known(req->transport, req->extended_transport))
        return reject(in, CM_REJECT_BAD_TRANSPORT, REASON_CM_BAD_FIELD);
    if (!req->mtu_code || req->mtu_code > CM_MAX_MTU_CODE)
        return reject(in, CM_REJECT_BAD_MTU, REASON_CM_BAD_FIELD);
    *terms = cm_terms_of_req(req);
    terms->transaction = in->message.transaction;
    terms->cm_timeout = req->local_cm_timeout;
    terms->wait = cm_duration(in->cm, req->local_cm_timeout);
    if (!resolve(in, &req->primary, false, &terms->primary))
        return reject(in, CM_REJECT_BAD_GID, REASON_CM_BAD_PATH);
    if (cm_wire_path_is_given(&req->alternate) && !resolve(in, &req->alternate, true, &terms->alternate))
        return reject(in, CM_REJECT_BAD_ALTERNATE_GID, REASON_CM_BAD_PATH);
    return REASON_NONE;
}

static enum reason on_req(struct arrival *in)
{
    const struct cm_req *req = &in->message.req;
    struct cm_terms terms;
    bool service_known;

    if (find_by_name(in, &in->cm->remote_ids, req->guid))
        return follow_rule(in, GOT_REQ);
    if (ends_stale_connection(in, req->guid, req->offer.qpn))
        return REASON_CM_STALE;

    struct cm_id *listener = cm_find_listener(in->cm, req->service_id, in->message.private_data, &service_known);

    if (!listener)
        return reject(in, service_known ? CM_REJECT_CONSUMER : CM_REJECT_NO_SERVICE, REASON_CM_NO_LISTENER);

    enum reason reason = judge_terms(in, &terms);

    if (reason)
        return reason;
    if (cm_backlog_is_full(listener))
        return REASON_CM_BACKLOG_FULL;
    in->id = cm_spawn_id(listener);
    in->id->terms = terms;
    meet_peer(in, req->guid, &req->offer);
    return follow_rule(in, GOT_REQ);
}

static void take_rep(const struct arrival *in)
{
    const struct cm_rep *rep = &in->message.rep;
    struct cm_terms *terms = &in->id->terms;

    meet_peer(in, rep->guid, &rep->offer);
    terms->peer_ack_delay = rep->target_ack_delay;
    terms->primary.ack_timeout = cm_ack_timeout(rep->target_ack_delay, terms->primary.path.packet_lifetime);
    if (rep->failover)
        terms->alternate = (struct cm_timed_path){0};
    if (terms->alternate.path.port)
        terms->alternate.ack_timeout = cm_ack_timeout(rep->target_ack_delay, terms->alternate.path.packet_lifetime);
}

static enum reason on_rep(struct arrival *in)
{
    const struct cm_rep *rep = &in->message.rep;

    if (!find_subject(in, CM_ABOUT_REQ) && !find_connection(in))
        return REASON_CM_UNKNOWN_ID;
    if (allows(in, GOT_REP)) {
        if (cm_table_find(&in->cm->remote_ids, rep->guid, in->message.local_id) ||
            ends_stale_connection(in, rep->guid, rep->offer.qpn))
            return REASON_CM_STALE;
        take_rep(in);
    }
    return follow_rule(in, GOT_REP);
}

static enum reason on_rtu(struct arrival *in)
{
    return find_connection(in) ? follow_rule(in, GOT_RTU) : REASON_CM_UNKNOWN_ID;
}

static enum reason on_mra(struct arrival *in)
{
    static const enum cm_input inputs[] = {GOT_MRA_FOR_REQ, GOT_MRA_FOR_REP, GOT_MRA_FOR_LAP};
    const struct cm_mra *mra = &in->message.mra;

    if (mra->subject > CM_ABOUT_OTHER)
        return REASON_CM_BAD_FIELD;
    if (!find_subject(in, mra->subject))
        return REASON_CM_UNKNOWN_ID;
    if (allows(in, inputs[mra->subject]))
        cm_stretch_wait(in->id, mra->service_timeout);
    return follow_rule(in, inputs[mra->subject]);
}

static enum reason on_rej(struct arrival *in)
{
    const struct cm_rej *rej = &in->message.rej;

    if (rej->subject > CM_ABOUT_OTHER)
        return REASON_CM_BAD_FIELD;

    /* A sender that gave up may never have learned our id. */
    bool by_guid =
        rej->reason == CM_REJECT_TIMEOUT && find_by_name(in, &in->cm->remote_ids, load_be64(in->message.info));

    if (!by_guid && !find_subject(in, rej->subject))
        return REASON_CM_UNKNOWN_ID;
    return follow_rule(in, rej->reason == CM_REJECT_STALE ? GOT_STALE_REJ : GOT_REJ);
}

static enum reason on_dreq(struct arrival *in)
{
    if (!find_connection(in)) {
        reply(in, &(struct cm_message){.kind = CM_DREP});
        return REASON_CM_UNKNOWN_ID;
    }
    if (in->message.dreq.remote_qpn != in->id->terms.ours.qpn)
        return REASON_CM_WRONG_QPN;
    if (allows(in, GOT_DREQ))
        in->id->terms.transaction = in->message.transaction;
    return follow_rule(in, GOT_DREQ);
}

static enum reason on_drep(struct arrival *in)
{
    return find_connection(in) ? follow_rule(in, GOT_DREP) : REASON_CM_UNKNOWN_ID;
}

static enum reason refuse_path(const struct arrival *in, enum cm_apr_status status, enum reason reason)
{
    reply(in, &(struct cm_message){.kind = CM_APR, .apr = {.status = (uint8_t)status}});
    return reason;
}

static enum reason on_lap(struct arrival *in)
{
    if (!find_connection(in))
        return refuse_path(in, CM_APR_BAD_ID, REASON_CM_UNKNOWN_ID);
    if (!allows(in, GOT_LAP))
        return follow_rule(in, GOT_LAP);

    struct cm_terms *terms = &in->id->terms;

    if (cm_kind_of(terms->answer, MAD_SIZE) == CM_APR && terms->transaction == in->message.transaction) {
        cm_repeat_answer(in->id, in->from);
        return REASON_CM_DUPLICATE;
    }
    if (in->message.lap.remote_qpn != terms->ours.qpn)
        return refuse_path(in, CM_APR_BAD_QPN, REASON_CM_WRONG_QPN);
    if (!resolve(in, &in->message.lap.path, true, &terms->proposed))
        return refuse_path(in, CM_APR_BAD_GID, REASON_CM_BAD_PATH);
    terms->transaction = in->message.transaction;
    return follow_rule(in, GOT_LAP);
}

static enum reason on_apr(struct arrival *in)
{
    if (!find_connection(in))
        return REASON_CM_UNKNOWN_ID;

    struct cm_terms *terms = &in->id->terms;

    if (in->message.transaction != terms->transaction)
        return REASON_CM_UNEXPECTED;
    if (allows(in, GOT_APR) && in->message.apr.status == CM_APR_LOADED)
        terms->alternate = terms->proposed;
    return follow_rule(in, GOT_APR);
}

/* A SIDR_REQ has no GUID, so its sender goes by its addresses. */
static uint64_t sender_of(const struct pkt_route *route)
{
    return rng_mix(rng_mix(load_be64(route->src_gid) + route->src_lid) + load_be64(route->src_gid + 8));
}

static enum reason on_sidr_req(struct arrival *in)
{
    const struct cm_message *message = &in->message;
    uint64_t sender = sender_of(&in->from->route);
    bool service_known;

    if (find_by_name(in, &in->cm->sidr_requests, sender))
        return follow_rule(in, GOT_SIDR_REQ);

    struct cm_id *listener = cm_find_listener(in->cm, message->sidr.service_id, message->private_data, &service_known);

    if (!listener) {
        struct cm_sidr refusal = {.service_id = message->sidr.service_id,
                                  .status = service_known ? CM_SIDR_REJECTED : CM_SIDR_UNSUPPORTED};

        reply(in, &(struct cm_message){.kind = CM_SIDR_REP, .sidr = refusal});
        return REASON_CM_NO_LISTENER;
    }
    if (cm_backlog_is_full(listener))
        return REASON_CM_BACKLOG_FULL;
    in->id = cm_spawn_id(listener);
    in->id->terms = (struct cm_terms){
        .service_id = message->sidr.service_id,
        .transaction = message->transaction,
        .remote_id = message->local_id,
        .primary.path = {.route = cm_return_address(in->from).route, .port = in->from->port},
        .pkey = in->from->pkey,
    };
    cm_table_add(&in->cm->sidr_requests, &in->id->by_name, sender, message->local_id);
    return follow_rule(in, GOT_SIDR_REQ);
}

static enum reason on_sidr_rep(struct arrival *in)
{
    return find_by_ids(in, in->message.local_id, 0) ? follow_rule(in, GOT_SIDR_REP) : REASON_CM_UNKNOWN_ID;
}

static enum reason handle(struct arrival *in, const uint8_t *mad, size_t length)
{
    static enum reason (*const handlers[CM_KIND_COUNT])(struct arrival *) = {
        [CM_REQ] = on_req,           [CM_MRA] = on_mra,   [CM_REJ] = on_rej,   [CM_REP] = on_rep,
        [CM_RTU] = on_rtu,           [CM_DREQ] = on_dreq, [CM_DREP] = on_drep, [CM_SIDR_REQ] = on_sidr_req,
        [CM_SIDR_REP] = on_sidr_rep, [CM_LAP] = on_lap,   [CM_APR] = on_apr,
    };
    const struct cm_message *message = &in->message;
    enum reason reason = cm_decode(mad, length, &in->message);

    if (reason == REASON_MAD_BAD_VERSION && message->kind == CM_REQ)
        return reject(in, CM_REJECT_BAD_CLASS_VERSION, reason);
    if (reason)
        return reason;
    /* An id of 0 would pass for one that is not known yet. */
    if (message->info_length > CM_MAX_INFO ||
        (!message->local_id && (message->kind == CM_REQ || message->kind == CM_REP)))
        return REASON_CM_BAD_FIELD;
    return handlers[message->kind](in);
}

static void report(const struct arrival *in, enum event_kind kind, enum reason reason, const uint8_t *mad,
                   size_t length)
{
    const struct cm *cm = in->cm;

    OBSERVE(cm->observer, kind, .host = cm->config.host, .time = cm->sched->now, .reason = reason,
            .id = in->id ? in->id->local_id : 0, .bytes = mad, .length = (uint32_t)length,
            .text = cm_kind_name(cm_kind_of(mad, length)), .port = (uint8_t)(in->from->port - 1));
}

void cm_receive(struct cm *cm, const struct cm_address *from, const uint8_t *mad, size_t length)
{
    struct arrival in = {.cm = cm, .from = from};

    report(&in, EVENT_CM_RECEIVED, REASON_NONE, mad, length);

    enum reason reason = handle(&in, mad, length);

    if (reason)
        report(&in, EVENT_CM_IGNORED, reason, mad, length);
    cm_deliver_events(cm);
}
