#include "addressing_tap.h"
#include "base/bytes.h"
#include "wire/opcode.h"

struct xrc {
    struct tapped_rig tapped;
    struct rig_end sender, receivers[2]; /* those share one QP, and each has a CQ for its SRQ */
    struct rnicsim_xrcd *xrcd;
    struct rnicsim_srq *srqs[2];
};

static struct rnicsim_srq *create_srq(struct rig_end *end, struct rnicsim_pd *pd, struct rnicsim_xrcd *xrcd)
{
    struct rnicsim_srq *srq = NULL;
    const struct rnicsim_srq_init_attr attr = {.attr = {.max_wr = 1, .max_sge = 1}, .xrcd = xrcd, .cq = end->cq};

    CHECK_EQ(rnicsim_create_srq(pd, &attr, &srq), 0);
    return srq;
}

static struct rig *open_xrc(struct xrc *xrc, enum link_layer layer, bool loopback)
{
    struct rig_options options = rig_defaults();

    options.fabric.link.layer = layer;

    struct rig *rig = tapped_open(&xrc->tapped, options);
    struct rig_end *target = loopback ? &rig->a : &rig->b, *receiver = &xrc->receivers[0];
    struct rnicsim_qp_init_attr sends = {.qp_type = RNICSIM_QPT_XRC_SEND, .send_cq = rig->a.cq, .cap = options.qp.cap};
    struct rnicsim_qp_init_attr receives = {.qp_type = RNICSIM_QPT_XRC_RECV};

    CHECK_EQ(rnicsim_open_xrcd(target->device, &xrc->xrcd), 0);
    for (int i = 0; i < 2; i++) {
        xrc->receivers[i] = another_end(target);
        CHECK_EQ(rnicsim_destroy_qp(xrc->receivers[i].qp), 0);
        xrc->srqs[i] = create_srq(&xrc->receivers[i], target->pd, xrc->xrcd);
    }
    xrc->sender = rig->a;
    xrc->sender.peer = receiver;
    receives.xrcd = xrc->xrcd;
    CHECK_EQ(rnicsim_create_qp(rig->a.pd, &sends, &xrc->sender.qp), 0);
    CHECK_EQ(rnicsim_create_qp(target->pd, &receives, &receiver->qp), 0);
    connect_at(&xrc->sender, receiver->qp, address_of(target, 1, 0));
    connect_at(receiver, xrc->sender.qp, address_of(&rig->a, 1, 0));
    return rig;
}

static int post_to_srq(struct xrc *xrc, unsigned which, uint64_t wr_id)
{
    const struct rnicsim_sge sge = rig_sge(&xrc->receivers[which], 20000 * (1 + (uint64_t)which), 9000);

    return rnicsim_post_srq_recv(xrc->srqs[which], &(struct rnicsim_recv_wr){wr_id, .sg_list = &sge, .num_sge = 1},
                                 NULL);
}

static enum rnicsim_wc_status execute(struct xrc *xrc, enum rnicsim_wr_opcode opcode, uint32_t length,
                                      const struct rnicsim_srq *srq)
{
    const struct rnicsim_sge sge = rig_sge(&xrc->sender, 0, length);
    struct rnicsim_send_wr wr = rig_wr(&xrc->sender, opcode, 0, &sge);

    if (opcode == RNICSIM_WR_ATOMIC_FETCH_AND_ADD)
        wr.wr.atomic.compare_add = 5;
    wr.qp_type.xrc.remote_srqn = rnicsim_srq_num(srq);
    return rig_execute(&xrc->sender, &wr);
}

TEST(xrc, each_send_completes_on_the_cq_of_the_srq_that_it_names_on_either_link_and_in_loopback)
{
    for (unsigned way = 0; way < 4; way++) {
        struct xrc xrc;
        struct rig *rig = open_xrc(&xrc, way % 2 ? LINK_INFINIBAND : LINK_ETHERNET, way / 2);

        for (unsigned i = 0; i < 4; i++) {
            rig_fill(rig->a.bytes, 9000, i);
            CHECK_EQ(post_to_srq(&xrc, i % 2, i), 0);
            CHECK_EQ(execute(&xrc, RNICSIM_WR_SEND, 9000, xrc.srqs[i % 2]), RNICSIM_WC_SUCCESS);

            const struct rnicsim_wc wc = rig_next(&xrc.receivers[i % 2]);

            CHECK(wc.wr_id == i && wc.byte_len == 9000 && wc.qp_num == rnicsim_qp_num(xrc.receivers[0].qp));
            CHECK_BYTES(xrc.receivers[0].bytes + (i % 2 ? 40000 : 20000), rig->a.bytes, 9000);
        }
        CHECK_EQ(xrc.tapped.last[0].opcode, way / 2 ? 0 : IB_XRC | IB_SEND_LAST);
        CHECK_EQ(xrc.tapped.last[0].xrc_srq, way / 2 ? 0 : 1);
        rig_close(rig);
    }
}

TEST(xrc, writes_reads_and_atomics_use_the_pd_of_the_srq)
{
    struct xrc xrc;
    struct rig *rig = open_xrc(&xrc, LINK_ETHERNET, false);
    struct rnicsim_pd *other_pd;

    store_le64(rig->a.bytes, 37);
    CHECK_EQ(execute(&xrc, RNICSIM_WR_RDMA_WRITE, 8, xrc.srqs[1]), RNICSIM_WC_SUCCESS);
    CHECK_EQ(execute(&xrc, RNICSIM_WR_ATOMIC_FETCH_AND_ADD, 8, xrc.srqs[0]), RNICSIM_WC_SUCCESS);
    CHECK_EQ(execute(&xrc, RNICSIM_WR_RDMA_READ, 8, xrc.srqs[1]), RNICSIM_WC_SUCCESS);
    CHECK_EQ(load_le64(rig->a.bytes), 42);
    REQUIRE_EQ(rnicsim_alloc_pd(rig->b.device, &other_pd), 0);
    CHECK_EQ(execute(&xrc, RNICSIM_WR_RDMA_READ, 8, create_srq(&rig->b, other_pd, xrc.xrcd)),
             RNICSIM_WC_REM_ACCESS_ERR);
    rig_close(rig);
}

TEST(xrc, an_srq_of_another_domain_is_out_of_reach)
{
    struct xrc xrc;
    struct rig *rig = open_xrc(&xrc, LINK_ETHERNET, false);
    struct rnicsim_xrcd *other;

    REQUIRE_EQ(rnicsim_open_xrcd(rig->b.device, &other), 0);
    CHECK_EQ(execute(&xrc, RNICSIM_WR_SEND, 8, create_srq(&rig->b, rig->b.pd, other)), RNICSIM_WC_REM_INV_REQ_ERR);
    CHECK(rig->reasons[REASON_BAD_XRC_SRQ] > 0);
    rig_close(rig);
}

TEST(xrc, completions_outlive_the_qp_but_not_their_srq_and_objects_go_in_order)
{
    for (enum link_layer layer = LINK_ETHERNET; layer <= LINK_INFINIBAND; layer++) {
        struct xrc xrc;
        struct rig *rig = open_xrc(&xrc, layer, false);

        for (unsigned i = 0; i < 2; i++) {
            CHECK_EQ(post_to_srq(&xrc, i, 7), 0);
            CHECK_EQ(execute(&xrc, RNICSIM_WR_SEND, 8, xrc.srqs[i]), RNICSIM_WC_SUCCESS);
        }
        CHECK_EQ(rnicsim_destroy_qp(xrc.sender.qp), 0);
        CHECK_EQ(rnicsim_destroy_qp(xrc.receivers[0].qp), 0);
        CHECK_EQ(rig_next(&xrc.receivers[0]).wr_id, 7);
        CHECK(rnicsim_close_xrcd(xrc.xrcd) == -EBUSY && rnicsim_destroy_cq(xrc.receivers[0].cq) == -EBUSY);
        CHECK_EQ(rnicsim_destroy_srq(xrc.srqs[1]), 0);
        xrc.srqs[1] = create_srq(&xrc.receivers[1], rig->b.pd, xrc.xrcd);
        CHECK(rig_stays_quiet(&xrc.receivers[1]));
        CHECK(rnicsim_destroy_srq(xrc.srqs[0]) == 0 && rnicsim_destroy_srq(xrc.srqs[1]) == 0);
        CHECK(rnicsim_close_xrcd(xrc.xrcd) == 0 && rnicsim_destroy_cq(xrc.receivers[0].cq) == 0);
        rig_close(rig);
    }
}

TEST(xrc, each_kind_of_qp_takes_only_its_own_objects_and_requests)
{
    struct xrc xrc;
    struct rig *rig = open_xrc(&xrc, LINK_ETHERNET, false);
    struct rnicsim_cq *cq = rig->b.cq;
    const struct rnicsim_qp_init_attr wrong[] = {
        {.qp_type = RNICSIM_QPT_XRC_RECV},
        {.qp_type = RNICSIM_QPT_XRC_SEND},
        {.qp_type = RNICSIM_QPT_XRC_SEND, .send_cq = cq, .srq = xrc.srqs[0]},
        {.qp_type = RNICSIM_QPT_RC, .send_cq = cq, .recv_cq = cq, .srq = xrc.srqs[0]},
    };
    struct rnicsim_qp *qp;
    struct rnicsim_srq *srq;

    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        CHECK_EQ(rnicsim_create_qp(rig->b.pd, &wrong[i], &qp), -EINVAL);
    CHECK_EQ(rnicsim_create_srq(rig->b.pd, &(struct rnicsim_srq_init_attr){.attr.max_wr = 1, .xrcd = xrc.xrcd}, &srq),
             -EINVAL);
    CHECK_EQ(rnicsim_post_recv(xrc.sender.qp, &(struct rnicsim_recv_wr){0}, NULL), -EINVAL);
    CHECK_EQ(rnicsim_post_send(xrc.receivers[0].qp, &(struct rnicsim_send_wr){0}, NULL), -EINVAL);
    rig_close(rig);
}
