/* Infers which messages of the connection manager were lost. A repeat means that the message or its answer was lost.
 * It was the answer if that is seen as often, or if the PSNs of the answering QP 1 have a gap. */
#include <inttypes.h>

#include "base/util.h"
#include "cm/ip.h"
#include "import/infer.h"

#define TIME_UNIT ((picos_t)4096000)

static uint32_t count_before(const struct connection *connection, enum cm_kind kind, const struct cm_heard *limit)
{
    const struct cm_heard *first = connection->handshake.first[kind];
    uint32_t count = 0;

    FOR_EACH (const struct cm_heard, heard, &connection->cm)
        count += heard->message.kind == kind && heard->from == first->from && (!limit || heard < limit);
    return count;
}

static void blame(struct connection *connection, enum cm_kind question, enum cm_kind answer)
{
    struct handshake *handshake = &connection->handshake;
    const uint32_t asked = count_before(connection, question, NULL), answered = count_before(connection, answer, NULL);

    if (!asked || !answered || answered > asked)
        return;
    handshake->lost[answer] += answered - 1;
    handshake->lost[handshake->first[answer]->follows_gap ? answer : question] += asked - answered;
}

/* A REP that comes just one timeout after the REQ, with no MRA, is a second one. */
static bool is_repeated_reply(const struct connection *connection)
{
    const struct cm_heard *const *first = connection->handshake.first;
    const picos_t timeout = TIME_UNIT << first[CM_REQ]->message.req.local_cm_timeout;
    const picos_t delay = first[CM_REP]->time - first[CM_REQ]->time;

    return !first[CM_MRA] && count_before(connection, CM_REQ, first[CM_REP]) == 1 && delay > timeout - timeout / 16 &&
           delay < timeout + timeout / 8;
}

void infer_handshake(struct recording *recording, struct connection *connection)
{
    struct handshake *handshake = &connection->handshake;
    const struct cm_heard **first = handshake->first;

    FOR_EACH (const struct cm_heard, heard, &connection->cm) {
        if (!first[heard->message.kind])
            first[heard->message.kind] = heard;
    }
    if (!first[CM_REQ] || connection->judged.service == IB_UD) {
        *handshake = (struct handshake){0};
        return;
    }

    const struct cm_req *req = &first[CM_REQ]->message.req;
    const struct cm_heard *answer = first[CM_MRA] ? first[CM_MRA] : first[CM_REP] ? first[CM_REP] : first[CM_REJ];
    const uint32_t requests = count_before(connection, CM_REQ, answer);
    const bool carried_traffic = connection->flows[0].requests || connection->flows[1].requests;

    handshake->max_retries = req->max_cm_retries;
    handshake->unanswered = !first[CM_REP] && !first[CM_REJ] && !carried_traffic;
    handshake->lost[CM_REQ] = requests - MIN(requests, first[CM_MRA] ? 2U : 1U);
    connection->retry_cnt = req->retry_count;
    connection->timeout = req->primary.ack_timeout;
    if (first[CM_REP]) {
        connection->rnr_retry = first[CM_REP]->message.rep.offer.rnr_retry;
        handshake->lost[CM_REP] = is_repeated_reply(connection);
    }
    blame(connection, CM_REP, CM_RTU);
    blame(connection, CM_DREQ, CM_DREP);
    if (handshake->unanswered)
        recording_remark(recording, "%s: the REQ of frame %" PRIu64 " is never answered; here every copy is lost.",
                         connection->name, first[CM_REQ]->frame);
    if (first[CM_LAP])
        recording_remark(recording, "%s: the alternate path of frame %" PRIu64 " is left out.", connection->name,
                         first[CM_LAP]->frame);
}
