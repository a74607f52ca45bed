/* rxe_requests CASE: each kind of work request, through stock librxe. */
#include "rxe_pair.h"

static struct ibv_send_wr rdma(enum ibv_wr_opcode opcode, const void *remote, uint32_t rkey)
{
    return (struct ibv_send_wr){.opcode = opcode, .wr.rdma = {(uintptr_t)remote, rkey}};
}

static void gathers_and_scatters(struct end *a, struct end *b)
{
    struct ibv_sge from[] = {segment(a, 5000, 1500), segment(a, 0, 1), segment(a, 100, 2000)};
    struct ibv_sge to[] = {segment(b, 8000, 1501), segment(b, 0, 4000)};
    struct ibv_recv_wr receive = {.wr_id = UINT64_MAX, .sg_list = to, .num_sge = 2}, *bad;

    MUST(!ibv_post_recv(b->qp, &receive, &bad));
    MUST(!post(a, (struct ibv_send_wr){.sg_list = from, .num_sge = 3, .opcode = IBV_WR_SEND}, 0));

    const struct ibv_wc wc = await_completion(b);

    MUST(!wc.status && wc.wr_id == UINT64_MAX && wc.opcode == IBV_WC_RECV && wc.byte_len == 3501 && !wc.wc_flags);
    MUST(!memcmp(b->bytes + 8000, a->bytes + 5000, 1500) && b->bytes[9500] == a->bytes[0]);
    MUST(!memcmp(b->bytes, a->bytes + 100, 2000) && !b->bytes[2000] && completes(a, 0, IBV_WC_SUCCESS));
}

static void writes_with_immediate(struct end *a, struct end *b)
{
    struct ibv_send_wr wr = rdma(IBV_WR_RDMA_WRITE_WITH_IMM, b->bytes + 10000, b->mr->rkey);

    wr.imm_data = htonl(0x01020304);
    MUST(!post_receive(b, 1) && !post(a, wr, 3000));

    const struct ibv_wc wc = await_completion(b);

    MUST(wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM && wc.wc_flags == IBV_WC_WITH_IMM && wc.imm_data == wr.imm_data);
    MUST(!memcmp(b->bytes + 10000, a->bytes, 3000) && await_completion(a).opcode == IBV_WC_RDMA_WRITE);
}

/* From memory that is not registered, through both interfaces. */
static void sends_inline(struct end *a, struct end *b)
{
    char first[] = "posted inline", second[] = "built with ibv_wr_set_inline_data";
    struct ibv_sge sge = {(uintptr_t)first, sizeof first, 0};
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

    MUST(!post_receive(b, 1));
    MUST(!post(
        a, (struct ibv_send_wr){.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE},
        0));
    MUST(await_completion(b).byte_len == sizeof first && !memcmp(b->bytes, first, sizeof first));
    MUST(completes(a, 0, IBV_WC_SUCCESS) && !post_receive(b, 2));
    ibv_wr_start(qp);
    qp->wr_id = 9;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send_imm(qp, htonl(77));
    ibv_wr_set_inline_data(qp, second, sizeof second);
    MUST(!ibv_wr_complete(qp));
    MUST(ntohl(await_completion(b).imm_data) == 77 && !memcmp(b->bytes, second, sizeof second));
    MUST(completes(a, 9, IBV_WC_SUCCESS));
}

static void connected(struct end *a, struct end *b, enum ibv_qp_type type)
{
    open_pair(a, b, (struct shape){.type = type});
    gathers_and_scatters(a, b);
    writes_with_immediate(a, b);
    sends_inline(a, b);
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

static void rc(struct end *a, struct end *b)
{
    connected(a, b, IBV_QPT_RC);
    memcpy(b->bytes + 64, &(uint64_t){40}, 8);

    struct ibv_send_wr wr = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                             .wr.atomic = {(uintptr_t)(b->bytes + 64), .compare_add = 2, .rkey = b->mr->rkey}};

    MUST(!post(a, wr, 8) && await_completion(a).opcode == IBV_WC_FETCH_ADD && word_at(a->bytes) == 40);
    wr.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
    wr.wr.atomic.compare_add = 42;
    wr.wr.atomic.swap = 7;
    MUST(!post(a, wr, 8) && await_completion(a).opcode == IBV_WC_COMP_SWAP && word_at(a->bytes) == 42);
    MUST(!post(a, rdma(IBV_WR_RDMA_READ, b->bytes + 64, b->mr->rkey), 8));
    MUST(await_completion(a).opcode == IBV_WC_RDMA_READ && word_at(a->bytes) == 7);

    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

    ibv_wr_start(qp);
    ibv_wr_atomic_write(qp, b->mr->rkey, (uintptr_t)(b->bytes + 64), &(uint64_t){UINT64_MAX - 1});
    MUST(!ibv_wr_complete(qp) && await_completion(a).opcode == IBV_WC_ATOMIC_WRITE);
    MUST(word_at(b->bytes + 64) == UINT64_MAX - 1);
}

static void uc(struct end *a, struct end *b)
{
    connected(a, b, IBV_QPT_UC);
}

static int post_datagram(struct end *from, struct ibv_ah *ah, uint32_t qpn)
{
    return post(from, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, qpn, QKEY}}, 100);
}

/* For IPv4 the GRH's place ends with the IP header. */
static struct ibv_wc receive_datagram(const struct end *from, struct end *to, union ibv_gid destination)
{
    const struct ibv_wc wc = await_completion(to);

    MUST(!wc.status && wc.wc_flags & IBV_WC_GRH && wc.byte_len == GRH_BYTES + 100 && wc.src_qp == from->qp->qp_num);
    MUST(!memcmp(to->bytes + 32, from->gid.raw + 12, 4) && !memcmp(to->bytes + 36, destination.raw + 12, 4));
    MUST(!memcmp(to->bytes + GRH_BYTES, from->bytes, 100));
    return wc;
}

#define OLD_FORM_ID 0x0123456789abcdefULL

/* As librxe did before the kernel numbered address handles. The offsets are those of struct rxe_send_wr. */
static void spell_out_address(uint8_t *ring, size_t length, void *gid)
{
    enum {
        AH_NUM = 36,
        AV_PORT = 56,
        AV_DGID = 64
    };
    uint8_t *wr = memmem(ring, length, &(uint64_t){OLD_FORM_ID}, 8);

    if (!wr)
        return;
    memset(wr + AH_NUM, 0, 4);
    wr[AV_PORT] = 1;
    memcpy(wr + AV_DGID, gid, 16);
}

static void ud(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_UD});

    struct ibv_ah_attr to_b = address_of(b->gid), to_self = address_of(a->gid);
    struct ibv_ah *ah = ibv_create_ah(a->pd, &to_b), *wrong = ibv_create_ah(a->pd, &to_self);
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

    MUST(ah && wrong && !post_receive(b, 1) && !post_datagram(a, ah, b->qp->qp_num) && completes(a, 0, IBV_WC_SUCCESS));

    struct ibv_wc wc = receive_datagram(a, b, b->gid);
    struct ibv_ah *back = ibv_create_ah_from_wc(b->pd, &wc, (struct ibv_grh *)(void *)b->bytes, 1);

    MUST(back && !post_receive(a, 2) && !post_datagram(b, back, wc.src_qp) && completes(b, 0, IBV_WC_SUCCESS));
    receive_datagram(b, a, a->gid);
    MUST(!post_receive(b, 3));
    ibv_wr_start(qp);
    qp->wr_id = OLD_FORM_ID;
    qp->wr_flags = 0;
    ibv_wr_send(qp);
    ibv_wr_set_ud_addr(qp, wrong, b->qp->qp_num, QKEY);
    ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->bytes, 100);
    for_each_ring(spell_out_address, &b->gid);
    MUST(!ibv_wr_complete(qp));
    receive_datagram(a, b, b->gid);
}

static void multicast(struct end *a, struct end *b)
{
    static struct end c;
    const union ibv_gid group = {.raw = {[10] = 0xff, 0xff, 239, 1, 2, 3}};
    struct ibv_ah_attr to_group = address_of(group);

    open_pair(a, b, (struct shape){.type = IBV_QPT_UD});
    open_end(&c, 1, (struct shape){.type = IBV_QPT_UD});
    connect_end(&c, a);

    struct ibv_ah *ah = ibv_create_ah(a->pd, &to_group);

    MUST(ah && !ibv_attach_mcast(b->qp, &group, 0) && !ibv_attach_mcast(c.qp, &group, 0));
    MUST(!post_receive(b, 1) && !post_receive(&c, 1) && !post_datagram(a, ah, 0xffffff));
    receive_datagram(a, b, group);
    receive_datagram(a, &c, group);
    MUST(ibv_destroy_qp(b->qp) == EBUSY && !ibv_detach_mcast(c.qp, &group, 0));
    MUST(!post_receive(b, 2) && !post_receive(&c, 2) && !post_datagram(a, ah, 0xffffff));
    receive_datagram(a, b, group);
    MUST(has_no_completion(&c));
}

static struct ibv_mw_bind_info window_over(struct end *end)
{
    return (struct ibv_mw_bind_info){end->mr, (uintptr_t)(end->bytes + 4096), 512, IBV_ACCESS_REMOTE_WRITE};
}

/* After a failure the connection is made afresh. */
static bool window_admits(struct end *a, struct end *b, uint32_t rkey, uint32_t length)
{
    memset(b->bytes + 4096, 0, length);
    MUST(!post(a, rdma(IBV_WR_RDMA_WRITE, b->bytes + 4096, rkey), length));

    const enum ibv_wc_status status = await_completion(a).status;

    MUST(!status == !memcmp(b->bytes + 4096, a->bytes, length));
    if (!status)
        return true;
    MUST(status == IBV_WC_REM_ACCESS_ERR);
    move_to(a, IBV_QPS_RESET);
    move_to(b, IBV_QPS_RESET);
    connect_end(a, b);
    connect_end(b, a);
    return false;
}

static void type_1_window(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_RC});

    struct ibv_mw *mw = ibv_alloc_mw(b->pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind bind = {.send_flags = IBV_SEND_SIGNALED, .bind_info = window_over(b)};

    MUST(mw && !ibv_bind_mw(b->qp, mw, &bind) && await_completion(b).opcode == IBV_WC_BIND_MW);

    const uint32_t first = mw->rkey;

    MUST(window_admits(a, b, first, 512) && !window_admits(a, b, first, 513) && ibv_dereg_mr(b->mr) == EBUSY);
    MUST(!ibv_bind_mw(b->qp, mw, &bind) && completes(b, 0, IBV_WC_SUCCESS));
    MUST(window_admits(a, b, mw->rkey, 8) && !window_admits(a, b, first, 8));
    bind.bind_info.length = 0;
    MUST(!ibv_bind_mw(b->qp, mw, &bind) && completes(b, 0, IBV_WC_SUCCESS) && !window_admits(a, b, mw->rkey, 8));
    MUST(!ibv_dealloc_mw(mw) && !ibv_dereg_mr(b->mr));
}

static void type_2_window(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_RC});

    struct ibv_mw *mw = ibv_alloc_mw(b->pd, IBV_MW_TYPE_2);

    MUST(mw != NULL);

    uint32_t rkey = ibv_inc_rkey(mw->rkey);
    struct ibv_send_wr bind = {.opcode = IBV_WR_BIND_MW, .bind_mw = {mw, rkey, window_over(b)}};

    MUST(!post(b, bind, 0) && completes(b, 0, IBV_WC_SUCCESS) && window_admits(a, b, rkey, 512));
    MUST(!post(b, (struct ibv_send_wr){.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = rkey}, 0));
    MUST(await_completion(b).opcode == IBV_WC_LOCAL_INV && !window_admits(a, b, rkey, 8));
    bind.bind_mw.rkey = rkey = ibv_inc_rkey(rkey);
    MUST(!post(b, bind, 0) && completes(b, 0, IBV_WC_SUCCESS) && window_admits(a, b, rkey, 8) && !post_receive(b, 1));
    MUST(!post(a, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = rkey}, 8));

    const struct ibv_wc wc = await_completion(b);

    MUST(wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == rkey);
    MUST(completes(a, 0, IBV_WC_SUCCESS) && !window_admits(a, b, rkey, 8));

    /* A region of another context on the same device is out of reach. */
    static struct end stranger;

    open_end(&stranger, 1, (struct shape){.type = IBV_QPT_RC});
    bind.bind_mw.bind_info = window_over(&stranger);
    MUST(!post(b, bind, 0) && completes(b, 0, IBV_WC_MW_BIND_ERR));
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {{"rc", rc},
                                              {"uc", uc},
                                              {"ud", ud},
                                              {"multicast", multicast},
                                              {"type_1_window", type_1_window},
                                              {"type_2_window", type_2_window},
                                              {0}};

    run_case(cases, argv[argc - 1]);
}
