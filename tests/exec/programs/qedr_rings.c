/* Takes libqedr's rings and doorbell records to their edges, from the first device to the second. The argument names
 * the case. */
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition)                                                                                                \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                                                    \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

/* With the spare entry, exactly a page: the CQ has no slack. */
#define DEPTH    127
#define MANY_QPS 2000

struct end {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_mr *mr;
    uint64_t word;
};

struct pair {
    struct ibv_qp *from, *to;
};

static struct end sender, receiver;

static void open_end(struct end *end, struct ibv_device *device)
{
    MUST(device && (end->context = ibv_open_device(device)));
    MUST((end->pd = ibv_alloc_pd(end->context)));
    MUST((end->channel = ibv_create_comp_channel(end->context)));
    MUST((end->cq = ibv_create_cq(end->context, DEPTH, NULL, end->channel, 0)) && end->cq->cqe == DEPTH);
    MUST((end->mr = ibv_reg_mr(end->pd, &end->word, sizeof end->word, IBV_ACCESS_LOCAL_WRITE)));
}

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .port_num = 1,
                               .path_mtu = IBV_MTU_1024,
                               .dest_qp_num = peer->qp_num,
                               .ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 1},
                               .min_rnr_timer = 1,
                               .timeout = 14,
                               .retry_cnt = 7,
                               .rnr_retry = 7};

    MUST(!ibv_query_gid(peer->context, 1, 0, &attr.ah_attr.grh.dgid));
    MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    MUST(!ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    MUST(!ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct ibv_qp *create_qp(const struct end *end, uint32_t depth)
{
    struct ibv_qp_init_attr attr = {.send_cq = end->cq,
                                    .recv_cq = end->cq,
                                    .srq = end->srq,
                                    .cap = {depth, depth, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};
    struct ibv_qp *qp = ibv_create_qp(end->pd, &attr);

    MUST(qp);
    return qp;
}

static struct pair create_pair(uint32_t depth)
{
    struct pair pair = {.to = create_qp(&receiver, depth)};

    pair.from = create_qp(&sender, depth);
    connect_qp(pair.from, pair.to);
    connect_qp(pair.to, pair.from);
    return pair;
}

static struct ibv_sge word_of(const struct end *end)
{
    return (struct ibv_sge){(uintptr_t)&end->word, sizeof end->word, end->mr->lkey};
}

static void post_receive(struct pair pair, uint64_t id)
{
    struct ibv_sge sge = word_of(&receiver);
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;

    MUST(!(receiver.srq ? ibv_post_srq_recv(receiver.srq, &wr, &bad) : ibv_post_recv(pair.to, &wr, &bad)));
}

static void post_send(struct pair pair, uint64_t id)
{
    struct ibv_sge sge = word_of(&sender);
    struct ibv_send_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND}, *bad;

    MUST(!ibv_post_send(pair.from, &wr, &bad));
}

static void expect(const struct end *end, uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc wc;
    int count;

    do
        count = ibv_poll_cq(end->cq, 1, &wc);
    while (!count);
    MUST(count == 1 && wc.wr_id == id && wc.status == status);
}

static void send_one(struct pair pair, uint64_t id)
{
    sender.word = ~id;
    post_receive(pair, id);
    post_send(pair, id);
    expect(&receiver, id, IBV_WC_SUCCESS);
    expect(&sender, id, IBV_WC_SUCCESS);
    MUST(receiver.word == ~id);
}

/* Keeps as many requests out as the CQs hold, and posts again as soon as one has been polled. */
static void stream(uint64_t count)
{
    const struct pair pair = create_pair(DEPTH);

    for (uint64_t id = 0; id < count + DEPTH; id++) {
        if (id >= DEPTH) {
            expect(&receiver, id - DEPTH, IBV_WC_SUCCESS);
            expect(&sender, id - DEPTH, IBV_WC_SUCCESS);
        }
        if (id < count) {
            post_receive(pair, id);
            post_send(pair, id);
        }
    }
}

static void wrap(void)
{
    stream(66000);
}

static void full_cq_with_srq(void)
{
    MUST((receiver.srq = ibv_create_srq(receiver.pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}})));
    stream(3000);
}

static void many(void)
{
    static struct pair pairs[MANY_QPS];

    for (size_t i = 0; i < MANY_QPS; i++)
        pairs[i] = create_pair(1);
    for (size_t i = 0; i < MANY_QPS; i++)
        send_one(pairs[i * 7 % MANY_QPS], i);
}

/* Takes an event of the receiver's CQ if one comes in time, and arms the CQ again. */
static bool take_event(int milliseconds)
{
    struct ibv_cq *cq;
    void *context;

    if (!poll(&(struct pollfd){receiver.channel->fd, POLLIN, 0}, 1, milliseconds))
        return false;
    MUST(!ibv_get_cq_event(receiver.channel, &cq, &context) && !ibv_req_notify_cq(cq, 0));
    ibv_ack_cq_events(cq, 1);
    return true;
}

/* The device has seen the arm by the time a command has run. */
static void events(void)
{
    const struct pair pair = create_pair(4);
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;

    MUST(!ibv_req_notify_cq(receiver.cq, 0));
    post_receive(pair, 1);
    post_send(pair, 1);
    MUST(take_event(10000));
    MUST(!ibv_query_qp(pair.to, &attr, IBV_QP_STATE, &init));
    expect(&receiver, 1, IBV_WC_SUCCESS);
    MUST(!take_event(100));
    post_receive(pair, 2);
    post_send(pair, 2);
    MUST(take_event(10000));
    MUST(take_event(10000));
}

static void move(struct ibv_qp *qp, enum ibv_qp_state state)
{
    MUST(!ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE));
}

static void reset(void)
{
    const struct pair pair = create_pair(4);

    for (int life = 0; life < 3; life++) {
        send_one(pair, 1);
        post_receive(pair, 2);
        move(pair.to, IBV_QPS_ERR);
        move(pair.from, IBV_QPS_ERR);
        post_send(pair, 3);
        expect(&receiver, 2, IBV_WC_WR_FLUSH_ERR);
        expect(&sender, 3, IBV_WC_WR_FLUSH_ERR);
        move(pair.to, IBV_QPS_RESET);
        move(pair.from, IBV_QPS_RESET);
        connect_qp(pair.from, pair.to);
        connect_qp(pair.to, pair.from);
    }
}

/* Fills every doorbell record that the process has with the same word. */
static void overwrite_records(uint64_t word)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *at;

    MUST(maps);
    while (fgets(line, sizeof line, maps)) {
        const unsigned long from = strtoul(line, &at, 16), to = strtoul(at + 1, NULL, 16);

        for (unsigned long page = from; page < to && strstr(line, "rnicsim-doorbells"); page += 4096)
            *(volatile uint64_t *)page = word; // NOLINT(performance-no-int-to-ptr)
    }
    MUST(!fclose(maps));
}

/* Rings for requests that were never written. A post of no requests has the device look. */
static void scribble(uint16_t count, uint32_t icid)
{
    const struct pair pair = create_pair(4);
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    struct ibv_send_wr *refused;

    overwrite_records((uint32_t)count << 16 | (icid ? icid : (pair.from->qp_num & 0xffff) + 1));
    MUST(!ibv_post_send(pair.from, NULL, &refused));
    MUST(!ibv_query_qp(pair.from, &attr, IBV_QP_STATE, &init));
}

static void empty_request(void)
{
    scribble(1, 0);
}

static void wild_count(void)
{
    scribble(30000, 0);
}

/* The send queue of the device's first QP, which is another program's. */
static void other_icid(void)
{
    scribble(3, 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"many", many},
                 {"events", events},
                 {"full_cq_with_srq", full_cq_with_srq},
                 {"wrap", wrap},
                 {"reset", reset},
                 {"empty_request", empty_request},
                 {"wild_count", wild_count},
                 {"other_icid", other_icid}};
    struct ibv_device **devices = ibv_get_device_list(NULL);

    MUST(argc == 2 && devices && devices[0]);
    open_end(&sender, devices[0]);
    open_end(&receiver, devices[1]);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
