/* For programs that hold both ends of a connection: one on each of the first two devices. */
#pragma once

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_BYTES 16384
#define GRH_BYTES    40
#define QKEY         0x11223344
#define PATIENCE_S   20
#define ALL_ACCESS                                                                                                     \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define MUST(condition) must((condition), #condition, __FILE__, __LINE__)

static inline void must(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", file, line, text, errno);
    exit(1);
}

/* Zero gives 16 requests each way and 64 completions. */
struct shape {
    enum ibv_qp_type type;
    uint32_t depth, srq_depth;
    int cqe;
};

struct end {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    union ibv_gid gid;
    _Alignas(8) uint8_t bytes[BUFFER_BYTES];
};

static inline void create_qp(struct end *end, struct shape shape)
{
    const uint32_t depth = shape.depth ? shape.depth : 16;
    const bool is_rxe = !strncmp(ibv_get_device_name(end->context->device), "rxe", 3);
    struct ibv_qp_init_attr_ex attr = {.send_cq = end->cq,
                                       .recv_cq = end->cq,
                                       .srq = end->srq,
                                       .cap = {depth, depth, 3, 3, 64},
                                       .qp_type = shape.type,
                                       .comp_mask =
                                           IBV_QP_INIT_ATTR_PD | (is_rxe ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
                                       .pd = end->pd,
                                       .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM};

    if (shape.type == IBV_QPT_RC)
        attr.send_ops_flags |= IBV_QP_EX_WITH_ATOMIC_WRITE;
    MUST((end->qp = ibv_create_qp_ex(end->context, &attr)) != NULL);
    MUST(attr.cap.max_send_wr == depth || !is_rxe);
}

static inline void open_end(struct end *end, int device, struct shape shape)
{
    int count;
    struct ibv_device **devices = ibv_get_device_list(&count);

    MUST(devices && device < count);
    *end = (struct end){.context = ibv_open_device(devices[device])};
    ibv_free_device_list(devices);
    MUST(end->context && !ibv_query_gid(end->context, 1, 0, &end->gid));
    MUST((end->pd = ibv_alloc_pd(end->context)) && (end->channel = ibv_create_comp_channel(end->context)));
    MUST((end->cq = ibv_create_cq(end->context, shape.cqe ? shape.cqe : 64, NULL, end->channel, 0)) != NULL);
    MUST((end->mr = ibv_reg_mr(end->pd, end->bytes, BUFFER_BYTES, ALL_ACCESS | IBV_ACCESS_MW_BIND)) != NULL);
    if (shape.srq_depth)
        MUST((end->srq = ibv_create_srq(end->pd, &(struct ibv_srq_init_attr){.attr = {shape.srq_depth, 1}})) != NULL);
    create_qp(end, shape);
}

static inline struct ibv_ah_attr address_of(union ibv_gid gid)
{
    return (struct ibv_ah_attr){.grh = {.dgid = gid, .hop_limit = 9}, .is_global = 1, .port_num = 1};
}

static inline void connect_end(struct end *end, const struct end *peer)
{
    const bool rc = end->qp->qp_type == IBV_QPT_RC, ud = end->qp->qp_type == IBV_QPT_UD;
    const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
                         (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
                             (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
                         IBV_QP_SQ_PSN |
                             (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0)};
    /* No retry after an RNR NAK: a receive that was seen late must show. */
    struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024,
                               .qkey = QKEY,
                               .dest_qp_num = peer->qp->qp_num,
                               .qp_access_flags = ALL_ACCESS,
                               .ah_attr = address_of(peer->gid),
                               .max_rd_atomic = 4,
                               .max_dest_rd_atomic = 4,
                               .min_rnr_timer = 1,
                               .port_num = 1,
                               .timeout = 12,
                               .retry_cnt = 3};

    for (int i = 0; i < 3; i++) {
        attr.qp_state = (enum ibv_qp_state)(IBV_QPS_INIT + i);
        MUST(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[i]));
    }
}

static inline void open_pair(struct end *a, struct end *b, struct shape shape)
{
    open_end(a, 0, shape);
    open_end(b, 1, shape);
    connect_end(a, b);
    connect_end(b, a);
    for (size_t i = 0; i < BUFFER_BYTES; i++)
        a->bytes[i] = (uint8_t)(i % 251 + 1);
}

static inline void move_to(struct end *end, enum ibv_qp_state state)
{
    MUST(!ibv_modify_qp(end->qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE));
}

static inline enum ibv_qp_state state_of(struct end *end)
{
    struct ibv_qp_attr attr;

    MUST(!ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}));
    return attr.qp_state;
}

static inline struct ibv_sge segment(struct end *end, size_t offset, uint32_t length)
{
    return (struct ibv_sge){(uintptr_t)(end->bytes + offset), length, end->mr->lkey};
}

/* Into the whole buffer. These return an errno. */
static inline int post_receive(struct end *end, uint64_t id)
{
    struct ibv_sge sge = segment(end, 0, BUFFER_BYTES);
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;

    return end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) : ibv_post_recv(end->qp, &wr, &bad);
}

/* Signalled, and from the start of the buffer. */
static inline int post(struct end *end, struct ibv_send_wr wr, uint32_t length)
{
    struct ibv_sge sge = segment(end, 0, length);
    struct ibv_send_wr *bad;

    if (length) {
        wr.sg_list = &sge;
        wr.num_sge = 1;
    }
    wr.send_flags |= IBV_SEND_SIGNALED;
    return ibv_post_send(end->qp, &wr, &bad);
}

static inline int post_send(struct end *end, uint64_t id)
{
    return post(end, (struct ibv_send_wr){.wr_id = id, .opcode = IBV_WR_SEND}, 8);
}

static inline struct ibv_wc await_completion(struct end *end)
{
    const time_t deadline = time(NULL) + PATIENCE_S;
    struct ibv_wc wc;

    while (ibv_poll_cq(end->cq, 1, &wc) != 1)
        MUST(time(NULL) < deadline);
    return wc;
}

static inline bool completes(struct end *end, uint64_t id, enum ibv_wc_status status)
{
    const struct ibv_wc wc = await_completion(end);

    if (wc.wr_id != id || wc.status != status)
        fprintf(stderr, "request %llu: %s\n", (unsigned long long)wc.wr_id, ibv_wc_status_str(wc.status));
    return wc.wr_id == id && wc.status == status && wc.qp_num == end->qp->qp_num;
}

/* The query takes simulated time, in which a completion that was on its way would land. */
static inline bool has_no_completion(struct end *end)
{
    for (int i = 0; i < 4; i++)
        (void)state_of(end);
    return !ibv_poll_cq(end->cq, 1, &(struct ibv_wc){0});
}

static inline void transfer(struct end *from, struct end *to, uint64_t id)
{
    MUST(!post_receive(to, id) && !post_send(from, id));
    MUST(completes(from, id, IBV_WC_SUCCESS) && completes(to, id, IBV_WC_SUCCESS));
}

static inline bool is_readable(int fd, int seconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, seconds * 1000) == 1;
}

static inline enum ibv_event_type await_event(struct end *end)
{
    struct ibv_async_event event;

    MUST(is_readable(end->context->async_fd, PATIENCE_S) && !ibv_get_async_event(end->context, &event));
    ibv_ack_async_event(&event);
    return event.event_type;
}

/* Calls `visit` with each ring that librxe has mapped. */
static inline void for_each_ring(void (*visit)(uint8_t *bytes, size_t length, void *context), void *context)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];

    MUST(maps != NULL);
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        const uintptr_t start = strtoull(line, &rest, 16), limit = strtoull(rest + 1, NULL, 16);

        if (strstr(line, "rnicsim-rxe-rings"))
            visit((uint8_t *)start, limit - start, context); /* NOLINT(performance-no-int-to-ptr) */
    }
    fclose(maps);
}

struct named_case {
    const char *name;
    void (*run)(struct end *a, struct end *b);
};

static inline _Noreturn void run_case(const struct named_case *cases, const char *name)
{
    static struct end a, b;

    while (cases->name && strcmp(cases->name, name ? name : "") != 0)
        cases++;
    MUST(cases->name != NULL);
    cases->run(&a, &b);
    printf("%s: ok\n", name);
    _exit(fflush(stdout) != 0); /* the objects are left for the simulator to free, and are no leak to report */
}
