/* Simulated host a, facing a stack that stands for host b and has the MAC 52:54:00:12:34:56. Scapy built the frames,
 * the expected ones too. */
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "live/neighbours.h"
#include "live/station.h"
#include "rig.h"
#include "wire/parser.h"

#define VLAN 100

static const struct {
    const char *name, *question, *answer;
} exchanges[] = {
    {"ARP", "ffffffffffff52540012345608060001080006040001525400123456c0000202000000000000c0000201",
     "5254001234560200c0000201080600010800060400020200c0000201c0000201525400123456c0000202"},
    {"tagged ARP", "ffffffffffff5254001234568100606408060001080006040001525400123456c0000202000000000000c0000201",
     "5254001234560200c000020181006064080600010800060400020200c0000201c0000201525400123456c0000202"},
    {"ping", "0200c000020152540012345608004500001f000700004001f6d3c0000202c00002010800339300090001616263",
     "5254001234560200c000020108004500001f000040004001b6dac0000201c000020200003b9300090001616263"},
    {"TCP SYN",
     "0200c0000201525400123456080045000028000700004006f6c5c0000202c00002019c404853ffffffff0000000050022000274b0000",
     "5254001234560200c0000201080045000028000040004006b6ccc0000201c000020248539c4000000000000000005014000047390000"},
    {"solicitation",
     "3333ff00000152540012345686dd6000000000203aff20010db8000000000000000000000002ff0200000000000000000001ff00000187009"
     "76c0000000020010db80000000000000000000000010101525400123456",
     "5254001234560200c000020186dd6000000000203aff20010db800000000000000000000000120010db80000000000000000000000028800c"
     "8726000000020010db800000000000000000000000102010200c0000201"},
    {"duplicate address probe",
     "3333ff00000152540012345686dd6000000000183aff00000000000000000000000000000000ff0200000000000000000001ff00000187004"
     "ced0000000020010db8000000000000000000000001",
     "3333000000010200c000020186dd6000000000203aff20010db8000000000000000000000001ff02000000000000000000000000000188003"
     "72a2000000020010db800000000000000000000000102010200c0000201"},
    {"tagged link-local ping",
     "0200c00002015254001234568100606486dd60000000000b3a40fe800000000000000000000000000009fe800000000000000000c0fffe000"
     "2018000fd4000090001616263",
     "5254001234560200c00002018100606486dd60000000000b3a40fe800000000000000000c0fffe000201fe800000000000000000000000000"
     "0098100fc4000090001616263"},
    {"ARP for another", "ffffffffffff52540012345608060001080006040001525400123456c0000202000000000000c0000209", ""},
    {"ping with a bad checksum", "0200c000020152540012345608004500001c000700004001f6d6c0000202c00002010800000100000000",
     ""},
    {"routed solicitation",
     "3333ff00000152540012345686dd6000000000183afe20010db8000000000000000000000002ff0200000000000000000001ff00000187001"
     "f320000000020010db8000000000000000000000001",
     ""},
    {"router solicitation",
     "33330000000252540012345686dd6000000000083afffe800000000000000000000000000009ff02000000000000000000000000000285007"
     "d2e00000000",
     ""},
    {"MLD report",
     "33330000001652540012345686dd600000000010000100000000000000000000000000000000ff0200000000000000000000000000163a000"
     "502000001008f0071a400000000",
     ""},
};

static const char arp_request[] =
    "ffffffffffff0200c0000201080600010800060400010200c0000201c0000201000000000000c0000202";
static const char solicitation[] =
    "3333ff0000020200c000020186dd6000000000203aff20010db8000000000000000000000001ff0200000000000000000001ff00000287005a"
    "260000000020010db800000000000000000000000201010200c0000201";
static const char arp_reply[] = "0200c000020152540012345608060001080006040002525400123456c00002020200c0000201c0000201";

struct scene {
    struct rig rig;
    struct neighbours *neighbours;
    const char *heard; /* by the stack: the frames in hex, with nothing between them */
    unsigned rdma_frames;
};

static uint32_t from_hex(const char *hex, uint8_t *bytes)
{
    uint32_t length = 0;

    for (; *hex; hex += 2)
        bytes[length++] = (uint8_t)strtoul((const char[]){hex[0], hex[1], 0}, NULL, 16);
    return length;
}

static void hear(void *receiver, struct frame *frame, picos_t time)
{
    struct scene *scene = receiver;
    struct pkt_parsed parsed;

    (void)time;
    scene->rdma_frames += pkt_parse(frame, &parsed) == REASON_NONE;
    for (uint32_t i = 0; i < frame->length; i++)
        scene->heard = test_format("%s%02x", scene->heard, frame->bytes[i]);
    frame_release(frame);
}

static void scene_open(struct scene *scene, uint32_t hosts, uint16_t vlan)
{
    struct rig_options options = rig_defaults();

    options.fabric.host_count = hosts;
    options.fabric.switching = SWITCH_CONFIG_DEFAULT;
    options.fabric.link.vlan = vlan;
    options.unconnected = true;
    *scene = (struct scene){.heard = ""};
    rig_open(&scene->rig, &options);
    fabric_attach(scene->rig.world->fabric, 1, (struct wire_port){hear, scene});
    scene->neighbours = neighbours_create(scene->rig.world);
    for (uint32_t host = 0; host < hosts; host += 2)
        neighbours_serve(scene->neighbours, host);
}

static void scene_close(struct scene *scene)
{
    neighbours_destroy(scene->neighbours);
    rig_close(&scene->rig);
}

static void say(struct scene *scene, const char *hex)
{
    struct world *world = scene->rig.world;
    uint8_t bytes[256];
    const struct injection frame = {.sender = {1, 0}, .bytes = bytes, .length = from_hex(hex, bytes)};

    scene->heard = "";
    CHECK(!fabric_inject(world->fabric, &world->frames, &frame));
    rig_run_for(&scene->rig, PICOS_PER_MS);
}

TEST(neighbours, answer_what_is_for_them_and_pass_over_the_rest_on_a_cable_and_a_switch)
{
    for (uint32_t hosts = 2; hosts <= 3; hosts++) {
        struct scene scene;

        scene_open(&scene, hosts, 0);
        for (size_t i = 0; i < ARRAY_SIZE(exchanges); i++) {
            say(&scene, exchanges[i].question);
            CHECK_MSG(!strcmp(scene.heard, exchanges[i].answer), "%s drew '%s'", exchanges[i].name, scene.heard);
        }
        CHECK_EQ(scene.rig.events[EVENT_FRAME_DROPPED], 0);
        scene_close(&scene);
    }
}

TEST(neighbours, ask_for_a_mac_and_then_send_rdma_to_it)
{
    struct scene scene;

    scene_open(&scene, 3, 0);
    CHECK(!neighbours_resolve(scene.neighbours, 1));
    rig_run_for(&scene.rig, PICOS_PER_MS);
    CHECK_STR(scene.heard, test_format("%s%s", arp_request, solicitation));
    CHECK(!neighbours_resolve(scene.neighbours, 1));
    say(&scene, arp_reply);
    CHECK(neighbours_resolve(scene.neighbours, 1));
    rig_run_for(&scene.rig, PICOS_PER_S);
    CHECK_STR(scene.heard, "");

    rig_connect(&scene.rig, scene.rig.a.qp, scene.rig.b.qp);
    rig_post(&scene.rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    rig_run_for(&scene.rig, PICOS_PER_MS);
    CHECK_EQ(scene.rdma_frames, 1);
    CHECK_EQ(strncmp(scene.heard, "525400123456", 12), 0);
    scene_close(&scene);
}

TEST(neighbours, a_fault_on_a_connection_finds_frames_for_a_chosen_mac)
{
    struct scene scene;

    scene_open(&scene, 2, 0);
    say(&scene, arp_reply);
    rig_connect(&scene.rig, scene.rig.a.qp, scene.rig.b.qp);

    const struct wire_fault drop = {
        .action = FAULT_DROP,
        .times = 1,
        .match = {.fields = FAULT_MATCH_CONNECTION,
                  .connection = {{0, rnicsim_qp_num(scene.rig.b.qp)}, {1, rnicsim_qp_num(scene.rig.a.qp)}}}};

    fabric_add_fault(scene.rig.world->fabric, &drop);
    rig_post(&scene.rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    rig_run_for(&scene.rig, PICOS_PER_MS);
    CHECK_EQ(scene.rig.reasons[REASON_FAULT_DROP], 1);
    scene_close(&scene);
}

static void ignore(void *receiver, struct frame *frame, picos_t time)
{
    (void)receiver, (void)time;
    frame_release(frame);
}

TEST(neighbours, stop_asking_a_stack_that_never_answers)
{
    struct scene scene;

    scene_open(&scene, 2, VLAN);
    fabric_attach(scene.rig.world->fabric, 1, (struct wire_port){ignore, NULL});
    CHECK(!neighbours_resolve(scene.neighbours, 1));
    rig_run_for(&scene.rig, NEIGHBOURS_PATIENCE - PICOS_PER_MS);
    CHECK(!neighbours_resolve(scene.neighbours, 1));
    CHECK_EQ(scene.rig.events[EVENT_FRAME_SENT], 30 * 4 * 4); /* each family, tagged and not, four times a second */
    rig_run_for(&scene.rig, 2 * PICOS_PER_MS);
    CHECK(neighbours_resolve(scene.neighbours, 1));
    scene_close(&scene);
}

/* Each frame has an allocation of its own size, so that the sanitizers see a read past its end. */
TEST(neighbours, cut_and_damaged_frames_draw_no_longer_answer_than_a_sound_one)
{
    struct rng rng = rng_stream(1, 0);
    uint8_t bytes[256], out[FRAME_MAX_PAYLOAD];

    for (unsigned round = 0; round < 50000; round++) {
        const uint32_t whole = from_hex(exchanges[round % ARRAY_SIZE(exchanges)].question, bytes);
        const uint32_t cut = 1 + (uint32_t)(rng_next(&rng) % 100);
        struct frame frame = {.length = round % 2 ? whole : MIN(whole, cut)};
        struct neighbour sender;

        bytes[rng_next(&rng) % MAX(frame.length, 1)] = (uint8_t)rng_next(&rng);
        frame.bytes = memcpy(must_calloc(1, frame.length), bytes, frame.length);
        CHECK(station_answer((struct endpoint){0, 0}, &frame, out) <= 86);
        CHECK(!station_sender(&frame, &sender) || !(sender.mac[0] & 1));
        free(frame.bytes);
    }
}
