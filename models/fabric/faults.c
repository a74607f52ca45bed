#include "fabric/faults.h"

#include <assert.h>
#include <stdlib.h>

#include "base/rng.h"
#include "base/util.h"
#include "fabric/address.h"
#include "fabric/link.h"
#include "wire/layout.h"
#include "wire/parser.h"

#define FIRST_RANDOM_STREAM (UINT64_C(0xfa17) << 32) /* clear of the streams of other sources */
#define BTH_PSN_OFFSET      9
#define BTH_PSN_LENGTH      3

struct armed_fault {
    struct wire_fault fault;
    struct fault_tally tally;
    struct rng rng;
};

/* A frame on its way past the faults, parsed when the first of them asks. */
struct passage {
    uint32_t host;
    struct frame *frame;
    enum {
        NOT_PARSED,
        PARSED,
        UNPARSABLE
    } state;
    struct pkt_parsed parsed;
};

/* NULL if the frame is not an RDMA packet. */
static const struct pkt_parsed *headers_of(struct passage *passage)
{
    if (passage->state == NOT_PARSED) {
        enum reason reason = pkt_parse(passage->frame, &passage->parsed);

        passage->state = reason == REASON_NONE || reason == REASON_UNKNOWN_OPCODE ? PARSED : UNPARSABLE;
    }
    return passage->state == PARSED ? &passage->parsed : NULL;
}

/* QP numbers repeat from host to host, so the receiver must agree too. */
static bool on_connection(const struct fault_direction connection[2], uint32_t sender, const struct pkt_desc *packet)
{
    uint32_t receiver;

    if (!fabric_host_of_mac(packet->route.dst_mac, &receiver))
        return false;
    for (unsigned i = 0; i < 2; i++) {
        if (connection[i].host == sender && connection[i].dest_qp == packet->dest_qp &&
            connection[1 - i].host == receiver)
            return true;
    }
    return false;
}

static bool matches(const struct fault_match *match, struct passage *passage)
{
    if ((match->fields & FAULT_MATCH_FROM) && match->from != passage->host)
        return false;
    if (!(match->fields & ~(uint32_t)FAULT_MATCH_FROM))
        return true;
    if (!headers_of(passage))
        return false;

    const struct pkt_desc *packet = &passage->parsed.desc;

    return (!(match->fields & FAULT_MATCH_PSN) || match->psn == packet->psn) &&
           (!(match->fields & FAULT_MATCH_OPCODE) || match->opcode == packet->opcode) &&
           (!(match->fields & FAULT_MATCH_CONNECTION) || on_connection(match->connection, passage->host, packet));
}

static bool wants(struct armed_fault *armed, struct passage *passage)
{
    if (armed->tally.fired == armed->fault.times || !matches(&armed->fault.match, passage))
        return false;
    armed->tally.matched++;
    return armed->fault.action != FAULT_LOSS || rng_chance(&armed->rng, armed->fault.rate);
}

struct byte_range {
    uint32_t offset, length;
};

/* Damage here leaves a packet that still parses, so the receiver always finds it by the ICRC. */
static struct byte_range range_to_corrupt(struct passage *passage)
{
    const struct pkt_parsed *parsed = headers_of(passage);

    if (!parsed)
        return (struct byte_range){0, passage->frame->length};
    if (passage->frame->hollow)
        return (struct byte_range){(uint32_t)parsed->payload_offset + parsed->desc.payload_length + parsed->pad,
                                   ICRC_LENGTH};
    if (parsed->desc.payload_length)
        return (struct byte_range){parsed->payload_offset, parsed->desc.payload_length};
    return (struct byte_range){parsed->bth_offset + BTH_PSN_OFFSET, BTH_PSN_LENGTH};
}

static struct frame *corrupt(struct passage *passage, struct rng *rng)
{
    struct byte_range range = range_to_corrupt(passage);
    struct frame *frame = passage->frame;

    if (!range.length)
        return frame;
    if (frame->references > 1) {
        frame = frame_copy(passage->frame);
        frame_release(passage->frame);
    }

    uint64_t bit = rng_below(rng, UINT64_C(8) * range.length);

    frame->as_built = false;
    frame->bytes[range.offset + bit / 8] ^= (uint8_t)BIT(bit % 8);
    return frame;
}

void fault_set_apply(struct fault_set *set, uint32_t host, struct frame *frame, picos_t time, struct wire_port onward)
{
    struct armed_fault *chosen = NULL;
    struct passage passage; /* not zeroed: most frames are never parsed */

    passage.host = host;
    passage.frame = frame;
    passage.state = NOT_PARSED;
    for (uint32_t i = 0; i < set->count; i++) {
        if (wants(&set->faults[i], &passage) && !chosen)
            chosen = &set->faults[i];
    }
    if (!chosen) {
        onward.deliver(onward.receiver, frame, time);
        return;
    }
    if (++chosen->tally.fired == chosen->fault.times)
        set->live--;
    switch (chosen->fault.action) {
    case FAULT_CORRUPT:
        onward.deliver(onward.receiver, corrupt(&passage, &chosen->rng), time);
        break;
    case FAULT_DROP:
    case FAULT_LOSS:
        link_drop(set->observer, host, frame, headers_of(&passage) ? &passage.parsed.desc : NULL, time,
                  chosen->fault.action == FAULT_DROP ? REASON_FAULT_DROP : REASON_FAULT_LOSS);
        break;
    }
}

uint32_t fault_set_add(struct fault_set *set, const struct wire_fault *fault)
{
    set->faults = must_resize(set->faults, set->count + 1, sizeof set->faults[0]);
    set->faults[set->count] =
        (struct armed_fault){.fault = *fault, .rng = rng_stream(set->seed, FIRST_RANDOM_STREAM + set->count)};
    if (fault->times)
        set->live++;
    return set->count++;
}

struct fault_tally fault_set_tally(const struct fault_set *set, uint32_t number)
{
    assert(number < set->count);
    return set->faults[number].tally;
}

void fault_set_release(struct fault_set *set)
{
    free(set->faults);
    *set = (struct fault_set){0};
}
