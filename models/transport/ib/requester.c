#include "transport/ib/requester.h"

#include <string.h>

#include "queue/qp_error.h"
#include "queue/send_queue.h"

#define MAX_PSNS_IN_FLIGHT BIT(23)
#define QKEY_FROM_QP       0x80000000U
#define ATOMIC_BYTES       8

/* One QP's turn at the send engine. */
struct turn {
    struct chip *chip;
    struct qp *qp;
    struct requester_context *requester;
    struct half_context *half;
    picos_t ready;
    uint32_t cycles;
};

void requester_reload_retries(struct requester_context *requester)
{
    requester->retries_left = requester->half.attrs.path.retry_count;
    requester->rnr_retries_left = requester->half.attrs.path.rnr_retry;
}

void requester_start_at(struct qp *qp, struct requester_context *requester, uint32_t psn)
{
    requester->unacknowledged = requester->next = requester->unassigned = psn;
    qp->never_sent = qp->asked = qp->acknowledged = psn;
    requester->reads_in_flight = 0;
    requester->recovering = false;
    memset(&requester->credits, 0, sizeof requester->credits);
}

static void spend(struct turn *turn, uint32_t cycles)
{
    turn->cycles += cycles;
    turn->ready += chip_cycles(turn->chip, cycles);
}

static void condemn(struct wqe *wqe, enum completion_status status, enum reason reason)
{
    wqe->status = (uint8_t)status;
    wqe->reason = (uint8_t)reason;
}

static bool is_local(const struct work_request *request)
{
    return request->op == WORK_INVALIDATE || request->op == WORK_FAST_REGISTER || request->op == WORK_BIND;
}

static bool must_wait(const struct turn *turn, const struct wqe *wqe)
{
    const struct requester_context *requester = turn->requester;
    const struct work_request *request = &wqe->request;

    if ((request->flags & WORK_FENCED) && requester->reads_in_flight)
        return true;
    /* An earlier request may still be sent again, and need the key. */
    if (request->op == WORK_INVALIDATE && wqe != turn->qp->oldest)
        return true;
    if (work_awaits_data(request) && requester->reads_in_flight &&
        requester->reads_in_flight >= turn->half->attrs.outbound_reads)
        return true;
    return requester->unassigned - requester->unacknowledged + path_packets(turn->half, request->length) >
           MAX_PSNS_IN_FLIGHT;
}

static void execute_local(struct turn *turn, struct wqe *wqe)
{
    struct regions *regions = &turn->chip->regions;
    const struct work_request *request = &wqe->request;
    const struct key_user user = qp_key_user(turn->half);
    enum reason reason;

    if (request->op == WORK_BIND)
        reason = region_bind_window(regions, user, &request->region, request->rkey, &turn->ready);
    else if (request->op == WORK_INVALIDATE)
        reason = region_invalidate(regions, user, request->immediate, &turn->ready);
    else if (user.privileged)
        reason = region_fast_register(regions, user, &request->region, &turn->ready);
    else
        reason = REASON_UNSUPPORTED_OPERATION;
    if (reason)
        condemn(wqe, STATUS_MEMORY_MANAGEMENT, reason);
}

static bool service_allows(const struct half_context *half, const struct work_request *request)
{
    if (qp_is_reliable(half))
        return true;
    if (request->flags & WORK_WITH_INVALIDATE)
        return false;
    return request->op == WORK_SEND || (request->op == WORK_WRITE && half->setup.service == IB_UC);
}

static void check_request(struct turn *turn, struct wqe *wqe)
{
    const struct half_context *half = turn->half;
    const struct work_request *request = &wqe->request;

    if (!service_allows(half, request)) {
        condemn(wqe, STATUS_LOCAL_QP_OPERATION, REASON_UNSUPPORTED_OPERATION);
    } else if (work_awaits_data(request) && !half->attrs.outbound_reads) {
        condemn(wqe, STATUS_LOCAL_QP_OPERATION, REASON_NO_READ_DEPTH);
    } else if (half->setup.service == IB_UD && request->length > half->attrs.mtu) {
        condemn(wqe, STATUS_LOCAL_LENGTH, REASON_DATAGRAM_TOO_LONG);
    } else if (work_awaits_data(request) && request->op != WORK_READ && request->length != ATOMIC_BYTES) {
        condemn(wqe, STATUS_LOCAL_LENGTH, REASON_BAD_LENGTH);
    } else if (!(request->flags & WORK_INLINE)) {
        const struct buffer_list buffers = work_buffers(half, request);
        enum reason reason = payload_check(turn->chip, &buffers, &turn->ready);

        if (reason)
            condemn(wqe, STATUS_LOCAL_PROTECTION, reason);
    }
}

/* Gives the request its sequence numbers, or none if nothing of it goes on the wire. */
static void start_request(struct turn *turn, struct wqe *wqe)
{
    struct requester_context *requester = turn->requester;
    const struct work_request *request = &wqe->request;

    spend(turn, turn->chip->send.wqe_cycles);
    wqe->started = true;
    wqe->first = requester->unassigned;
    if (request->flags & WORK_PURGED)
        wqe->status = STATUS_FLUSHED;
    else if (!wqe->reason && is_local(request))
        execute_local(turn, wqe);
    else if (!wqe->reason)
        check_request(turn, wqe);
    wqe->arrives = turn->ready;
    if (wqe->status != STATUS_SUCCESS || is_local(request))
        return;
    wqe->packets = path_packets(turn->half, request->length);
    requester->unassigned += wqe->packets;
    requester->reads_in_flight += work_awaits_data(request);
    wqe->receive_number = requester->credits.started;
    requester->credits.started += work_takes_receive(request);
}

static bool lacks_credit(const struct requester_context *requester, uint32_t receive_number)
{
    return requester->credits.known && (int32_t)(receive_number - requester->credits.limit) >= 0;
}

static bool may_send(const struct turn *turn)
{
    const struct requester_context *requester = turn->requester;

    if (requester->next - requester->unacknowledged >= turn->chip->send.window)
        return false;
    /* Nothing follows a packet that needs a receive for which there was no credit, until it has been answered. */
    return requester->next < requester->credits.probe_end ||
           requester->unacknowledged >= requester->credits.probe_end ||
           !lacks_credit(requester, requester->credits.probe_request);
}

static enum ib_operation operation_of(const struct work_request *request, bool first, bool last)
{
    bool immediate = request->flags & WORK_WITH_IMMEDIATE;

    switch (request->op) {
    case WORK_READ:
        return IB_READ_REQUEST;
    case WORK_COMPARE_SWAP:
        return IB_COMPARE_SWAP;
    case WORK_FETCH_ADD:
        return IB_FETCH_ADD;
    case WORK_WRITE:
        if (!last)
            return first ? IB_WRITE_FIRST : IB_WRITE_MIDDLE;
        return (first ? IB_WRITE_ONLY : IB_WRITE_LAST) + immediate;
    default:
        if (!last)
            return first ? IB_SEND_FIRST : IB_SEND_MIDDLE;
        if (request->flags & WORK_WITH_INVALIDATE)
            return first ? IB_SEND_ONLY_INV : IB_SEND_LAST_INV;
        return (first ? IB_SEND_ONLY : IB_SEND_LAST) + immediate;
    }
}

static void fill_headers(const struct turn *turn, const struct work_request *request, uint32_t offset, bool last,
                         struct pkt_desc *desc)
{
    desc->opcode = (uint8_t)(turn->half->setup.service | operation_of(request, offset == 0, last));
    desc->psn = turn->requester->next & PSN_MASK;
    desc->solicited = last && (request->flags & WORK_SOLICITED) && work_takes_receive(request);
    desc->address = request->remote_address + offset;
    desc->rkey = request->rkey;
    desc->dma_length = request->length - offset;
    desc->immediate = request->immediate;
    desc->xrc_srq = request->xrc_srq;
    if (request->op == WORK_COMPARE_SWAP || request->op == WORK_FETCH_ADD) {
        desc->swap_or_add = request->atomic.swap_or_add;
        desc->compare = request->op == WORK_COMPARE_SWAP ? request->atomic.compare : 0;
    } else if (turn->half->setup.service == IB_UD) {
        desc->route = request->datagram.route;
        desc->dest_qp = request->datagram.dest_qp;
        desc->qkey = request->datagram.qkey & QKEY_FROM_QP ? turn->half->attrs.qkey : request->datagram.qkey;
        desc->src_qp = qp_number(turn->qp);
    }
}

static void ask_for_ack(struct turn *turn, const struct wqe *wqe, uint32_t index, bool last,
                        struct outbound_packet *packet)
{
    struct requester_context *requester = turn->requester;
    const struct send_config *config = &turn->chip->send;
    bool takes_receive = work_takes_receive(&wqe->request) && (wqe->request.op == WORK_SEND ? index == 0 : last);
    bool probes = takes_receive && lacks_credit(requester, wqe->receive_number);

    if (probes) {
        requester->credits.probe_request = wqe->receive_number;
        requester->credits.probe_end = requester->next + 1;
    }
    packet->desc.ack_request = last || requester->next + 1 == requester->credits.probe_end ||
                               (index + 1) % config->ack_request_every == 0 ||
                               requester->next + 1 - requester->unacknowledged >= config->window;
    if (packet->desc.ack_request)
        packet->tag.ack_timeout = turn->half->attrs.path.ack_timeout;
}

static enum reason load_payload(struct turn *turn, const struct work_request *request, uint32_t offset,
                                struct outbound_packet *packet)
{
    uint32_t length = packet->desc.payload_length;

    if (request->flags & WORK_INLINE) {
        memcpy(frame_payload_room(packet->frame), request->inline_data + offset, length);
        return REASON_NONE;
    }

    const struct buffer_list buffers = work_buffers(turn->half, request);

    return payload_gather(turn->chip, &buffers, offset, packet->frame, length, &turn->ready);
}

static void send_packet(struct turn *turn, struct wqe *wqe)
{
    struct chip *chip = turn->chip;
    struct qp *qp = turn->qp;
    struct requester_context *requester = turn->requester;
    const struct work_request *request = &wqe->request;
    const struct qp_attrs *attrs = &turn->half->attrs;
    const uint32_t index = (uint32_t)(requester->next - wqe->first), offset = index * attrs->mtu;
    /* One READ request stands for all the PSNs of its responses. */
    const bool last = work_awaits_data(request) || index + 1 == wqe->packets;
    struct outbound_packet *packet =
        path_new_packet(chip, qp, turn->half, &chip->requests,
                        work_awaits_data(request) ? 0 : MIN(request->length - offset, attrs->mtu));

    spend(turn, chip->send.packet_cycles);

    enum reason reason = load_payload(turn, request, offset, packet);

    if (reason) {
        outbox_abandon(&chip->requests, packet);
        condemn(wqe, STATUS_LOCAL_PROTECTION, reason);
        return;
    }
    fill_headers(turn, request, offset, last, &packet->desc);
    if (qp_is_reliable(turn->half))
        ask_for_ack(turn, wqe, index, last, packet);
    else
        packet->tag.completes_when_sent = last || requester->next + 1 - requester->unacknowledged >= chip->send.window;
    packet->tag.request = true;
    packet->tag.round = qp->round;
    packet->tag.sequence = requester->next;
    requester->next = last ? wqe->first + wqe->packets : requester->next + 1;
    packet->tag.end = requester->next;
    if (last)
        qp->current = wqe->next;
    path_send(chip, qp, &chip->requests, packet,
              turn->half->setup.service == IB_UD ? request->datagram.inter_packet_delay
                                                 : attrs->path.inter_packet_delay,
              &qp->send_pause, turn->ready);
}

/* Returns whether the QP has more to do without waiting for anything. */
static bool take_turn(struct turn *turn)
{
    struct chip *chip = turn->chip;
    struct qp *qp = turn->qp;
    const enum qp_state state = turn->half->attrs.state;

    send_queue_check_doorbell(chip, qp, turn->half);
    if (state == QP_ERR)
        send_queue_flush(chip, qp, turn->half, turn->ready);
    if ((state != QP_RTS && state != QP_SQD) || !turn->half->attrs.enabled || timer_running(&qp->send_pause))
        return false;
    if (!qp->current && state == QP_RTS)
        send_queue_fetch(chip, qp, turn->half, turn->ready);

    struct wqe *wqe = qp->current;

    if (!wqe || (!wqe->started && (state == QP_SQD || must_wait(turn, wqe))))
        return false;
    turn->ready = time_max(turn->ready, wqe->arrives);
    if (!wqe->started)
        start_request(turn, wqe);
    if (!wqe->reason && wqe->packets) {
        if (!may_send(turn))
            return false;
        send_packet(turn, wqe);
    }
    /* A failed request waits for those before it, so that completions stay in order. */
    if (wqe->reason) {
        if (wqe == qp->oldest)
            requester_fail(chip, qp, turn->requester, wqe->status, wqe->reason, turn->ready);
        return false;
    }
    if (!wqe->packets) {
        qp->current = wqe->next;
        requester_retire(chip, qp, turn->requester, turn->ready);
    }
    if (!timer_running(&qp->send_pause))
        return qp->current || send_queue_can_fetch(chip, qp, turn->half);
    /* A paced QP resumes only in time to fetch a payload. */
    if (!qp->current && state == QP_RTS)
        send_queue_fetch(chip, qp, turn->half, chip_now(chip));
    return false;
}

static uint32_t serve(struct chip *chip, struct list *link)
{
    struct turn turn = {.chip = chip, .qp = CONTAINER_OF(link, struct qp, send_link), .ready = chip_now(chip)};

    turn.requester = qp_requester(chip, turn.qp, &turn.ready);
    turn.half = turn.requester ? &turn.requester->half : NULL;
    engine_end_turn(&chip->send_engine, link, turn.requester && take_turn(&turn));
    qp_settle(chip, turn.qp);
    return MAX(turn.cycles, 1);
}

picos_t requester_step(struct block *block, picos_t now)
{
    struct chip *chip = CONTAINER_OF(block, struct chip, send_engine.block);

    (void)now;
    return chip_run_engine(chip, &chip->send_engine, &chip->requests, serve);
}
