/* The driver's error paths, under faults on the host's side of the NIC. */
#include <errno.h>

#include "context/command.h"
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

TEST(driver_faults, qed_case_2_a_lost_create_cq_leaves_id_and_toggle_alone)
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
    /* Between the two stands the empty command that shows the first to be lost. */
    for (unsigned back = 1; back <= 3; back += 2)
        CHECK(command_was(&rig.a, back, QED_RDMA_CREATE_CQ, 1) &&
              command_before(&rig.a, back).data[QED_CQ_TOGGLE] == 1);
    rig_close(&rig);
}

TEST(driver_faults, qed_case_8_icids_return_only_with_the_last_destroy_event)
{
    struct rig rig;

    rig_open(&rig, NULL);

    struct rnicsim_qp *unused = rig_create_qp(&rig.a);

    CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_ERR), 0);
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

TEST(driver_faults, icids_whose_destroy_event_is_lost_return_after_a_minute)
{
    struct rig rig;

    rig_open(&rig, NULL);
    inject(&rig.a, POINT_EVENT, HOST_FAULT_LOSE, ASYNC_QP_DESTROYED, 1, 1);
    CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
    rig_run_for(&rig, 59 * PICOS_PER_S);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0002);
    rig_run_for(&rig, 2 * PICOS_PER_S);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0000);
    rig_close(&rig);
}

TEST(driver_faults, a_resize_that_runs_after_its_timeout_loses_no_completion)
{
    struct rig rig;

    rig_open(&rig, NULL);
    host_faults_add(&rig.a.host->faults, &(struct host_fault){POINT_COMMAND, HOST_FAULT_DELAY, COMMAND_RESIZE_CQ, 1, 1,
                                                              .delay = 11 * PICOS_PER_S});
    CHECK_EQ(rnicsim_resize_cq(rig.a.cq, 100), -EBUSY);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    rig_run_for(&rig, 2 * PICOS_PER_S);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 2, 0, 8);
    CHECK_EQ(rig_next(&rig.a).wr_id, 1);
    CHECK_EQ(rig_next(&rig.a).wr_id, 2);
    CHECK_EQ(rnicsim_cq_capacity(rig.a.cq), 127);
    rig_close(&rig);
}

TEST(driver_faults, a_reset_that_runs_after_its_timeout_rewinds_the_queues)
{
    struct rig rig;

    open_in_reset(&rig, RNICSIM_QP_CREATE_CONTROL_BLOCK);
    for (uint64_t life = 0; life < 2; life++) {
        rig_connect(&rig, rig.a.qp, rig.b.qp);
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, life, 0, 8);
        CHECK_EQ(rig_next(&rig.a).wr_id, life);
        host_faults_add(&rig.a.host->faults, &(struct host_fault){POINT_COMMAND, HOST_FAULT_DELAY, COMMAND_MODIFY_QP, 1,
                                                                  1, .delay = 11 * PICOS_PER_S});
        CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_RESET), -EBUSY);
        CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_RESET);
        CHECK_EQ(rig_move(rig.b.qp, RNICSIM_QPS_RESET), 0);
    }
    CHECK_EQ(rig.events[EVENT_CQE_WRITTEN], 2);
    CHECK_EQ(rig.events[EVENT_FRAME_SENT], 4); /* two WRITEs and their ACKs */
    rig_close(&rig);
}

TEST(driver_faults, ehca_case_2_a_failed_enable_step_leaves_the_qp_in_init)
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

TEST(driver_faults, ehca_case_10_the_fifth_long_busy_answer_is_the_last)
{
    struct rig rig;

    open_in_reset(&rig, RNICSIM_QP_CREATE_CONTROL_BLOCK);
    inject(&rig.a, POINT_COMMAND, HOST_FAULT_BUSY, COMMAND_MODIFY_QP, 1, 4);
    inject(&rig.b, POINT_COMMAND, HOST_FAULT_BUSY, COMMAND_MODIFY_QP, 1, 5);
    CHECK_EQ(move_to_init(&rig.a), 0);
    CHECK_EQ(move_to_init(&rig.b), -EBUSY);
    rig_close(&rig);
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
