/* What the exchange settles, and the QP attributes that follow from it. */
#include "cm/endpoint.h"

uint16_t cm_mtu_of(uint8_t code)
{
    return (uint16_t)(128U << code);
}

bool cm_transport_is_known(uint8_t transport, uint8_t extended_transport)
{
    return transport == CM_TRANSPORT_RC || transport == CM_TRANSPORT_UC ||
           (transport == CM_TRANSPORT_EXTENDED && extended_transport == CM_EXTENDED_XRC);
}

struct cm_terms cm_terms_of_req(const struct cm_req *req)
{
    return (struct cm_terms){
        .service_id = req->service_id,
        .pkey = req->pkey,
        .mtu_code = req->mtu_code,
        .transport = req->transport,
        .extended_transport = req->extended_transport,
        .retry_count = req->retry_count,
        .max_cm_retries = req->max_cm_retries,
    };
}

void cm_take_offer(struct cm_terms *terms, const struct cm_offer *theirs)
{
    terms->theirs = *theirs;
    terms->ours.initiator_depth = theirs->responder_resources;
    terms->ours.responder_resources = theirs->initiator_depth;
}

static bool step_is_known(enum cm_state state, enum cm_qp_step step)
{
    if (state == CM_REQ_SENT || state == CM_MRA_REQ_RCVD)
        return step == CM_QP_INIT;
    return state >= CM_REQ_RCVD && state <= CM_ESTABLISHED;
}

enum cm_status cm_qp_attrs(const struct cm_id *id, enum cm_qp_step step, struct cm_qp_attrs *attrs)
{
    const struct cm_terms *terms = &id->terms;

    if (!step_is_known(id->state, step))
        return CM_WRONG_STATE;
    *attrs = (struct cm_qp_attrs){
        .path = terms->primary.path,
        .pkey = terms->pkey,
        .remote_reads = terms->ours.responder_resources != 0,
        .transport = terms->transport,
        .extended_transport = terms->extended_transport,
    };
    if (step >= CM_QP_RTR) {
        attrs->alternate = terms->alternate.path;
        attrs->alternate_ack_timeout = terms->alternate.ack_timeout;
        attrs->dest_qp = terms->theirs.qpn;
        attrs->receive_psn = terms->ours.starting_psn;
        attrs->mtu = cm_mtu_of(terms->mtu_code);
        attrs->inbound_reads = terms->ours.responder_resources;
    }
    if (step >= CM_QP_RTS) {
        attrs->send_psn = terms->theirs.starting_psn;
        attrs->ack_timeout = terms->primary.ack_timeout;
        attrs->retry_count = terms->retry_count;
        attrs->rnr_retry = terms->theirs.rnr_retry;
        attrs->outbound_reads = terms->ours.initiator_depth;
    }
    return CM_OK;
}
