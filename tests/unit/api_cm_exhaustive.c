/* Clients and a server that run by themselves, in handlers, under every fault and in great numbers. */
#include <errno.h>
#include <rnicsim.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/simulation.h"
#include "api_cm_fixture.h"
#include "cm/agent.h"

struct party {
    struct rnicsim_device *device;
    struct rnicsim_pd *pd;
    struct rnicsim_cq *cq;
    struct rnicsim_cm_id *listener, *latest;
    uint32_t established, ended, refused;
    bool hangs_up; /* as soon as it is connected */
    int error;     /* the first */
};

static bool succeeded(struct party *party, int error)
{
    party->error = party->error ? party->error : error;
    return !error;
}

static bool add_qp(struct party *party, struct rnicsim_cm_id *id)
{
    const struct rnicsim_qp_init_attr attr = {
        .send_cq = party->cq, .recv_cq = party->cq, .cap = {1, 1, 1, 1, 0}, .qp_type = RNICSIM_QPT_RC};
    struct rnicsim_qp *qp;

    party->latest = id;
    return succeeded(party, rnicsim_cm_create_qp(id, party->pd, &attr, &qp));
}

/* One fault fails at most one try. */
#define TWICE(call) ((call) && (call))

static void discard(struct rnicsim_cm_id *id)
{
    struct party *party = rnicsim_cm_context(id);
    struct rnicsim_cm_id_attr attr;

    if (party->latest == id)
        party->latest = NULL;
    rnicsim_cm_query_id(id, &attr);
    (void)(attr.qp && TWICE(rnicsim_destroy_qp(attr.qp)));
    (void)rnicsim_cm_destroy_id(id);
}

static void react(void *context, const struct rnicsim_cm_event *event)
{
    struct party *party = context;

    switch (event->event) {
    case RNICSIM_CM_EVENT_CONNECT_REQUEST:
        if (!add_qp(party, event->id) || !succeeded(party, rnicsim_cm_accept(event->id, NULL)))
            discard(event->id);
        break;
    case RNICSIM_CM_EVENT_ESTABLISHED:
        party->established++;
        if (party->hangs_up && !succeeded(party, rnicsim_cm_disconnect(event->id, NULL, 0)))
            discard(event->id);
        break;
    case RNICSIM_CM_EVENT_DISCONNECTED:
        party->ended++;
        if (!succeeded(party, rnicsim_cm_disconnect(event->id, NULL, 0)))
            discard(event->id);
        break;
    default:
        party->refused += event->event != RNICSIM_CM_EVENT_TIMEWAIT_EXIT;
        discard(event->id);
    }
}

static bool open_party(struct rnicsim *sim, uint32_t host, struct party *party)
{
    return succeeded(party, rnicsim_open(sim, host, &party->device)) &&
           succeeded(party, rnicsim_alloc_pd(party->device, &party->pd)) &&
           succeeded(party, rnicsim_create_cq(party->device, &(struct rnicsim_cq_init_attr){.cqe = 4}, &party->cq));
}

static void close_party(struct rnicsim *sim, uint32_t host, struct party *party)
{
    /* A lost interrupt leaves a host deaf, and so connected, until its next command. */
    if (party->latest)
        discard(party->latest);
    (void)rnicsim_cm_destroy_id(party->listener);
    (void)(party->cq && TWICE(rnicsim_destroy_cq(party->cq)));
    (void)(party->pd && rnicsim_dealloc_pd(party->pd));
    succeeded(party, rnicsim_close(sim, host));
}

static bool new_id(struct party *party, struct rnicsim_cm_id **id)
{
    if (!succeeded(party, rnicsim_cm_create_id(party->device, party, RNICSIM_CM_PS_TCP, id)))
        return false;
    rnicsim_cm_set_handler(*id, react, party);
    return true;
}

static bool serve(struct party *party)
{
    return new_id(party, &party->listener) &&
           succeeded(party, rnicsim_cm_bind_addr(party->listener, &(struct rnicsim_cm_addr){.port = CM_TEST_PORT})) &&
           succeeded(party, rnicsim_cm_listen(party->listener, 0));
}

static struct rnicsim_cm_id *call(struct party *party)
{
    struct rnicsim_cm_addr address;
    struct rnicsim_cm_id *id;

    (void)rnicsim_cm_parse_addr("192.0.2.2", CM_TEST_PORT, &address);
    if (!new_id(party, &id))
        return NULL;
    if (succeeded(party, rnicsim_cm_resolve_addr(id, NULL, &address)) && add_qp(party, id) &&
        succeeded(party, rnicsim_cm_connect(id, NULL)))
        return id;
    discard(id);
    return NULL;
}

static void check_nothing_is_left(struct rnicsim *sim, struct party parties[2], const char *name)
{
    for (uint32_t host = 0; host < 2; host++) {
        const struct cm_census census = cm_census(agent_of(parties[host].device)->cm);

        CHECK_MSG(census.ids == host && !census.remote_ids && !census.remote_qps && !census.timers &&
                      rnicsim_cm_id_count(parties[host].device) == host,
                  "%s: host %u has %u ids", name, host, census.ids);
        close_party(sim, host, &parties[host]);
        CHECK_MSG(!parties[host].error, "%s: host %u met error %d", name, host, parties[host].error);
        CHECK_MSG(!rnicsim_leaks(sim, host, NULL, NULL), "%s: host %u leaks", name, host);
    }
    CHECK_EQ(rnicsim_finding_count(sim), 0);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}

static const enum cm_kind messages[] = {CM_REQ, CM_REP, CM_RTU, CM_DREQ, CM_DREP};

/* The delays fall before the next message, after a retry, and after timewait. */
static const struct wire_fault harms[] = {
    {.action = FAULT_DROP},
    {.action = FAULT_DUPLICATE},
    {.action = FAULT_DUPLICATE, .delay = PICOS_PER_S},
    {.action = FAULT_DELAY, .delay = PICOS_PER_MS},
    {.action = FAULT_DELAY, .delay = 7 * PICOS_PER_S},
    {.action = FAULT_DELAY, .delay = 20 * PICOS_PER_S},
};

#define FAULTS (ARRAY_SIZE(messages) * ARRAY_SIZE(harms))

static uint32_t add_fault(struct rnicsim *sim, size_t number)
{
    struct wire_fault fault = harms[number % ARRAY_SIZE(harms)];

    fault.match.cm_message = (uint8_t)messages[number / ARRAY_SIZE(harms)];
    fault.times = 1;
    return fabric_add_fault(sim->world->fabric, &fault);
}

/* `second` may be FAULTS, for none. */
static void run_with_faults(size_t first, size_t second)
{
    struct party parties[2] = {{.hangs_up = true}, {0}};
    struct rnicsim *sim;
    char name[32];

    (void)snprintf(name, sizeof name, "faults %zu and %zu", first, second);
    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    add_fault(sim, first);
    if (second < FAULTS)
        add_fault(sim, second);
    REQUIRE(open_party(sim, 0, &parties[0]) && open_party(sim, 1, &parties[1]) && serve(&parties[1]));
    CHECK(call(&parties[0]));
    CHECK_EQ(rnicsim_advance(sim, RNICSIM_FOREVER), 0);
    CHECK_MSG(fabric_fault_tally(sim->world->fabric, 0).fired == 1, "%s: the first never fired", name);
    CHECK_MSG(parties[0].established == 1 && parties[0].ended == 1 && parties[1].ended == 1 &&
                  parties[1].established <= 1 && !parties[0].refused,
              "%s: established %u and %u, ended %u and %u", name, parties[0].established, parties[1].established,
              parties[0].ended, parties[1].ended);
    check_nothing_is_left(sim, parties, name);
}

TEST(api_cm, every_fault_on_every_message_and_every_pair_ends_in_agreement)
{
    for (size_t first = 0; first < FAULTS; first++) {
        for (size_t second = first - first % ARRAY_SIZE(harms); second <= FAULTS; second++)
            run_with_faults(first, second);
    }
}

static void open_and_close(uint32_t count)
{
    struct party parties[2] = {0};
    struct rnicsim_cm_id **ids = must_calloc(count, sizeof(struct rnicsim_cm_id *));
    struct rnicsim *sim;

    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    REQUIRE(open_party(sim, 0, &parties[0]) && open_party(sim, 1, &parties[1]) && serve(&parties[1]));
    for (uint32_t i = 0; i < count; i++)
        ids[i] = call(&parties[0]);
    CHECK_EQ(rnicsim_advance(sim, RNICSIM_FOREVER), 0);
    CHECK_EQ(parties[0].established, count);
    REQUIRE_EQ(parties[1].established, count);
    for (uint32_t i = 0; i < count; i++)
        CHECK_EQ(rnicsim_cm_disconnect(ids[i], NULL, 0), 0);
    CHECK_EQ(rnicsim_advance(sim, RNICSIM_FOREVER), 0);
    CHECK_EQ(parties[1].ended, count);

    uint64_t sent;

    CHECK_EQ(rnicsim_counter(sim, 0, "tx_packets", &sent), 0);
    CHECK_EQ(sent, 3 * (uint64_t)count);
    check_nothing_is_left(sim, parties, "many");
    free(ids);
}

TEST(api_cm, a_thousand_connections_open_and_close)
{
    open_and_close(1000);
}

TEST(api_cm, ten_thousand_connections_open_and_close)
{
    open_and_close(10000);
}

static int connect_and_close(struct rnicsim *sim, void *context)
{
    struct party parties[2] = {{.hangs_up = true}, {0}};

    (void)context;
    if (open_party(sim, 0, &parties[0]) && open_party(sim, 1, &parties[1]) && serve(&parties[1]) && call(&parties[0]))
        (void)rnicsim_advance(sim, RNICSIM_FOREVER);
    for (uint32_t host = 0; host < 2; host++)
        close_party(sim, host, &parties[host]);
    return parties[0].error ? parties[0].error : parties[1].error;
}

static void fail_the_test(void *context, const struct rnicsim_case *failed)
{
    (void)context;
    CHECK_MSG(false, "%s", failed->report);
}

TEST(api_cm, both_sides_unwind_from_any_host_fault)
{
    for (uint32_t host = 0; host < 2; host++) {
        const struct rnicsim_fail_nth_config config = {.sequence = connect_and_close,
                                                       .report = fail_the_test,
                                                       .sim =
                                                           &(struct rnicsim_config){.time_limit_ps = 999 * RNICSIM_S},
                                                       .host = host,

                                                       .in_process = 1};
        struct rnicsim_fail_nth_result result;

        CHECK_EQ(rnicsim_fail_nth(&config, &result), 0);
        CHECK(result.cases > 40);
    }
}

TEST(api_cm, the_library_aims_a_fault_at_a_message_by_name)
{
    struct rnicsim_wire_fault fault = {RNICSIM_WIRE_DROP, .times = 2, .cm_message = "nonsense"};
    struct party parties[2] = {{.hangs_up = true}, {0}};
    struct rnicsim *sim;
    uint64_t hits;

    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    CHECK_EQ(rnicsim_add_wire_fault(sim, &fault), -EINVAL);
    fault.cm_message = "rep";
    CHECK_EQ(rnicsim_add_wire_fault(sim, &fault), 0);
    REQUIRE(open_party(sim, 0, &parties[0]) && open_party(sim, 1, &parties[1]) && serve(&parties[1]));
    CHECK(call(&parties[0]));
    CHECK_EQ(rnicsim_advance(sim, 8 * RNICSIM_S), 0);
    CHECK_EQ(parties[0].established, 0);
    CHECK_EQ(rnicsim_fault_hits(sim, 0, &hits), 0);
    CHECK_EQ(hits, 2);
    /* The server's reboot leaves it nothing to leak, and the client's retry is refused. */
    CHECK_EQ(rnicsim_reboot(sim, 1, &parties[1].device), 0);
    CHECK_EQ(rnicsim_advance(sim, RNICSIM_FOREVER), 0);
    CHECK_EQ(parties[0].refused, 1);
    CHECK_EQ(rnicsim_close(sim, 1), 0);
    CHECK_EQ(rnicsim_leaks(sim, 1, NULL, NULL), 0);
    CHECK_EQ(rnicsim_finding_count(sim), 0);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}
