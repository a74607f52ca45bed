/* The reference driver breaks no rule and leaks nothing, whichever operation of a long sequence goes wrong. */
#include <stdio.h>

#include "check/leaks.h"
#include "check/ring_checker.h"
#include "driver/transitions.h"
#include "rig.h"

#define PAST_THE_TIMEOUT (11 * PICOS_PER_S)
#define DATA_PATIENCE    (30 * PICOS_PER_S)

/* Only one operation goes wrong, so a second try must succeed. */
#define TWICE(call) CHECK_MSG((call) == 0 || (call) == 0, "%s: %s fails twice", run->name, #call)

/* One host, whose QPs are connected to themselves. */
struct run {
    char name[64];
    struct world *world;
    struct listener listener;
    struct rnicsim_device *device;
    struct rnicsim_pd *pd;
    struct rnicsim_buffer buffer;
    struct rnicsim_mr *mr, *fast;
    struct rnicsim_mw *window;
    struct rnicsim_ah *ah;
    struct rnicsim_qp_init_attr qp;
    struct rnicsim_qp_attr attr;
    unsigned posted, succeeded;
};

static void fail_on_mistake(struct listener *listener, const struct event *event)
{
    const struct run *run = CONTAINER_OF(listener, struct run, listener);

    CHECK_MSG(false, "%s: %s: %s", run->name, reason_name(event->reason), event->text);
}

/* A modify that has timed out may still have run, and a fault in the data path leaves the QP in ERR. */
static int move(struct run *run, struct rnicsim_qp *qp, enum rnicsim_qp_state from, enum rnicsim_qp_state to)
{
    const unsigned mask = RNICSIM_QP_STATE | transition_requires(run->qp.qp_type, from, to);
    struct rnicsim_qp_attr found;

    run->attr.qp_state = to;
    if (rnicsim_modify_qp(qp, &run->attr, mask) == 0)
        return 0;

    int error = rnicsim_query_qp(qp, &found);

    /* INIT is repeated in any case, for its enable step. */
    if (error || (found.qp_state == to && to > RNICSIM_QPS_INIT))
        return error;
    return rnicsim_modify_qp(qp, &run->attr, mask);
}

static void connect_to_itself(struct run *run, struct rnicsim_qp *qp)
{
    run->attr.dest_qp_num = rnicsim_qp_num(qp);
    for (enum rnicsim_qp_state from = RNICSIM_QPS_RESET; from < RNICSIM_QPS_RTS; from++)
        CHECK_MSG(move(run, qp, from, from + 1) == 0, "%s: no way out of state %d", run->name, from);
}

static void describe(struct run *run, struct rnicsim_qp *qp, struct rnicsim_send_wr *wr)
{
    const uint64_t start = run->buffer.addr;

    if (run->qp.qp_type == RNICSIM_QPT_UD) {
        wr->wr.ud.ah = run->ah;
        wr->wr.ud.remote_qpn = rnicsim_qp_num(qp);
        wr->wr.ud.remote_qkey = run->attr.qkey;
    } else if (wr->opcode == RNICSIM_WR_REG_MR) {
        TWICE(rnicsim_map_mr(run->fast, &(struct rnicsim_page_map){&start, 1, .length = 64}));
        wr->wr.reg.mr = run->fast;
        wr->wr.reg.key = rnicsim_inc_rkey(rnicsim_mr_rkey(run->fast));
    } else if (wr->opcode == RNICSIM_WR_ATOMIC_CMP_AND_SWP || wr->opcode == RNICSIM_WR_ATOMIC_FETCH_AND_ADD) {
        wr->wr.atomic.remote_addr = start;
        wr->wr.atomic.rkey = rnicsim_mr_rkey(run->mr);
    } else {
        wr->wr.rdma.remote_addr = start;
        wr->wr.rdma.rkey = rnicsim_mr_rkey(run->mr);
    }
    wr->invalidate_rkey =
        wr->opcode == RNICSIM_WR_LOCAL_INV ? rnicsim_mr_rkey(run->fast) : rnicsim_mw_rkey(run->window);
    wr->bind_mw.mw = run->window;
    wr->bind_mw.rkey = rnicsim_inc_rkey(rnicsim_mw_rkey(run->window));
    wr->bind_mw.bind_info = (struct rnicsim_mw_bind_info){run->mr, start, 64, RNICSIM_ACCESS_REMOTE_READ};
}

static void execute(struct run *run, struct rnicsim_qp *qp, enum rnicsim_wr_opcode opcode)
{
    const struct rnicsim_sge from = {run->buffer.addr, 8, rnicsim_mr_lkey(run->mr)},
                             to = {from.addr + 64, 64, from.lkey};
    const struct rnicsim_recv_wr receive = {.sg_list = &to, .num_sge = 1};
    struct rnicsim_send_wr wr = {.sg_list = &from, .num_sge = 1, .opcode = opcode, .send_flags = RNICSIM_SEND_SIGNALED};
    struct rnicsim_cq *cq = run->qp.send_cq;
    struct rnicsim_wc wc = {.opcode = RNICSIM_WC_RECV};

    describe(run, qp, &wr);
    CHECK_EQ(run->qp.srq ? rnicsim_post_srq_recv(run->qp.srq, &receive, NULL) : rnicsim_post_recv(qp, &receive, NULL),
             0);
    CHECK_EQ(rnicsim_req_notify_cq(cq, 0), 0);
    CHECK_EQ(rnicsim_post_send(qp, &wr, NULL), 0);
    run->posted++;
    while (wc.opcode & RNICSIM_WC_RECV && rnicsim_wait_cq(cq, DATA_PATIENCE) == 0)
        CHECK_EQ(rnicsim_poll_cq(cq, 1, &wc), 1);
    run->succeeded += !(wc.opcode & RNICSIM_WC_RECV) && wc.status == RNICSIM_WC_SUCCESS;
    (void)rnicsim_get_cq_event(run->device, 10 * PICOS_PER_US, &cq);
}

static void use_a_qp(struct run *run, enum rnicsim_qp_type type, unsigned flags, size_t operations)
{
    static const enum rnicsim_wr_opcode opcodes[] = {RNICSIM_WR_SEND,
                                                     RNICSIM_WR_RDMA_WRITE_WITH_IMM,
                                                     RNICSIM_WR_RDMA_READ,
                                                     RNICSIM_WR_ATOMIC_FETCH_AND_ADD,
                                                     RNICSIM_WR_ATOMIC_CMP_AND_SWP,
                                                     RNICSIM_WR_REG_MR,
                                                     RNICSIM_WR_LOCAL_INV,
                                                     RNICSIM_WR_BIND_MW,
                                                     RNICSIM_WR_SEND_WITH_INV};
    struct rnicsim_async_event event;
    struct rnicsim_qp_attr found;
    struct rnicsim_qp *qp;

    run->qp.qp_type = type;
    run->qp.create_flags = flags;
    REQUIRE(TWICE(rnicsim_create_qp(run->pd, &run->qp, &qp)));
    connect_to_itself(run, qp);
    CHECK_EQ(move(run, qp, RNICSIM_QPS_RTS, RNICSIM_QPS_SQD), 0);
    CHECK_EQ(move(run, qp, RNICSIM_QPS_SQD, RNICSIM_QPS_RTS), 0);
    TWICE(rig_move(qp, RNICSIM_QPS_RESET));
    connect_to_itself(run, qp);
    for (size_t i = 0; i < MIN(operations, ARRAY_SIZE(opcodes)); i++)
        execute(run, qp, opcodes[i]);
    TWICE(rnicsim_query_qp(qp, &found));
    (void)rnicsim_get_async_event(run->device, 0, &event);
    TWICE(rnicsim_destroy_qp(qp));
}

static bool create_objects(struct run *run)
{
    return TWICE(rnicsim_alloc_pd(run->device, &run->pd)) &&
           TWICE(rnicsim_alloc_buffer(run->device, 33 << 20, &run->buffer)) &&
           TWICE(rnicsim_reg_mr(run->pd, run->buffer.addr, run->buffer.length, RIG_ALL_ACCESS, &run->mr)) &&
           TWICE(rnicsim_alloc_mr(run->pd, 1, &run->fast)) && TWICE(rnicsim_alloc_mw(run->pd, &run->window)) &&
           TWICE(rnicsim_query_gid(run->device, 1, 0, &run->attr.ah_attr.grh.dgid)) &&
           TWICE(rnicsim_create_ah(run->pd, &run->attr.ah_attr, &run->ah)) &&
           TWICE(rnicsim_create_cq(run->device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &run->qp.send_cq)) &&
           TWICE(rnicsim_resize_cq(run->qp.send_cq, 200));
}

static void use_every_verb(struct run *run)
{
    REQUIRE(create_objects(run));
    run->qp.recv_cq = run->qp.send_cq;
    use_a_qp(run, RNICSIM_QPT_RC, RNICSIM_QP_CREATE_PRIVILEGED | RNICSIM_QP_CREATE_PUSH_DOORBELLS, SIZE_MAX);
    use_a_qp(run, RNICSIM_QPT_UD, 0, 1);
    REQUIRE(TWICE(rnicsim_create_srq(run->pd, &(struct rnicsim_srq_init_attr){.attr = {4, 1}}, &run->qp.srq)));
    TWICE(rnicsim_modify_srq(run->qp.srq, &(struct rnicsim_srq_attr){.srq_limit = 1}, RNICSIM_SRQ_LIMIT));
    use_a_qp(run, RNICSIM_QPT_UC, 0, 2);
    TWICE(rnicsim_destroy_srq(run->qp.srq));
    TWICE(rnicsim_destroy_cq(run->qp.send_cq));
    TWICE(rnicsim_destroy_ah(run->ah));
    TWICE(rnicsim_dealloc_mw(run->window));
    TWICE(rnicsim_dereg_mr(run->fast));
    TWICE(rnicsim_dereg_mr(run->mr));
    TWICE(rnicsim_free_buffer(run->device, &run->buffer));
    TWICE(rnicsim_dealloc_pd(run->pd));
}

static void name_leak(void *run, const struct leak *leak)
{
    CHECK_MSG(false, "%s leaks %s", ((const struct run *)run)->name, leak->text);
}

static void open_use_and_reopen(struct run *run, const struct leaks *leaks)
{
    for (unsigned life = 0; life < 2; life++) {
        REQUIRE(TWICE(world_open(run->world, 0, &run->device)));
        if (life == 0)
            use_every_verb(run);
        /* A function that closes forgets its objects, so look first. */
        leaks_each(leaks, 0, LEAKS_OBJECTS, name_leak, run);
        TWICE(world_close(run->world, 0));
        leaks_each(leaks, 0, LEAKS_ALL, name_leak, run);
    }
    sched_run(&run->world->sched, TIME_NEVER);
}

/* Returns whether there was an Nth operation. */
static bool survive(const struct host_fault *fault)
{
    const struct rig_options options = rig_defaults();
    struct run run = {.world = world_create(
                          &(struct world_config){.fabric = options.fabric, .nodes = &options.node, .node_count = 1}),
                      .listener = {.notify = fail_on_mistake, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE)},
                      .qp = options.qp,
                      .attr = options.attr};
    struct ring_checker *checker = ring_checker_create(run.world);
    struct leaks *leaks = leaks_create(run.world);

    snprintf(run.name, sizeof run.name, "action %d on operation %d", fault->action, (int)fault->nth);
    observer_add(&run.world->observer, &run.listener);
    host_faults_add(&run.world->hosts[0]->faults, fault);
    open_use_and_reopen(&run, leaks);

    const bool fired = run.world->hosts[0]->faults.faults[0].fired;

    if (!fired || fault->point != POINT_DMA)
        CHECK_MSG(run.posted == 12 && run.succeeded == 12, "%s: %u of %u requests succeed", run.name, run.succeeded,
                  run.posted);
    leaks_destroy(leaks);
    ring_checker_destroy(checker);
    world_destroy(run.world);
    return fired;
}

static void sweep(enum fault_point point, enum host_fault_action action, uint64_t at_least)
{
    struct host_fault fault = {point, action, HOST_FAULT_ANY_KIND, .nth = 1, .times = 1, .delay = PAST_THE_TIMEOUT};

    while (survive(&fault))
        fault.nth++;
    CHECK(fault.nth > at_least);
}

TEST(driver_fail_nth, allocation)
{
    sweep(POINT_ALLOCATION, HOST_FAULT_FAIL, 40);
    sweep(POINT_ALLOCATION, HOST_FAULT_DELAY, 40);
}

TEST(driver_fail_nth, command)
{
    for (enum host_fault_action action = HOST_FAULT_LOSE; action <= HOST_FAULT_BUSY; action++)
        sweep(POINT_COMMAND, action, 80);
}

TEST(driver_fail_nth, dma)
{
    /* A lost read is a failed one that takes longer. */
    sweep(POINT_DMA, HOST_FAULT_LOSE, 500);
    sweep(POINT_DMA, HOST_FAULT_DELAY, 500);
}

TEST(driver_fail_nth, interrupt)
{
    sweep(POINT_INTERRUPT, HOST_FAULT_LOSE, 80);
    sweep(POINT_INTERRUPT, HOST_FAULT_DELAY, 80);
}

TEST(driver_fail_nth, event)
{
    sweep(POINT_EVENT, HOST_FAULT_LOSE, 8);
    sweep(POINT_EVENT, HOST_FAULT_DELAY, 8);
}
