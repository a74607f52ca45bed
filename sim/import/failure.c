/* Finds what ended a flow, if anything did: a NAK and its cause, or retries that ran out. */
#include <inttypes.h>

#include "base/util.h"
#include "import/infer.h"

#define MOST_RETRIES 7U

static void fail(struct flow *flow, struct operation *failed, enum rnicsim_wc_status status)
{
    flow->failed = failed;
    FOR_EACH (struct operation, operation, &flow->operations) {
        if (operation >= failed)
            operation->statuses = 1U << (operation == failed ? status : RNICSIM_WC_WR_FLUSH_ERR);
    }
}

/* ---- NAKs ---- */

static bool key_has_worked(const struct flow *flow, const struct operation *refused)
{
    FOR_EACH (const struct operation, operation, &flow->operations) {
        if (operation < refused && operation->first && operation->size &&
            operation->first->rkey == refused->first->rkey)
            return true;
    }
    return false;
}

static enum refusal find_cause(const struct flow *flow, const struct operation *operation)
{
    const uint8_t syndrome = flow->refusal->syndrome;
    const struct connection *connection = flow->connection;
    /* Soft-RoCE, known by its MigReq and credit code, gives this NAK for a short receive (R4). */
    const bool like_linux = !connection->sample.migrated && !connection->counts_credits;

    if (!operation->first)
        return REFUSAL_UNKNOWN;
    if (syndrome == AETH_NAK_REMOTE_ACCESS && !(operation->flags & OPCODE_SEND) &&
        operation->psn == flow->refusal->psn && (operation->size || operation->flags & OPCODE_ATOMIC))
        return REFUSAL_BAD_KEY;
    if (syndrome == AETH_NAK_INVALID_REQUEST && operation->flags & OPCODE_ATOMIC && operation->first->address % 8)
        return REFUSAL_MISALIGNED;
    if (operation->flags & OPCODE_SEND && operation->size && connection->judged.service == IB_RC &&
        (syndrome == AETH_NAK_INVALID_REQUEST || (syndrome == AETH_NAK_REMOTE_OPERATION && like_linux)))
        return REFUSAL_SHORT_RECEIVE;
    return REFUSAL_UNKNOWN;
}

static const char *cause_in_words(const struct flow *flow, const struct operation *operation)
{
    switch (operation->refusal) {
    case REFUSAL_BAD_KEY:
        return key_has_worked(flow, operation)
                   ? "refuses a key that had worked, so for its bounds or permissions. A bad key stands for that"
                   : "refuses a key, its bounds or its permissions. A bad key stands for all three";
    case REFUSAL_MISALIGNED:
        return "refuses a misaligned atomic";
    case REFUSAL_SHORT_RECEIVE:
        return flow->refusal->syndrome == AETH_NAK_INVALID_REQUEST
                   ? "is taken to mean a receive that is too short, by how much is unknown"
                   : "is Linux's 0x63 for a receive that is too short (R4). The model sends 0x61";
    default:
        return "has a cause that the wire does not show, so it is injected";
    }
}

static void explain_refusal(struct recording *recording, struct flow *flow, struct operation *operation)
{
    const uint8_t syndrome = flow->refusal->syndrome;

    operation->refusal = (uint8_t)find_cause(flow, operation);
    flow->connection->manual_receives |= operation->refusal == REFUSAL_SHORT_RECEIVE;
    if (syndrome == AETH_NAK_REMOTE_ACCESS)
        fail(flow, operation, RNICSIM_WC_REM_ACCESS_ERR);
    else if (syndrome == AETH_NAK_REMOTE_OPERATION && operation->refusal == REFUSAL_UNKNOWN)
        fail(flow, operation, RNICSIM_WC_REM_OP_ERR);
    else
        fail(flow, operation, RNICSIM_WC_REM_INV_REQ_ERR);
    recording_remark(recording, "%s: the NAK of frame %" PRIu64 " %s.", flow->connection->name, flow->refusal->frame,
                     cause_in_words(flow, operation));
}

/* Returns the RNR NAK that is the flow's last word, or NULL. */
static const struct heard *read_naks(struct recording *recording, struct flow *flow)
{
    const bool xrc = flow->connection->judged.service == IB_XRC;
    const struct heard *last_word = NULL;

    FOR_EACH (const struct heard, packet, &flow->packets) {
        struct operation *operation = heard_is_nak(packet) ? operation_at(flow, packet->psn) : NULL;

        if (packet->stray || (last_word && !heard_is_response(packet) && packet->psn > last_word->psn))
            continue;
        last_word = NULL;
        if (!operation || packet->damaged || aeth_is_reserved(packet->syndrome, xrc))
            continue;
        if (heard_is_rnr_nak(packet) && operation_takes_receive(operation) && !xrc) {
            operation->rnr_naks++;
            operation->rnr_psn = packet->psn;
            flow->connection->manual_receives = true;
            flow->rnr_period = aeth_rnr_delay(packet->syndrome & AETH_VALUE_MASK);
            last_word = packet;
        } else if (packet->syndrome > AETH_NAK_SEQUENCE && !flow->refusal) {
            flow->refusal = packet;
            explain_refusal(recording, flow, operation);
        }
    }
    return last_word;
}

/* ---- Retries ---- */

static void run_out_of_rnr_retries(struct recording *recording, struct flow *flow, const struct heard *nak)
{
    struct operation *failed = operation_at(flow, nak->psn);
    const int retries = (int)failed->rnr_naks - 1;
    bool possible = retries < (int)MOST_RETRIES && !recording->partial &&
                    (flow->connection->rnr_retry < 0 || flow->connection->rnr_retry == retries);

    FOR_EACH (const struct operation, operation, &flow->operations)
        possible &= operation == failed || operation->rnr_naks < failed->rnr_naks;
    recording_remark(recording, "%s: nothing follows the RNR NAK of frame %" PRIu64 "; here %s.",
                     flow->connection->name, nak->frame, possible ? "its retries run out" : "a receive then comes");
    if (!possible)
        return;
    flow->connection->rnr_retry = retries;
    flow->never_receives = true;
    fail(flow, failed, RNICSIM_WC_RNR_RETRY_EXC_ERR);
}

static bool is_answered(const struct flow *flow, const struct pass *pass, int32_t psn)
{
    for (uint32_t i = pass->begin; i < pass->end; i++) {
        if (heard_is_response(flow_packet(flow, i)) && flow_packet(flow, i)->psn >= psn)
            return true;
    }
    return false;
}

/* The repeats without progress at the end; 0 if the requester had outlived more. */
static uint32_t final_repeats(const struct flow *flow)
{
    uint32_t repeats = 0, most = 0;

    for (uint32_t i = 1; i < flow->passes.count; i++) {
        const struct pass *pass = fifo_at(&flow->passes, i);

        repeats = (pass->psn == pass[-1].psn ? repeats : 0) + (pass[-1].ending != PASS_RNR);
        most = MAX(most, repeats);
    }
    return repeats == most ? repeats : 0;
}

/* A capture of what was sent cannot show that the last answer was lost. It is, if all those before it were. */
static bool lost_every_answer(const struct flow *flow, uint32_t repeats)
{
    const struct pass *last = flow_last_pass(flow);

    for (const struct pass *pass = last - repeats; pass < last; pass++) {
        if (pass->ending != PASS_TIMED_OUT || pass->next_psn != last->next_psn || !is_answered(flow, pass, last->psn))
            return false;
    }
    return repeats >= 2;
}

static void find_exhaustion(struct recording *recording, struct flow *flow)
{
    struct connection *connection = flow->connection;
    struct pass *last = flow_last_pass(flow);
    const uint32_t repeats = final_repeats(flow);

    if (!repeats || repeats > MOST_RETRIES || recording->partial || last[-1].ending != PASS_TIMED_OUT ||
        !operation_at(flow, last->psn) || (connection->retry_cnt >= 0 && connection->retry_cnt != (int)repeats))
        return;

    const bool answered = is_answered(flow, last, last->psn);

    /* Progress without a response means that the capture has only one direction. */
    if (answered ? !lost_every_answer(flow, repeats)
                 : !flow->responses && (last->psn > 0 || last->next_psn > last[-1].next_psn))
        return;
    connection->retry_cnt = (int)repeats;
    last->ending = PASS_TIMED_OUT;
    last->evidence = flow_packet(flow, last->begin)->frame;
    fail(flow, operation_at(flow, last->psn), RNICSIM_WC_RETRY_EXC_ERR);
    recording_remark(recording, "%s: %s the repeat of frame %" PRIu64 "%s; here its retries run out.", connection->name,
                     answered ? "the answer to" : "nothing answers", last->evidence,
                     answered ? " may have been lost like all before it" : "");
}

void infer_failure(struct recording *recording, struct flow *flow)
{
    const struct heard *last_word = read_naks(recording, flow);

    if (last_word && !flow->failed)
        run_out_of_rnr_retries(recording, flow, last_word);
    else
        find_exhaustion(recording, flow);
}
