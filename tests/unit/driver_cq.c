#include <errno.h>

#include "check/ring_checker.h"
#include "driver/objects.h"
#include "driver_log.h"

static void open_with_cq_of(struct rig *rig, uint32_t cqe)
{
    struct rig_options options = rig_defaults();

    options.cqe = cqe;
    options.qp.cap.max_send_wr = 512;
    rig_open(rig, &options);
}

static void write_and_settle(struct rig *rig, uint64_t first_id, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        rig_post(&rig->a, RNICSIM_WR_RDMA_WRITE, first_id + i, 0, 8);
    rig_run_for(rig, 200 * PICOS_PER_US);
}

static unsigned phase_of_slot(const struct rnicsim_cq *cq, size_t slot)
{
    return cq->ring.memory.bytes[slot * 32 + 30] & 1;
}

TEST(driver_cq, qed_case_5_a_hundred_entries_make_a_ring_of_128_whose_phase_flips_each_lap)
{
    struct rig rig;

    struct rnicsim_cq *twin;

    open_with_cq_of(&rig, 100);
    REQUIRE_EQ(rnicsim_create_cq(rig.a.device, &(struct rnicsim_cq_init_attr){.cqe = 100}, &twin), 0);
    CHECK_EQ(load_le32(command_before(&rig.a, 1).data + 16), 127);
    CHECK_EQ(load_le16(command_before(&rig.a, 1).data + 20), 1);
    CHECK_EQ(rnicsim_cq_capacity(rig.a.cq), 127);
    for (unsigned i = 0; i < 300; i++) {
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, i, 0, 8);
        REQUIRE_EQ(rig_next(&rig.a).wr_id, i);
        CHECK_EQ(phase_of_slot(rig.a.cq, i % 128), i / 128 != 1);
    }
    rig_close(&rig);
}

TEST(driver_cq, arming_is_one_shot_and_may_ask_for_solicited_only)
{
    struct rig rig;
    struct rnicsim_cq *notified = NULL;

    rig_open(&rig, NULL);
    for (unsigned i = 0; i < 3; i++)
        rig_post_recv(&rig.b, i, 0, 8);
    CHECK_EQ(rnicsim_req_notify_cq(rig.b.cq, 1), 0);
    rig_post(&rig.a, RNICSIM_WR_SEND, 0, 0, 8);
    CHECK_EQ(rnicsim_get_cq_event(rig.b.device, PICOS_PER_MS, &notified), -ETIMEDOUT);
    rig_next(&rig.b);

    struct rnicsim_sge sge = rig_sge(&rig.a, 0, 8);
    struct rnicsim_send_wr solicited = rig_wr(&rig.a, RNICSIM_WR_SEND, 1, &sge);

    solicited.send_flags |= RNICSIM_SEND_SOLICITED;
    for (unsigned i = 0; i < 2; i++) {
        CHECK_EQ(rnicsim_post_send(rig.a.qp, &solicited, NULL), 0);
        CHECK_EQ(rnicsim_get_cq_event(rig.b.device, PICOS_PER_MS, &notified), i ? -ETIMEDOUT : 0);
    }
    CHECK(notified == rig.b.cq);
    rig_close(&rig);
}

TEST(driver_cq, moderation_holds_a_notification_back)
{
    struct rig rig;
    struct rnicsim_cq *notified = NULL;
    struct rnicsim_cq_init_attr attr = {.cqe = 8, .comp_vector = 3, .cq_period = 50};

    rig_open(&rig, NULL);
    rig_use_cq(&rig, &attr);
    CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 0), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, 50 * PICOS_PER_US, &notified), -ETIMEDOUT);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, 20 * PICOS_PER_US, &notified), 0);
    CHECK(notified == rig.a.cq);
    rig_close(&rig);
}

TEST(driver_cq, qed_case_10_destroying_waits_for_a_notification_that_is_still_unread)
{
    struct rig rig;
    struct rnicsim_cq *notified;

    rig_open(&rig, NULL);
    host_bar_write(rig.a.host, QED_MSIX_BAR, QED_MSIX_ENTRY(1) + QED_MSIX_ENTRY_VECTOR, 4, QED_MSIX_MASKED);
    CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 0), 0);
    write_and_settle(&rig, 0, 1);
    CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
    CHECK_EQ(rig.a.device->vectors[1].consumed, 0);
    CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    CHECK_EQ(load_le16(command_before(&rig.a, 1).data + SPQ_RESULT_OFFSET), 1);
    CHECK_EQ(rig.a.device->vectors[1].consumed, 1);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, 0, &notified), -ETIMEDOUT);
    rig_close(&rig);
}

TEST(driver_cq, a_resize_keeps_unread_completions_in_order)
{
    struct rig rig;

    open_with_cq_of(&rig, 100);
    write_and_settle(&rig, 0, 100);
    REQUIRE_EQ(rnicsim_resize_cq(rig.a.cq, 300), 0);
    CHECK_EQ(rnicsim_cq_capacity(rig.a.cq), 383);
    write_and_settle(&rig, 100, 200);
    rig.expects_mistakes = true;
    CHECK_EQ(rnicsim_resize_cq(rig.a.cq, 100), -EINVAL);
    for (unsigned i = 0; i < 300; i++)
        REQUIRE_EQ(rig_next(&rig.a).wr_id, i);
    CHECK_EQ(rnicsim_resize_cq(rig.a.cq, 100), 0);
    write_and_settle(&rig, 7, 1);
    CHECK_EQ(rig_next(&rig.a).wr_id, 7);
    rig_close(&rig);
}

TEST(driver_cq, known_bug_10_resetting_a_qp_removes_only_its_own_completions)
{
    struct rig rig;

    rig_open(&rig, NULL);

    struct rnicsim_qp *first = rig.a.qp, *second = rig_create_qp(&rig.a);

    rig_connect(&rig, second, rig_create_qp(&rig.b));
    for (unsigned i = 0; i < 3; i++) {
        rig.a.qp = i == 1 ? second : first;
        write_and_settle(&rig, i, 1);
    }
    CHECK_EQ(rig_move(first, RNICSIM_QPS_RESET), 0);
    CHECK_EQ(rig_move(rig.b.qp, RNICSIM_QPS_RESET), 0);
    rig_connect(&rig, first, rig.b.qp);

    struct rnicsim_wc wc = rig_next(&rig.a);

    CHECK(wc.wr_id == 1 && wc.qp_num == rnicsim_qp_num(second));
    CHECK(rig_stays_quiet(&rig.a));
    write_and_settle(&rig, 9, 1);
    wc = rig_next(&rig.a);
    CHECK(wc.wr_id == 9 && wc.status == RNICSIM_WC_SUCCESS);
    rig_close(&rig);
}

/* Returns when the CQ's error came. */
static picos_t overrun_while_resizing(void)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_async_event event = {0};
    struct rnicsim_wc wc[8];
    struct rig rig;

    options.fabric.link.delay = 20 * PICOS_PER_US; /* so that nothing completes before the resize does */
    rig_open(&rig, &options);
    rig_use_cq(&rig, &(struct rnicsim_cq_init_attr){.cqe = 16, .create_flags = RNICSIM_CQ_CREATE_EXACT_SIZE});
    for (uint64_t id = 0; id < 8; id++)
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, id, 0, 8);
    CHECK_EQ(rnicsim_resize_cq(rig.a.cq, 4), 0);
    CHECK_EQ(rnicsim_cq_capacity(rig.a.cq), 4);
    CHECK(rig.events[EVENT_FRAME_SENT] >= 8 && rig.events[EVENT_CQE_WRITTEN] == 0);
    CHECK_EQ(rnicsim_get_async_event(rig.a.device, PICOS_PER_MS, &event), 0);
    CHECK(event.event_type == RNICSIM_EVENT_CQ_ERR && event.element.cq == rig.a.cq);

    const picos_t time = rig.world->sched.now;

    CHECK_EQ(rig.events[EVENT_CQE_WRITTEN], 4);
    if (CHECK_EQ(rnicsim_poll_cq(rig.a.cq, 8, wc), 4))
        for (uint64_t id = 0; id < 4; id++)
            CHECK(wc[id].wr_id == id && wc[id].status == RNICSIM_WC_SUCCESS);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 8, 0, 8);
    CHECK(rig_stays_quiet(&rig.a));
    CHECK_EQ(rnicsim_resize_cq(rig.a.cq, 16), -EINVAL);
    rig_close(&rig);
    return time;
}

TEST(driver_cq, known_bug_11_the_fifth_completion_overruns_a_cq_shrunk_to_four_with_work_in_flight)
{
    const picos_t first = overrun_while_resizing();

    CHECK_EQ(overrun_while_resizing(), first);
}

TEST(driver_cq, known_bug_12a_the_ninth_entry_of_a_ring_of_eight_has_the_other_phase)
{
    struct rig rig;

    rig_open(&rig, NULL);
    rig_use_cq(&rig, &(struct rnicsim_cq_init_attr){.cqe = 7, .create_flags = RNICSIM_CQ_CREATE_EXACT_SIZE});
    for (unsigned id = 0; id < 9; id++) {
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, id, 0, 8);
        CHECK_EQ(rig_next(&rig.a).wr_id, id);
        CHECK_EQ(phase_of_slot(rig.a.cq, id % 8), id < 8);
    }
    CHECK_EQ(phase_of_slot(rig.a.cq, 1), 1);
    rig_close(&rig);
}

/* A qed request has no owner bit, so the library's late store is made to its flags. */
TEST(driver_cq, known_bug_12a_an_entry_rewritten_after_the_head_moved_is_reported_with_its_slot)
{
    struct rig rig;

    rig_open(&rig, NULL);

    struct ring_checker *checker = ring_checker_create(rig.world);

    rig_use_cq(&rig, &(struct rnicsim_cq_init_attr){.cqe = 16});
    write_and_settle(&rig, 0, 8);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 8, 0, 8);
    rig.expects_mistakes = true;
    rig.a.qp->sq.ring.memory.bytes[8 * 48 + QED_WQE_FLAGS] ^= QED_WQE_SOLICITED;
    rig_run_for(&rig, PICOS_PER_MS);
    CHECK_EQ(rig.reasons[REASON_WQE_CHANGED], 1);
    CHECK_CONTAINS(rig.mistake, "send request 8 of QP 0xff0002, at byte 384");
    ring_checker_destroy(checker);
    rig_close(&rig);
}

TEST(driver_cq, known_bug_12b_four_requests_complete_across_the_24_and_32_bit_wraps)
{
    static const uint32_t starts[] = {0xfffffe, 0xfffffffe};

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        struct rig_options options = rig_defaults();
        struct rnicsim_wc wc[8];
        struct rig rig;

        options.short_of_wrap = 0 - starts[i];
        options.attr.sq_psn = options.attr.rq_psn = 0xfffffe;
        rig_open(&rig, &options);
        CHECK_EQ(rig.a.cq->consumed, starts[i]);
        write_and_settle(&rig, 0, 4);
        CHECK_EQ(rnicsim_poll_cq(rig.a.cq, 8, wc), 4);
        CHECK(wc[3].wr_id == 3 && wc[3].status == RNICSIM_WC_SUCCESS);
        CHECK_EQ(rig.a.qp->sq.pending.count, 0);
        CHECK_EQ(rnicsim_wait_cq(rig.a.cq, RNICSIM_FOREVER), -EDEADLK);
        rig_close(&rig);
    }
}

static void count_call(void *count)
{
    ++*(unsigned *)count;
}

TEST(driver_cq, a_watcher_hears_of_each_cqe_and_the_cpu_pays_for_what_it_does)
{
    struct rig rig;
    struct rnicsim_wc wc[4];
    unsigned calls = 0;

    rig_open(&rig, NULL);
    driver_watch_cq(rig.a.cq, count_call, &calls);

    picos_t start = host_time(rig.a.host);

    CHECK_EQ(rnicsim_poll_cq(rig.a.cq, 4, wc), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    CHECK_EQ(host_time(rig.a.host) - start, (60 + 20) * PICOS_PER_NS);
    write_and_settle(&rig, 1, 2);
    CHECK_EQ(calls, 3);
    start = host_time(rig.a.host);
    CHECK_EQ(rnicsim_poll_cq(rig.a.cq, 4, wc), 3);
    CHECK_EQ(host_time(rig.a.host) - start, (3 * 30 + 20) * PICOS_PER_NS);
    rig_close(&rig);
}
