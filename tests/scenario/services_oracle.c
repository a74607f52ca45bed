/* Proves the checks of UC and UD: a tap in front of b's port tampers with one frame, as no fault has asked. */
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "program.h"
#include "run/run.h"
#include "wire/builder.h"
#include "wire/parser.h"
#include "world/world.h"

enum tampering {
    NOTHING,
    SWALLOW,
    REPEAT,
    HOLD_BACK,
    FLIP_PAYLOAD,
    LENGTHEN,
    LOWER_PSN,
    RAISE_QKEY,
    RAISE_SOURCE_QP,
    CHANGE_SOURCE,
    CHANGE_CLASS,
    RAISE_ADDRESS,
    LOWER_ADDRESS,
    RAISE_IMMEDIATE,
    SCRIBBLE_INSIDE,
    SCRIBBLE_BEFORE,
    /* These stand for a device that does wrong and says so. */
    FLOOD_TO_NOBODY,
    FIND_NO_RECEIVE,
    SEND_ONE_MORE,
    SEND_NOTHING,
};

struct tap {
    enum tampering tampering;
    unsigned target, seen; /* frames, from 0 */
    struct wire_port nic;
    struct world *world;
};

static void change_headers(enum tampering tampering, struct pkt_desc *desc)
{
    if (tampering == LENGTHEN)
        desc->payload_length++;
    desc->psn -= tampering == LOWER_PSN;
    desc->qkey += tampering == RAISE_QKEY;
    desc->src_qp += tampering == RAISE_SOURCE_QP;
    desc->route.src_gid[15] ^= tampering == CHANGE_SOURCE ? 8 : 0;
    desc->route.traffic_class ^= tampering == CHANGE_CLASS ? 0x10 : 0;
    desc->address += tampering == RAISE_ADDRESS;
    desc->address -= tampering == LOWER_ADDRESS ? 4096 + 4096 : 0;
    desc->immediate += tampering == RAISE_IMMEDIATE;
}

/* With CRCs that are right. */
static struct frame *rebuild(enum tampering tampering, struct frame *frame)
{
    struct frame *changed = frame_alloc(frame->pool, 4096);
    struct pkt_parsed parsed;

    CHECK_EQ(pkt_parse(frame, &parsed), REASON_NONE);
    memcpy(frame_payload_room(changed), frame->bytes + parsed.payload_offset, parsed.desc.payload_length);
    frame_payload_room(changed)[5] ^= tampering == FLIP_PAYLOAD;
    change_headers(tampering, &parsed.desc);
    pkt_build(&parsed.desc, changed);
    changed->serial = frame->serial;
    frame_release(frame);
    return changed;
}

/* Returns whether the frame goes on. */
static bool misbehave(struct world *world, enum tampering tampering, const struct frame *frame)
{
    struct pkt_parsed parsed;
    const struct pkt_desc *desc = &parsed.desc;

    CHECK_EQ(pkt_parse(frame, &parsed), REASON_NONE);
    if (tampering == SCRIBBLE_INSIDE || tampering == SCRIBBLE_BEFORE)
        *host_bytes(world->hosts[1], tampering == SCRIBBLE_INSIDE ? desc->address + 2000 : desc->address - 1, 1) ^= 1;
    if (tampering == FLOOD_TO_NOBODY)
        OBSERVE(&world->observer, EVENT_FRAME_COPIED, .frame = frame);
    if (tampering == FIND_NO_RECEIVE)
        OBSERVE(&world->observer, EVENT_FRAME_DROPPED, .host = 1, .frame = frame, .packet = desc, .qpn = desc->dest_qp,
                .reason = REASON_NO_RECEIVE);
    if (tampering == SEND_ONE_MORE)
        OBSERVE(&world->observer, EVENT_PACKET_LEFT, .frame = frame, .packet = desc, .qpn = desc->src_qp);
    return tampering != SWALLOW && tampering != FLOOD_TO_NOBODY && tampering != FIND_NO_RECEIVE;
}

static void deliver(void *receiver, struct frame *frame, picos_t time)
{
    struct tap *tap = receiver;
    const enum tampering tampering = tap->seen++ == tap->target ? tap->tampering : NOTHING;

    if (!misbehave(tap->world, tampering, frame)) {
        frame_release(frame);
        return;
    }
    if (tampering == REPEAT)
        tap->nic.deliver(tap->nic.receiver, frame_copy(frame), time);
    tap->nic.deliver(tap->nic.receiver, rebuild(tampering, frame), tampering == HOLD_BACK ? time + PICOS_PER_MS : time);
}

static void insert_tap(void *context, struct world *world)
{
    struct tap *tap = context;

    tap->world = world;
    if (tap->tampering == SEND_NOTHING)
        world->observer.kinds &= ~(EVENT_BIT(EVENT_PACKET_LEFT) | EVENT_BIT(EVENT_PACKET_TAKEN));
    tap->nic = nic_connect(world->hosts[1]->nic, 0, world->hosts[1]->link_rate, fabric_entry(world->fabric, 1));
    fabric_attach(world->fabric, 1, (struct wire_port){deliver, tap});
}

/* The first failure, or "pass". */
static const char *outcome_with(const char *yaml, enum tampering tampering, unsigned target)
{
    struct scenario *scenario =
        scenario_load(&(struct scenario_input){.path = test_write_file("s.yaml", yaml)}, stderr);
    struct tap tap = {.tampering = tampering, .target = target};
    struct run_error error;

    if (!CHECK(scenario))
        return "";

    struct run_result *result =
        run_scenario(scenario, &(struct run_options){.prepare = insert_tap, .context = &tap}, &error);
    const char *text = test_format("%s", !result                 ? error.text
                                         : result->failure_count ? result->failures[0].text
                                                                 : "pass");

    result_destroy(result);
    scenario_destroy(scenario);
    return text;
}

#define ON(keys, step) "connections: [{from: a, to: b, mtu: 1024, transport: " keys "}]\nsteps: [{" step "}]\n"
#define DATAGRAMS      ON("ud", "send: {size: 101, count: 4, imm: 7}")
#define DATAGRAMS_IPV6 ON("ud, encapsulation: ipv6", "send: {size: 101, count: 4}")
#define SENDS          ON("uc", "send: {size: 3000, count: 4}")
#define WRITES         ON("uc", "write: {size: 3000, count: 4}")
#define DROP(psn)      "faults: [{drop: {psn: " #psn "}}]\n"

TEST(services_oracle, each_planted_fault_is_caught_and_named)
{
    static const struct {
        const char *yaml;
        enum tampering tampering;
        unsigned target;
        const char *failure;
    } plants[] = {
        {DATAGRAMS, SWALLOW, 1, "request 1 lost its packet 0 on the way, and no drop was counted"},
        {WRITES, SWALLOW, 11, "request 3 lost its packet 2"},
        {DATAGRAMS, REPEAT, 1, "PSN 0x000001 came more often than it was sent"},
        {DATAGRAMS, HOLD_BACK, 1, "request 1 was overtaken"},
        {ON("uc", "send: {size: 8, count: 4}"), HOLD_BACK, 1, "request 1 was overtaken"},
        {ON("uc", "send: {size: 8, count: 4}"), REPEAT, 1, "came more often"},
        {DATAGRAMS, FLIP_PAYLOAD, 2, "at offset 5 of its 101 bytes at b"},
        {SENDS, FLIP_PAYLOAD, 4, "at offset 1029 of its 3000 bytes at b"},
        {WRITES, FLIP_PAYLOAD, 4, "at offset 1029 of its 3000 bytes at b"},
        {WRITES DROP(1), FLIP_PAYLOAD, 0, "at offset 5 of its 1024 bytes at b"},
        {WRITES, RAISE_ADDRESS, 0, "request 0 left"},
        {WRITES DROP(0), LOWER_ADDRESS, 2, "request 1 left"},
        {WRITES DROP(1), SCRIBBLE_INSIDE, 0, "request 0 was cut short, but changed offset 2000"},
        {WRITES, SCRIBBLE_BEFORE, 0, "outside its buffer, just before offset 0"},
        {DATAGRAMS, FLOOD_TO_NOBODY, 1, "request 1 did not arrive everywhere"},
        {DATAGRAMS, FIND_NO_RECEIVE, 1, "request 1 was dropped at b without cause: no_receive"},
        {DATAGRAMS, SEND_ONE_MORE, 3, "sent PSN 0x000003, which belongs to no request"},
        {WRITES, SEND_NOTHING, 0, "request 0 succeeded with 0 of its 3 packets sent"},
        {DATAGRAMS, LENGTHEN, 0, "request 0 was dropped at b without cause: receive_too_short"},
        {ON("ud", "send: {size: 8}}, {send: {size: 99}"), LENGTHEN, 0, "byte_len 49, not 48"},
        {SENDS, LOWER_PSN, 1, "request 0 was dropped at b without cause: out_of_sequence"},
        {SENDS DROP(1), LOWER_PSN, 1, "had its packet 2 taken at b, but not behind the one before it"},
        {DATAGRAMS, RAISE_QKEY, 0, "without cause: bad_qkey"},
        {ON("ud, qkey: 8", "send: {size: 8, qkey: 7}"), RAISE_QKEY, 0, "taken at b with the wrong Q_Key"},
        {DATAGRAMS, RAISE_SOURCE_QP, 0, "the wrong src_qp"},
        {DATAGRAMS, CHANGE_SOURCE, 0, "the wrong source address in its GRH area"},
        {DATAGRAMS_IPV6, CHANGE_SOURCE, 0, "the wrong source GID in its GRH area"},
        {DATAGRAMS_IPV6, CHANGE_CLASS, 0, "the wrong traffic class"},
        {DATAGRAMS, RAISE_IMMEDIATE, 3, "request 3 was received with the wrong immediate 0x8"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
        CHECK_STR(outcome_with(plants[i].yaml, NOTHING, 0), "pass");
        CHECK_CONTAINS(outcome_with(plants[i].yaml, plants[i].tampering, plants[i].target), plants[i].failure);
    }
}

TEST(services_oracle, a_delivery_without_its_completion_is_caught)
{
    CHECK_CONTAINS(outcome_with(DATAGRAMS "faults: [{lose: {dma: cqe, at: b, nth: 4}}]", NOTHING, 0),
                   "request 3 arrived whole at b, but no receive completed");
}
