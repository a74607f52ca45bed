/* Runs with an outsider of the test's own, and the scenarios that go with one. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "report/expect.h"
#include "run/outsider.h"
#include "support/test.h"
#include "world/world.h"

struct loaded {
    struct scenario *scenario;
    char *errors;
};

static void destroy_scenario(void *scenario)
{
    scenario_destroy(scenario);
}

static void destroy_result(void *result)
{
    result_destroy(result);
}

static struct loaded load_input(struct scenario_input input)
{
    struct loaded loaded = {0};
    size_t length;
    FILE *errors = open_memstream(&loaded.errors, &length);

    loaded.scenario = scenario_load(&input, errors);
    fclose(errors);
    test_defer(free, loaded.errors);
    test_defer(destroy_scenario, loaded.scenario);
    return loaded;
}

static struct loaded load(enum scenario_use use, const char *yaml)
{
    return load_input((struct scenario_input){.path = yaml ? test_write_file("s.yaml", yaml) : NULL, .use = use});
}

/* ---- Loading ---- */

TEST(real_hosts, vm_and_serve_claim_the_first_host_of_any_form)
{
    static const char *const forms[] = {NULL, "hosts: 3", "hosts: [x, y]", "hosts: {x: {guest: qed}, y: null}"};

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        const struct scenario *vm = load(SCENARIO_FOR_VM, forms[i]).scenario;
        const struct scenario *served = load(SCENARIO_FOR_SERVE, forms[i]).scenario;

        REQUIRE(vm && served);
        CHECK_EQ(vm->hosts[0].guest, SCENARIO_GUEST_QED);
        CHECK_EQ(served->hosts[0].guest, SCENARIO_GUEST_NONE);
        CHECK_EQ(vm->hosts[0].software, SCENARIO_SOFTWARE_ON_DEVICE);
        CHECK_EQ(served->hosts[0].software, SCENARIO_SOFTWARE_ON_DEVICE);
        CHECK(!vm->hosts[0].answers_rping && vm->hosts[1].answers_rping && served->hosts[1].answers_rping);
        CHECK(vm->check_rings);
    }
}

TEST(real_hosts, the_command_line_overrides_the_first_guest)
{
    const char *path = test_write_file("s.yaml", "hosts: {a: {guest: qed}, b: {guest: qed, command: 'echo \"$x\"'}}");
    const struct scenario *scenario =
        load_input((struct scenario_input){.path = path, .use = SCENARIO_FOR_VM, .nic = SCENARIO_GUEST_RXE}).scenario;

    REQUIRE(scenario);
    CHECK_EQ(scenario->hosts[0].software, SCENARIO_SOFTWARE_ON_WIRE);
    CHECK_EQ(scenario->hosts[1].software, SCENARIO_SOFTWARE_ON_DEVICE);
    CHECK_STR(scenario->hosts[1].command, "echo \"$x\"");
}

TEST(real_hosts, only_a_host_with_nothing_else_to_do_answers_by_default)
{
    const struct scenario *scenario = load(SCENARIO_FOR_VM, "hosts: {a: {}, b: {}, c: {answers: []}, d: {}, e: {}}\n"
                                                            "connections: [{from: a, to: b, setup: cm}]\n"
                                                            "steps: [create_cq: {name: cq, at: d, entries: 4}]")
                                          .scenario;

    REQUIRE(scenario);
    for (uint32_t i = 0; i < 5; i++)
        CHECK_EQ(scenario->hosts[i].answers_rping, i == 4);
}

#define MANAGED "connections: [{from: a, to: b, setup: cm_steps}]\n"

TEST(real_hosts, what_real_software_cannot_be_made_to_do_is_refused)
{
    static const struct {
        const char *yaml, *error;
    } cases[] = {
        {"hosts: {a: {wire: {listen: x}}}", "hosts.a.wire: the first host is the guest"},
        {"hosts: {a: {command: ls}}", "hosts.a.command: the first host runs the COMMAND"},
        {"hosts: {a: {answers: rping}}", "hosts.a.answers: only a simulated host"},
        {"hosts: {a: {}, b: {command: ls}}", "hosts.b.command: only a guest"},
        {"hosts: {a: {}, b: {guest: rxe, command: [ls]}}", "hosts.b.command: expected a text"},
        {"hosts: {a: {}, b: {guest: rxe, wire: {listen: x}}}", "hosts.b.guest: the host already has a wire"},
        {"hosts: {a: {}, b: {wire: {local: x}}}", "hosts.b.wire: this does not name one socket"},
        {"hosts: {a: {}, b: {wire: {listen: x, connect: y}}}", "hosts.b.wire: this does not name one socket"},
        {"payload: none", "payload: real software needs real bytes"},
        {"link: {layer: infiniband}", "link: real software needs an Ethernet link"},
        {"short_of_wrap: 3", "short_of_wrap: a real driver"},
        {"quirks: no_toggle_flip", "quirks: a real driver"},
        {"faults: [fail: {allocation: any}]", "allocation: a real driver's allocations"},
        {"hosts: {a: {guest: rxe}}\nfaults: [lose: {at: a, dma: any}]", "at: \"a\" has no simulated NIC"},
        {MANAGED "faults: [drop: {conn: q}]", "is not known until it connects"},
        {"connections: [{from: a, to: b}]", "needs the number of the real peer's QP"},
        {"connections: [{from: b, to: b, peer: {qp_num: 9}}]", "peer: both ends are simulated"},
        {"connections: [{from: a, to: a, setup: cm}]", "neither end is a simulated host"},
        {"connections: [{from: a, to: b, count: 2, peer: {qp_num: 9}}]", "count: peer.qp_num names one QP"},
        {"connections: [{from: a, to: b, setup: cm, transport: xrc}]", "transport: a real peer is reached by"},
        {"connections: [{from: b, to: [b, a], transport: ud}]", "to: a multicast group cannot have a real host"},
        {MANAGED "steps: [send: {from: a, size: 1}]", "steps[0].send: this step would act at \"a\""},
        {MANAGED "steps: [recv: {at: a, size: 1}]", "steps[0].recv: this step would act at \"a\""},
        {MANAGED "steps: [connect: {}]", "steps[0].connect: this step would act at \"a\""},
        {MANAGED "steps: [read: {size: 1}]", "the real peer's buffer is not known"},
        {MANAGED "steps: [expect_packet: {opcode: 4}]", "neither injected nor expected"},
        {"steps: [create_cq: {name: cq, at: a, entries: 4}]", "this step would act at \"a\""},
        {"steps: [reboot: {host: a}]", "this step would act at \"a\""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct loaded loaded = load(SCENARIO_FOR_VM, cases[i].yaml);

        CHECK_MSG(!loaded.scenario, "%s", cases[i].yaml);
        CHECK_CONTAINS(loaded.errors, cases[i].error);
    }
    CHECK_CONTAINS(load(SCENARIO_FOR_RUN, "hosts: {a: {guest: qed}}").errors, "only vm starts guests");
}

TEST(real_hosts, the_examples_for_vm_load)
{
    glob_t found;

    REQUIRE_EQ(glob(test_source_path("configs/examples/vm/*.yaml"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const struct loaded loaded =
            load_input((struct scenario_input){.path = found.gl_pathv[i], .use = SCENARIO_FOR_VM});

        CHECK_MSG(loaded.scenario && expect_validate(loaded.scenario, stderr), "%s", loaded.errors);
    }
    globfree(&found);
}

/* ---- Running ---- */

/* Becomes ready, and finishes, at simulated times. */
struct visitor {
    struct outsider outsider;
    struct block block;
    struct world *world;
    picos_t ready_after, finished_after, interrupt_after, arrived;
    bool refuses, had_driver;
    int attaches, detaches;
};

static struct visitor *visitor_of(struct outsider *outsider)
{
    return CONTAINER_OF(outsider, struct visitor, outsider);
}

static picos_t time_spent(const struct visitor *visitor)
{
    return visitor->world ? visitor->world->sched.now - visitor->arrived : 0;
}

static picos_t tick(struct block *block, picos_t now)
{
    sched_stop(block->sched);
    return now + PICOS_PER_MS;
}

static bool attach(struct outsider *outsider, struct world *world, struct loop *loop, struct run_error *error)
{
    struct visitor *visitor = visitor_of(outsider);

    (void)loop;
    if (visitor->refuses) {
        (void)snprintf(error->text, sizeof error->text, "no visitors");
        return false;
    }
    visitor->attaches++;
    visitor->world = world;
    visitor->arrived = world->sched.now;
    sched_add(&world->sched, &visitor->block, PICOS_PER_NS, tick);
    block_wake(&visitor->block, world->sched.now + 1);
    return true;
}

static bool ready(struct outsider *outsider)
{
    return time_spent(visitor_of(outsider)) >= visitor_of(outsider)->ready_after;
}

static bool finished(struct outsider *outsider)
{
    return time_spent(visitor_of(outsider)) >= visitor_of(outsider)->finished_after;
}

static void detach(struct outsider *outsider, struct run_result *result)
{
    struct visitor *visitor = visitor_of(outsider);

    visitor->detaches++;
    visitor->had_driver = visitor->world->devices[0];
    result_note(result, "the visitor left");
}

static bool keep_going(void *context, const struct run_progress *progress)
{
    const struct visitor *visitor = context;

    return !visitor->interrupt_after || progress->time < visitor->interrupt_after;
}

static struct visitor visitor_between(int ready_ms, int finished_ms)
{
    return (struct visitor){.outsider = {.attach = attach, .ready = ready, .finished = finished, .detach = detach},
                            .ready_after = ready_ms * PICOS_PER_MS,
                            .finished_after = finished_ms * PICOS_PER_MS};
}

static struct run_result *run_with(struct visitor *visitor, const char *yaml, picos_t until)
{
    const struct loaded loaded = load(SCENARIO_FOR_SERVE, yaml);
    const struct run_options options = {.outsiders = &visitor->outsider,
                                        .has_until = until != 0,
                                        .until = until,
                                        .keep_going = keep_going,
                                        .context = visitor};
    struct run_error error;

    CHECK_STR(loaded.errors, "");

    struct run_result *result = loaded.scenario ? run_scenario(loaded.scenario, &options, &error) : NULL;

    test_defer(destroy_result, result);
    return result;
}

TEST(outsiders, steps_begin_when_they_are_ready_and_the_run_ends_when_they_finish)
{
    struct visitor visitor = visitor_between(5, 30);
    const struct run_result *result =
        run_with(&visitor,
                 "hosts: [a, b, c]\n"
                 "connections: [{name: r, from: b, to: c, setup: cm}, {name: u, from: c, to: b, transport: uc}]\n"
                 "steps: [write: {conn: r, size: 9000}, send: {conn: u, size: 9000, count: 4}, wait: all,\n"
                 "        send: {conn: r, size: 1}]",
                 0);

    REQUIRE(result);
    CHECK_EQ(result->ending, RUN_FINISHED);
    CHECK_EQ(result->failure_count, 0);
    CHECK(result->steps[0].start >= 5 * PICOS_PER_MS && result->steps[3].finished);
    CHECK_EQ(result->hosts[1].recv_bytes, 36000);
    CHECK_RANGE((double)result->sim_time / PICOS_PER_MS, 29.9, 31);
    CHECK(visitor.attaches == 1 && visitor.detaches == 1 && !visitor.had_driver);
    CHECK_STR(result->notes[0], "the visitor left");
}

TEST(outsiders, every_kind_of_wait_ends_at_until_and_at_an_interrupt)
{
    static const char *const waits[] = {
        "seed: 1",
        "steps: [wait: 1000s]",
        "connections: [{from: a, to: b, setup: cm}]",
        "connections: [{from: a, to: b, peer: {qp_num: 9}}]\nsteps: [recv: {size: 1}]",
        "connections: [{from: a, to: b, setup: cm_steps}]\nsteps: [expect_cm_event: {type: ESTABLISHED}]",
        "steps: [expect_event: {at: b, type: any, within: 1000s}]",
        "faults: [lose: {at: b, command: any}]\nsteps: [create_cq: {name: cq, at: b, entries: 4}]",
    };

    for (size_t i = 0; i < 2 * ARRAY_SIZE(waits); i++) {
        struct visitor visitor = visitor_between(0, 1000000);

        visitor.interrupt_after = i % 2 ? 5 * PICOS_PER_MS : 0;

        const struct run_result *result = run_with(&visitor, waits[i / 2], i % 2 ? 0 : 5 * PICOS_PER_MS);

        REQUIRE(result);
        CHECK_MSG(result->ending == (i % 2 ? RUN_INTERRUPTED : RUN_REACHED_UNTIL), "%s: %s", waits[i / 2],
                  run_ending_name(result->ending));
        CHECK_RANGE((double)result->sim_time / PICOS_PER_MS, 5, 7);
        CHECK_EQ(result->failure_count, 0);
        CHECK_EQ(visitor.detaches, 1);
    }
}

TEST(outsiders, a_connection_that_they_never_made_fails_the_run)
{
    struct visitor visitor = visitor_between(0, 1);
    const struct run_result *result = run_with(&visitor, "connections: [{from: a, to: b, setup: cm}]", 0);

    REQUIRE(result && result->failure_count == 1);
    CHECK_STR(result->failures[0].text, "q was not connected when the real software left");
    CHECK_CONTAINS(result->failures[0].cause, "the end at b is in LISTEN");
}

TEST(outsiders, one_that_cannot_attach_detaches_those_before_it)
{
    struct visitor first = visitor_between(0, 1), second = visitor_between(0, 1);

    first.outsider.next = &second.outsider;
    second.refuses = true;
    CHECK(!run_with(&first, NULL, 0));
    CHECK(first.detaches == 1 && second.detaches == 0);
}

/* ---- The checker, through a bus ---- */

/* Memory that only the bus leads to, in which a driver may scribble on its requests a microsecond after time 0. */
struct foreign_memory {
    struct visitor visitor;
    struct host_port bus;
    bool scribbles;
};

static bool read_foreign(void *context, uint64_t address, void *data, uint32_t length, enum dma_purpose purpose)
{
    struct foreign_memory *foreign = context;
    const uint8_t *bytes = memory_bytes(&foreign->visitor.world->hosts[1]->memory, address, length);

    if (!bytes)
        return false;
    memcpy(data, bytes, length);
    if (foreign->scribbles && purpose == DMA_WQE && length >= 16 && time_spent(&foreign->visitor) > PICOS_PER_US)
        ((uint8_t *)data)[15] ^= 1;
    return true;
}

static bool write_foreign(void *context, uint64_t address, const void *data, uint32_t length, enum dma_purpose purpose)
{
    (void)context, (void)address, (void)data, (void)length, (void)purpose;
    return true;
}

static bool attach_bus(struct outsider *outsider, struct world *world, struct loop *loop, struct run_error *error)
{
    world->hosts[1]->bus = &CONTAINER_OF(outsider, struct foreign_memory, visitor.outsider)->bus;
    return attach(outsider, world, loop, error);
}

TEST(outsiders, the_ring_checker_reads_through_the_bus)
{
    for (int scribbles = 0; scribbles < 2; scribbles++) {
        struct foreign_memory foreign = {
            visitor_between(0, 1000), {.read = read_foreign, .write = write_foreign, .host = &foreign}, scribbles};

        foreign.visitor.outsider.attach = attach_bus;

        const struct run_result *result =
            run_with(&foreign.visitor, "hosts: [a, b, c]\nconnections: [{from: b, to: c}]\nsteps: [write: {size: 8}]",
                     PICOS_PER_MS);

        REQUIRE(result);
        CHECK_EQ(result->hosts[1].mistakes[REASON_WQE_CHANGED], scribbles);
        CHECK_EQ(result->failure_count, scribbles);
    }
}
