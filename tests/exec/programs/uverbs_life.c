/* Events, threads, processes and mistakes, on either provider. The argument names the case. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rxe_pair.h"

#define RC ((struct shape){.type = IBV_QPT_RC})

static void make_nonblocking(int fd)
{
    MUST(!fcntl(fd, F_SETFL, O_NONBLOCK));
}

static int post_write(struct end *end, uint64_t address, uint32_t rkey)
{
    return post(end, (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {address, rkey}}, BUFFER_BYTES);
}

/* A wrong count of events would make a destroy wait for ever. */
static void close_end(struct end *end)
{
    MUST(!ibv_destroy_qp(end->qp) && (!end->srq || !ibv_destroy_srq(end->srq)) && !ibv_destroy_cq(end->cq));
    MUST(!is_readable(end->channel->fd, 0) && !is_readable(end->context->async_fd, 0));
    MUST(!ibv_destroy_comp_channel(end->channel) && !ibv_dereg_mr(end->mr) && !ibv_dealloc_pd(end->pd));
    MUST(!ibv_close_device(end->context));
}

static void completion_events(struct end *a, struct end *b)
{
    struct ibv_cq *cq;
    void *context;

    open_pair(a, b, RC);
    make_nonblocking(b->channel->fd);
    MUST(ibv_get_cq_event(b->channel, &cq, &context) && errno == EAGAIN);
    for (uint64_t id = 0; id < 3; id++) {
        MUST(!ibv_req_notify_cq(b->cq, 0) && !post_receive(b, id) && !post_send(a, id));
        MUST(is_readable(b->channel->fd, PATIENCE_S));
        /* The last is left unread. */
        if (id < 2) {
            MUST(!ibv_get_cq_event(b->channel, &cq, &context) && cq == b->cq);
            ibv_ack_cq_events(cq, 1);
        }
        MUST(completes(b, id, IBV_WC_SUCCESS) && completes(a, id, IBV_WC_SUCCESS));
    }
    close_end(b);
    close_end(a);
}

static void async_events(struct end *a, struct end *b)
{
    struct ibv_async_event event;

    open_pair(a, b, (struct shape){.type = IBV_QPT_RC, .srq_depth = 8});
    make_nonblocking(b->context->async_fd);
    MUST(ibv_get_async_event(b->context, &event) && errno == EAGAIN);
    MUST(!post_receive(b, 1) && !post_receive(b, 2));
    MUST(!ibv_modify_srq(b->srq, &(struct ibv_srq_attr){.srq_limit = 2}, IBV_SRQ_LIMIT) && !post_send(a, 1));
    MUST(await_event(b) == IBV_EVENT_SRQ_LIMIT_REACHED && completes(a, 1, IBV_WC_SUCCESS));
    MUST(!post_write(a, (uintptr_t)b->bytes + 1, b->mr->rkey) && completes(a, 0, IBV_WC_REM_ACCESS_ERR));
    MUST(await_event(b) == IBV_EVENT_QP_ACCESS_ERR);
    /* LAST_WQE_REACHED is left unread. */
    MUST(is_readable(b->context->async_fd, PATIENCE_S));
    close_end(b);
    close_end(a);
}

static void *churn(void *argument)
{
    const struct end *shared = argument;
    struct end *own = malloc(sizeof *own);

    MUST(own != NULL);
    for (uint64_t id = 0; id < 10; id++) {
        *own = (struct end){.context = shared->context, .pd = shared->pd, .gid = shared->gid};
        MUST((own->cq = ibv_create_cq(own->context, 8, NULL, shared->channel, 0)) != NULL);
        MUST((own->mr = ibv_reg_mr(own->pd, own->bytes, BUFFER_BYTES, ALL_ACCESS)) != NULL);
        create_qp(own, RC);
        connect_end(own, own);
        MUST(!post_write(own, (uintptr_t)own->bytes, own->mr->rkey) && completes(own, 0, IBV_WC_SUCCESS));
        MUST(!ibv_destroy_qp(own->qp) && !ibv_destroy_cq(own->cq) && !ibv_dereg_mr(own->mr));
    }
    free(own);
    return NULL;
}

static void threads(struct end *a, struct end *b)
{
    pthread_t started[4];

    open_pair(a, b, RC);
    for (size_t i = 0; i < 4; i++)
        MUST(!pthread_create(&started[i], NULL, churn, a));
    for (uint64_t id = 0; id < 50; id++)
        transfer(a, b, id);
    for (size_t i = 0; i < 4; i++)
        MUST(!pthread_join(started[i], NULL));
    close_end(a);
}

/* Children use the context that they inherit, all at once, and their exit takes nothing from the parent. */
static void forks(struct end *a, struct end *b)
{
    int status;

    open_pair(a, b, RC);
    for (int i = 0; i < 3; i++) {
        if (!fork()) {
            churn(a);
            _exit(0);
        }
    }
    for (int i = 0; i < 3; i++)
        MUST(wait(&status) > 0 && status == 0);
    transfer(a, b, 1);
    MUST(!memcmp(a->bytes, b->bytes, 8));
}

struct card {
    struct ibv_qp qp;
    union ibv_gid gid;
    uint32_t rkey;
};

static void meet(struct end *end, struct end *peer, int out, int in, struct card *card)
{
    const struct card own = {*end->qp, end->gid, end->mr->rkey};

    MUST(write(out, &own, sizeof own) == sizeof own && read(in, card, sizeof *card) == sizeof *card);
    peer->qp = &card->qp;
    peer->gid = card->gid;
    connect_end(end, peer);
    MUST(write(out, "", 1) == 1 && read(in, &(char){0}, 1) == 1);
}

static enum ibv_wc_status write_eight(struct end *end, uint64_t address, uint32_t rkey)
{
    enum ibv_wc_status first_error = IBV_WC_SUCCESS;

    for (int i = 0; i < 8; i++)
        MUST(!post_write(end, address, rkey));
    for (int i = 0; i < 8; i++) {
        const enum ibv_wc_status status = await_completion(end).status;

        first_error = first_error ? first_error : status;
    }
    return first_error;
}

/* Both write until the child is killed. A second context on its device must not notice. */
static void killed(struct end *a, struct end *b)
{
    static struct end near, far;
    struct card card;
    int down[2], up[2];

    MUST(!pipe(down) && !pipe(up));

    const pid_t child = fork();

    if (!child) {
        open_end(b, 1, RC);
        meet(b, a, up[1], down[0], &card);
        while (write_eight(b, (uintptr_t)a->bytes, card.rkey) == IBV_WC_SUCCESS)
            continue;
        _exit(1);
    }
    open_pair(&near, &far, RC);
    open_end(a, 0, RC);
    meet(a, b, down[1], up[0], &card);
    for (int i = 0; i < 20; i++)
        MUST(write_eight(a, (uintptr_t)b->bytes, card.rkey) == IBV_WC_SUCCESS);
    MUST(!kill(child, SIGKILL));

    enum ibv_wc_status status;
    int ending;

    while ((status = write_eight(a, (uintptr_t)b->bytes, card.rkey)) == IBV_WC_SUCCESS)
        continue;
    MUST(status == IBV_WC_RETRY_EXC_ERR);
    MUST(waitpid(child, &ending, 0) == child && WIFSIGNALED(ending));
    transfer(&near, &far, 1);
}

static void wild_pointers(struct end *a, struct end *b)
{
    static struct end near, far;
    const uint32_t alloc_pd[] = {3, 4 | 8 << 16, 0xdead0000, 0x7fff};
    uint8_t *pages = mmap(NULL, BUFFER_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    open_pair(a, b, RC);
    open_pair(&near, &far, RC);
    MUST(write(b->context->cmd_fd, alloc_pd, sizeof alloc_pd) < 0 && errno == EFAULT);
    MUST(!ibv_reg_mr(b->pd, pages, BUFFER_BYTES, ALL_ACCESS) && errno == EFAULT);
    MUST(!ibv_reg_mr(b->pd, NULL, 1, 0) && errno == EFAULT);
    /* Another context's key. */
    MUST(!post_write(a, (uintptr_t)far.bytes, far.mr->rkey) && completes(a, 0, IBV_WC_REM_ACCESS_ERR));
    MUST(far.bytes[0] == 0);
    transfer(&near, &far, 1);
}

static void unmapped(struct end *a, struct end *b)
{
    uint8_t *pages = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    open_pair(a, b, RC);

    const struct ibv_mr *mr = ibv_reg_mr(b->pd, pages, BUFFER_BYTES, ALL_ACCESS);

    MUST(mr && !munmap(pages, BUFFER_BYTES));
    for (int i = 0; i < 3; i++)
        (void)write_eight(a, (uintptr_t)pages, mr->rkey);
}

/* librxe needs a descriptor for a moment, to map a ring. */
static void no_descriptors(struct end *a, struct end *b)
{
    struct rlimit limit;

    open_pair(a, b, RC);
    MUST(!getrlimit(RLIMIT_NOFILE, &limit) && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
    MUST(!ibv_create_comp_channel(a->context) && errno == EMFILE);
    MUST(!ibv_create_cq(a->context, 1, NULL, NULL, 0) && errno == EMFILE);
    MUST(!setrlimit(RLIMIT_NOFILE, &limit));
    transfer(a, b, 1);
}

/* The scenario fails the first REGISTER_MR and loses the first CREATE_CQ of the first device. */
static void faults(struct end *a, struct end *b)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = ibv_open_device(devices[0]);
    struct ibv_pd *pd = ibv_alloc_pd(context);

    ibv_free_device_list(devices);
    MUST(!ibv_reg_mr(pd, a->bytes, BUFFER_BYTES, ALL_ACCESS) && errno == EINVAL);
    MUST(!ibv_create_cq(context, 1, NULL, NULL, 0) && errno == EBUSY);
    open_pair(a, b, RC);
    transfer(a, b, 1);
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {{"completion_events", completion_events},
                                              {"async_events", async_events},
                                              {"threads", threads},
                                              {"forks", forks},
                                              {"killed", killed},
                                              {"wild_pointers", wild_pointers},
                                              {"no_descriptors", no_descriptors},
                                              {"unmapped", unmapped},
                                              {"faults", faults},
                                              {0}};

    run_case(cases, argc > 1 ? argv[1] : NULL);
}
