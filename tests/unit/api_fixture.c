#include "api_fixture.h"

#include <errno.h>

#define DATA_BYTES    2048
#define RESULT_OFFSET 1024
#define ACCESS        (RNICSIM_ACCESS_LOCAL_WRITE | RNICSIM_ACCESS_REMOTE_WRITE)

void bare_attach(struct bare *bare, struct rnicsim *sim)
{
    *bare = (struct bare){.sim = sim};
    REQUIRE_EQ(rnicsim_open_raw(sim, 0, &bare->raw), 0);
    REQUIRE_EQ(rnicsim_bring_up(bare->raw, &bare->function), 0);
    CHECK_EQ(rnicsim_map_context(bare->raw, RNICSIM_CONTEXT_ICID, 0), 0);
    CHECK_EQ(rnicsim_dma_alloc(bare->raw, DATA_BYTES, "command data", &bare->data), 0);
}

void bare_detach(struct bare *bare)
{
    (void)rnicsim_tear_down(bare->raw);
    (void)rnicsim_dma_free(bare->raw, bare->data.addr);
}

void bare_open(struct bare *bare, const char *override)
{
    struct rnicsim *sim;

    CHECK_EQ(rnicsim_create(&(struct rnicsim_config){.overrides = (const char *[]){override, NULL}}, &sim, NULL), 0);
    bare_attach(bare, sim);
}

static uint8_t *take_entry(struct rnicsim_ring *ring, size_t size)
{
    uint8_t *entry = (uint8_t *)ring->entries + ring->next * size;

    ring->next = (ring->next + 1) % ring->entry_count;
    ring->count++;
    return entry;
}

void bare_post(struct bare *bare, uint8_t protocol, uint8_t opcode, uint32_t icid, uint64_t data_address)
{
    struct rnicsim_ring *ring = &bare->function.commands;
    uint8_t *element = take_entry(ring, QED_SPQE_BYTES);

    store_le32(element + QED_SPQE_CID, icid);
    element[QED_SPQE_OPCODE] = opcode;
    element[QED_SPQE_PROTOCOL] = protocol;
    store_le16(element + QED_SPQE_ECHO, (uint16_t)(ring->count - 1));
    store_le64(element + QED_SPQE_DATA, data_address);
    (void)rnicsim_bar_write(bare->raw, QED_DOORBELL_BAR, bare->function.command_doorbell, 4,
                            field_put(ring->count, QED_DOORBELL_PRODUCER));
}

int bare_answer(struct bare *bare)
{
    struct rnicsim_ring *ring = &bare->function.events;

    for (int microseconds = 0; microseconds < 1000; microseconds++) {
        while (ring->count != *ring->produced) {
            const uint8_t *event = take_entry(ring, QED_EQE_BYTES);

            (void)rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_EQ_CONSUMER, 2, ring->count);
            if (!(event[QED_EQE_FLAGS] & QED_EQE_ASYNC))
                return event[QED_EQE_RETURN_CODE];
        }
        (void)rnicsim_delay(bare->raw, RNICSIM_US);
    }
    return -ETIMEDOUT;
}

int bare_command(struct bare *bare, uint8_t protocol, uint8_t opcode, uint32_t icid)
{
    bare_post(bare, protocol, opcode, icid, bare->data.addr);

    const int code = bare_answer(bare);

    memset(bare->data.bytes, 0, DATA_BYTES);
    return code;
}

int bare_create_cq(struct bare *bare, uint32_t icid, bool toggle, const struct bare_ring *ring)
{
    uint8_t *data = bare->data.bytes;

    store_le64(data + QED_CQ_PAGE_LIST, ring->list.addr);
    store_le16(data + QED_CQ_PAGES, 1);
    store_le32(data + QED_CQ_MAX_ENTRIES, 127);
    data[QED_CQ_TOGGLE] = toggle;
    return bare_command(bare, QED_PROTOCOL_ROCE, QED_RDMA_CREATE_CQ, icid);
}

int bare_create_half(struct bare *bare, uint32_t icid, const struct bare_ring *ring)
{
    uint8_t *data = bare->data.bytes;
    const bool requests = icid & 1;

    data[QED_REQUESTER_FLAGS] = QED_FLAVOR_IPV4;
    store_le16(data + (requests ? QED_REQUESTER_MTU : QED_RESPONDER_MTU), 1024);
    store_le16(data + (requests ? QED_REQUESTER_PAGES : QED_RESPONDER_PAGES), 1);
    store_le64(data + (requests ? QED_REQUESTER_PAGE_LIST : QED_RESPONDER_PAGE_LIST), ring->list.addr);
    return bare_command(bare, QED_PROTOCOL_ROCE, QED_RDMA_CREATE_QP, icid);
}

int bare_destroy(struct bare *bare, uint8_t opcode, uint32_t icid)
{
    store_le64(bare->data.bytes, bare->data.addr + RESULT_OFFSET);
    return bare_command(bare, QED_PROTOCOL_ROCE, opcode, icid);
}

struct bare_ring bare_ring(struct bare *bare)
{
    struct bare_ring ring = {0};

    if (CHECK_EQ(rnicsim_dma_alloc(bare->raw, QED_RING_PAGE_BYTES, "ring", &ring.page), 0) &&
        CHECK_EQ(rnicsim_dma_alloc(bare->raw, QED_RING_PAGE_BYTES, "page list", &ring.list), 0))
        store_le64(ring.list.bytes, ring.page.addr);
    return ring;
}

void bare_doorbell(struct bare *bare, uint32_t doorbell, uint32_t icid, uint32_t count)
{
    const bool wide = doorbell == QED_DOORBELL_CQ;

    CHECK_EQ(rnicsim_bar_write(bare->raw, QED_DOORBELL_BAR, bare->function.doorbell_page + doorbell, wide ? 8 : 4,
                               (uint64_t)count << (wide ? 32 : 16) | icid),
             0);
}

static void open_end(struct rnicsim *sim, uint32_t host, struct pair_end *end)
{
    REQUIRE_EQ(rnicsim_open(sim, host, &end->device), 0);
    REQUIRE_EQ(rnicsim_alloc_pd(end->device, &end->pd), 0);
    REQUIRE_EQ(rnicsim_alloc_buffer(end->device, PAIR_BUFFER_BYTES, &end->buffer), 0);
    REQUIRE_EQ(rnicsim_reg_mr(end->pd, end->buffer.addr, PAIR_BUFFER_BYTES, ACCESS, &end->mr), 0);
    REQUIRE_EQ(rnicsim_create_cq(end->device, &(struct rnicsim_cq_init_attr){.cqe = 127}, &end->cq), 0);

    const struct rnicsim_qp_init_attr attr = {
        .send_cq = end->cq, .recv_cq = end->cq, .cap = {256, 1, 1, 1, 0}, .qp_type = RNICSIM_QPT_RC};

    CHECK_EQ(rnicsim_create_qp(end->pd, &attr, &end->qp), 0);
}

void pair_open(struct pair *pair, const struct rnicsim_config *config)
{
    *pair = (struct pair){0};
    REQUIRE_EQ(rnicsim_create(config, &pair->sim, NULL), 0);
    for (uint32_t host = 0; host < 2; host++)
        open_end(pair->sim, host, &pair->ends[host]);
    for (uint32_t host = 0; host < 2; host++) {
        const struct pair_end *peer = &pair->ends[1 - host];
        struct rnicsim_qp_attr attr = {.path_mtu = RNICSIM_MTU_1024,
                                       .dest_qp_num = rnicsim_qp_num(peer->qp),
                                       .qp_access_flags = ACCESS,
                                       .ah_attr = {.is_global = 1, .port_num = 1},
                                       .port_num = 1,
                                       .timeout = 14,
                                       .retry_cnt = 7};

        CHECK_EQ(rnicsim_query_gid(peer->device, 1, 0, &attr.ah_attr.grh.dgid), 0);
        CHECK_EQ(rnicsim_connect_qp(pair->ends[host].qp, &attr), 0);
    }
}

void pair_write(struct pair *pair, uint32_t length)
{
    const struct pair_end *from = &pair->ends[0], *to = &pair->ends[1];
    const struct rnicsim_send_wr wr = {
        .sg_list = &(struct rnicsim_sge){from->buffer.addr, length, rnicsim_mr_lkey(from->mr)},
        .num_sge = 1,
        .opcode = RNICSIM_WR_RDMA_WRITE,
        .send_flags = RNICSIM_SEND_SIGNALED,
        .wr.rdma = {to->buffer.addr, rnicsim_mr_rkey(to->mr)},
    };

    CHECK_EQ(rnicsim_post_send(from->qp, &wr, NULL), 0);
}

unsigned pair_spin(struct pair *pair, enum rnicsim_wc_status expected)
{
    struct rnicsim_wc wc;
    unsigned polls = 0;
    int found = 0;

    for (; !found && polls < 1000000; polls++)
        found = rnicsim_poll_cq(pair->ends[0].cq, 1, &wc);
    if (CHECK_EQ(found, 1))
        CHECK_EQ(wc.status, expected);
    return polls;
}

uint64_t counter_of(const struct rnicsim *sim, uint32_t host, const char *name)
{
    uint64_t value = UINT64_MAX;

    CHECK_EQ(rnicsim_counter(sim, host, name, &value), 0);
    return value;
}
