/* Works out what each pass lost, by following the PSN that the responder expected. Only the first request that it
 * missed matters: it drops all that follow. */
#include <stdlib.h>

#include "base/util.h"
#include "import/infer.h"

struct detective {
    struct recording *recording;
    struct flow *flow;
    struct fifo naks; /* const struct heard *, by PSN and then by frame */
    int32_t expected;
    bool has_naked; /* for `expected`, and so stays silent */
};

/* What the responses during a pass say. */
struct answers {
    int32_t highest;       /* PSN of any; -1 without one */
    int32_t highest_taken; /* of those that are no NAKs */
    int32_t rnr_psn, nak_psn;
};

static int by_psn_and_frame(const void *left, const void *right)
{
    const struct heard *a = *(const struct heard *const *)left, *b = *(const struct heard *const *)right;

    return a->psn != b->psn ? (a->psn > b->psn) - (a->psn < b->psn) : (a > b) - (a < b);
}

static bool is_naked_after(const struct detective *detective, int32_t psn, uint64_t frame)
{
    const struct heard *const *naks = (const struct heard *const *)(void *)detective->naks.items;
    uint32_t low = 0;

    for (uint32_t high = detective->naks.count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;

        if (naks[middle]->psn <= psn)
            low = middle + 1;
        else
            high = middle;
    }
    return low && naks[low - 1]->psn == psn && naks[low - 1]->frame > frame;
}

static struct answers answers_in(const struct flow *flow, const struct pass *pass)
{
    struct answers answers = {-1, -1, NO_PSN, NO_PSN};

    for (uint32_t i = pass->begin; i < pass->end; i++) {
        const struct heard *packet = flow_packet(flow, i);

        if (!heard_is_response(packet) || packet->stray)
            continue;
        answers.highest = MAX(answers.highest, packet->psn);
        if (!heard_is_nak(packet))
            answers.highest_taken = MAX(answers.highest_taken, packet->psn);
        else
            *(heard_is_rnr_nak(packet) ? &answers.rnr_psn : &answers.nak_psn) = packet->psn;
    }
    return answers;
}

/* A duplicate is acknowledged with the newest PSN executed, so the first ACK after a timeout says how far the responder
 * had come at most. NO_PSN if there is none. */
static int32_t first_ack_after(const struct flow *flow, const struct pass *pass)
{
    for (uint32_t i = pass->end; pass != flow_last_pass(flow) && i < pass[1].end; i++) {
        const struct heard *packet = flow_packet(flow, i);

        if (heard_is_response(packet))
            return (packet->opcode & IB_OPERATION_MASK) == IB_ACK && !heard_is_nak(packet) ? packet->psn : NO_PSN;
    }
    return NO_PSN;
}

static int32_t resumption(const struct flow *flow, const struct pass *pass)
{
    return pass == flow_last_pass(flow) ? pass->psn : pass[1].psn;
}

/* Whether a request that is missing or damaged in the capture was so for the responder too. */
static bool was_missed(const struct detective *detective, const struct pass *pass, const struct answers *answers,
                       int32_t psn)
{
    return answers->nak_psn == psn ||
           (pass->ending != PASS_LAST && answers->highest < psn && resumption(detective->flow, pass) <= psn);
}

/* With a timeout: whether the request that the responder expects is the first of a lost tail. */
static bool begins_lost_tail(const struct detective *detective, const struct answers *answers,
                             const struct heard *packet, int32_t first_ack)
{
    return packet->psn > answers->highest &&
           (packet->psn > first_ack ||
            (detective->recording->shows_sent && (packet->ack_request || detective->has_naked)));
}

static void lose_request(struct detective *detective, struct pass *pass, const struct answers *answers, bool in_capture)
{
    const int32_t psn = detective->expected;
    const struct operation *operation = operation_at(detective->flow, psn);
    const bool read = operation_is_answered_with_data(operation);
    /* Any later request that arrived would have drawn a NAK. */
    const bool tail = pass->ending == PASS_TIMED_OUT && in_capture && answers->nak_psn != psn && !detective->has_naked;

    pass->lost_requests = (struct psn_range){psn, tail ? NO_PSN : psn};
    detective->has_naked |= !tail && pass->next_psn > (read ? operation->psn + operation->psns : psn + 1);
}

static void advance(struct detective *detective, int32_t psn)
{
    detective->expected = psn;
    detective->has_naked = false;
}

static void find_lost_request(struct detective *detective, struct pass *pass)
{
    const struct flow *flow = detective->flow;
    const struct answers answers = answers_in(flow, pass);
    const int32_t first_ack = first_ack_after(flow, pass);
    const bool timed_out = pass->ending == PASS_TIMED_OUT;

    for (uint32_t i = pass->begin; i < pass->end; i++) {
        const struct heard *packet = flow_packet(flow, i);

        if (heard_is_response(packet) || packet->stray || packet->psn < detective->expected)
            continue;
        if (packet->psn > detective->expected && was_missed(detective, pass, &answers, detective->expected)) {
            lose_request(detective, pass, &answers, false);
            return;
        }
        if (packet->psn > detective->expected) /* the capture's own loss */
            advance(detective, packet->psn);
        if (packet->psn == answers.rnr_psn || (flow->refusal && packet->psn == flow->refusal->psn &&
                                               flow->refusal < flow_packet(flow, pass->end - 1) + 1)) {
            detective->has_naked = true;
            return;
        }
        /* A responder NAKs once. That NAK can be late, behind READ responses, and then says nothing of this copy. */
        const bool draws_nak = !detective->has_naked && is_naked_after(detective, packet->psn, packet->frame);

        pass->corrupt_request = packet->damaged && was_missed(detective, pass, &answers, packet->psn);
        if (pass->corrupt_request || draws_nak || (pass->ending == PASS_NAKED && packet->psn == pass[1].psn) ||
            (timed_out && begins_lost_tail(detective, &answers, packet, first_ack))) {
            lose_request(detective, pass, &answers, !pass->corrupt_request);
            return;
        }
        advance(detective, packet->psn + request_psns(flow, packet));
    }

    const struct operation *unfinished = operation_at(flow, detective->expected);

    if (timed_out && unfinished && unfinished->psn < detective->expected && detective->expected == pass->next_psn)
        lose_request(detective, pass, &answers, true);
}

static void mark_lost(const struct flow *flow, struct pass *pass)
{
    for (uint32_t i = pass->begin; i < pass->end; i++) {
        struct heard *packet = flow_packet(flow, i);
        const bool response = heard_is_response(packet);

        packet->lost = in_range(response ? pass->lost_answers : pass->lost_requests, packet->psn);
        pass->corrupt_answer |= response && packet->lost && packet->damaged;
    }
}

/* Nothing is sent again on UC, so each gap is a pass with a loss. */
static void find_gaps(struct recording *recording, struct flow *flow)
{
    int32_t next = 0;

    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (packet->psn < next || packet->stray || !operation_at(flow, packet->psn))
            continue;
        if (packet->psn > next || packet->damaged)
            *(struct pass *)fifo_push(&flow->passes) =
                (struct pass){.lost_requests = {next, packet->psn - !packet->damaged},
                              .corrupt_request = packet->psn == next,
                              .evidence = packet->frame};
        next = packet->psn + 1;
    }
    if (flow->passes.count)
        recording_remark(recording, "%s: gaps on UC are taken for losses, though the capture may have made them.",
                         flow->connection->name);
}

void infer_losses(struct recording *recording, struct flow *flow)
{
    struct detective detective = {recording, flow, FIFO_OF(const struct heard *), 0, false};

    if (flow->connection->judged.service == IB_UC) {
        find_gaps(recording, flow);
        return;
    }
    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (heard_is_nak(packet) && !packet->stray)
            *(const struct heard **)fifo_push(&detective.naks) = packet;
    }
    if (detective.naks.count)
        qsort(detective.naks.items, detective.naks.count, detective.naks.item_size, by_psn_and_frame);
    FOR_EACH (struct pass, pass, &flow->passes) {
        const int32_t back_to = resumption(flow, pass);

        find_lost_request(&detective, pass);
        if (pass->ending == PASS_TIMED_OUT || pass->ending == PASS_ANSWER_MISSED)
            pass->lost_answers = (struct psn_range){back_to, pass->ending == PASS_TIMED_OUT ? NO_PSN : back_to};
        mark_lost(flow, pass);
    }
    fifo_release(&detective.naks);
}
