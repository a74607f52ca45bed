/* Each rule of the driver checker, broken by a small driver and then kept by the same driver. */
#include <errno.h>
#include <inttypes.h>

#include "api_fixture.h"
#include "support/environment.h"

/* Returns the words that the finding must have. */
typedef const char *driver_script(struct bare *bare, bool wrong);

static void expect_only(struct rnicsim *sim, const char *rule, const char *text)
{
    CHECK_EQ(rnicsim_advance(sim, RNICSIM_MS), 0);

    const struct rnicsim_finding *finding = rnicsim_finding_at(sim, 0);

    if (!rule) {
        CHECK_MSG(!finding, "the control tripped %s: %s", finding->rule, finding->text);
    } else if (CHECK_MSG(finding, "nothing tripped %s", rule)) {
        CHECK_STR(finding->rule, rule);
        CHECK_CONTAINS(finding->text, text);
        CHECK_EQ(finding->host, 0);
        CHECK(finding->time_ps > 0 && finding->time_ps <= rnicsim_now(sim));
    }
    CHECK_EQ(rnicsim_destroy(sim), 0);
}

static void check_rule(const char *rule, driver_script *script)
{
    for (int wrong = 0; wrong < 2; wrong++) {
        struct bare bare;

        bare_open(&bare, "nic.cache.contexts=16");

        const char *text = script(&bare, wrong);

        expect_only(bare.sim, wrong ? rule : NULL, text);
    }
}

#define RULE_TEST(name, rule)                                                                                          \
    static driver_script name;                                                                                         \
    TEST(rules, name)                                                                                                  \
    {                                                                                                                  \
        check_rule(rule, name);                                                                                        \
    }                                                                                                                  \
    static const char *name(struct bare *bare, bool wrong)

static int create_cq(struct bare *bare, uint32_t icid, bool toggle)
{
    const struct bare_ring ring = bare_ring(bare);

    return bare_create_cq(bare, icid, toggle, &ring);
}

/* CQ 0, and the first `halves` of QP 0xff0002. Returns the last one's ring. */
static struct bare_ring create_qp(struct bare *bare, uint32_t halves)
{
    struct bare_ring ring = {0};

    CHECK_EQ(create_cq(bare, 0, true), 0);
    for (uint32_t icid = 2; icid < 2 + halves; icid++) {
        ring = bare_ring(bare);
        CHECK_EQ(bare_create_half(bare, icid, &ring), 0);
    }
    return ring;
}

/* A SEND of no bytes. */
static uint8_t *write_send(const struct bare_ring *ring)
{
    uint8_t *wqe = ring->page.bytes;

    if (wqe)
        wqe[QED_WQE_ELEMENTS] = QED_WQE_HEADER_ELEMENTS;
    return wqe;
}

RULE_TEST(repeated_toggle, "repeated_toggle")
{
    CHECK_EQ(create_cq(bare, 5, true), 0);
    CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_CQ, 5), 0);
    CHECK_EQ(create_cq(bare, 5, wrong), 0);
    return "CREATE_CQ of CQ 0x5 repeats toggle 1";
}

RULE_TEST(doorbell_for_a_dead_qp, "doorbell_dead_queue")
{
    const struct bare_ring ring = create_qp(bare, 2);

    for (uint32_t icid = 2; wrong && icid < 4; icid++)
        CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_QP, icid), 0);
    write_send(&ring);
    bare_doorbell(bare, QED_DOORBELL_SQ, 3, 1);
    return "send doorbell for QP 0xff0002";
}

RULE_TEST(doorbell_for_a_dead_cq, "doorbell_dead_queue")
{
    CHECK_EQ(create_cq(bare, 7, true), 0);
    if (wrong)
        CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_CQ, 7), 0);
    bare_doorbell(bare, QED_DOORBELL_CQ, 7, 0);
    return "doorbell for CQ 0x7";
}

RULE_TEST(doorbell_before_rts, "doorbell_unready_queue")
{
    const struct bare_ring ring = create_qp(bare, wrong ? 1 : 2);

    write_send(&ring);
    bare_doorbell(bare, QED_DOORBELL_SQ, 3, 1);
    return "send doorbell for QP 0xff0002, which has not reached RTS";
}

RULE_TEST(doorbell_past_the_end_of_a_ring, "doorbell_past_end")
{
    const struct bare_ring ring = create_qp(bare, 1);

    /* One page holds 256 receives of one segment. */
    for (size_t i = 0; ring.page.bytes && i < 256; i++)
        store_le32((uint8_t *)ring.page.bytes + i * QED_ELEMENT_BYTES + QED_RECEIVE_KEY,
                   field_put(1, QED_RECEIVE_SEGMENTS));
    bare_doorbell(bare, QED_DOORBELL_RQ, 2, wrong ? 257 : 256);
    return "receive doorbell for QP 0xff0002";
}

RULE_TEST(consuming_completions_never_written, "doorbell_past_end")
{
    CHECK_EQ(create_cq(bare, 1, true), 0);
    bare_doorbell(bare, QED_DOORBELL_CQ, 1, wrong);
    return "doorbell for CQ 0x1 consumes 1 CQEs of 0 written";
}

RULE_TEST(wqe_changed_after_its_doorbell, "wqe_changed")
{
    const struct bare_ring ring = create_qp(bare, 2);
    uint8_t *wqe = write_send(&ring);

    if (wrong)
        bare_doorbell(bare, QED_DOORBELL_SQ, 3, 1);
    if (wqe)
        wqe[QED_WQE_FLAGS] = QED_WQE_SIGNALLED;
    if (!wrong)
        bare_doorbell(bare, QED_DOORBELL_SQ, 3, 1);
    return "of QP 0xff0002, at byte 0 of its ring, was written between its doorbell and its fetch";
}

RULE_TEST(dma_to_freed_memory, "dma_failed")
{
    struct rnicsim_buffer result;

    CHECK_EQ(create_cq(bare, 0, true), 0);
    CHECK_EQ(rnicsim_dma_alloc(bare->raw, QED_RESULT_BYTES, "result", &result), 0);
    store_le64(bare->data.bytes, result.addr);
    bare_post(bare, QED_PROTOCOL_ROCE, QED_RDMA_DESTROY_CQ, 0, bare->data.addr);
    if (!wrong)
        CHECK_EQ(bare_answer(bare), 0);
    CHECK_EQ(rnicsim_dma_free(bare->raw, result.addr), 0);
    return test_format("DMA write of 8 bytes at 0x%" PRIx64 " (command): the result at 0x%" PRIx64 " has been freed",
                       result.addr, result.addr);
}

RULE_TEST(dma_from_unmapped_memory, "dma_failed")
{
    CHECK_EQ(create_cq(bare, 0, true), 0);
    store_le64(bare->data.bytes, bare->data.addr + 8);
    bare_post(bare, QED_PROTOCOL_ROCE, QED_RDMA_DESTROY_CQ, 0, wrong ? 0x1000 : bare->data.addr);
    return "DMA read of 8 bytes at 0x1000 (command): that memory was never mapped";
}

RULE_TEST(memory_freed_twice, "bad_free")
{
    const struct bare_ring ring = bare_ring(bare);

    CHECK_EQ(rnicsim_dma_free(bare->raw, ring.page.addr), 0);
    CHECK_EQ(rnicsim_dma_free(bare->raw, wrong ? ring.page.addr : ring.list.addr), wrong ? -EINVAL : 0);
    return test_format("the ring at 0x%" PRIx64 " has been freed", ring.page.addr);
}

RULE_TEST(icid_reused_before_its_destroy_event, "icid_reused_early")
{
    const struct bare_ring ring = create_qp(bare, 1);
    const struct rnicsim_host_fault late = {
        .point = RNICSIM_AT_EVENT, .action = RNICSIM_DELAY, .kind = "DESTROY_QP_DONE", .delay_ps = RNICSIM_MS};

    CHECK_EQ(rnicsim_add_host_fault(bare->sim, &late), 0);
    CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_QP, 2), 0);
    CHECK_EQ(rnicsim_delay(bare->raw, wrong ? 0 : 2 * RNICSIM_MS), 0);
    CHECK_EQ(bare_create_half(bare, 2, &ring), 0);
    return "CREATE_QP of QP 0xff0002, before DESTROY_QP_DONE";
}

RULE_TEST(illegal_transition, "illegal_transition")
{
    const struct bare_ring sends = bare_ring(bare), receives = bare_ring(bare);
    uint8_t *data = bare->data.bytes;

    CHECK_EQ(create_cq(bare, 0, true), 0);
    store_le64(data + QEDX_ALLOCATE_SQ_PAGE_LIST, sends.list.addr);
    store_le64(data + QEDX_ALLOCATE_RQ_PAGE_LIST, receives.list.addr);
    data[QEDX_ALLOCATE_SQ_PAGES] = data[QEDX_ALLOCATE_RQ_PAGES] = 1;
    CHECK_EQ(bare_command(bare, QEDX_PROTOCOL, QEDX_ALLOCATE_QP, 4), 0);
    store_le64(data + QEDX_QP_MASK, EHCA_MASK(EHCA_BIT_STATE));
    store_be32(data + QEDX_QP_BLOCK + EHCA_OFFSET(EHCA_WORD_STATE), wrong ? EHCA_RTS : EHCA_INIT);
    CHECK_EQ(bare_command(bare, QEDX_PROTOCOL, QEDX_MODIFY_QP, 4), wrong ? QEDX_RETURN_BAD_STATE : 0);
    return "MODIFY_QP takes QP 0xff0004 from RESET to RTS";
}

RULE_TEST(objects_left_at_exit, "objects_left")
{
    create_qp(bare, 2);
    for (uint32_t icid = 2; icid < (wrong ? 3 : 4); icid++)
        CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_QP, icid), 0);
    CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_CQ, 0), 0);
    CHECK_EQ(rnicsim_tear_down(bare->raw), 0);
    return "the requester half of QP 0xff0002, created at ";
}

RULE_TEST(creating_over_a_live_object, "object_exists")
{
    CHECK_EQ(create_cq(bare, 3, true), 0);
    CHECK_EQ(create_cq(bare, wrong ? 3 : 4, false), 0);
    return "CREATE_CQ replaces the live CQ 0x3";
}

RULE_TEST(destroying_what_is_not_there, "object_missing")
{
    CHECK_EQ(create_cq(bare, wrong ? 8 : 9, true), 0);
    CHECK_EQ(bare_destroy(bare, QED_RDMA_DESTROY_CQ, 9) != 0, wrong);
    return "DESTROY_CQ with id 0x9";
}

RULE_TEST(a_qp_on_a_missing_cq, "cq_gone")
{
    const struct bare_ring ring = bare_ring(bare);

    CHECK_EQ(create_cq(bare, wrong, true), 0);
    CHECK_EQ(bare_create_half(bare, 6, &ring) != 0, wrong);
    return "CREATE_QP with id 0x6";
}

RULE_TEST(an_unmapped_ilt_line, "context_unmapped")
{
    if (!wrong)
        CHECK_EQ(rnicsim_map_context(bare->raw, RNICSIM_CONTEXT_ICID, 0x100), 0);
    CHECK_EQ(create_cq(bare, 0x100, true) != 0, wrong);
    return "the context of CQ 0x100";
}

static uint8_t *first_context(struct bare *bare)
{
    uint64_t low, high;

    CHECK_EQ(rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_PTT_BASE(1), 4, QED_GRC_ILT(0) / 4), 0);
    CHECK_EQ(rnicsim_bar_read(bare->raw, QED_REGISTER_BAR, QED_BAR0_PTT(1), 4, &low), 0);
    CHECK_EQ(rnicsim_bar_read(bare->raw, QED_REGISTER_BAR, QED_BAR0_PTT(1) + 4, 4, &high), 0);
    return rnicsim_dma_bytes(bare->raw, ((high << 32 | low) & QED_ILT_PAGE) << 12, QED_LINUX_CONNECTION_BYTES);
}

RULE_TEST(a_damaged_context, "context_damaged")
{
    /* The 17th pushes the first out of the cache. */
    for (uint32_t icid = 0; icid < 17; icid++)
        CHECK_EQ(create_cq(bare, icid, true), 0);

    uint8_t *context = first_context(bare);

    if (CHECK(context) && wrong)
        context[0] ^= 1;
    bare_doorbell(bare, QED_DOORBELL_CQ, 0, 0);
    return "the context of CQ 0x0, read from 0x";
}

RULE_TEST(a_misaligned_access, "bad_access")
{
    uint64_t value;

    CHECK_EQ(rnicsim_bar_read(bare->raw, QED_REGISTER_BAR, QED_BAR0_OPAQUE_ID + wrong, 4, &value), 0);
    CHECK_EQ((uint32_t)value == UINT32_MAX, wrong);
    return "read of 4 bytes at 0x1f9 in BAR 0";
}

RULE_TEST(a_write_beside_the_doorbells, "bad_doorbell")
{
    create_qp(bare, 1);
    bare_doorbell(bare, wrong ? 0x3f0 : QED_DOORBELL_RQ, 2, 0);
    return "write of 0x2 (4 bytes)";
}

RULE_TEST(an_unknown_command, "bad_command")
{
    CHECK_EQ(bare_command(bare, QED_PROTOCOL_ROCE, wrong ? 99 : QED_RDMA_FUNC_UPDATE, 0) != 0, wrong);
    return "command 99, protocol 2";
}

RULE_TEST(a_malformed_request, "bad_wqe")
{
    const struct bare_ring ring = create_qp(bare, 2);
    uint8_t *wqe = write_send(&ring);

    if (wqe && wrong)
        wqe[QED_WQE_TYPE] = 0x7f;
    bare_doorbell(bare, QED_DOORBELL_SQ, 3, 1);
    return "of QP 0xff0002, at byte 0 of its send queue";
}

RULE_TEST(a_command_without_bus_mastering, "not_set_up")
{
    CHECK_EQ(rnicsim_config_write(bare->raw, QED_PCI_COMMAND, 2, QED_PCI_MEMORY | (wrong ? 0 : QED_PCI_BUS_MASTER)), 0);
    CHECK_EQ(bare_command(bare, QED_PROTOCOL_ROCE, QED_RDMA_FUNC_UPDATE, 0), wrong ? -ETIMEDOUT : 0);
    return "bus mastering is off";
}

RULE_TEST(a_malformed_dmae_command, "bad_dmae")
{
    const uint32_t words[][2] = {
        {QED_GRC_DMAE_COMMAND(1) + QED_DMAE_OPCODE, QED_DMAE_FROM_GRC | QED_DMAE_TO_GRC},
        {QED_GRC_DMAE_COMMAND(1) + QED_DMAE_SOURCE, wrong ? QED_GRC_BYTES / 4 : 0x100},
        {QED_GRC_DMAE_COMMAND(1) + QED_DMAE_DESTINATION, 0x200},
        {QED_GRC_DMAE_COMMAND(1) + QED_DMAE_DWORDS, 1},
        {QED_GRC_DMAE_GO(1), 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        CHECK_EQ(rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_PTT_BASE(1), 4, words[i][0] / 4), 0);
        CHECK_EQ(rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_PTT(1), 4, words[i][1]), 0);
    }
    return "DMAE command on channel 1";
}

RULE_TEST(notifications_never_consumed, "event_overrun")
{
    const struct bare_ring receives = create_qp(bare, 1);
    const struct rnicsim_ring *cnq = &bare->function.notifications;
    const uint32_t backlog = 1 << 17;

    /* A flushed receive leaves a completion unread, so every arming notifies at once. */
    if (receives.page.bytes)
        store_le32((uint8_t *)receives.page.bytes + QED_RECEIVE_KEY, field_put(1, QED_RECEIVE_SEGMENTS));
    bare_doorbell(bare, QED_DOORBELL_RQ, 2, 1);
    store_le16(bare->data.bytes, QED_MODIFY_TO_ERROR);
    CHECK_EQ(bare_command(bare, QED_PROTOCOL_ROCE, QED_RDMA_MODIFY_QP, 2), 0);
    for (uint32_t i = 0; i < backlog + 2 * cnq->entry_count; i++) {
        bare_doorbell(bare, QED_DOORBELL_CQ, QED_DOORBELL_ARM_ANY, 0);
        if (i % 1024 == 0 && !wrong && CHECK_EQ(rnicsim_delay(bare->raw, RNICSIM_MS), 0))
            CHECK_EQ(rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_CNQ_CONSUMER(0), 2, *cnq->produced), 0);
    }
    CHECK_EQ(rnicsim_delay(bare->raw, RNICSIM_S), 0);
    return "entries wait for the ring of status block 1";
}

TEST(rules, cq_overrun)
{
    for (int wrong = 0; wrong < 2; wrong++) {
        struct pair pair;

        pair_open(&pair, NULL);
        for (uint32_t i = 0; i < rnicsim_cq_capacity(pair.ends[0].cq) + (uint32_t)wrong; i++)
            pair_write(&pair, 8);
        expect_only(pair.sim, wrong ? "cq_overrun" : NULL, "a completion of QP 0xff0000");
    }
}

static void count_finding(void *context, const struct rnicsim_finding *finding)
{
    *(unsigned *)context += strcmp(finding->rule, "bad_access") == 0;
}

TEST(findings, are_all_counted_and_handed_over_but_not_all_kept)
{
    for (uint32_t off = 0; off < 2; off++) {
        struct rnicsim *sim;
        struct rnicsim_raw *raw;
        unsigned seen = 0;

        REQUIRE_EQ(rnicsim_create(&(struct rnicsim_config){.no_checker = off}, &sim, NULL), 0);
        CHECK_EQ(rnicsim_open_raw(sim, 1, &raw), 0);
        CHECK_EQ(rnicsim_on_finding(sim, count_finding, &seen), 0);
        for (int i = 0; i < 3000; i++)
            CHECK_EQ(rnicsim_bar_write(raw, 3, 0, 4, 0), 0);
        CHECK_EQ(seen, off ? 0 : 3000);
        CHECK_EQ(rnicsim_finding_count(sim), seen);
        CHECK_EQ(rnicsim_finding_at(sim, RNICSIM_FINDINGS_KEPT - 1) == NULL, off);
        CHECK(!rnicsim_finding_at(sim, RNICSIM_FINDINGS_KEPT));
        CHECK_EQ(rnicsim_destroy(sim), 0);
    }
}

static void append_leak(void *context, const struct rnicsim_finding *leak)
{
    const char **all = context;

    *all = test_format("%s%s: %s\n", *all, leak->rule, leak->text);
}

TEST(leaks, name_each_object_and_allocation_of_their_host)
{
    struct pair pair;
    const char *all = "";

    pair_open(&pair, NULL);

    const struct pair_end *end = &pair.ends[0];

    CHECK(rnicsim_leaks(pair.sim, 0, append_leak, &all) > 4);
    CHECK_CONTAINS(all, "objects_left: the responder half of QP 0xff0000, created at ");
    CHECK_CONTAINS(all, "objects_left: the requester half of QP 0xff0000, created at ");
    CHECK_CONTAINS(all, "objects_left: CQ 0x0, created at ");
    CHECK_CONTAINS(all, "objects_left: region 0x1, created at ");
    CHECK_EQ(rnicsim_destroy_qp(end->qp), 0);
    CHECK_EQ(rnicsim_destroy_cq(end->cq), 0);
    CHECK_EQ(rnicsim_dereg_mr(end->mr), 0);
    CHECK_EQ(rnicsim_dealloc_pd(end->pd), 0);
    CHECK_EQ(rnicsim_close(pair.sim, 0), 0);
    all = "";
    CHECK_EQ(rnicsim_leaks(pair.sim, 0, append_leak, &all), 1);
    CHECK_STR(all, test_format("memory_left: the buffer at 0x%" PRIx64 ", of 65536 bytes\n", end->buffer.addr));
    CHECK(rnicsim_leaks(pair.sim, 1, NULL, NULL) > 4);
    CHECK_EQ(rnicsim_finding_count(pair.sim), 0);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}
