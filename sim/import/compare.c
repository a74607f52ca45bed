/* Pairs the model's packets with the recorded ones by PSN, and tells differences from legal variations. */
#include <stdlib.h>

#include "base/util.h"
#include "import/infer.h"
#include "import/play.h"
#include "scenario/packet.h"

struct match {
    struct comparison *comparison;
    const struct flow *flow;
    uint32_t listed;
    int32_t highest[2]; /* the PSN up to which each side has acknowledged or sent: recorded, then the model */
    int32_t recorded_end;
    uint32_t msn_base; /* the messages from before the capture began */
    bool one_word;     /* all atomics go to one address, as the model's do */
};

static void vary(struct match *match, enum variation variation, uint64_t frame)
{
    if (!match->comparison->variations[variation].count++ ||
        frame < match->comparison->variations[variation].first_frame)
        match->comparison->variations[variation].first_frame = frame;
}

static void differ(struct match *match, uint64_t frame, int32_t psn, const char *field, struct packet_text recorded,
                   struct packet_text model)
{
    match->comparison->difference_count++;
    if (match->listed++ >= PLAY_MAX_LISTED)
        return;

    struct difference *difference = fifo_push(&match->comparison->differences);

    *difference = (struct difference){match->flow->connection, frame, wire_psn(match->flow, psn), field, "", ""};
    (void)snprintf(difference->recorded, sizeof difference->recorded, "%s", recorded.text);
    (void)snprintf(difference->model, sizeof difference->model, "%s", model.text);
}

static struct packet_fields fields_of(const struct heard *packet)
{
    return packet_fields_of(&(struct pkt_desc){.opcode = packet->opcode,
                                               .syndrome = packet->syndrome,
                                               .msn = packet->msn,
                                               .payload_length = packet->size,
                                               .dma_length = packet->dma_length,
                                               .swap_or_add = packet->operand,
                                               .compare = packet->compare,
                                               .immediate = packet->immediate,
                                               .solicited = packet->solicited,
                                               .ack_request = packet->ack_request});
}

static struct packet_text packet_in_words(const struct heard *packet)
{
    if (!packet)
        return (struct packet_text){"none"};

    const struct packet_fields fields = fields_of(packet);

    return packet_field_text(&fields, heard_is_nak(packet) ? PACKET_SYNDROME : PACKET_OPCODE);
}

static bool is_ack(const struct heard *packet)
{
    return (packet->opcode & IB_OPERATION_MASK) == IB_ACK && !heard_is_nak(packet);
}

/* VARIATION_COUNT if the field must agree. */
static enum variation freedom(enum packet_field field, const struct heard *recorded, const struct heard *ours,
                              bool repeat, int32_t excess)
{
    if (field == PACKET_ACK_REQUEST)
        return VARIATION_ACK_REQUEST;
    if (field == PACKET_SYNDROME && !heard_is_nak(recorded) && !heard_is_nak(ours))
        return VARIATION_CREDITS;
    if (field == PACKET_MSN && (repeat || (heard_flags(ours) & OPCODE_READ && abs(excess) == 1)))
        return VARIATION_MSN;
    return VARIATION_COUNT;
}

static void compare_pair(struct match *match, const struct heard *recorded, const struct heard *ours, bool repeat)
{
    struct packet_fields left = fields_of(recorded), right = fields_of(ours);

    match->comparison->compared++;
    right.values[PACKET_MSN] = (right.values[PACKET_MSN] + match->msn_base) & PSN_MASK;
    for (enum packet_field field = 0; field < PACKET_FIELD_COUNT; field++) {
        if (!packet_has(&left, field) || !packet_has(&right, field) || left.values[field] == right.values[field] ||
            (field == PACKET_ORIGINAL && !match->one_word) ||
            (field == PACKET_COMPARE && (ours->opcode & IB_OPERATION_MASK) == IB_FETCH_ADD))
            continue;

        const enum variation variation =
            freedom(field, recorded, ours, repeat, (int32_t)(left.values[field] - right.values[field]));

        if (variation != VARIATION_COUNT) {
            vary(match, variation, recorded->frame);
            continue;
        }
        differ(match, recorded->frame, recorded->psn, packet_field_name(field), packet_field_text(&left, field),
               packet_field_text(&right, field));
        return;
    }
}

/* ---- Pairing ---- */

/* At one PSN: NAKs, then requests or responses with data, then ACKs. */
static int64_t key_of(const struct heard *packet)
{
    return (int64_t)packet->psn * 4 + (heard_is_nak(packet) ? 0 : is_ack(packet) ? 2 : 1);
}

static int by_key(const void *left, const void *right)
{
    const struct heard *a = *(const struct heard *const *)left, *b = *(const struct heard *const *)right;

    return key_of(a) != key_of(b) ? (key_of(a) > key_of(b)) - (key_of(a) < key_of(b)) : (a > b) - (a < b);
}

static struct fifo sorted(const struct fifo *packets, bool responses, int32_t *highest)
{
    struct fifo list = FIFO_OF(const struct heard *);

    *highest = -1;
    FOR_EACH (const struct heard, packet, packets) {
        if (heard_is_response(packet) != responses || packet->damaged)
            continue;
        *(const struct heard **)fifo_push(&list) = packet;
        *highest = MAX(*highest, packet->psn - heard_is_nak(packet));
    }
    if (list.count)
        qsort(list.items, list.count, list.item_size, by_key);
    return list;
}

static const struct heard *item(const struct fifo *list, uint32_t index)
{
    return index < list->count ? *(const struct heard **)fifo_at(list, index) : NULL;
}

static void only_recorded(struct match *match, const struct heard *packet, bool repeat)
{
    if (is_ack(packet) && packet->psn <= match->highest[1])
        vary(match, VARIATION_COALESCED_ACKS, packet->frame);
    else if (repeat && !heard_is_response(packet))
        vary(match, VARIATION_WINDOW, packet->frame);
    else
        differ(match, packet->frame, packet->psn, "packet", packet_in_words(packet), packet_in_words(NULL));
}

/* Whether the repeats in the capture show that a response at this PSN went missing. */
static bool may_be_lost(const struct flow *flow, int32_t psn)
{
    FOR_EACH (const struct pass, pass, &flow->passes) {
        if (in_range(pass->lost_answers, psn) && psn < pass->next_psn)
            return true;
    }
    return false;
}

static void only_ours(struct match *match, const struct heard *packet, bool repeat)
{
    const struct operation *operation = operation_at(match->flow, packet->psn);
    const uint64_t frame = operation ? operation->start : 0;

    if (is_ack(packet) && packet->psn <= match->highest[0])
        vary(match, VARIATION_COALESCED_ACKS, frame);
    else if (repeat && !heard_is_response(packet))
        vary(match, VARIATION_WINDOW, frame);
    else if (!heard_is_response(packet) || (packet->psn > match->recorded_end && !heard_is_nak(packet)) ||
             !match->flow->responses || (repeat && !heard_is_nak(packet)) || may_be_lost(match->flow, packet->psn))
        match->comparison->unseen++;
    else
        differ(match, frame, packet->psn, "packet", packet_in_words(NULL), packet_in_words(packet));
}

/* A NAK on one side and an ACK on the other, with nothing else at that PSN, are one packet with another syndrome. */
static bool are_pair(const struct flow *flow, const struct fifo *theirs, uint32_t i, const struct fifo *ours,
                     uint32_t j)
{
    const struct heard *a = item(theirs, i), *b = item(ours, j), *a2 = item(theirs, i + 1), *b2 = item(ours, j + 1);

    if (!a || !b || a->psn != b->psn)
        return false;
    if (key_of(a) != key_of(b))
        return !(a2 && a2->psn == a->psn) && !(b2 && b2->psn == b->psn);
    if (a->stray || !b2 || key_of(b2) != key_of(b) || (a2 && key_of(a2) == key_of(a)))
        return !a->stray;
    /* The model has a copy more. Its earlier one is passed over if that was lost before the capture. */
    return !(heard_is_response(a) && !a->lost && may_be_lost(flow, a->psn)) &&
           !(b->opcode != a->opcode && b2->opcode == a->opcode);
}

static void pair_up(struct match *match, const struct fifo *theirs, const struct fifo *ours)
{
    int32_t paired_psn = NO_PSN;

    for (uint32_t i = 0, j = 0; i < theirs->count || j < ours->count;) {
        const struct heard *a = item(theirs, i), *b = item(ours, j);

        if (are_pair(match->flow, theirs, i, ours, j)) {
            /* Repeated requests are judged by where they begin. */
            if (paired_psn != a->psn || heard_is_response(a))
                compare_pair(match, a, b, paired_psn == a->psn || may_be_lost(match->flow, a->psn));
            paired_psn = a->psn;
            i++;
            j++;
        } else if (a && (!b || key_of(a) < key_of(b) || (a->stray && key_of(a) == key_of(b)))) {
            only_recorded(match, item(theirs, i++), paired_psn == a->psn);
        } else {
            only_ours(match, item(ours, j++), paired_psn == b->psn);
        }
    }
}

/* The offset on which most ACKs agree, by Boyer and Moore's vote. With the CM's exchange in the capture it is 0. */
static uint32_t find_msn_base(const struct flow *flow, const struct fifo *theirs, const struct fifo *ours)
{
    uint32_t base = 0, votes = 0;

    for (uint32_t i = 0, j = 0; i < theirs->count && j < ours->count && !flow->connection->judged.by_cm;) {
        const struct heard *a = item(theirs, i), *b = item(ours, j);
        const uint32_t offset = (a->msn - b->msn) & PSN_MASK;

        i += key_of(a) <= key_of(b);
        j += key_of(a) >= key_of(b);
        if (key_of(a) != key_of(b) || !(heard_flags(a) & heard_flags(b) & OPCODE_LAST))
            continue;
        base = votes ? base : offset;
        votes = offset == base ? votes + 1 : votes - 1;
    }
    return votes ? base : 0;
}

static struct packet_text repeat_in_words(const struct flow *flow, int32_t psn)
{
    struct packet_text words = {"none"};

    if (psn != NO_PSN)
        (void)snprintf(words.text, sizeof words.text, "from PSN 0x%06x", wire_psn(flow, psn));
    return words;
}

/* Only the first difference counts: the later repeats follow from it. */
static void compare_repeats(struct match *match, const struct role *role)
{
    const struct flow *flow = role->flow;
    const struct pass *pass = fifo_front(&flow->passes), *last = flow_last_pass(flow);
    int32_t next_psn = 0, ours = NO_PSN;

    if (!pass || !flow->responses)
        return;
    FOR_EACH (const struct heard, packet, &role->packets) {
        if (packet->psn < next_psn && (pass == last || pass[1].psn != packet->psn)) {
            ours = packet->psn;
            break;
        }
        pass += packet->psn < next_psn;
        next_psn = packet->psn + request_psns(flow, packet);
    }
    if (pass != last)
        differ(match, flow_packet(flow, pass[1].begin)->frame, pass[1].psn, "repeat",
               repeat_in_words(flow, pass[1].psn), repeat_in_words(flow, ours));
    else if (ours != NO_PSN)
        differ(match, flow_packet(flow, pass->begin)->frame, ours, "repeat", repeat_in_words(flow, NO_PSN),
               repeat_in_words(flow, ours));
}

static bool has_one_word(const struct flow *flow)
{
    const struct heard *first = NULL;

    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (!(heard_flags(packet) & OPCODE_ATOMIC_ETH))
            continue;
        first = first ? first : packet;
        if (packet->address != first->address)
            return false;
    }
    return true;
}

void compare_role(struct comparison *comparison, const struct role *role, bool responses)
{
    struct match match = {.comparison = comparison, .flow = role->flow, .one_word = has_one_word(role->flow)};
    struct fifo theirs = sorted(&role->flow->packets, responses, &match.highest[0]);
    struct fifo ours = sorted(&role->packets, responses, &match.highest[1]);

    match.recorded_end = theirs.count ? item(&theirs, theirs.count - 1)->psn : -1;
    match.msn_base = find_msn_base(role->flow, &theirs, &ours);
    pair_up(&match, &theirs, &ours);
    if (!responses && connection_is_reliable(role->flow->connection))
        compare_repeats(&match, role);
    fifo_release(&theirs);
    fifo_release(&ours);
}
