/* The driver's error paths, under faults on the host's side of the NIC. */
#include <errno.h>

#include "context/command.h"
#include "driver/transitions.h"
#include "driver_log.h"

static void inject(struct rig_end *end, enum fault_point point, enum host_fault_action action, int kind, uint64_t nth,
                   uint64_t times)
{
    host_faults_add(&end->host->faults, &(struct host_fault){point, action, kind, nth, times, .delay = PICOS_PER_MS});
}

static void open_in_reset(struct rig *rig, unsigned create_flags)
{
    struct rig_options options = rig_defaults();

    options.unconnected = true;
    options.qp.create_flags = create_flags;
    rig_open(rig, &options);
}

static int move_to_init(struct rig_end *end)
{
    struct rnicsim_qp_attr attr = {.qp_state = RNICSIM_QPS_INIT, .port_num = 1};

    return rnicsim_modify_qp(end->qp, &attr,
                             RNICSIM_QP_STATE | RNICSIM_QP_PORT | RNICSIM_QP_PKEY_INDEX | RNICSIM_QP_ACCESS_FLAGS);
}

TEST(driver_faults, a_cq_that_was_not_created_leaves_id_and_toggle_alone)
{
    struct rnicsim_cq_init_attr attr = {.cqe = 1};
    struct rnicsim_cq *cq;
    struct rig rig;

    rig_open(&rig, NULL);

    picos_t start = rig.world->sched.now;

    inject(&rig.a, POINT_ALLOCATION, HOST_FAULT_FAIL, HOST_FAULT_ANY_KIND, 1, 1);
    inject(&rig.a, POINT_COMMAND, HOST_FAULT_LOSE, HOST_FAULT_ANY_KIND, 1, 1);
    CHECK_EQ(rnicsim_create_cq(rig.a.device, &attr, &cq), -ENOMEM);
    CHECK_EQ(rnicsim_create_cq(rig.a.device, &attr, &cq), -EBUSY);
    CHECK_RANGE(rig.world->sched.now - start, 10e12, 10.1e12);
    CHECK_EQ(rig.a.device->drains, 1);
    CHECK_EQ(rnicsim_create_cq(rig.a.device, &attr, &cq), 0);
    for (unsigned back = 1; back <= 2; back++)
        CHECK(command_was(&rig.a, back, QED_RDMA_CREATE_CQ, 1) &&
              command_before(&rig.a, back).data[QED_CQ_TOGGLE] == 1);
    rig_close(&rig);
}

TEST(driver_faults, icids_return_only_with_the_last_destroy_event)
{
    struct rig rig;

    rig_open(&rig, NULL);

    struct rnicsim_qp *unused = rig_create_qp(&rig.a);

    inject(&rig.a, POINT_EVENT, HOST_FAULT_DELAY, ASYNC_QP_DESTROYED, 1, 1);
    CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
    rig_run_for(&rig, 100 * PICOS_PER_US);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0004);
    rig_run_for(&rig, PICOS_PER_MS);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0000);
    CHECK_EQ(rnicsim_destroy_qp(unused), 0);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0002);
    rig_close(&rig);
}

TEST(driver_faults, a_failed_enable_step_leaves_the_qp_in_init)
{
    struct rig rig;

    open_in_reset(&rig, RNICSIM_QP_CREATE_CONTROL_BLOCK);
    inject(&rig.a, POINT_COMMAND, HOST_FAULT_FAIL, COMMAND_MODIFY_QP, 2, 1);
    CHECK_EQ(move_to_init(&rig.a), -EINVAL);
    CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_INIT);
    for (uint32_t enabled = 0; enabled < 2; enabled++) {
        const uint8_t *queried = command_before(&rig.a, 1).data + SPQ_RESULT_OFFSET;

        CHECK_EQ(load_be32(queried + QEDX_QP_BLOCK + EHCA_OFFSET(62)), enabled);
        CHECK_EQ(move_to_init(&rig.a), 0);
        CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_INIT);
    }
    rig_close(&rig);
}

TEST(driver_faults, the_fifth_long_busy_answer_is_the_last)
{
    struct rig rig;

    open_in_reset(&rig, RNICSIM_QP_CREATE_CONTROL_BLOCK);
    inject(&rig.a, POINT_COMMAND, HOST_FAULT_BUSY, COMMAND_MODIFY_QP, 1, 4);
    inject(&rig.b, POINT_COMMAND, HOST_FAULT_BUSY, COMMAND_MODIFY_QP, 1, 5);
    CHECK_EQ(move_to_init(&rig.a), 0);
    CHECK_EQ(move_to_init(&rig.b), -EBUSY);
    rig_close(&rig);
}

/* Only one operation fails, so a second try must succeed. */
#define TWICE(call) REQUIRE((call) == 0 || (call) == 0)

static int connect_to_itself(struct rnicsim_device *device, struct rnicsim_qp *qp)
{
    struct rnicsim_qp_attr attr = rig_defaults().attr;
    int error = rnicsim_query_gid(device, 1, 0, &attr.ah_attr.grh.dgid);

    attr.dest_qp_num = rnicsim_qp_num(qp);
    for (attr.qp_state = RNICSIM_QPS_INIT; !error && attr.qp_state <= RNICSIM_QPS_RTS; attr.qp_state++) {
        unsigned mask = RNICSIM_QP_STATE | transition_requires(RNICSIM_QPT_RC, attr.qp_state - 1, attr.qp_state);

        /* If only its answer was lost, the modify has happened. INIT is repeated anyway, for its enable step. */
        if (rnicsim_modify_qp(qp, &attr, mask) && (attr.qp_state == RNICSIM_QPS_INIT || rig_state(qp) != attr.qp_state))
            error = rnicsim_modify_qp(qp, &attr, mask);
    }
    return error;
}

static void use_a_qp(struct rnicsim_device *device, struct rnicsim_pd *pd, const struct rnicsim_qp_init_attr *attr)
{
    struct rnicsim_qp *qp;

    TWICE(rnicsim_create_qp(pd, attr, &qp));
    CHECK_EQ(connect_to_itself(device, qp), 0);
    TWICE(rig_move(qp, RNICSIM_QPS_SQD));
    TWICE(rig_move(qp, RNICSIM_QPS_RTS));
    TWICE(rig_move(qp, RNICSIM_QPS_RESET));
    CHECK_EQ(connect_to_itself(device, qp), 0);
    TWICE(rnicsim_destroy_qp(qp));
}

static void use_every_object(struct world *world)
{
    struct rnicsim_qp_init_attr attr = rig_defaults().qp;
    struct rnicsim_device *device;
    struct rnicsim_buffer buffer;
    struct rnicsim_pd *pd;
    struct rnicsim_mr *mr;

    TWICE(world_open(world, 0, &device));
    TWICE(rnicsim_alloc_pd(device, &pd));
    TWICE(rnicsim_alloc_buffer(device, 33 << 20, &buffer));
    TWICE(rnicsim_reg_mr(pd, buffer.addr, buffer.length, 0, &mr));
    TWICE(rnicsim_create_cq(device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &attr.send_cq));
    TWICE(rnicsim_resize_cq(attr.send_cq, 200));
    attr.recv_cq = attr.send_cq;
    use_a_qp(device, pd, &attr);
    TWICE(rnicsim_create_srq(pd, &(struct rnicsim_srq_init_attr){.attr = {4, 1}}, &attr.srq));
    attr.create_flags = RNICSIM_QP_CREATE_CONTROL_BLOCK;
    use_a_qp(device, pd, &attr);
    TWICE(rnicsim_destroy_srq(attr.srq));
    TWICE(rnicsim_destroy_cq(attr.send_cq));
    TWICE(rnicsim_dereg_mr(mr));
    TWICE(rnicsim_free_buffer(device, &buffer));
    TWICE(rnicsim_dealloc_pd(pd));
    TWICE(world_close(world, 0));
}

static void fail_on_mistake(struct listener *listener, const struct event *event)
{
    (void)listener;
    CHECK_MSG(false, "%s", event->text);
}

/* Returns whether there was an Nth operation. */
static bool survive(struct host_fault fault)
{
    struct rig_options options = rig_defaults();
    struct listener listener = {.notify = fail_on_mistake, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE)};
    struct world *world =
        world_create(&(struct world_config){.fabric = options.fabric, .nodes = &options.node, .node_count = 1});
    struct host *host = world->hosts[0];

    /* The device rightly reports a DMA that failed. */
    if (fault.point != POINT_DMA)
        observer_add(&world->observer, &listener);
    host_faults_add(&host->faults, &fault);
    use_every_object(world);
    CHECK_MSG(host->memory.live_allocations == 0, "point %d, action %d, number %d leaks", fault.point, fault.action,
              (int)fault.nth);

    bool fired = host->faults.faults[0].fired;

    world_destroy(world);
    return fired;
}

TEST(driver_faults, each_allocation_command_dma_and_interrupt_may_fail_without_a_leak)
{
    static const struct host_fault faults[] = {{.point = POINT_ALLOCATION, .action = HOST_FAULT_FAIL},
                                               {.point = POINT_COMMAND, .action = HOST_FAULT_FAIL},
                                               {.point = POINT_COMMAND, .action = HOST_FAULT_LOSE},
                                               {.point = POINT_DMA, .action = HOST_FAULT_FAIL},
                                               {.point = POINT_INTERRUPT, .action = HOST_FAULT_LOSE}};

    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        struct host_fault fault = faults[i];

        fault.kind = HOST_FAULT_ANY_KIND;
        fault.times = fault.nth = 1;
        while (survive(fault))
            fault.nth++;
        CHECK(fault.nth > 30);
    }
}

TEST(driver_faults, every_counter_may_start_just_short_of_its_wrap)
{
    for (uint32_t distance = 1; distance <= 2; distance++) {
        struct rig_options options = rig_defaults();
        struct rnicsim_cq *notified;
        struct rig rig;

        options.short_of_wrap = distance;
        rig_open(&rig, &options);
        if (distance == 2) {
            struct rnicsim_srq_init_attr attr = {.attr = {4, 1}};

            rig.a.qp = rig_create_qp(&rig.a);
            REQUIRE_EQ(rnicsim_create_srq(rig.b.pd, &attr, &rig.options.qp.srq), 0);
            rig.b.qp = rig_create_qp(&rig.b);
            rig_connect(&rig, rig.a.qp, rig.b.qp);
        }
        for (uint64_t id = 0; id < 6; id++) {
            struct rnicsim_recv_wr wr = {.wr_id = id};
            struct rnicsim_srq *srq = rig.options.qp.srq;

            CHECK_EQ(srq ? rnicsim_post_srq_recv(srq, &wr, NULL) : rnicsim_post_recv(rig.b.qp, &wr, NULL), 0);
            CHECK_EQ(rnicsim_req_notify_cq(rig.b.cq, 0), 0);
            rig_post(&rig.a, RNICSIM_WR_SEND, id, 0, 0);
            CHECK_EQ(rnicsim_get_cq_event(rig.b.device, PICOS_PER_S, &notified), 0);
            CHECK(rig_next(&rig.b).wr_id == id && rig_next(&rig.a).wr_id == id);
        }
        CHECK(rig.a.device->drains == 0 && rig.b.device->drains == 0);
        rig_close(&rig);
    }
}
