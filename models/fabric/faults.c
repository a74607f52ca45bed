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
    uint32_t next[2]; /* in the chain of each direction */
};

/* A link in a chain names a fault and one direction of its connection. 0 ends the chain. */
#define LINK_TO(number, direction) (2 * (number) + (direction) + 1)
#define LINK_NUMBER(link)          (((link)-1) / 2)
#define LINK_DIRECTION(link)       (((link)-1) % 2)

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

/* In all but the connection, which the chains have settled. */
static bool matches(const struct fault_match *match, struct passage *passage)
{
    if ((match->fields & FAULT_MATCH_FROM) && match->from != passage->host)
        return false;
    if (!(match->fields & (FAULT_MATCH_PSN | FAULT_MATCH_OPCODE)))
        return true;
    if (!headers_of(passage))
        return false;

    const struct pkt_desc *packet = &passage->parsed.desc;

    return (!(match->fields & FAULT_MATCH_PSN) || match->psn == packet->psn) &&
           (!(match->fields & FAULT_MATCH_OPCODE) || match->opcode == packet->opcode);
}

static bool wants(struct armed_fault *armed, struct passage *passage)
{
    if (armed->tally.fired == armed->fault.times || !matches(&armed->fault.match, passage))
        return false;
    armed->tally.matched++;
    return armed->fault.action != FAULT_LOSS || rng_chance(&armed->rng, armed->fault.rate);
}

static bool same_direction(struct fault_direction a, struct fault_direction b)
{
    return a.host == b.host && a.dest_qp == b.dest_qp;
}

static uint32_t *bucket_of(const struct fault_set *set, struct fault_direction direction)
{
    return &set->by_direction[rng_mix((uint64_t)direction.host << 32 | direction.dest_qp) & (set->capacity - 1)];
}

/* Shows the frame to every fault that it could match. Returns the earliest that wants it, or `count`. */
static uint32_t choose(struct fault_set *set, struct passage *passage)
{
    uint32_t chosen = set->count, receiver;

    for (uint32_t link = set->general; link; link = set->faults[LINK_NUMBER(link)].next[0]) {
        if (wants(&set->faults[LINK_NUMBER(link)], passage))
            chosen = MIN(chosen, LINK_NUMBER(link));
    }
    if (!set->any_on_connection || !headers_of(passage) ||
        !fabric_host_of_mac(passage->parsed.desc.route.dst_mac, &receiver))
        return chosen;

    struct fault_direction direction = {passage->host, passage->parsed.desc.dest_qp};

    for (uint32_t link = *bucket_of(set, direction); link;) {
        struct armed_fault *armed = &set->faults[LINK_NUMBER(link)];
        const struct fault_direction *connection = armed->fault.match.connection;
        uint32_t way = LINK_DIRECTION(link);

        /* QP numbers repeat from host to host, so the receiver must agree too. */
        if (same_direction(connection[way], direction) && connection[1 - way].host == receiver && wants(armed, passage))
            chosen = MIN(chosen, LINK_NUMBER(link));
        link = armed->next[way];
    }
    return chosen;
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
    struct passage passage; /* not zeroed: most frames are never parsed */

    passage.host = host;
    passage.frame = frame;
    passage.state = NOT_PARSED;

    uint32_t number = choose(set, &passage);

    if (number == set->count) {
        onward.deliver(onward.receiver, frame, time);
        return;
    }

    struct armed_fault *chosen = &set->faults[number];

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

static void chain(struct fault_set *set, uint32_t *head, uint32_t number, uint32_t direction)
{
    set->faults[number].next[direction] = *head;
    *head = LINK_TO(number, direction);
}

static void index_fault(struct fault_set *set, uint32_t number)
{
    const struct fault_match *match = &set->faults[number].fault.match;

    if (!(match->fields & FAULT_MATCH_CONNECTION)) {
        chain(set, &set->general, number, 0);
        return;
    }
    set->any_on_connection = true;
    chain(set, bucket_of(set, match->connection[0]), number, 0);
    if (!same_direction(match->connection[0], match->connection[1]))
        chain(set, bucket_of(set, match->connection[1]), number, 1);
}

static void grow(struct fault_set *set)
{
    set->capacity = MAX(2 * set->capacity, 8);
    set->faults = must_resize(set->faults, set->capacity, sizeof set->faults[0]);
    free(set->by_direction);
    set->by_direction = must_calloc(set->capacity, sizeof set->by_direction[0]);
    set->general = 0;
    for (uint32_t number = 0; number < set->count; number++)
        index_fault(set, number);
}

uint32_t fault_set_add(struct fault_set *set, const struct wire_fault *fault)
{
    if (set->count == set->capacity)
        grow(set);
    set->faults[set->count] =
        (struct armed_fault){.fault = *fault, .rng = rng_stream(set->seed, FIRST_RANDOM_STREAM + set->count)};
    index_fault(set, set->count);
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
    free(set->by_direction);
    *set = (struct fault_set){0};
}
