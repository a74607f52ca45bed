/* Puts the operations of all flows in order, folds like ones into one step, and waits where the capture did. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "import/cm_steps.h"
#include "import/writer.h"

#define SHORT_SCRIPT  200U
#define MOST_STEPS    1000U
#define USUAL_DEPTH   16U
#define MOST_DEPTH    16384U
#define EXPECTED_NAKS 4U /* more RNR NAKs are waited out by the clock */

struct posting {
    struct flow *flow;
    const struct operation *operation;
    uint32_t number; /* in its flow */
};

struct step {
    struct posting first;
    uint32_t count, depth;
    bool after_wait;
};

struct script {
    struct fifo steps;
    uint32_t postings; /* that they cover */
    uint32_t lines;
    bool loose; /* it has no waits, and ignores the values of immediates */
};

static int by_start(const void *left, const void *right)
{
    const struct posting *a = left, *b = right;

    if (a->operation->start != b->operation->start)
        return a->operation->start < b->operation->start ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static struct fifo all_postings(struct recording *recording)
{
    struct fifo postings = FIFO_OF(struct posting);

    FOR_EACH (struct connection, connection, &recording->connections) {
        for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
            flow->written_psns = 0;
            for (uint32_t i = 0; i < flow->operations.count && is_connected(connection); i++)
                *(struct posting *)fifo_push(&postings) = (struct posting){flow, fifo_at(&flow->operations, i), i};
        }
    }
    if (postings.count)
        qsort(postings.items, postings.count, postings.item_size, by_start);
    return postings;
}

static bool are_alike(const struct operation *a, const struct operation *b, bool loose)
{
    if (a->flags != b->flags || a->size != b->size || a->solicited != b->solicited || a->statuses != b->statuses ||
        a->refusal || b->refusal || (a->immediate != b->immediate && !loose))
        return false;
    return !(a->flags & OPCODE_ATOMIC) ||
           (a->first->opcode == b->first->opcode && a->first->operand == b->first->operand &&
            a->first->compare == b->first->compare);
}

/* The flow's latest step since the last wait, or NULL. */
static struct step *open_step(const struct script *script, const struct flow *flow)
{
    for (uint32_t i = script->steps.count; i-- > 0;) {
        struct step *step = fifo_at(&script->steps, i);

        if (step->first.flow == flow)
            return step;
        if (step->after_wait)
            break;
    }
    return NULL;
}

static uint32_t extra_lines(const struct operation *operation)
{
    return operation->rnr_naks ? EXPECTED_NAKS : 0;
}

/* `quiet` says that nothing was outstanding when it began. */
static void add(struct script *script, const struct posting *posting, bool quiet, struct folding folding)
{
    const struct step *last = script->steps.count ? fifo_at(&script->steps, script->steps.count - 1) : NULL;
    struct step *step = open_step(script, posting->flow);
    const bool alone = last && step == last && (last->after_wait || script->steps.count == 1);
    const bool alike = step && are_alike(step->first.operation, posting->operation, script->loose);
    const bool answered = posting->flow->responses;
    bool waits = quiet && last && !script->loose && (answered || last->first.flow != posting->flow);

    if (waits && alone && alike && !(folding.keep_waits && step->depth > 1))
        waits = false;
    script->postings++;
    script->lines += extra_lines(posting->operation);
    if (alike && !waits) {
        step->count++;
        step->depth = answered ? MAX(step->depth, MIN(posting->operation->overlap + 1, step->count)) : USUAL_DEPTH;
        return;
    }
    *(struct step *)fifo_push(&script->steps) = (struct step){*posting, 1, 1, waits};
    script->lines += 1U + waits;
}

static struct script fold(const struct fifo *postings, struct folding folding, bool loose)
{
    struct script script = {.steps = FIFO_OF(struct step), .loose = loose};
    uint64_t busy_until = 0;

    FOR_EACH (const struct posting, posting, postings) {
        const struct operation *operation = posting->operation;

        if (script.lines >= MOST_STEPS)
            break;
        add(&script, posting, busy_until < operation->start, folding);
        busy_until = MAX(busy_until, posting->flow->responses ? operation->done : operation->start);
    }
    return script;
}

static struct script choose_script(const struct fifo *postings, struct folding folding)
{
    struct script exact = fold(postings, folding, false);

    if (exact.lines <= SHORT_SCRIPT)
        return exact;

    struct script loose = fold(postings, folding, true);
    const bool worth_it = loose.postings / 2 > exact.postings || loose.lines < exact.lines / 4;

    fifo_release(worth_it ? &exact.steps : &loose.steps);
    return worth_it ? loose : exact;
}

static void write_step(const struct recording *recording, const struct step *step, struct folding folding, FILE *out)
{
    const uint32_t depth =
        MIN(folding.deep && step->depth > 1 ? MAX(step->depth, USUAL_DEPTH) : step->depth, MOST_DEPTH);

    write_operation(recording, step->first.flow, step->first.operation, out);
    if (step->count > 1)
        fprintf(out, ", count: %u", step->count);
    if (MIN(depth, step->count) != MIN(USUAL_DEPTH, step->count))
        fprintf(out, ", depth: %u", depth);
    fprintf(out, "}  # frame %" PRIu64 "\n", step->first.operation->start);
}

static void write_late_receive(const struct recording *recording, const struct posting *posting, FILE *out)
{
    const struct flow *flow = posting->flow;
    const uint32_t naks = posting->operation->rnr_naks;

    fprintf(out, "  # The receive comes after %u RNR NAK%s.\n", naks, naks == 1 ? "" : "s");
    for (uint32_t i = 0; i < (naks > EXPECTED_NAKS ? 1 : naks); i++) {
        write_item(recording, "expect_packet", flow->connection, "from", !flow->end, out);
        fprintf(out, ", psn: 0x%x, syndrome: rnr_nak, skip: true, within: 60s}\n",
                wire_psn(flow, posting->operation->rnr_psn));
    }
    if (naks > EXPECTED_NAKS) {
        const uint64_t period = (uint64_t)(flow->rnr_period / PICOS_PER_NS);
        const uint64_t wait = MIN((naks - 1) * period + period / 3, UINT64_C(20000000000));

        fprintf(out, "  - wait: %" PRIu64 "us\n", DIV_ROUND_UP(wait, 1000));
    }
    write_receives(recording, flow, posting->number, out);
}

static void write_injected_nak(const struct recording *recording, const struct flow *flow, FILE *out)
{
    const uint32_t psn = wire_psn(flow, flow->refusal->psn);
    const struct operation *refused = operation_at(flow, flow->refusal->psn);

    write_item(recording, "expect_packet", flow->connection, "from", flow->end, out);
    fprintf(out, ", psn: 0x%x, skip: true, within: 60s}\n  - wait: 5us\n",
            refused->flags & OPCODE_READ ? wire_psn(flow, refused->psn) : psn);
    write_item(recording, "inject", flow->connection, "from", !flow->end, out);
    fprintf(out, ", opcode: ack, psn: 0x%x, syndrome: 0x%02x}  # frame %" PRIu64 "\n", psn, flow->refusal->syndrome,
            flow->refusal->frame);
}

/* These steps block, so they follow all that is posted before the next wait. */
static void write_responders_steps(const struct recording *recording, const struct posting *posting,
                                   const struct posting *end, FILE *out)
{
    for (; posting < end; posting++) {
        const struct operation *operation = posting->operation;

        posting->flow->written_psns = operation->psn + operation->psns;
        if (operation->rnr_naks && !(posting->flow->never_receives && operation == posting->flow->failed))
            write_late_receive(recording, posting, out);
        if (operation->refusal == REFUSAL_UNKNOWN)
            write_injected_nak(recording, posting->flow, out);
    }
}

static void write_script(const struct recording *recording, const struct script *script, const struct fifo *postings,
                         struct folding folding, FILE *out)
{
    const struct posting *phase = fifo_front(postings), *next = phase;

    if (script->loose)
        fputs("  # To keep this short, no step waits for another, and like requests share one immediate.\n", out);
    FOR_EACH (const struct step, step, &script->steps) {
        if (step->after_wait) {
            write_responders_steps(recording, phase, next, out);
            fputs("  - wait: all\n", out);
            phase = next;
        }
        write_step(recording, step, folding, out);
        next += step->count;
    }
    write_responders_steps(recording, phase, next, out);
    if (script->postings < postings->count)
        fprintf(out, "  # The %u operations from frame %" PRIu64 " on are left out.\n",
                postings->count - script->postings, next->operation->start);
}

void write_steps(struct recording *recording, struct folding folding, FILE *out)
{
    struct fifo postings = all_postings(recording);
    struct script script = choose_script(&postings, folding);

    FOR_EACH (const struct connection, connection, &recording->connections) {
        write_cm_opening(recording, connection, out);
        for (unsigned end = 0; end < 2 && connection->manual_receives && is_connected(connection); end++)
            write_receives(recording, &connection->flows[end], NO_INDEX, out);
    }
    write_script(recording, &script, &postings, folding, out);
    FOR_EACH (const struct connection, connection, &recording->connections)
        write_cm_closing(recording, connection, out);
    fifo_release(&script.steps);
    fifo_release(&postings);
}
