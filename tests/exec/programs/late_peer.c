/* Usage: late_peer ready|receive sleeps|stops|blocks|polls
 * Sends between two processes, with one retry of each kind and timers of about a millisecond. The receiver is late to
 * make its QP ready, or to post its second receive. Prints how the send that it was late for has ended. */
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LATE_US 400000

struct address {
    union ibv_gid gid;
    uint32_t qpn;
};

struct party {
    int socket;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct address peer;
};

static void need(bool holds, const char *what)
{
    if (holds)
        return;
    perror(what);
    exit(2);
}

static void trade(const struct party *party, const void *ours, void *theirs, size_t length)
{
    need(write(party->socket, ours, length) > 0 && read(party->socket, theirs, length) > 0, "trade");
}

static void meet(const struct party *party)
{
    char byte;

    trade(party, "", &byte, 1);
}

static struct party introduce(int device, int socket)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices ? ibv_open_device(devices[device]) : NULL;
    struct party party = {.socket = socket};
    struct address own = {0};

    need(context && !ibv_query_gid(context, 1, 0, &own.gid), "open");
    party.cq = ibv_create_cq(context, 8, NULL, NULL, 0);
    party.qp =
        ibv_create_qp(ibv_alloc_pd(context),
                      &(struct ibv_qp_init_attr){
                          .send_cq = party.cq, .recv_cq = party.cq, .cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC});
    need(party.qp && !ibv_modify_qp(party.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
                                    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
         "INIT");
    own.qpn = party.qp->qp_num;
    trade(&party, &own, &party.peer, sizeof own);
    return party;
}

static void make_ready(const struct party *party)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = party->peer.qpn,
        .ah_attr = {.grh = {.dgid = party->peer.gid, .hop_limit = 1}, .is_global = 1, .port_num = 1},
        .min_rnr_timer = 12,
        .timeout = 8,
        .retry_cnt = 1,
        .rnr_retry = 1,
    };

    need(!ibv_modify_qp(party->qp, &attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
         "RTR");
    attr.qp_state = IBV_QPS_RTS;
    need(!ibv_modify_qp(party->qp, &attr,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC),
         "RTS");
}

static void post_receive(const struct party *party)
{
    struct ibv_recv_wr *bad;

    need(!ibv_post_recv(party->qp, &(struct ibv_recv_wr){0}, &bad), "post_recv");
}

static void post_send(const struct party *party)
{
    struct ibv_send_wr *bad;

    need(!ibv_post_send(party->qp, &(struct ibv_send_wr){.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}, &bad),
         "post_send");
}

static enum ibv_wc_status await_completion(const struct party *party)
{
    struct ibv_wc wc;
    int count;

    while (!(count = ibv_poll_cq(party->cq, 1, &wc)))
        continue;
    need(count > 0, "poll_cq");
    return wc.status;
}

static void be_late(const struct party *party, const char *how)
{
    meet(party);
    if (!strcmp(how, "sleeps"))
        usleep(LATE_US);
    else if (!strcmp(how, "stops"))
        need(!raise(SIGSTOP), "raise");
    else if (!strcmp(how, "polls"))
        await_completion(party);
    else
        pause();
}

static _Noreturn void receive(struct party party, bool late_to_be_ready, const char *how)
{
    post_receive(&party);
    if (!late_to_be_ready) {
        make_ready(&party);
        meet(&party);
        await_completion(&party);
    }
    be_late(&party, how);
    if (late_to_be_ready)
        make_ready(&party);
    else
        post_receive(&party);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    int sockets[2];

    need(argc == 3 && !socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), "usage");

    const bool late_to_be_ready = !strcmp(argv[1], "ready"), stops = !strcmp(argv[2], "stops");
    const pid_t receiver = fork();

    close(sockets[!receiver ? 0 : 1]);
    if (!receiver)
        receive(introduce(1, sockets[1]), late_to_be_ready, argv[2]);

    const struct party party = introduce(0, sockets[0]);

    make_ready(&party);
    if (!late_to_be_ready) {
        meet(&party);
        post_send(&party);
        need(await_completion(&party) == IBV_WC_SUCCESS, "the first send");
    }
    meet(&party);
    need(!stops || waitpid(receiver, NULL, WUNTRACED) == receiver, "waitpid");
    post_send(&party);
    if (stops) {
        usleep(LATE_US);
        kill(receiver, SIGCONT);
    }
    puts(ibv_wc_status_str(await_completion(&party)));
    kill(receiver, SIGKILL);
    waitpid(receiver, NULL, 0);
    return 0;
}
