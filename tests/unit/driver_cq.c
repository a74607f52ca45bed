#include <errno.h>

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

TEST(driver_cq, the_create_toggle_alternates_but_the_phase_starts_at_one)
{
    struct rig rig;

    rig_open(&rig, NULL);
    for (unsigned life = 0; life < 3; life++) {
        REQUIRE_EQ(rnicsim_create_cq(rig.a.device, &(struct rnicsim_cq_init_attr){.cqe = 8}, &rig.a.cq), 0);
        CHECK(command_was(&rig.a, 1, 5, 1));
        CHECK_EQ(command_before(&rig.a, 1).data[27], life != 1);
        rig.a.qp = rig_create_qp(&rig.a);
        rig_connect(&rig, rig.a.qp, rig_create_qp(&rig.b));
        write_and_settle(&rig, life, 1);
        CHECK_EQ(phase_of_slot(rig.a.cq, 0), 1);
        CHECK_EQ(rig_next(&rig.a).wr_id, life);
        CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
        CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    }
    rig_close(&rig);
}

TEST(driver_cq, a_hundred_entries_make_a_ring_of_128_whose_phase_flips_each_lap)
{
    struct rig rig;

    open_with_cq_of(&rig, 100);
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
    REQUIRE_EQ(rnicsim_create_cq(rig.a.device, &attr, &rig.a.cq), 0);
    rig.a.qp = rig_create_qp(&rig.a);
    rig_connect(&rig, rig.a.qp, rig_create_qp(&rig.b));
    CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 0), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, 50 * PICOS_PER_US, &notified), -ETIMEDOUT);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, 20 * PICOS_PER_US, &notified), 0);
    CHECK(notified == rig.a.cq);
    rig_close(&rig);
}

TEST(driver_cq, destroying_waits_for_a_notification_that_is_still_unread)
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

TEST(driver_cq, overrunning_a_shrunk_cq_raises_an_error_and_overwrites_nothing)
{
    struct rig rig;
    struct rnicsim_async_event event;

    open_with_cq_of(&rig, 1000);
    rig.expects_mistakes = true;
    REQUIRE_EQ(rnicsim_resize_cq(rig.a.cq, 4), 0);
    write_and_settle(&rig, 0, 127);
    CHECK_EQ(rnicsim_get_async_event(rig.a.device, 0, &event), -ETIMEDOUT);
    write_and_settle(&rig, 127, 4);
    REQUIRE_EQ(rnicsim_get_async_event(rig.a.device, 0, &event), 0);
    CHECK(event.event_type == RNICSIM_EVENT_CQ_ERR && event.element.cq == rig.a.cq);
    for (unsigned i = 0; i < 127; i++)
        REQUIRE_EQ(rig_next(&rig.a).wr_id, i);
    CHECK(rig_stays_quiet(&rig.a));
    rig_close(&rig);
}

TEST(driver_cq, resetting_a_qp_removes_only_its_own_completions)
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
