/* rxe_queues CASE: capacities, states, events and misuse of librxe's rings. */
#include <sys/wait.h>
#include <unistd.h>

#include "rxe_pair.h"

static const struct shape plain = {.type = IBV_QPT_RC};

/* In SQD nothing leaves the send queue. No capacity here is one less than a power of two. */
static void capacities(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_RC, .depth = 5});
    for (int lap = 0; lap < 4; lap++) {
        move_to(a, IBV_QPS_SQD);
        for (uint64_t id = 0; id < 5; id++)
            MUST(!post_receive(b, id) && !post_send(a, id));
        MUST(post_receive(b, 5) == ENOMEM && post_send(a, 5) == ENOMEM && has_no_completion(b));
        move_to(a, IBV_QPS_RTS);
        for (uint64_t id = 0; id < 5; id++)
            MUST(completes(a, id, IBV_WC_SUCCESS) && completes(b, id, IBV_WC_SUCCESS));
    }
}

/* UC never retries, so a receive that is seen after its message shows, also behind many for another QP. */
static void fresh_receives(struct end *a, struct end *b)
{
    static struct end busy;

    open_pair(a, b, (struct shape){.type = IBV_QPT_UC});
    open_end(&busy, 1, (struct shape){.type = IBV_QPT_UC, .depth = 4000});
    connect_end(&busy, a);
    for (uint64_t lap = 0; lap < 4; lap++) {
        for (int i = 0; i < 1000; i++)
            MUST(!post_receive(&busy, 0));
        transfer(a, b, lap);
    }
    for (uint64_t id = 0; id < 500; id++)
        transfer(a, b, id);
}

static void flush_and_reset(struct end *a, struct end *b)
{
    open_pair(a, b, plain);
    MUST(!post_receive(a, 1) && !post_receive(a, 2));
    move_to(a, IBV_QPS_ERR);
    MUST(completes(a, 1, IBV_WC_WR_FLUSH_ERR) && completes(a, 2, IBV_WC_WR_FLUSH_ERR));
    MUST(!post_receive(a, 3) && completes(a, 3, IBV_WC_WR_FLUSH_ERR));
    MUST(!post_send(a, 4) && completes(a, 4, IBV_WC_WR_FLUSH_ERR));
    MUST(!post_receive(b, 5));
    move_to(a, IBV_QPS_RESET);
    move_to(b, IBV_QPS_RESET);
    MUST(post_send(a, 6) == EINVAL);
    connect_end(a, b);
    connect_end(b, a);
    transfer(a, b, 7);
    MUST(!post_receive(b, 8) && !ibv_destroy_qp(b->qp));
    create_qp(b, plain);
    MUST(has_no_completion(a) && has_no_completion(b));
}

static void bad_request(struct end *a, struct end *b)
{
    struct ibv_send_wr third = {.wr_id = 3, .opcode = IBV_WR_SEND};
    struct ibv_send_wr second = {.wr_id = 2, .next = &third, .opcode = IBV_WR_TSO};

    open_pair(a, b, plain);
    MUST(!post_receive(b, 1) && !post_receive(b, 2));
    MUST(!post(a, (struct ibv_send_wr){.wr_id = 1, .next = &second, .opcode = IBV_WR_SEND}, 8));
    MUST(completes(a, 1, IBV_WC_SUCCESS) && completes(a, 2, IBV_WC_LOC_QP_OP_ERR));
    MUST(completes(a, 3, IBV_WC_WR_FLUSH_ERR) && state_of(a) == IBV_QPS_ERR);
    MUST(completes(b, 1, IBV_WC_SUCCESS) && has_no_completion(b));
}

/* Leaves the receives' completions unread. */
static void fill_cq(struct end *a, struct end *b, uint64_t first, uint64_t count)
{
    for (uint64_t id = first; id < first + count; id++)
        MUST(!post_receive(b, id) && !post_send(a, id) && completes(a, id, IBV_WC_SUCCESS));
    (void)state_of(b);
}

static void resize_cq(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_RC, .cqe = 6});
    for (uint64_t id = 0; id < 5; id++)
        transfer(a, b, id);
    fill_cq(a, b, 0, 6);
    MUST(ibv_resize_cq(b->cq, 5) == EINVAL && !ibv_resize_cq(b->cq, 300) && b->cq->cqe == 300);
    fill_cq(a, b, 6, 294);
    for (uint64_t id = 0; id < 298; id++)
        MUST(completes(b, id, IBV_WC_SUCCESS));
    MUST(!ibv_resize_cq(b->cq, 2) && completes(b, 298, IBV_WC_SUCCESS) && completes(b, 299, IBV_WC_SUCCESS));
    transfer(a, b, 300);
    MUST(!is_readable(b->context->async_fd, 0));
}

static void overrun_cq(struct end *a, struct end *b)
{
    open_pair(a, b, (struct shape){.type = IBV_QPT_RC, .cqe = 6});
    fill_cq(a, b, 0, 6);
    MUST(!is_readable(b->context->async_fd, 0) && !post_receive(b, 6) && !post_send(a, 6));
    MUST(await_event(b) == IBV_EVENT_CQ_ERR);
    MUST(await_event(b) == IBV_EVENT_QP_FATAL && state_of(b) == IBV_QPS_ERR);
    for (uint64_t id = 0; id < 6; id++)
        MUST(completes(b, id, IBV_WC_SUCCESS));
    MUST(has_no_completion(b));
}

static void resize_srq(struct end *a, struct end *b)
{
    struct ibv_srq_attr attr = {.max_wr = 3};

    open_pair(a, b, (struct shape){.type = IBV_QPT_RC, .srq_depth = 4});
    for (uint64_t id = 0; id < 4; id++)
        MUST(!post_receive(b, id));
    MUST(post_receive(b, 4) == ENOMEM && ibv_modify_srq(b->srq, &attr, IBV_SRQ_MAX_WR) == EINVAL);
    attr = (struct ibv_srq_attr){.max_wr = 40, .srq_limit = 10};
    MUST(ibv_modify_srq(b->srq, &attr, IBV_SRQ_LIMIT) == EINVAL && !ibv_modify_srq(b->srq, &attr, IBV_SRQ_MAX_WR));
    for (uint64_t id = 4; id < 40; id++)
        MUST(!post_receive(b, id));
    MUST(post_receive(b, 40) == ENOMEM && !ibv_modify_srq(b->srq, &attr, IBV_SRQ_LIMIT));
    MUST(!ibv_query_srq(b->srq, &attr) && attr.max_wr == 40 && attr.srq_limit == 10);
    for (uint64_t id = 0; id < 31; id++) {
        MUST(!is_readable(b->context->async_fd, 0) && !post_send(a, id));
        MUST(completes(a, id, IBV_WC_SUCCESS) && completes(b, id, IBV_WC_SUCCESS));
    }
    MUST(await_event(b) == IBV_EVENT_SRQ_LIMIT_REACHED && !ibv_query_srq(b->srq, &attr) && !attr.srq_limit);
}

static void take_notification(struct end *end)
{
    struct ibv_cq *cq;
    void *context;

    MUST(is_readable(end->channel->fd, PATIENCE_S) && !ibv_get_cq_event(end->channel, &cq, &context) && cq == end->cq);
    ibv_ack_cq_events(cq, 1);
}

static void notification(struct end *a, struct end *b)
{
    struct ibv_wc wc;

    open_pair(a, b, plain);
    MUST(!ibv_req_notify_cq(b->cq, 1));
    transfer(a, b, 0);
    MUST(has_no_completion(b) && !is_readable(b->channel->fd, 0) && !post_receive(b, 1));
    MUST(!post(a, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SOLICITED}, 8));
    take_notification(b);
    MUST(ibv_poll_cq(b->cq, 1, &wc) == 1 && completes(a, 0, IBV_WC_SUCCESS));
    /* Arming races with the message. Either the poll that follows finds it, or an event must come. */
    for (uint64_t id = 0; id < 300; id++) {
        MUST(!post_receive(b, id) && !post(a, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, (uint32_t)id * 50));
        while (!ibv_req_notify_cq(b->cq, 0) && !ibv_poll_cq(b->cq, 1, &wc))
            take_notification(b);
        MUST(wc.wr_id == id && completes(a, 0, IBV_WC_SUCCESS));
    }
}

static void extended_cq(struct end *a, struct end *b)
{
    struct ibv_cq_init_attr_ex attr = {.cqe = 4, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM};

    open_end(a, 0, plain);
    open_end(b, 1, plain);

    struct ibv_cq_ex *cq = ibv_create_cq_ex(b->context, &attr);

    MUST(cq != NULL);
    b->cq = ibv_cq_ex_to_cq(cq);
    create_qp(b, plain);
    connect_end(a, b);
    connect_end(b, a);
    for (uint64_t id = 0; id < 20; id++) {
        const time_t deadline = time(NULL) + PATIENCE_S;

        MUST(!post_receive(b, id) && !post_send(a, id));
        while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}))
            MUST(time(NULL) < deadline);
        MUST(cq->wr_id == id && !cq->status && ibv_wc_read_byte_len(cq) == 8 &&
             ibv_wc_read_qp_num(cq) == b->qp->qp_num);
        ibv_end_poll(cq);
        MUST(completes(a, id, IBV_WC_SUCCESS));
    }
}

/* Mostly small numbers, which get further than wild ones. */
static void scribble(uint8_t *ring, size_t length, void *seed)
{
    for (size_t offset = 0; offset < length; offset += 4) {
        const uint32_t wild = (uint32_t)rand_r(seed) * 2654435761U, word = wild % 8 ? wild / 8 % 11 : wild;

        memcpy(ring + offset, &word, sizeof word);
    }
}

/* The command that librxe sends for a doorbell. librxe itself would not survive these rings. */
static void ring_doorbell(const struct end *end)
{
    uint32_t reply;
    const struct {
        struct ib_uverbs_cmd_hdr header;
        uint64_t response;
        uint32_t qp_handle, wr_count, sge_count, wqe_size;
    } command = {{IB_USER_VERBS_CMD_POST_SEND, 8, 1}, (uintptr_t)&reply, end->qp->handle, 0, 0, 128};

    MUST(write(end->context->cmd_fd, &command, sizeof command) == sizeof command);
}

static void scribble_on_all(struct end *a, struct end *b, enum ibv_qp_type type)
{
    unsigned seed = type;

    open_pair(a, b, (struct shape){.type = type, .srq_depth = type == IBV_QPT_UC ? 9 : 0});
    for (int lap = 0; lap < 40; lap++) {
        for_each_ring(scribble, &seed);
        ring_doorbell(a);
        ring_doorbell(b);
        for (struct end *end = a; end; end = end == a ? b : NULL) {
            move_to(end, IBV_QPS_RESET);
            connect_end(end, end == a ? b : a);
        }
    }
}

/* A child ruins its own rings, on the same devices, while this connection goes on. */
static void scribbled_rings(struct end *a, struct end *b)
{
    const pid_t child = fork();
    int status = -1;

    MUST(child >= 0);
    for (enum ibv_qp_type type = IBV_QPT_RC; !child && type <= IBV_QPT_UD; type++)
        scribble_on_all(a, b, type);
    if (!child)
        _exit(0);
    open_pair(a, b, plain);
    do
        transfer(a, b, 1);
    while (!waitpid(child, &status, WNOHANG));
    MUST(!status);
    transfer(b, a, 2);
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {{"capacities", capacities},
                                              {"fresh_receives", fresh_receives},
                                              {"flush_and_reset", flush_and_reset},
                                              {"bad_request", bad_request},
                                              {"resize_cq", resize_cq},
                                              {"overrun_cq", overrun_cq},
                                              {"resize_srq", resize_srq},
                                              {"notification", notification},
                                              {"extended_cq", extended_cq},
                                              {"scribbled_rings", scribbled_rings},
                                              {0}};

    run_case(cases, argv[argc - 1]);
}
