/* An RDMA WRITE whose only packet is lost, on the reference driver's verbs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rnicsim.h>

#define ACCESS (RNICSIM_ACCESS_LOCAL_WRITE | RNICSIM_ACCESS_REMOTE_WRITE)

struct end {
    struct rnicsim_gid gid;
    struct rnicsim_buffer buffer;
    struct rnicsim_mr *mr;
    struct rnicsim_cq *cq;
    struct rnicsim_qp *qp;
};

static int check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", strerror(-result));
        exit(1);
    }
    return result;
}

static struct end open_end(struct rnicsim *sim, uint32_t host)
{
    struct rnicsim_device *device;
    struct rnicsim_pd *pd;
    struct end end;

    check(rnicsim_open(sim, host, &device));
    check(rnicsim_query_gid(device, 1, 0, &end.gid));
    check(rnicsim_alloc_pd(device, &pd));
    check(rnicsim_alloc_buffer(device, 4096, &end.buffer));
    check(rnicsim_reg_mr(pd, end.buffer.addr, end.buffer.length, ACCESS, &end.mr));
    check(rnicsim_create_cq(device, &(struct rnicsim_cq_init_attr){.cqe = 16}, &end.cq));

    const struct rnicsim_qp_init_attr attr = {
        .qp_type = RNICSIM_QPT_RC,
        .send_cq = end.cq,
        .recv_cq = end.cq,
        .cap = {.max_send_wr = 8, .max_recv_wr = 8, .max_send_sge = 1, .max_recv_sge = 1},
    };

    check(rnicsim_create_qp(pd, &attr, &end.qp));
    return end;
}

static void connect_end(const struct end *end, const struct end *peer)
{
    const struct rnicsim_qp_attr attr = {
        .port_num = 1,
        .qp_access_flags = ACCESS,
        .path_mtu = RNICSIM_MTU_4096,
        .dest_qp_num = rnicsim_qp_num(peer->qp),
        .ah_attr = {.is_global = 1, .port_num = 1, .grh.dgid = peer->gid},
        .timeout = 14,
        .retry_cnt = 7,
    };

    check(rnicsim_connect_qp(end->qp, &attr));
}

int main(void)
{
    struct rnicsim *sim;
    struct rnicsim_wc wc;
    uint64_t resent;

    check(rnicsim_create(NULL, &sim, NULL));

    const struct end a = open_end(sim, 0), b = open_end(sim, 1);
    const struct rnicsim_send_wr write = {
        .opcode = RNICSIM_WR_RDMA_WRITE,
        .send_flags = RNICSIM_SEND_SIGNALED,
        .sg_list = &(struct rnicsim_sge){a.buffer.addr, sizeof "hello", rnicsim_mr_lkey(a.mr)},
        .num_sge = 1,
        .wr.rdma = {b.buffer.addr, rnicsim_mr_rkey(b.mr)},
    };

    connect_end(&a, &b);
    connect_end(&b, &a);
    memcpy(a.buffer.bytes, "hello", sizeof "hello");
    check(rnicsim_add_wire_fault(sim, &(struct rnicsim_wire_fault){.action = RNICSIM_WIRE_DROP}));

    const int64_t start = rnicsim_now(sim);

    check(rnicsim_post_send(a.qp, &write, NULL));
    while (check(rnicsim_poll_cq(a.cq, 1, &wc)) == 0)
        continue;
    check(rnicsim_counter(sim, 0, "retransmitted_packets", &resent));
    printf("%s after %lld ms and %llu resend: %s\n", rnicsim_wc_status_name(wc.status),
           (long long)((rnicsim_now(sim) - start) / RNICSIM_MS), (unsigned long long)resent, (char *)b.buffer.bytes);
    return check(rnicsim_destroy(sim));
}
