/* Pure noise is refused at the first check, so most of these start from something valid and change a field of it. */
#include "firmware_storm.h"

/* The start of a live allocation, or 0. */
static uint64_t some_allocation(struct storm *storm, const struct side *side)
{
    const struct memory *memory = &side->end->host->memory;
    const uint32_t number = below(storm, memory->arena_count);
    const struct arena *arena = &memory->arenas[number];
    const uint32_t slot = below(storm, arena->used);

    return arena->slots[slot].length ? (uint64_t)(number + 1) << MEMORY_ARENA_SHIFT | (uint64_t)slot << arena->shift
                                     : 0;
}

static uint64_t telling_value(struct storm *storm, const struct side *side, uint64_t old)
{
    const uint64_t values[] = {0,
                               UINT64_MAX,
                               old + 1,
                               old - 1,
                               old ^ BIT(below(storm, 8)),
                               old ^ BIT(below(storm, 64)),
                               below(storm, 20),
                               BIT(below(storm, 64)),
                               BIT(below(storm, 33)) - 1,
                               below(storm, 8) << 8,
                               rng_next(&storm->rng),
                               some_allocation(storm, side)};

    return PICK(storm, values);
}

/* Changes one aligned field of 1 to 8 bytes, in either byte order. `length` is a multiple of 8. */
static void mutate(struct storm *storm, const struct side *side, uint8_t *bytes, uint32_t length)
{
    const uint32_t size = 1U << below(storm, 4);
    uint8_t *field = bytes + (size_t)below(storm, length / size) * size;
    uint64_t value = 0;

    memcpy(&value, field, size);
    value = telling_value(storm, side, value);
    if (one_in(storm, 4))
        value = __builtin_bswap64(value) >> (64 - 8 * size);
    memcpy(field, &value, size);
}

/* What was appended to a ring since `offset`, if it did not wrap. */
static void maybe_mutate_entry(struct storm *storm, const struct side *side, const struct ring *ring, uint32_t offset,
                               uint32_t end)
{
    while (end > offset && rng_chance(&storm->rng, storm->mutation_rate))
        mutate(storm, side, ring->memory.bytes + offset, end - offset);
}

static struct side *other_side(struct storm *storm, const struct side *side)
{
    return &storm->sides[side == storm->sides];
}

static uint32_t some_key(struct storm *storm, const struct side *side)
{
    const struct rnicsim_mr *odd_ones[] = {side->fast, &side->window->region};

    return rnicsim_mr_rkey(one_in(storm, 30) ? PICK(storm, odd_ones) : one_in(storm, 2) ? side->large : side->end->mr);
}

static int fill_segments(struct storm *storm, const struct side *side, struct rnicsim_sge *sges, uint32_t least,
                         uint32_t most)
{
    const uint32_t count = one_in(storm, 20) ? 0 : 1 + below(storm, DRIVER_MAX_SGES);

    for (uint32_t i = 0; i < count; i++)
        sges[i] = (struct rnicsim_sge){side->end->buffer.addr + below(storm, BUFFER_BYTES / 2),
                                       least + below(storm, most - least), some_key(storm, side)};
    return (int)count;
}

static void describe_key_operation(struct storm *storm, struct side *side, struct rnicsim_send_wr *wr)
{
    uint64_t pages[BUFFER_BYTES / HOST_PAGE_SIZE];
    const uint64_t start = side->end->buffer.addr;

    for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
        pages[i] = start + i * HOST_PAGE_SIZE;
    (void)rnicsim_map_mr(side->fast,
                         &(struct rnicsim_page_map){pages, ARRAY_SIZE(pages), .iova = start, .length = BUFFER_BYTES});
    wr->wr.reg.mr = side->fast;
    wr->wr.reg.key = rnicsim_inc_rkey(rnicsim_mr_rkey(side->fast));
    wr->wr.reg.access = RIG_ALL_ACCESS;
    wr->bind_mw.mw = side->window;
    wr->bind_mw.rkey = rnicsim_inc_rkey(rnicsim_mw_rkey(side->window));
    wr->bind_mw.bind_info = (struct rnicsim_mw_bind_info){one_in(storm, 4) ? side->fast : side->large, start,
                                                          one_in(storm, 8) ? 0 : BUFFER_BYTES, RIG_ALL_ACCESS};
}

static void post_send(struct storm *storm, struct side *side)
{
    const struct side *other = other_side(storm, side);
    const uint32_t kind = below(storm, QP_KINDS), opcode = below(storm, RNICSIM_WR_SEND_WITH_INV + 2);
    const uint64_t remote = other->end->buffer.addr + UINT64_C(8) * below(storm, 1024);
    struct rnicsim_qp *qp = side->qps[kind];
    struct rnicsim_sge sges[DRIVER_MAX_SGES];
    struct rnicsim_send_wr wr = {.sg_list = sges,
                                 .opcode = opcode > RNICSIM_WR_SEND_WITH_INV ? RNICSIM_WR_REG_MR : opcode,
                                 .send_flags = below(storm, 16)};

    wr.num_sge = fill_segments(storm, side, sges, 0, qp->type == RNICSIM_QPT_UD || one_in(storm, 2) ? 64 : 4000);
    wr.invalidate_rkey = rnicsim_mr_rkey((wr.opcode == RNICSIM_WR_LOCAL_INV ? side : other)->fast);
    if (qp->type == RNICSIM_QPT_UD) {
        wr.opcode = RNICSIM_WR_SEND + opcode % 2;
        wr.wr.ud.ah = side->ah;
        wr.wr.ud.remote_qpn = rnicsim_qp_num(other->qps[kind]);
        wr.wr.ud.remote_qkey = storm->rig.options.attr.qkey;
    } else if (wr.opcode == RNICSIM_WR_REG_MR || wr.opcode == RNICSIM_WR_BIND_MW) {
        describe_key_operation(storm, side, &wr);
    } else if (wr.opcode == RNICSIM_WR_ATOMIC_CMP_AND_SWP || wr.opcode == RNICSIM_WR_ATOMIC_FETCH_AND_ADD) {
        wr.num_sge = 1;
        sges[0] = rig_sge(side->end, 0, 8);
        wr.wr.atomic.remote_addr = remote;
        wr.wr.atomic.rkey = some_key(storm, other);
    } else {
        wr.wr.rdma.remote_addr = remote;
        wr.wr.rdma.rkey = some_key(storm, other);
    }

    const uint32_t offset = qp->sq.offset;

    (void)rnicsim_post_send(qp, &wr, NULL);
    maybe_mutate_entry(storm, side, &qp->sq.ring, offset, qp->sq.offset);
}

static void post_receive(struct storm *storm, struct side *side)
{
    struct rnicsim_qp *qp = PICK(storm, side->qps);
    struct rnicsim_sge sges[DRIVER_MAX_SGES];
    const struct rnicsim_recv_wr wr = {.sg_list = sges, .num_sge = fill_segments(storm, side, sges, 8000, 20000)};
    const uint32_t *end = qp->srq ? &qp->srq->offset : &qp->rq.offset, offset = *end;

    (void)(qp->srq ? rnicsim_post_srq_recv(qp->srq, &wr, NULL) : rnicsim_post_recv(qp, &wr, NULL));
    maybe_mutate_entry(storm, side, qp->srq ? &qp->srq->ring : &qp->rq.ring, offset, *end);
}

static void consume(struct storm *storm, struct side *side)
{
    struct rnicsim_cq *cq = PICK(storm, side->cqs);
    struct rnicsim_async_event event;
    struct rnicsim_wc wc[16];
    const int count = rnicsim_poll_cq(cq, ARRAY_SIZE(wc), wc);

    for (int i = 0; i < count; i++)
        storm->completions += wc[i].status == RNICSIM_WC_SUCCESS;
    (void)rnicsim_req_notify_cq(cq, one_in(storm, 2));
    while (!rnicsim_get_async_event(side->end->device, 0, &event) || !rnicsim_get_cq_event(side->end->device, 0, &cq))
        continue;
}

/* Nobody waits for its answer. */
static void post_command(struct storm *storm, struct side *side, struct recorded_command *command)
{
    struct spq *spq = &side->end->device->spq;
    struct ramrod ramrod = RAMROD(command->protocol, command->opcode, command->cid, command->data);
    const uint32_t lengths[] = {8, 32, 56, 136, QEDX_QP_BYTES};
    const bool has_block = command->protocol == QEDX_PROTOCOL && command->opcode == QEDX_MODIFY_QP;

    while (rng_chance(&storm->rng, 0.5))
        mutate(storm, side, command->data, lengths[below(storm, ARRAY_SIZE(lengths) - !has_block)]);
    spq_post(spq, &ramrod);
    spq_give_up(spq, &ramrod);
    if (one_in(storm, 16))
        mutate(storm, side, spq->ring.bytes + (size_t)(ramrod.echo % QED_SPQ_ELEMENTS) * QED_SPQE_BYTES,
               QED_SPQE_BYTES);
}

/* A run of commands in their first order, aimed at their own objects or at a neighbour. */
static void repeat_commands(struct storm *storm, struct side *side)
{
    const uint32_t first = below(storm, storm->commands.count), end = first + 1 + below(storm, 8);
    const uint32_t shift = one_in(storm, 2) ? 2 * below(storm, 10) : 0;

    for (uint32_t i = first; i < MIN(end, storm->commands.count); i++) {
        struct recorded_command command = *(struct recorded_command *)fifo_at(&storm->commands, i);

        if (shift)
            command.cid = (command.cid + shift) % 20;
        if (one_in(storm, 30))
            command.opcode = (uint8_t)below(storm, 21);
        post_command(storm, side, &command);
    }
}

static void ring_doorbell(struct storm *storm, struct side *side)
{
    const struct rnicsim_qp *qp = PICK(storm, side->qps);
    const struct rnicsim_cq *cq = PICK(storm, side->cqs);
    const uint32_t more = below(storm, 4);
    const struct {
        uint64_t offset, size, value;
    } doorbells[] = {
        {DOORBELL_PAGE + QED_DOORBELL_SQ, 4, (qp->sq.posted + more) << 16 | qp->sq.icid},
        {DOORBELL_PAGE + QED_DOORBELL_PUSH, 8, (qp->sq.posted + more) << 16 | qp->sq.icid},
        {DOORBELL_PAGE + QED_DOORBELL_RQ, 4, (qp->rq.posted + more) << 16 | qp->rq.icid},
        {DOORBELL_PAGE + QED_DOORBELL_CQ, 8, (uint64_t)(cq->consumed + more) << 32 | QED_DOORBELL_ARM_ANY | cq->icid},
        {QED_COMMAND_DOORBELL((uint64_t)COMMAND_RING_CID), 4, (commands_sent(side->end) + more / 3) << 16},
    };
    const uint32_t which = below(storm, ARRAY_SIZE(doorbells));
    uint64_t offset = doorbells[which].offset, value = doorbells[which].value;

    if (one_in(storm, 2))
        mutate(storm, side, (uint8_t *)&value, sizeof value);
    if (one_in(storm, 8))
        offset = telling_value(storm, side, offset);
    host_bar_write(side->end->host, QED_DOORBELL_BAR, offset,
                   one_in(storm, 8) ? below(storm, 10) : (unsigned)doorbells[which].size, value);
}

static void write_register(struct storm *storm, struct side *side)
{
    const uint32_t few = below(storm, 6);
    const uint32_t addresses[] = {QED_GRC_ILT(0) + 4 * few,
                                  QED_GRC_STATUS_ADDRESS(0) + 4 * few,
                                  QED_GRC_IGU_MAPPING(few),
                                  QED_GRC_IGU_ACK(16 * few),
                                  QED_GRC_IGU_CONFIG,
                                  QED_GRC_IGU_COMMAND,
                                  QED_GRC_EQ_CONSUMER,
                                  QED_GRC_CNQ_CONSUMER(few),
                                  QED_GRC_RT(few),
                                  QED_GRC_RT(QED_RT_REGION_PAGE_SIZE + few),
                                  QED_GRC_RT(QED_RT_CONNECTION_FIRST_LINE + few),
                                  QED_GRC_RT(QED_RT_CONNECTION_RECORDS + few),
                                  QED_GRC_DOORBELL_PAGES_START,
                                  QED_GRC_DOORBELL_CID_SHIFT,
                                  QED_GRC_DOORBELL_PAGE_SHIFT,
                                  QED_GRC_DMAE_COMMAND(0) + 4 * below(storm, 9),
                                  4 * below(storm, QED_GRC_BYTES / 4)};
    struct registers *registers = &side->end->device->registers;
    const uint32_t address = PICK(storm, addresses);

    register_write(registers, address, (uint32_t)telling_value(storm, side, register_read(side->end, address)));
    if (address - QED_GRC_DMAE_COMMAND(0) < QED_DMAE_BYTES)
        register_write(registers, QED_GRC_DMAE_GO(0), 1);
}

static void access_at_random(struct storm *storm, struct side *side)
{
    static const uint32_t ranges[] = {0x100, 0x280, 0x1000, 0x21000};
    static const uint32_t controls[] = {QED_PCI_COMMAND, QED_PCI_MSIX, QED_PCI_DEVICE_CONTROL};
    struct host *host = side->end->host;
    const unsigned bar = one_in(storm, 10) ? below(storm, 7) : 2 * below(storm, 3), size = 1U << below(storm, 4);
    const uint32_t range = PICK(storm, ranges), offset = below(storm, range) & (one_in(storm, 10) ? ~0U : ~(size - 1));

    if (one_in(storm, 4)) {
        const uint32_t word = one_in(storm, 2) ? PICK(storm, controls) : offset;

        nic_config_write(host->nic, word, size,
                         (uint32_t)telling_value(storm, side, nic_config_read(host->nic, word, size)));
    } else {
        host_bar_write(host, bar, offset, size, telling_value(storm, side, host_bar_read(host, bar, offset, size)));
    }
}

/* Contexts, page lists and rings are mostly used at their start. */
static void scribble(struct storm *storm, struct side *side)
{
    struct host *host = side->end->host;
    const uint64_t address = some_allocation(storm, side);
    const uint32_t reach = 64U << below(storm, 10);
    const uint32_t length =
        address ? (uint32_t)MIN(memory_allocation_at(&host->memory, address)->length, reach) & ~7U : 0;

    for (uint32_t count = length ? 1 + below(storm, 8) : 0; count; count--)
        mutate(storm, side, host_bytes(host, address, length), length);
}

static void free_live_memory(struct storm *storm, struct side *side)
{
    (void)host_free(side->end->host, some_allocation(storm, side));
}

static void add_fault(struct storm *storm, struct side *side)
{
    struct host_fault fault = {.point = one_in(storm, 2) ? POINT_DMA : below(storm, POINT_COUNT)};

    fault.action = HOST_FAULT_LOSE + below(storm, 4);
    fault.kind = one_in(storm, 4) ? HOST_FAULT_ANY_KIND : (int)below(storm, DMA_PURPOSE_COUNT);
    fault.nth = 1 + below(storm, 6);
    fault.times = 1 + below(storm, 3);
    fault.delay = below(storm, 5 * MAX_PAUSE);
    host_faults_add(&side->end->host->faults, &fault);
}

/* Traffic is always on. Each other kind is left out of most episodes, so that the rest find a device that still works.
 */
void storm_act(struct storm *storm, unsigned enabled)
{
    static void (*const traffic[])(struct storm *, struct side *) = {post_send, post_send, post_receive, post_receive,
                                                                     consume};
    static void (*const abuse[ABUSE_KINDS])(struct storm *, struct side *) = {
        repeat_commands,  repeat_commands, repeat_commands,  ring_doorbell, write_register,
        access_at_random, scribble,        free_live_memory, add_fault};
    struct side *side = &PICK(storm, storm->sides);
    const uint32_t kind = below(storm, 2 * ARRAY_SIZE(abuse));

    if (kind < ARRAY_SIZE(abuse) && enabled & 1U << kind)
        abuse[kind](storm, side);
    else
        PICK(storm, traffic)(storm, side);
}
