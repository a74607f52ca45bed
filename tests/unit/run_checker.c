/* The runner's checks, each proved on a planted fault: a packet builder that does harm under a valid ICRC. */
#include "run/run.h"
#include "support/test.h"
#include "wire/opcode.h"
#include "world/world.h"

struct saboteur {
    struct builder_tap tap;
    uint32_t host, psn; /* of the packet that it harms */
    void (*harm)(struct world *world, struct pkt_desc *desc, uint8_t *payload);
    struct world *world;
};

static void build_harmfully(struct builder_tap *tap, cycle_t cycle, const struct pkt_desc *desc, struct frame *frame)
{
    struct saboteur *saboteur = (struct saboteur *)tap;
    struct pkt_desc changed = *desc;

    (void)cycle;
    if (desc->psn == saboteur->psn && saboteur->harm)
        saboteur->harm(saboteur->world, &changed, frame_payload_room(frame));
    pkt_build(&changed, frame);
}

static bool finish(struct builder_tap *tap, struct frame *frame)
{
    (void)tap;
    (void)frame;
    return true;
}

static void install(void *context, struct world *world)
{
    struct saboteur *saboteur = context;

    saboteur->tap = (struct builder_tap){.start = build_harmfully, .finish = finish};
    saboteur->world = world;
    nic_set_builder_tap(world->hosts[saboteur->host]->nic, &saboteur->tap);
}

/* Returns the first failure's kind and text, or "pass". */
static const char *run_with(const char *steps, struct saboteur saboteur)
{
    const char *yaml = test_format("connections: [{name: q, from: a, to: b, mtu: 256}]\nsteps: [%s]\n", steps);
    struct scenario *scenario =
        scenario_load(&(struct scenario_input){.path = test_write_file("s.yaml", yaml)}, stderr);
    struct run_error error;

    if (!scenario)
        return "bad scenario";

    struct run_result *result =
        run_scenario(scenario, &(struct run_options){.prepare = install, .context = &saboteur}, &error);
    const char *outcome = result ? "pass" : test_format("%s", error.text);

    if (result && result->failure_count)
        outcome = test_format("%s: %s", failure_kind_name(result->failures[0].kind), result->failures[0].text);
    result_destroy(result);
    scenario_destroy(scenario);
    return outcome;
}

#define HARM(name)                                                                                                     \
    static void name(__attribute__((unused)) struct world *world, __attribute__((unused)) struct pkt_desc *desc,       \
                     __attribute__((unused)) uint8_t *payload)

HARM(flip_byte_9)
{
    payload[9] ^= 1;
}

HARM(change_immediate)
{
    desc->immediate++;
}

HARM(shorten)
{
    desc->payload_length--;
}

HARM(add_one)
{
    desc->swap_or_add++;
}

HARM(write_past_the_end)
{
    *host_bytes(world->hosts[1], desc->address + desc->dma_length, 1) ^= 1;
}

HARM(write_before_the_start)
{
    *host_bytes(world->hosts[1], desc->address - 1, 1) ^= 1;
}

HARM(write_without_asking)
{
    *host_bytes(world->hosts[1], desc->address + 50, 1) ^= 0xff;
}

HARM(break_a_rule)
{
    SITE_MISTAKE(&world->hosts[0]->site, REASON_BAD_DOORBELL, "planted");
}

TEST(checker, passes_when_no_harm_is_done)
{
    CHECK_STR(run_with("write: {size: 1000, count: 3, imm: 1}, send: {size: 1000, sges: 3}, read: {size: 1000}, "
                       "fetch_add: {}, wait: all, write: {size: 100, rkey: 0xbad, status: REM_ACCESS_ERR, count: 3}",
                       (struct saboteur){0}),
              "pass");
}

TEST(checker, names_the_step_request_and_offset_of_a_wrong_byte)
{
    static const char *const ops[] = {"write", "send", "read"};

    for (uint32_t i = 0; i < 3; i++) {
        /* PSN 7 is the third packet of the second step's second request. */
        const char *outcome = run_with(test_format("write: {size: 8}, %s: {size: 1000, count: 3, sges: 3}", ops[i]),
                                       (struct saboteur){.host = i == 2, .psn = 7, .harm = flip_byte_9});

        CHECK_CONTAINS(outcome, test_format("payload: steps[1] (%s on q): request 1 ", ops[i]));
        CHECK_CONTAINS(outcome, "at offset 521 ");
    }
}

TEST(checker, sees_writes_outside_the_buffer)
{
    CHECK_CONTAINS(run_with("write: {size: 100}", (struct saboteur){.harm = write_past_the_end}), "from offset 100 on");
    CHECK_CONTAINS(run_with("write: {size: 100}", (struct saboteur){.harm = write_before_the_start}),
                   "before offset 0");
}

TEST(checker, sees_a_refused_write_change_memory)
{
    CHECK_CONTAINS(run_with("write: {size: 100, rkey: 0xbad, status: REM_ACCESS_ERR}",
                            (struct saboteur){.harm = write_without_asking}),
                   "was refused, but changed offset 50");
}

TEST(checker, sees_a_wrong_immediate_or_length)
{
    CHECK_CONTAINS(run_with("send: {size: 8, imm: 7}", (struct saboteur){.harm = change_immediate}), "immediate 0x8");
    CHECK_CONTAINS(run_with("send: {size: 8}", (struct saboteur){.harm = shorten}), "byte_len 7, not 8");
}

TEST(checker, sees_wrong_atomics)
{
    CHECK_CONTAINS(run_with("fetch_add: {count: 2}", (struct saboteur){.harm = add_one}),
                   "request 1 returned 0x2 instead of 0x1");
    CHECK_CONTAINS(run_with("fetch_add: {}", (struct saboteur){.harm = add_one}), "ended as 0x2 instead of 0x1");
}

TEST(checker, a_host_mistake_fails_the_run)
{
    CHECK_CONTAINS(run_with("write: {size: 8}", (struct saboteur){.harm = break_a_rule}), "host_mistake: ");
}
