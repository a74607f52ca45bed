/* The mistakes that callers of the verbs make. */
#include <errno.h>

#include "api_fixture.h"

#define REFUSED(call) CHECK_EQ(call, -EINVAL)

/* One of each kind of object. */
struct objects {
    struct pair_end end;
    struct rnicsim_mw *mw;
    struct rnicsim_srq *srq;
    struct rnicsim_ah *ah;
    struct rnicsim_xrcd *xrcd;
};

static const struct rnicsim_srq_init_attr small_srq = {.attr = {.max_wr = 1, .max_sge = 1}};

static struct objects open_objects(struct pair *pair)
{
    struct rnicsim_ah_attr address = {.is_global = 1};

    pair_open(pair, NULL);

    struct objects all = {.end = pair->ends[0]};

    CHECK_EQ(rnicsim_query_gid(all.end.device, 1, 0, &address.grh.dgid), 0);
    CHECK_EQ(rnicsim_create_ah(all.end.pd, &address, &all.ah), 0);
    CHECK_EQ(rnicsim_alloc_mw(all.end.pd, &all.mw), 0);
    CHECK_EQ(rnicsim_create_srq(all.end.pd, &small_srq, &all.srq), 0);
    CHECK_EQ(rnicsim_open_xrcd(all.end.device, &all.xrcd), 0);
    return all;
}

static void destroy_objects(const struct objects *all, int expected)
{
    CHECK_EQ(rnicsim_close_xrcd(all->xrcd), expected);
    CHECK_EQ(rnicsim_destroy_srq(all->srq), expected);
    CHECK_EQ(rnicsim_dealloc_mw(all->mw), expected);
    CHECK_EQ(rnicsim_destroy_ah(all->ah), expected);
    CHECK_EQ(rnicsim_destroy_qp(all->end.qp), expected);
    CHECK_EQ(rnicsim_dereg_mr(all->end.mr), expected);
    CHECK_EQ(rnicsim_destroy_cq(all->end.cq), expected);
    CHECK_EQ(rnicsim_dealloc_pd(all->end.pd), expected);
    CHECK_EQ(rnicsim_free_buffer(all->end.device, &all->end.buffer), expected);
}

static void expect_every_use_refused(const struct objects *all)
{
    const struct pair_end *end = &all->end;
    const struct rnicsim_send_wr send = {0}, *bad = NULL;
    struct objects made;

    destroy_objects(all, -EINVAL);
    REFUSED(rnicsim_query_device(end->device, &(struct rnicsim_device_attr){0}));
    REFUSED(rnicsim_query_port(end->device, 1, &(struct rnicsim_port_attr){0}));
    REFUSED(rnicsim_alloc_pd(end->device, &made.end.pd));
    REFUSED(rnicsim_get_cq_event(end->device, 0, &made.end.cq));
    REFUSED(rnicsim_alloc_mw(end->pd, &made.mw));
    REFUSED(rnicsim_create_srq(end->pd, &small_srq, &made.srq));
    REFUSED(rnicsim_map_mr(end->mr, &(struct rnicsim_page_map){0}));
    REFUSED(rnicsim_poll_cq(end->cq, 1, &(struct rnicsim_wc){0}));
    REFUSED(rnicsim_wait_cq(end->cq, RNICSIM_FOREVER));
    REFUSED(rnicsim_req_notify_cq(end->cq, 0));
    REFUSED(rnicsim_resize_cq(end->cq, 1));
    REFUSED(rnicsim_query_srq(all->srq, &(struct rnicsim_srq_attr){0}));
    REFUSED(rnicsim_post_srq_recv(all->srq, &(struct rnicsim_recv_wr){0}, NULL));
    REFUSED(rnicsim_query_qp(end->qp, &(struct rnicsim_qp_attr){0}));
    REFUSED(rnicsim_connect_qp(end->qp, &(struct rnicsim_qp_attr){0}));
    REFUSED(rnicsim_post_recv(end->qp, &(struct rnicsim_recv_wr){0}, NULL));
    REFUSED(rnicsim_post_send(end->qp, &send, &bad));
    CHECK(bad == &send);
    CHECK_EQ(rnicsim_qp_num(end->qp) | rnicsim_mr_lkey(end->mr) | rnicsim_mw_rkey(all->mw), 0);
    CHECK_EQ(rnicsim_cq_capacity(end->cq) | rnicsim_srq_num(all->srq), 0);
}

TEST(library_misuse, null_handles_are_refused)
{
    expect_every_use_refused(&(struct objects){0});
}

TEST(library_misuse, destroyed_objects_are_refused_even_when_their_ids_are_in_use_again)
{
    struct pair pair;
    const struct objects all = open_objects(&pair);
    struct pair_end again;

    destroy_objects(&all, 0);
    REQUIRE_EQ(rnicsim_close(pair.sim, 0), 0);
    REQUIRE_EQ(rnicsim_open(pair.sim, 0, &again.device), 0);
    REQUIRE_EQ(rnicsim_alloc_pd(again.device, &again.pd), 0);
    REQUIRE_EQ(rnicsim_create_cq(again.device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &again.cq), 0);
    expect_every_use_refused(&all);

    const struct rnicsim_qp_init_attr on_dead_srq = {
        .qp_type = RNICSIM_QPT_RC, .send_cq = again.cq, .recv_cq = again.cq, .srq = all.srq};

    REFUSED(rnicsim_create_qp(again.pd, &on_dead_srq, &again.qp));
    CHECK_EQ(rnicsim_destroy_cq(again.cq), 0);
    CHECK_EQ(rnicsim_finding_count(pair.sim), 0);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library_misuse, null_arguments_and_negative_timeouts_are_refused)
{
    struct pair pair;
    struct objects all = open_objects(&pair);
    struct pair_end *end = &all.end;
    const struct rnicsim_send_wr atomic = {.opcode = RNICSIM_WR_ATOMIC_FETCH_AND_ADD, .num_sge = 1};

    REFUSED(rnicsim_create_cq(end->device, NULL, &end->cq));
    REFUSED(rnicsim_reg_mr(end->pd, end->buffer.addr, 1, 0, NULL));
    REFUSED(rnicsim_modify_qp(end->qp, NULL, 0));
    REFUSED(rnicsim_poll_cq(end->cq, 1, NULL));
    REFUSED(rnicsim_post_send(end->qp, &(struct rnicsim_send_wr){.num_sge = 1}, NULL));
    REFUSED(rnicsim_post_send(end->qp, &atomic, NULL));
    REFUSED(rnicsim_post_recv(end->qp, &(struct rnicsim_recv_wr){.num_sge = 1}, NULL));
    REFUSED(rnicsim_post_srq_recv(all.srq, &(struct rnicsim_recv_wr){.num_sge = 1}, NULL));
    REFUSED(rnicsim_wait_cq(end->cq, -1));
    REFUSED(rnicsim_get_cq_event(end->device, -1, &end->cq));
    REFUSED(rnicsim_get_async_event(end->device, -1, &(struct rnicsim_async_event){0}));
    destroy_objects(&all, 0);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library_misuse, a_loop_of_waits_with_no_timeout_gets_somewhere)
{
    struct pair pair;
    int result = -ETIMEDOUT;

    pair_open(&pair, NULL);
    pair_write(&pair, 8);
    for (int tries = 0; result == -ETIMEDOUT && tries < 1000; tries++)
        result = rnicsim_wait_cq(pair.ends[0].cq, 0);
    CHECK_EQ(result, 0);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

static void use_verbs(void *context, const struct rnicsim_finding *finding)
{
    const struct objects *all = context;

    (void)finding;
    CHECK_EQ(rnicsim_post_send(all->end.qp, &(struct rnicsim_send_wr){0}, NULL), -EPERM);
    CHECK_EQ(rnicsim_poll_cq(all->end.cq, 1, &(struct rnicsim_wc){0}), -EPERM);
    destroy_objects(all, -EPERM);
}

TEST(library_misuse, a_handler_cannot_change_what_is_being_listed)
{
    struct pair pair;
    struct objects all = open_objects(&pair);

    CHECK(rnicsim_leaks(pair.sim, 0, use_verbs, &all) > 0);
    destroy_objects(&all, 0);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library_misuse, a_cm_id_that_is_null_or_destroyed_is_refused)
{
    struct pair pair;
    struct rnicsim_cm_id *ids[2] = {NULL};

    pair_open(&pair, NULL);
    CHECK_EQ(rnicsim_cm_create_id(pair.ends[0].device, &pair, RNICSIM_CM_PS_TCP, &ids[1]), 0);
    CHECK_EQ(rnicsim_cm_destroy_id(ids[1]), 0);
    for (int i = 0; i < 2; i++) {
        REFUSED(rnicsim_cm_listen(ids[i], 0));
        REFUSED(rnicsim_cm_connect(ids[i], NULL));
        REFUSED(rnicsim_cm_reject(ids[i], NULL, 0));
        REFUSED(rnicsim_cm_send_mra(ids[i], 20));
        REFUSED(rnicsim_cm_destroy_id(ids[i]));
        CHECK(!rnicsim_cm_state(ids[i]) && !rnicsim_cm_context(ids[i]));
    }
    rnicsim_destroy(pair.sim);
}
