/* The QP state machine, through qed's ramrods and through eHCA's control block. */
#include <errno.h>

#include "driver/address.h"
#include "driver/objects.h"
#include "driver/transitions.h"
#include "driver_log.h"

static const unsigned both_paths[] = {0, RNICSIM_QP_CREATE_CONTROL_BLOCK};

static void open_rig(struct rig *rig, enum rnicsim_qp_type type, unsigned create_flags, bool connected)
{
    struct rig_options options = rig_defaults();

    options.qp.qp_type = type;
    options.qp.create_flags = create_flags;
    options.unconnected = !connected;
    rig_open(rig, &options);
}

/* Takes an RC QP one step towards RTS. */
static int step_to(struct rnicsim_qp *qp, struct rnicsim_qp_attr attr, enum rnicsim_qp_state state)
{
    attr.qp_state = state;
    return rnicsim_modify_qp(qp, &attr, RNICSIM_QP_STATE | transition_requires(RNICSIM_QPT_RC, state - 1, state));
}

static uint64_t mask_sent(const struct rig_end *end, unsigned back)
{
    return load_le64(command_before(end, back).data + QEDX_QP_MASK);
}

static uint32_t word_sent(const struct rig_end *end, unsigned back, unsigned word)
{
    return load_be32(command_before(end, back).data + QEDX_QP_BLOCK + EHCA_OFFSET(word));
}

static void check_next(struct rig_end *end, uint64_t wr_id, enum rnicsim_wc_status status)
{
    struct rnicsim_wc wc = rig_next(end);

    CHECK_EQ(wc.wr_id, wr_id);
    CHECK_STR(rnicsim_wc_status_name(wc.status), rnicsim_wc_status_name(status));
}

TEST(driver_qp, qed_case_7_each_half_is_created_when_it_is_first_needed)
{
    struct rig rig;

    open_rig(&rig, RNICSIM_QPT_RC, 0, false);
    CHECK_EQ(rnicsim_qp_num(rig.a.qp), 0xff0000);
    CHECK_EQ(rnicsim_qp_num(rig_create_qp(&rig.a)), 0xff0002);

    uint16_t before = commands_sent(&rig.a);

    rig_connect(&rig, rig.a.qp, rig.b.qp);
    CHECK_EQ(commands_sent(&rig.a) - before, 4);
    CHECK(command_was(&rig.a, 4, 13, 0) && command_was(&rig.a, 3, 13, 1) && command_was(&rig.a, 1, 14, 0));
    CHECK(command_was(&rig.a, 2, QEDX_SET_TIMEOUT, 1) && command_before(&rig.a, 2).data[0] == 14);
    CHECK_EQ(rig.a.cq->icid, 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    check_next(&rig.a, 1, RNICSIM_WC_SUCCESS);
    CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
    CHECK(command_was(&rig.a, 4, 14, 0) && command_was(&rig.a, 3, 14, 1));
    CHECK(command_was(&rig.a, 2, 16, 0) && command_was(&rig.a, 1, 16, 1));
    rig_close(&rig);
}

TEST(driver_qp, work_is_flushed_in_error_from_any_state)
{
    for (size_t path = 0; path < ARRAY_SIZE(both_paths); path++) {
        for (enum rnicsim_qp_state last = RNICSIM_QPS_INIT; last <= RNICSIM_QPS_RTS; last++) {
            struct rig rig;

            open_rig(&rig, RNICSIM_QPT_RC, both_paths[path], false);
            for (enum rnicsim_qp_state state = RNICSIM_QPS_INIT; state <= last; state++)
                CHECK_EQ(step_to(rig.a.qp, rig_attr(&rig.a, rig.b.qp), state), 0);
            rig_post_recv(&rig.a, 1, 0, 8);
            rig_post_recv(&rig.a, 2, 0, 8);
            CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_ERR), 0);
            check_next(&rig.a, 1, RNICSIM_WC_WR_FLUSH_ERR);
            check_next(&rig.a, 2, RNICSIM_WC_WR_FLUSH_ERR);
            rig_post(&rig.a, RNICSIM_WR_SEND, 3, 0, 8);
            check_next(&rig.a, 3, RNICSIM_WC_WR_FLUSH_ERR);
            rig_post_recv(&rig.a, 4, 0, 8);
            check_next(&rig.a, 4, RNICSIM_WC_WR_FLUSH_ERR);
            CHECK(rig_stays_quiet(&rig.a));
            CHECK_EQ(rig.events[EVENT_FRAME_SENT], 0);
            CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
            rig_close(&rig);
        }
    }
}

TEST(driver_qp, known_bug_9_a_request_posted_in_error_by_the_fast_path_is_flushed_last)
{
    struct rig rig;

    open_rig(&rig, RNICSIM_QPT_RC, RNICSIM_QP_CREATE_PUSH_DOORBELLS, true);
    CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_SQD), 0);
    rig_post(&rig.a, RNICSIM_WR_SEND, 1, 0, 8);
    CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_ERR), 0);
    rig_post(&rig.a, RNICSIM_WR_SEND, 2, 0, 8);
    check_next(&rig.a, 1, RNICSIM_WC_WR_FLUSH_ERR);
    check_next(&rig.a, 2, RNICSIM_WC_WR_FLUSH_ERR);
    /* The driver pushes only while it believes the QP to be in RTS. */
    rig.a.qp->attr.qp_state = RNICSIM_QPS_RTS;
    rig_post(&rig.a, RNICSIM_WR_SEND, 3, 0, 8);

    struct rnicsim_wc wc = rig_next(&rig.a);

    CHECK(wc.wr_id == 3 && wc.status == 5);
    CHECK(rig_stays_quiet(&rig.a));
    CHECK_EQ(rig.events[EVENT_FRAME_SENT], 0);
    rig_close(&rig);
}

TEST(driver_qp, receives_posted_in_init_count_and_a_reset_qp_starts_afresh)
{
    for (size_t path = 0; path < ARRAY_SIZE(both_paths); path++) {
        struct rig rig;
        struct rnicsim_qp_attr found;

        open_rig(&rig, RNICSIM_QPT_RC, both_paths[path], false);
        for (unsigned life = 0; life < 2; life++) {
            rig.options.attr.sq_psn = rig.options.attr.rq_psn = 0xfffffe;
            for (enum rnicsim_qp_state state = RNICSIM_QPS_INIT; state <= RNICSIM_QPS_RTS; state++) {
                CHECK_EQ(step_to(rig.a.qp, rig_attr(&rig.a, rig.b.qp), state), 0);
                CHECK_EQ(step_to(rig.b.qp, rig_attr(&rig.b, rig.a.qp), state), 0);
                if (state == RNICSIM_QPS_INIT)
                    rig_post_recv(&rig.b, life, 0, 3 * 4096);
            }
            rig_post(&rig.a, RNICSIM_WR_SEND, life, 0, 3 * 4096);
            check_next(&rig.b, life, RNICSIM_WC_SUCCESS);
            check_next(&rig.a, life, RNICSIM_WC_SUCCESS);
            CHECK(rnicsim_query_qp(rig.a.qp, &found) == 0 && found.sq_psn == 1 && found.rq_psn == 0xfffffe);
            CHECK(found.qp_state == RNICSIM_QPS_RTS && found.timeout == 14 && found.path_mtu == RNICSIM_MTU_4096);
            CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_RESET), 0);
            CHECK_EQ(rig_move(rig.b.qp, RNICSIM_QPS_RESET), 0);
        }
        rig_close(&rig);
    }
}

TEST(driver_qp, a_drained_queue_holds_new_work_until_it_is_resumed)
{
    for (size_t path = 0; path < ARRAY_SIZE(both_paths); path++) {
        struct rig rig;
        struct rnicsim_async_event event;
        struct rnicsim_qp_attr drain = {.qp_state = RNICSIM_QPS_SQD, .en_sqd_async_notify = 1, .timeout = 9};

        open_rig(&rig, RNICSIM_QPT_RC, both_paths[path], true);
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 1 << 20);
        CHECK_EQ(rnicsim_modify_qp(rig.a.qp, &drain, RNICSIM_QP_STATE | RNICSIM_QP_EN_SQD_ASYNC_NOTIFY), 0);
        rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 2, 0, 8);
        REQUIRE_EQ(rnicsim_get_async_event(rig.a.device, PICOS_PER_MS, &event), 0);
        CHECK(event.event_type == RNICSIM_EVENT_SQ_DRAINED && event.element.qp == rig.a.qp);
        check_next(&rig.a, 1, RNICSIM_WC_SUCCESS);
        CHECK_EQ(rnicsim_modify_qp(rig.a.qp, &drain, RNICSIM_QP_TIMEOUT), 0);
        CHECK(rig_stays_quiet(&rig.a));
        CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_RTS), 0);
        check_next(&rig.a, 2, RNICSIM_WC_SUCCESS);
        rig_close(&rig);
    }
}

TEST(driver_qp, the_ack_timeout_is_exact)
{
    struct rig_options options = rig_defaults();
    struct rig rig;

    options.attr.timeout = 4;
    options.attr.retry_cnt = 0;
    rig_open(&rig, &options);
    CHECK_EQ(rig_move(rig.b.qp, RNICSIM_QPS_RESET), 0);

    picos_t start = rig.world->sched.now;

    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    check_next(&rig.a, 1, RNICSIM_WC_RETRY_EXC_ERR);
    CHECK_RANGE(rig.world->sched.now - start, 4096e3 * 16, 4096e3 * 16 + 5e6);
    CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_ERR);
    rig_close(&rig);
}

TEST(driver_qp, ehca_case_1_3_and_4_the_control_block_gets_ehcas_masks)
{
    for (uint8_t global = 0; global < 2; global++) {
        struct rig_options options = rig_defaults();
        struct rig rig;

        options.fabric.link.layer = LINK_INFINIBAND;
        options.unconnected = true;
        rig_open(&rig, &options);

        struct rnicsim_qp_attr attr = rig_attr(&rig.a, rig.b.qp), found;

        const uint16_t before = commands_sent(&rig.a);

        attr.ah_attr.is_global = global;
        CHECK_EQ(step_to(rig.a.qp, attr, RNICSIM_QPS_INIT), 0);
        CHECK_EQ(commands_sent(&rig.a) - before, 3);
        CHECK(command_was(&rig.a, 3, QEDX_QUERY_QP, 0));
        CHECK_EQ(mask_sent(&rig.a, 2), 0x0AC0000000000000);
        CHECK(word_sent(&rig.a, 2, 9) == 2 && word_sent(&rig.a, 2, 8) == 3);
        CHECK_EQ(mask_sent(&rig.a, 1), 0x8000);
        CHECK_EQ(step_to(rig.a.qp, attr, RNICSIM_QPS_RTR), 0);
        CHECK_EQ(mask_sent(&rig.a, 1), global ? 0x1053CEFA00000000 : 0x1053CE8000000000);
        attr.retry_cnt = 5;
        CHECK_EQ(step_to(rig.a.qp, attr, RNICSIM_QPS_RTS), 0);
        CHECK_EQ(mask_sent(&rig.a, 1), 0x2044310000000000);

        attr.alt_port_num = 2;
        attr.alt_ah_attr.dlid = 9;
        attr.path_mig_state = RNICSIM_MIG_REARM;
        CHECK_EQ(rnicsim_modify_qp(rig.a.qp, &attr, RNICSIM_QP_ALT_PATH | RNICSIM_QP_PATH_MIG_STATE), 0);
        CHECK_EQ(mask_sent(&rig.a, 1), 0x05480001FE000000);
        CHECK(word_sent(&rig.a, 1, 12) == 2 && word_sent(&rig.a, 1, 36) == 5 && word_sent(&rig.a, 1, 40) == 7);
        CHECK_EQ(rnicsim_query_qp(rig.a.qp, &found), 0);
        CHECK(found.max_rd_atomic == 2 && found.max_dest_rd_atomic == 2 && found.path_mig_state == RNICSIM_MIG_REARM);
        CHECK(found.alt_ah_attr.dlid == 9 && found.alt_port_num == 2);
        rig_close(&rig);
    }
}

TEST(driver_qp, ehca_case_6_a_bad_request_ends_after_the_query)
{
    struct rig rig;

    open_rig(&rig, RNICSIM_QPT_RC, RNICSIM_QP_CREATE_CONTROL_BLOCK, true);

    struct rnicsim_qp *in_init = rig_create_qp(&rig.a);
    const struct {
        struct rnicsim_qp *qp;
        struct rnicsim_qp_attr attr;
        unsigned mask;
    } requests[] = {
        {in_init, {.pkey_index = 16}, RNICSIM_QP_PKEY_INDEX},
        {in_init, {.port_num = 0}, RNICSIM_QP_PORT},
        {in_init, {.qp_state = RNICSIM_QPS_RTS}, RNICSIM_QP_STATE},
        {rig.a.qp, {.path_mig_state = RNICSIM_MIG_ARMED}, RNICSIM_QP_PATH_MIG_STATE},
        {rig.a.qp, {.cur_qp_state = RNICSIM_QPS_SQD}, RNICSIM_QP_CUR_STATE},
    };

    CHECK_EQ(step_to(in_init, rig.options.attr, RNICSIM_QPS_INIT), 0);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        uint16_t before = commands_sent(&rig.a);

        CHECK_EQ(rnicsim_modify_qp(requests[i].qp, &requests[i].attr, requests[i].mask), -EINVAL);
        CHECK_EQ(commands_sent(&rig.a) - before, 1);
        CHECK_EQ(command_before(&rig.a, 1).opcode, QEDX_QUERY_QP);
    }
    rig_close(&rig);
}

TEST(driver_qp, ehca_case_7_a_static_rate_becomes_an_inter_packet_delay)
{
    static const uint8_t rates[] = {2, 5, 3, 6, 4, 0}, delays_at_20g[] = {7, 3, 1, 0, 0, 0};

    for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
        CHECK_EQ(address_packet_delay(20000000000, rates[i]), delays_at_20g[i]);
    CHECK_EQ(address_packet_delay(30000000000, 6), 1);
    CHECK_EQ(address_packet_delay(30000000000, 1), -EINVAL);
    CHECK_EQ(address_packet_delay(30000000000, 99), -EINVAL);
}

TEST(driver_qp, ehca_case_8_leaving_sqe_purges_what_followed_the_failed_datagram)
{
    struct rig rig;
    struct rnicsim_ah *ah;

    open_rig(&rig, RNICSIM_QPT_UD, 0, true);

    struct rnicsim_qp_attr attr = rig_attr(&rig.a, rig.b.qp);

    REQUIRE_EQ(rnicsim_create_ah(rig.a.pd, &attr.ah_attr, &ah), 0);
    rig_fill(rig.a.bytes, 100, 1);
    for (uint64_t id = 0; id < 6; id++) {
        struct rnicsim_sge sge = rig_sge(&rig.a, 0, 100);
        struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_SEND, id, &sge);

        wr.wr.ud.ah = ah;
        wr.wr.ud.remote_qpn = attr.dest_qp_num;
        wr.wr.ud.remote_qkey = attr.qkey;
        sge.lkey += id == 1;
        rig_post_recv(&rig.b, id, 0, 140);
        CHECK_EQ(rnicsim_post_send(rig.a.qp, &wr, NULL), 0);
        if (id != 4)
            continue;
        check_next(&rig.a, 0, RNICSIM_WC_SUCCESS);
        check_next(&rig.a, 1, RNICSIM_WC_LOC_PROT_ERR);
        CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_SQE);
        CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_RTS), 0);
    }
    for (uint64_t id = 2; id < 6; id++)
        check_next(&rig.a, id, id < 5 ? RNICSIM_WC_WR_FLUSH_ERR : RNICSIM_WC_SUCCESS);

    struct rnicsim_wc wc = rig_next(&rig.b);

    CHECK(wc.byte_len == 140 && wc.wc_flags == RNICSIM_WC_GRH && wc.src_qp == rnicsim_qp_num(rig.a.qp));
    CHECK_BYTES(rig.b.bytes + 40, rig.a.bytes, 100);
    check_next(&rig.b, 1, RNICSIM_WC_SUCCESS);
    CHECK(rig_stays_quiet(&rig.b));
    CHECK_EQ(rnicsim_destroy_ah(ah), 0);
    rig_close(&rig);
}

TEST(driver_qp, an_unreliable_connection_writes_but_cannot_read)
{
    struct rig rig;

    open_rig(&rig, RNICSIM_QPT_UC, 0, true);

    struct rnicsim_sge sge = rig_sge(&rig.a, 0, 10000);
    struct rnicsim_send_wr read = rig_wr(&rig.a, RNICSIM_WR_RDMA_READ, 1, &sge);

    CHECK_EQ(rnicsim_post_send(rig.a.qp, &read, NULL), -EINVAL);
    rig_fill(rig.a.bytes, 10000, 1);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 2, 0, 10000);
    check_next(&rig.a, 2, RNICSIM_WC_SUCCESS);
    rig_run_for(&rig, 20 * PICOS_PER_US);
    CHECK_BYTES(rig.b.bytes, rig.a.bytes, 10000);
    rig_close(&rig);
}
