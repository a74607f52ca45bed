/* The create toggle, which tells a CQ from the one before it on the same icid. */
#include <errno.h>

#include "context/command.h"
#include "driver/objects.h"
#include "driver_log.h"

static const struct rnicsim_cq_init_attr small_cq = {.cqe = 8};

/* Leaves host a with a driver that has just been loaded, and a PD and a region. */
static void open_afresh(struct rig *rig)
{
    struct rig_end *a = &rig->a;

    rig_open(rig, NULL);
    CHECK(!rnicsim_destroy_qp(a->qp) && !rnicsim_dereg_mr(a->mr) && !rnicsim_destroy_cq(a->cq) &&
          !rnicsim_dealloc_pd(a->pd));
    CHECK(!world_close(rig->world, 0) && !world_open(rig->world, 0, &a->device) &&
          !rnicsim_alloc_pd(a->device, &a->pd));
    CHECK_EQ(rnicsim_reg_mr(a->pd, a->buffer.addr, a->buffer.length, RIG_ALL_ACCESS, &a->mr), 0);
}

static void check_created(struct rig *rig, uint8_t toggle)
{
    REQUIRE_EQ(rnicsim_create_cq(rig->a.device, &small_cq, &rig->a.cq), 0);
    CHECK(command_was(&rig->a, 1, 5, 0));
    CHECK_EQ(command_before(&rig->a, 1).data[27], toggle);
}

static void connect_anew(struct rig *rig)
{
    rig->a.qp = rig_create_qp(&rig->a);
    rig->b.qp = rig_create_qp(&rig->b);
    rig_connect(rig, rig->a.qp, rig->b.qp);
}

TEST(driver_toggle, qed_case_1_it_alternates_but_the_phase_starts_at_one)
{
    struct rig rig;

    open_afresh(&rig);
    for (unsigned life = 0; life < 3; life++) {
        check_created(&rig, life != 1);
        connect_anew(&rig);
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, life, 0, 8);
        CHECK_EQ(rig_next(&rig.a).wr_id, life);
        CHECK_EQ(rig.a.cq->ring.memory.bytes[30] & 1, 1);
        CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
        CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    }
    rig_close(&rig);
}

TEST(driver_toggle, qed_case_3_a_cqe_held_across_re_creation_is_dropped_only_with_the_flip)
{
    for (unsigned flips = 0; flips < 2; flips++) {
        struct rig rig;

        open_afresh(&rig);
        check_created(&rig, 1);
        connect_anew(&rig);
        /* The peer has no receive yet, which holds the completion back. */
        rig_post(&rig.a, RNICSIM_WR_SEND, 7, 0, 8);
        rig.a.cq->users = 0; /* as a driver that does not count them */
        REQUIRE_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
        CHECK_EQ(rnicsim_set_quirks(rig.a.device, flips ? 0 : RNICSIM_QUIRK_NO_TOGGLE_FLIP), 0);
        rig.expects_mistakes = !flips;
        check_created(&rig, !flips);
        rig_post_recv(&rig.b, 1, 0, 8);
        CHECK_EQ(rig_next(&rig.b).status, RNICSIM_WC_SUCCESS);
        CHECK(flips ? rig_stays_quiet(&rig.a) : rig_next(&rig.a).wr_id == 7);
        CHECK_EQ(rig.events[EVENT_CQE_WRITTEN], flips ? 1 : 2);
        CHECK_EQ(rig.reasons[REASON_CQ_GONE], flips);
        CHECK_EQ(rig.reasons[REASON_REPEATED_TOGGLE], !flips);
        rig_close(&rig);
    }
}

TEST(driver_toggle, a_resize_between_two_creates_does_not_make_them_look_alike)
{
    struct rig rig;

    open_afresh(&rig);
    check_created(&rig, 1);
    connect_anew(&rig);
    rig_post(&rig.a, RNICSIM_WR_SEND, 7, 0, 8);
    REQUIRE_EQ(rnicsim_resize_cq(rig.a.cq, 500), 0);
    rig.a.cq->users = 0;
    REQUIRE_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    check_created(&rig, 1);
    rig_post_recv(&rig.b, 1, 0, 8);
    CHECK_EQ(rig_next(&rig.b).status, RNICSIM_WC_SUCCESS);
    CHECK(rig_stays_quiet(&rig.a));
    CHECK_EQ(rig.reasons[REASON_CQ_GONE], 1);
    rig_close(&rig);
}

static void let_a_create_run_late(struct rig *rig, unsigned quirks)
{
    struct rnicsim_cq *cq;

    open_afresh(rig);
    CHECK_EQ(rnicsim_set_quirks(rig->a.device, quirks), 0);
    host_faults_add(&rig->a.host->faults, &(struct host_fault){POINT_COMMAND, HOST_FAULT_DELAY, COMMAND_CREATE_CQ, 1, 1,
                                                               .delay = 11 * PICOS_PER_S});
    CHECK_EQ(rnicsim_create_cq(rig->a.device, &small_cq, &cq), -EBUSY);
    rig->expects_mistakes = quirks != 0;
    rig_run_for(rig, 2 * PICOS_PER_S);
    CHECK_EQ(rig->a.device->unknown_echoes, 1);
    CHECK_EQ(spq_complete(&rig->a.device->spq, (uint16_t)(commands_sent(&rig->a) - 1), 0), -EEXIST);
}

TEST(driver_toggle, qed_case_4_after_a_late_create_a_driver_like_linux_repeats_it)
{
    struct rig rig;

    let_a_create_run_late(&rig, RNICSIM_QUIRK_FORGET_TIMEOUTS);
    check_created(&rig, 1);
    CHECK_EQ(rig.reasons[REASON_REPEATED_TOGGLE], 1);
    rig_close(&rig);
}

TEST(driver_toggle, after_a_late_create_the_reference_driver_destroys_that_cq_and_flips_it)
{
    struct rig rig;

    let_a_create_run_late(&rig, 0);
    check_created(&rig, 0);
    CHECK(command_was(&rig.a, 2, QED_RDMA_DESTROY_CQ, 0));
    CHECK_EQ(rnicsim_set_quirks(rig.a.device, 1U << 31), -EINVAL);
    rig_close(&rig);
}
