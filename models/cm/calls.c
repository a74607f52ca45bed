/* The consumer's calls. Each checks its state and its arguments before it changes anything. */
#include <string.h>

#include "base/bytes.h"
#include "base/util.h"
#include "cm/endpoint.h"

#define MAX_CM_RETRIES 15
#define MAX_QP_RETRIES 7

/* Linux has its MAD agent's number here. Each LAP of an id counts on from it, so that its APR can be told apart. */
#define AGENT 1

static uint64_t new_transaction(const struct cm_id *id, uint32_t serial)
{
    return (uint64_t)(AGENT + serial) << 32 | id->local_id;
}

static bool copy_data(uint8_t *to, size_t room, struct cm_data data)
{
    if (data.length > room || (data.length && !data.bytes))
        return false;
    if (data.length)
        memcpy(to, data.bytes, data.length);
    return true;
}

/* A call that has been found to be allowed, and the message that it is to send. */
struct call {
    struct cm_rule rule;
    struct cm_message message;
};

static enum cm_status begin(struct call *call, const struct cm_id *id, enum cm_input input, enum cm_kind kind,
                            struct cm_data data, bool arguments_fit)
{
    call->rule = cm_rule_of(id, input);
    call->message = cm_message_to_peer(id, kind);
    if (!cm_rule_moves(call->rule))
        return CM_WRONG_STATE;
    if (!arguments_fit || !copy_data(call->message.private_data, cm_private_data_size(kind), data))
        return CM_BAD_ARGUMENT;
    return CM_OK;
}

static enum cm_status begin_with_info(struct call *call, const struct cm_id *id, enum cm_input input, enum cm_kind kind,
                                      struct cm_data info, struct cm_data data)
{
    enum cm_status status = begin(call, id, input, kind, data, true);

    if (status)
        return status;
    call->message.info_length = (uint8_t)info.length;
    return copy_data(call->message.info, CM_MAX_INFO, info) ? CM_OK : CM_BAD_ARGUMENT;
}

/* Starts a transaction. False if the message could not be sent this time. */
static bool ask(struct cm_id *id, struct call *call, uint32_t serial)
{
    call->message.transaction = id->terms.transaction = new_transaction(id, serial);
    cm_apply(id, call->rule, NULL);
    return cm_send_question(id, &call->message);
}

static enum cm_status answer(struct cm_id *id, enum cm_input input, enum cm_kind kind, struct cm_data data)
{
    struct call call;
    enum cm_status status = begin(&call, id, input, kind, data, true);

    if (status)
        return status;
    cm_apply(id, call.rule, NULL);
    cm_send_answer(id, &call.message);
    return CM_OK;
}

static void refuse_or_conclude(struct cm_id *id, const struct call *call)
{
    cm_leave_backlog(id);
    cm_apply(id, call->rule, NULL);
    cm_send_once(id, &call->message);
}

static bool offer_fits(const struct cm_offer *offer)
{
    return offer->qpn <= QPN_MASK && offer->starting_psn <= PSN_MASK && offer->rnr_retry <= MAX_QP_RETRIES;
}

/* 0 if it is no path MTU. */
static uint8_t mtu_code_of(uint16_t mtu)
{
    uint8_t code = CM_MAX_MTU_CODE;

    while (code && cm_mtu_of(code) != mtu)
        code--;
    return code;
}

static bool connect_fits(const struct cm_connect_params *params)
{
    return offer_fits(&params->offer) && cm_path_is_valid(&params->path) &&
           (!params->alternate.port || cm_path_is_valid(&params->alternate)) && mtu_code_of(params->mtu) &&
           cm_transport_is_known(params->transport, params->extended_transport) &&
           params->retry_count <= MAX_QP_RETRIES && params->remote_cm_timeout <= CM_MAX_TIME_CODE &&
           params->local_cm_timeout <= CM_MAX_TIME_CODE && params->max_cm_retries <= MAX_CM_RETRIES;
}

/* Until the peer has named its ACK delay, the timeout covers only the round trip. */
static struct cm_timed_path own_path(const struct cm_path *path)
{
    return (struct cm_timed_path){*path, (uint8_t)MIN(path->packet_lifetime + 1, CM_MAX_TIME_CODE)};
}

enum cm_status cm_connect(struct cm_id *id, const struct cm_connect_params *params)
{
    const struct cm *cm = id->cm;
    struct call call;
    enum cm_status status = begin(&call, id, CALL_CONNECT, CM_REQ, params->data, connect_fits(params));

    if (status)
        return status;
    call.message.req = (struct cm_req){
        .service_id = params->service_id,
        .guid = cm->config.guid,
        .offer = params->offer,
        .primary = cm_path_to_wire(&params->path, cm->config.ack_delay),
        .pkey = params->pkey,
        .transport = params->transport,
        .extended_transport = params->extended_transport,
        .remote_cm_timeout = params->remote_cm_timeout,
        .local_cm_timeout = params->local_cm_timeout,
        .max_cm_retries = params->max_cm_retries,
        .retry_count = params->retry_count,
        .mtu_code = mtu_code_of(params->mtu),
    };
    id->terms = cm_terms_of_req(&call.message.req);
    id->terms.ours = params->offer;
    id->terms.primary = own_path(&params->path);
    id->terms.cm_timeout = params->remote_cm_timeout;
    id->terms.wait = 2 * cm_duration(cm, params->path.packet_lifetime) + cm_duration(cm, params->remote_cm_timeout);
    if (params->alternate.port) {
        call.message.req.alternate = cm_path_to_wire(&params->alternate, cm->config.ack_delay);
        id->terms.alternate = own_path(&params->alternate);
    }
    ask(id, &call, 0);
    return CM_OK;
}

enum cm_status cm_accept(struct cm_id *id, const struct cm_offer *offer, struct cm_data data)
{
    const struct cm_config *config = &id->cm->config;
    struct call call;
    enum cm_status status = begin(&call, id, CALL_ACCEPT, CM_REP, data, offer_fits(offer));

    if (status)
        return status;
    call.message.rep = (struct cm_rep){.guid = config->guid, .offer = *offer, .target_ack_delay = config->ack_delay};
    id->terms.ours = *offer;
    cm_apply(id, call.rule, NULL);
    cm_send_question(id, &call.message);
    return CM_OK;
}

enum cm_status cm_confirm(struct cm_id *id, struct cm_data data)
{
    return answer(id, CALL_CONFIRM, CM_RTU, data);
}

/* The message that awaits our answer. */
static enum cm_subject subject_in(enum cm_state state)
{
    if (state == CM_REQ_RCVD || state == CM_MRA_REQ_SENT)
        return CM_ABOUT_REQ;
    return state == CM_REP_RCVD || state == CM_MRA_REP_SENT ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

enum cm_status cm_reject(struct cm_id *id, uint16_t reason, struct cm_data info, struct cm_data data)
{
    struct call call;
    enum cm_status status = begin_with_info(&call, id, CALL_REJECT, CM_REJ, info, data);

    if (status)
        return status;
    call.message.rej = (struct cm_rej){.reason = reason, .subject = (uint8_t)subject_in(id->state)};
    if (id->state == CM_REQ_RCVD)
        call.message.local_id = 0; /* the peer has never heard of it */
    if (reason == CM_REJECT_TIMEOUT && !info.length) {
        /* The peer finds the connection by our GUID. */
        store_be64(call.message.info, id->cm->config.guid);
        call.message.info_length = sizeof(uint64_t);
    }
    refuse_or_conclude(id, &call);
    return CM_OK;
}

enum cm_status cm_turn_away(struct cm_id *id)
{
    const struct cm *cm = id->cm;
    const bool lookup = id->state == CM_SIDR_REQ_RCVD;

    if (!lookup && subject_in(id->state) != CM_ABOUT_REQ)
        return CM_WRONG_STATE;
    OBSERVE(cm->observer, EVENT_CM_IGNORED, .host = cm->config.host, .time = cm->sched->now,
            .reason = REASON_CM_BACKLOG_FULL, .id = id->local_id, .text = cm_kind_name(lookup ? CM_SIDR_REQ : CM_REQ),
            .port = (uint8_t)(id->terms.primary.path.port - 1));
    cm_leave_backlog(id);
    cm_apply(id, (struct cm_rule){.verdict = RULE_MOVE, .next = CM_IDLE}, NULL);
    return CM_OK;
}

enum cm_status cm_ask_for_time(struct cm_id *id, uint8_t service_timeout, bool delayed, struct cm_data data)
{
    struct call call;
    enum cm_status status = begin(&call, id, CALL_ASK_FOR_TIME, CM_MRA, data, service_timeout <= CM_MAX_TIME_CODE);

    if (status)
        return status;
    call.message.mra = (struct cm_mra){.subject = (uint8_t)subject_in(id->state), .service_timeout = service_timeout};
    cm_apply(id, call.rule, NULL);
    if (delayed)
        cm_encode(&call.message, id->terms.answer);
    else
        cm_send_answer(id, &call.message);
    return CM_OK;
}

enum cm_status cm_notify_established(struct cm_id *id)
{
    struct cm_rule rule = cm_rule_of(id, CALL_ESTABLISHED);

    if (!cm_rule_moves(rule))
        return CM_WRONG_STATE;
    cm_apply(id, rule, NULL);
    cm_deliver_events(id->cm);
    return CM_OK;
}

enum cm_status cm_notify_migrated(struct cm_id *id)
{
    if (id->state != CM_ESTABLISHED || !id->terms.alternate.path.port)
        return CM_WRONG_STATE;
    id->terms.primary = id->terms.alternate;
    id->terms.alternate = (struct cm_timed_path){0};
    return CM_OK;
}

enum cm_status cm_disconnect(struct cm_id *id, struct cm_data data)
{
    struct call call;
    enum cm_status status = begin(&call, id, CALL_DISCONNECT, CM_DREQ, data, true);

    if (status)
        return status;
    call.message.dreq.remote_qpn = id->terms.theirs.qpn;
    if (!ask(id, &call, 0))
        cm_apply(id, (struct cm_rule){.verdict = RULE_MOVE, .next = CM_TIMEWAIT}, NULL);
    return CM_OK;
}

enum cm_status cm_confirm_disconnect(struct cm_id *id, struct cm_data data)
{
    return answer(id, CALL_CONFIRM_DISCONNECT, CM_DREP, data);
}

enum cm_status cm_propose_path(struct cm_id *id, const struct cm_path *path, struct cm_data data)
{
    struct call call;
    enum cm_status status = begin(&call, id, CALL_PROPOSE_PATH, CM_LAP, data, cm_path_is_valid(path));

    if (status)
        return status;
    call.message.lap = (struct cm_lap){
        .path = cm_path_to_wire(path, id->cm->config.ack_delay),
        .remote_qpn = id->terms.theirs.qpn,
        .remote_cm_timeout = id->terms.cm_timeout,
    };
    id->terms.proposed = (struct cm_timed_path){*path, cm_ack_timeout(id->terms.peer_ack_delay, path->packet_lifetime)};
    ask(id, &call, ++id->laps_sent);
    return CM_OK;
}

enum cm_status cm_answer_path(struct cm_id *id, uint8_t status, struct cm_data info, struct cm_data data)
{
    struct call call;
    enum cm_status refusal = begin_with_info(&call, id, CALL_ANSWER_PATH, CM_APR, info, data);

    if (refusal)
        return refusal;
    call.message.apr.status = status;
    if (status == CM_APR_LOADED)
        id->terms.alternate = id->terms.proposed;
    cm_apply(id, call.rule, NULL);
    cm_send_answer(id, &call.message);
    return CM_OK;
}

enum cm_status cm_look_up(struct cm_id *id, const struct cm_lookup_params *params)
{
    bool fits = cm_path_is_valid(&params->path) && params->timeout <= CM_MAX_TIME_CODE &&
                params->max_cm_retries <= MAX_CM_RETRIES;
    struct call call;
    enum cm_status status = begin(&call, id, CALL_LOOK_UP, CM_SIDR_REQ, params->data, fits);

    if (status)
        return status;
    call.message.sidr = (struct cm_sidr){.service_id = params->service_id, .pkey = params->pkey};
    id->terms = (struct cm_terms){
        .primary = own_path(&params->path),
        .wait = cm_duration(id->cm, params->timeout),
        .pkey = params->pkey,
        .max_cm_retries = params->max_cm_retries,
    };
    ask(id, &call, 0);
    return CM_OK;
}

enum cm_status cm_answer_lookup(struct cm_id *id, const struct cm_lookup_answer *answer)
{
    struct call call;
    enum cm_status status = begin_with_info(&call, id, CALL_ANSWER_LOOKUP, CM_SIDR_REP, answer->info, answer->data);

    if (status)
        return status;
    if (answer->qpn > QPN_MASK)
        return CM_BAD_ARGUMENT;
    call.message.local_id = id->terms.remote_id;
    call.message.sidr = (struct cm_sidr){
        .service_id = id->terms.service_id,
        .qpn = answer->qpn,
        .qkey = answer->qkey,
        .status = answer->status,
    };
    refuse_or_conclude(id, &call);
    return CM_OK;
}

void cm_id_destroy(struct cm_id *id)
{
    bool unanswered = id->state == CM_REQ_SENT || id->state == CM_MRA_REQ_RCVD;

    /* A state allows at most one of these. */
    cm_reject(id, unanswered ? CM_REJECT_TIMEOUT : CM_REJECT_CONSUMER, CM_NO_DATA, CM_NO_DATA);
    cm_disconnect(id, CM_NO_DATA);
    cm_confirm_disconnect(id, CM_NO_DATA);
    cm_answer_lookup(id, &(struct cm_lookup_answer){.status = CM_SIDR_REJECTED});
    if (id->state != CM_IDLE)
        cm_apply(id, (struct cm_rule){.verdict = RULE_MOVE, .next = CM_IDLE}, NULL);
    cm_free_id(id);
}
