/* Set-up, as an application would do it: each host's verbs objects, then the connections. Then the faults. */
#include <stdlib.h>
#include <string.h>

#include "run/pattern.h"
#include "run/runner.h"

#define REMOTE_ACCESS (RNICSIM_ACCESS_REMOTE_WRITE | RNICSIM_ACCESS_REMOTE_READ | RNICSIM_ACCESS_REMOTE_ATOMIC)

/* The most real memory behind a host's slots when payloads are not checked. */
#define SHARED_BUFFER_BYTES (1U << 20)

static bool succeeded(struct app *app, int error, const char *action)
{
    const struct run_result *result = app->runner->result;

    if (!error)
        return true;
    return runner_refuse(app->runner, "host %s could not %s: %s", app->name, action,
                         result->failure_count ? result->failures[0].text : strerror(-error));
}

/* Unless payloads are checked, all slots are mapped onto one buffer. The device still sees each slot's own address, so
 * its translation cache behaves the same. */
static bool register_region(struct app *app)
{
    struct rnicsim_mr *mr;

    if (!succeeded(app, rnicsim_alloc_buffer(app->device, app->region.length, &app->region), "allocate its buffers"))
        return false;

    uint32_t count = (uint32_t)(app->region.length / HOST_PAGE_SIZE);
    uint64_t shared_bytes = MIN(MAX(app->largest_message, 1), SHARED_BUFFER_BYTES);
    uint64_t shared_pages = DIV_ROUND_UP(shared_bytes, HOST_PAGE_SIZE);
    uint64_t own_pages = app->runner->verifying ? count : app->private_bytes / HOST_PAGE_SIZE + shared_pages;
    uint64_t *pages = must_calloc(count, sizeof *pages);

    for (uint64_t i = 0; i < count; i++)
        pages[i] = i < own_pages ? app->region.addr + i * HOST_PAGE_SIZE : pages[i - shared_pages];
    /* Untouched memory is all one page of zeros, which would make captures dull and benchmarks flattering. */
    if (app->runner->scenario->payload == SCENARIO_PAYLOAD_MOVE)
        pattern_fill((uint8_t *)app->region.bytes + app->private_bytes,
                     MIN(shared_bytes, app->region.length - app->private_bytes),
                     pattern_key(app->runner->scenario->seed, NO_STEP, app->host->site.host), 0);

    struct rnicsim_page_map map = {
        .pages = pages, .page_count = count, .iova = app->region.addr, .length = app->region.length};
    int error = rnicsim_reg_mr_pages(app->pd, &map, RNICSIM_ACCESS_LOCAL_WRITE | REMOTE_ACCESS, &mr);

    free(pages);
    if (!succeeded(app, error, "register its buffers"))
        return false;
    app->lkey = rnicsim_mr_lkey(mr);
    app->rkey = rnicsim_mr_rkey(mr);
    return true;
}

static bool create_cq(struct app *app, struct app_cq *cq)
{
    struct rnicsim_cq_init_attr attr = {.cqe = (uint32_t)cq->size};

    return succeeded(app, rnicsim_create_cq(app->device, &attr, &cq->cq), "create a CQ");
}

static bool open_host(struct runner *runner, uint32_t index)
{
    struct app *app = &runner->apps[index];

    app->host = runner->world->hosts[index];
    if (!app->end_count)
        return true;
    if (!succeeded(app, world_open(runner->world, index, &app->device), "bring its NIC up") ||
        !succeeded(app, rnicsim_alloc_pd(app->device, &app->pd), "allocate a PD") || !register_region(app) ||
        !create_cq(app, &app->send_cq) || !create_cq(app, &app->receive_cq))
        return false;
    app_start(app);
    return true;
}

static bool create_qp(struct end *end)
{
    const struct side *side = end->side;
    struct app *app = side->app;
    struct rnicsim_qp_init_attr attr = {
        .qp_context = end,
        .send_cq = app->send_cq.cq,
        .recv_cq = app->receive_cq.cq,
        .cap = {.max_send_wr = side->send_ring,
                .max_recv_wr = side->receive_ring,
                .max_send_sge = side->send_segments,
                .max_recv_sge = side->receive_segments,
                .max_inline_data = side->inline_bytes},
        .qp_type = RNICSIM_QPT_RC,
    };

    if (!succeeded(app, rnicsim_create_qp(app->pd, &attr, &end->qp), "create a QP"))
        return false;
    end->qpn = rnicsim_qp_num(end->qp);
    return true;
}

static bool connect_qp(struct end *end, uint32_t send_psn, uint32_t receive_psn)
{
    const struct scenario_connection *connection = end->side->connection;
    struct app *app = end->side->app;
    struct rnicsim_qp_attr attr = {
        .path_mtu = (enum rnicsim_mtu)(RNICSIM_MTU_256 + __builtin_ctz(connection->mtu / 256)),
        .rq_psn = receive_psn,
        .sq_psn = send_psn,
        .dest_qp_num = end->peer->qpn,
        .qp_access_flags = REMOTE_ACCESS,
        .ah_attr = {.is_global = 1, .port_num = 1},
        .max_rd_atomic = connection->read_depth,
        .max_dest_rd_atomic = connection->read_depth,
        .min_rnr_timer = connection->min_rnr_timer,
        .port_num = 1,
        .timeout = connection->timeout,
        .retry_cnt = connection->retry_cnt,
        .rnr_retry = connection->rnr_retry,
    };

    if (!succeeded(app, rnicsim_query_gid(end->peer->side->app->device, 1, 0, &attr.ah_attr.grh.dgid),
                   "find its peer") ||
        !succeeded(app, driver_connect_qp(end->qp, &attr), "connect a QP"))
        return false;
    receiver_refill(end);
    receiver_announce(end);
    /* The CPU's clock must not run far ahead of the scheduler's. */
    sched_advance(&app->runner->world->sched, host_time(app->host));
    return true;
}

static bool connect_copies(struct runner *runner, struct side *from)
{
    const struct scenario_connection *connection = from->connection;

    for (struct end *end = from->ends; end < from->ends + connection->count; end++) {
        if (!runner_keep_going(runner) || !create_qp(end) || !create_qp(end->peer) ||
            !connect_qp(end, connection->psn, connection->reverse_psn) ||
            !connect_qp(end->peer, connection->reverse_psn, connection->psn))
            return false;
    }
    return true;
}

static int by_qpn(const void *left, const void *right)
{
    uint32_t a = (*(struct end *const *)left)->qpn, b = (*(struct end *const *)right)->qpn;

    return (a > b) - (a < b);
}

static void index_ends(struct runner *runner)
{
    const struct scenario *scenario = runner->scenario;

    for (struct app *app = runner->apps; app < runner->apps + scenario->host_count; app++) {
        app->ends = must_calloc(app->end_count, sizeof(struct end *));
        app->end_count = 0;
    }
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++) {
        struct side *side = &runner->sides[i];

        for (uint32_t copy = 0; copy < side->connection->count; copy++)
            side->app->ends[side->app->end_count++] = &side->ends[copy];
    }
    for (struct app *app = runner->apps; app < runner->apps + scenario->host_count; app++)
        qsort(app->ends, app->end_count, sizeof(struct end *), by_qpn);
}

static struct wire_fault wire_fault_of(const struct scenario_fault *fault)
{
    static const enum fault_action actions[] = {[SCENARIO_FAULT_DROP] = FAULT_DROP,
                                                [SCENARIO_FAULT_CORRUPT] = FAULT_CORRUPT,
                                                [SCENARIO_FAULT_LOSS] = FAULT_LOSS};

    return (struct wire_fault){
        .action = actions[fault->kind],
        .match = {.fields = (fault->from != SCENARIO_UNSET ? FAULT_MATCH_FROM : 0U) |
                            (fault->psn != SCENARIO_UNSET ? FAULT_MATCH_PSN : 0U) |
                            (fault->opcode != SCENARIO_UNSET ? FAULT_MATCH_OPCODE : 0U),
                  .from = (uint32_t)fault->from,
                  .psn = (uint32_t)fault->psn,
                  .opcode = (uint8_t)fault->opcode},
        .times = fault->times == SCENARIO_ALL ? FAULT_TIMES_ALL : fault->times,
        .rate = fault->rate,
    };
}

static struct fault_direction direction_from(const struct end *end)
{
    return (struct fault_direction){.host = end->side->app->host->site.host, .dest_qp = end->peer->qpn};
}

/* Returns how many of the fabric's faults it took: one for each copy of the connection that it names. */
static uint32_t add_fault(struct runner *runner, const struct scenario_fault *fault)
{
    struct wire_fault wire_fault = wire_fault_of(fault);

    if (fault->conn == SCENARIO_UNSET) {
        fabric_add_fault(runner->world->fabric, &wire_fault);
        return 1;
    }

    const struct side *from = &runner->sides[2 * fault->conn];

    wire_fault.match.fields |= FAULT_MATCH_CONNECTION;
    for (uint32_t copy = 0; copy < from->connection->count; copy++) {
        wire_fault.match.connection[0] = direction_from(&from->ends[copy]);
        wire_fault.match.connection[1] = direction_from(from->ends[copy].peer);
        fabric_add_fault(runner->world->fabric, &wire_fault);
    }
    return from->connection->count;
}

bool bring_up(struct runner *runner)
{
    const struct scenario *scenario = runner->scenario;

    for (uint32_t i = 0; i < scenario->host_count; i++) {
        if (!runner_keep_going(runner) || !open_host(runner, i))
            return false;
    }
    for (size_t i = 0; i < scenario->connection_count; i++) {
        if (!connect_copies(runner, &runner->sides[2 * i]))
            return false;
    }
    index_ends(runner);
    runner->first_faults = must_calloc(scenario->fault_count + 1, sizeof *runner->first_faults);
    for (uint32_t i = 0; i < scenario->fault_count; i++)
        runner->first_faults[i + 1] = runner->first_faults[i] + add_fault(runner, &scenario->faults[i]);
    return true;
}
