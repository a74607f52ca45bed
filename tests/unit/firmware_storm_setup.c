#include "firmware_storm.h"

static const struct {
    enum rnicsim_qp_type type;
    unsigned flags;
    bool shares_receives;
} qp_kinds[QP_KINDS] = {
    {RNICSIM_QPT_RC, RNICSIM_QP_CREATE_PRIVILEGED | RNICSIM_QP_CREATE_PUSH_DOORBELLS, false},
    {RNICSIM_QPT_RC, RNICSIM_QP_CREATE_PRIVILEGED | RNICSIM_QP_CREATE_CONTROL_BLOCK, false},
    {RNICSIM_QPT_RC, 0, true},
    {RNICSIM_QPT_UC, RNICSIM_QP_CREATE_PRIVILEGED, false},
    {RNICSIM_QPT_UD, 0, false},
    {RNICSIM_QPT_UD, 0, true},
};

static void open_side(struct storm *storm, struct side *side, struct rig_end *end)
{
    static uint64_t pages[9000]; /* enough for two levels */
    const struct rnicsim_cq_init_attr small = {.cqe = 4 + below(storm, 200),
                                               .comp_vector = 1,
                                               .cq_period = (uint16_t)below(storm, 4),
                                               .create_flags = RNICSIM_CQ_CREATE_EXACT_SIZE};
    struct rnicsim_ah_attr address = rig_attr(end, end->peer->qp).ah_attr;

    *side = (struct side){.end = end, .cqs = {end->cq}};
    for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
        pages[i] = end->buffer.addr + i * HOST_PAGE_SIZE % BUFFER_BYTES;

    const struct rnicsim_page_map map = {pages, ARRAY_SIZE(pages), .iova = end->buffer.addr,
                                         .length = ARRAY_SIZE(pages) * HOST_PAGE_SIZE};

    CHECK_EQ(rnicsim_create_cq(end->device, &small, &side->cqs[1]), 0);
    CHECK_EQ(rnicsim_create_srq(end->pd, &(struct rnicsim_srq_init_attr){.attr = {64, 4}}, &side->srq), 0);
    CHECK_EQ(rnicsim_modify_srq(side->srq, &(struct rnicsim_srq_attr){.srq_limit = 2}, RNICSIM_SRQ_LIMIT), 0);
    CHECK_EQ(rnicsim_reg_mr_pages(end->pd, &map, RIG_ALL_ACCESS, &side->large), 0);
    CHECK_EQ(rnicsim_alloc_mr(end->pd, 16, &side->fast), 0);
    CHECK_EQ(rnicsim_alloc_mw(end->pd, &side->window), 0);
    CHECK_EQ(rnicsim_create_ah(end->pd, &address, &side->ah), 0);
    for (size_t i = 0; i < QP_KINDS; i++) {
        struct rnicsim_qp_init_attr attr = storm->rig.options.qp;

        attr.qp_type = qp_kinds[i].type;
        attr.create_flags = qp_kinds[i].flags;
        attr.srq = qp_kinds[i].shares_receives ? side->srq : NULL;
        attr.send_cq = PICK(storm, side->cqs);
        attr.recv_cq = PICK(storm, side->cqs);
        CHECK_EQ(rnicsim_create_qp(end->pd, &attr, &side->qps[i]), 0);
    }
}

static void arm_alternate_path(struct rig_end *end, struct rnicsim_qp *qp)
{
    struct rnicsim_qp_attr attr = {.alt_ah_attr = rig_attr(end, qp).ah_attr,
                                   .alt_port_num = 1,
                                   .alt_timeout = 1,
                                   .path_mig_state = RNICSIM_MIG_REARM};

    CHECK_EQ(rnicsim_modify_qp(qp, &attr, RNICSIM_QP_ALT_PATH | RNICSIM_QP_PATH_MIG_STATE), 0);
}

/* Sends the commands that setting up does not, so that they too are there to be repeated. */
static void exercise_commands(struct rig *rig)
{
    struct rnicsim_qp_attr drain = {.qp_state = RNICSIM_QPS_SQD, .en_sqd_async_notify = 1};
    struct rnicsim_srq *srq;
    struct rnicsim_mr *mr;
    struct rnicsim_cq *cq;

    CHECK_EQ(rnicsim_create_cq(rig->a.device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), 0);
    CHECK_EQ(rnicsim_destroy_cq(cq), 0);
    CHECK_EQ(rnicsim_resize_cq(rig->a.cq, 300), 0);
    CHECK_EQ(rnicsim_create_srq(rig->a.pd, &(struct rnicsim_srq_init_attr){.attr = {1, 1}}, &srq), 0);
    CHECK_EQ(rnicsim_destroy_srq(srq), 0);
    CHECK_EQ(rnicsim_alloc_mr(rig->a.pd, 1, &mr), 0);
    CHECK_EQ(rnicsim_dereg_mr(mr), 0);
    for (unsigned flags = 0; flags <= RNICSIM_QP_CREATE_CONTROL_BLOCK; flags++) {
        rig->options.qp.create_flags = flags;

        struct rnicsim_qp *qp = rig_create_qp(&rig->a);
        struct rnicsim_qp_attr attr = rig_attr(&rig->a, rig->b.qp);

        CHECK_EQ(driver_connect_qp(qp, &attr), 0);
        CHECK_EQ(rnicsim_modify_qp(qp, &drain, RNICSIM_QP_STATE | RNICSIM_QP_EN_SQD_ASYNC_NOTIFY), 0);
        CHECK_EQ(rnicsim_modify_qp(qp, &attr,
                                   RNICSIM_QP_AV | RNICSIM_QP_TIMEOUT | RNICSIM_QP_RETRY_CNT |
                                       RNICSIM_QP_MAX_QP_RD_ATOMIC | RNICSIM_QP_MAX_DEST_RD_ATOMIC |
                                       RNICSIM_QP_PKEY_INDEX),
                 0);
        CHECK_EQ(rig_move(qp, RNICSIM_QPS_RTS), 0);
        CHECK_EQ(rig_state(qp), RNICSIM_QPS_RTS);
        CHECK_EQ(rig_move(qp, RNICSIM_QPS_ERR), 0);
        CHECK_EQ(rig_move(qp, RNICSIM_QPS_RESET), 0);
        CHECK_EQ(rnicsim_destroy_qp(qp), 0);
    }
}

static void record_commands(struct storm *storm)
{
    const struct rig_end *end = &storm->rig.a;

    storm->commands = FIFO_OF(struct recorded_command);
    for (unsigned back = (uint16_t)(commands_sent(end) + storm->rig.options.short_of_wrap); back; back--) {
        const struct sent_command sent = command_before(end, back);
        struct recorded_command *recorded = fifo_push(&storm->commands);

        *recorded = (struct recorded_command){sent.protocol, sent.opcode, sent.cid, {0}};
        memcpy(recorded->data, sent.data, sizeof recorded->data);
    }
}

static struct rig_options random_options(struct storm *storm)
{
    struct rig_options options = rig_defaults();
    struct nic_config *nic = &options.node.nic;

    options.buffer_size = BUFFER_BYTES;
    options.short_of_wrap = one_in(storm, 3) ? below(storm, 8) : 0;
    options.qp.cap.max_send_wr = options.qp.cap.max_recv_wr = 4U << below(storm, 5);
    options.attr.path_mtu = RNICSIM_MTU_256 + below(storm, 5);
    options.attr.timeout = (uint8_t)(1 + below(storm, 4));
    options.attr.min_rnr_timer = 1;
    options.attr.rnr_retry = one_in(storm, 4) ? 1 : 7;
    options.attr.sq_psn = options.attr.rq_psn = one_in(storm, 2) ? 0xfffff0 : 0;
    if (one_in(storm, 2)) {
        nic->cache = (struct cache_config){.contexts = 16, .translations = 1, .misses_in_flight = 1};
        nic->send.fetch_bytes = 64;
        nic->send.wqes_in_flight = nic->receive.prefetch = nic->firmware.slots = 1 + below(storm, 3);
        nic->doorbell.queue_depth = 1;
    }
    return options;
}

void storm_open(struct storm *storm, uint64_t seed)
{
    storm->rng = rng_stream(seed, 0);

    const struct rig_options options = random_options(storm);

    rig_open(&storm->rig, &options);
    storm->checker = ring_checker_create(storm->rig.world);
    open_side(storm, &storm->sides[0], &storm->rig.a);
    open_side(storm, &storm->sides[1], &storm->rig.b);
    for (size_t i = 0; i < QP_KINDS; i++)
        rig_connect(&storm->rig, storm->sides[0].qps[i], storm->sides[1].qps[i]);
    for (size_t i = 0; i < ARRAY_SIZE(storm->sides); i++)
        arm_alternate_path(storm->sides[i].end, storm->sides[i].qps[1]);
    exercise_commands(&storm->rig);
    record_commands(storm);
    storm->mutation_rate = one_in(storm, 2) ? 0.03 : 0.4;
    storm->rig.expects_mistakes = true;
}

void storm_close(struct storm *storm)
{
    fifo_release(&storm->commands);
    ring_checker_destroy(storm->checker);
    rig_close(&storm->rig);
}
