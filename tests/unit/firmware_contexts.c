/* Contexts in host pages behind the ILT, and the cache in front of them. */
#include <errno.h>

#include "driver/objects.h"
#include "driver_log.h"

enum {
    RECORD_BYTES = 1280,
    PER_PAGE = 65536 / RECORD_BYTES,
    QP_IN_RECORD = 256,
    QPS = 24
};

static uint64_t ilt_entry(const struct rig_end *end, uint32_t line)
{
    return (uint64_t)register_read(end, QED_GRC_ILT(line) + 4) << 32 | register_read(end, QED_GRC_ILT(line));
}

static int create_cq(struct rig_end *end)
{
    return rnicsim_create_cq(end->device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &end->cq);
}

TEST(firmware_contexts, qed_case_6_a_page_is_mapped_for_its_first_icid_and_kept)
{
    struct rig rig;

    rig_open(&rig, NULL);
    /* A fault that never fires counts the transfers: two for each entry, its bytes and the completion word. */
    host_faults_add(&rig.a.host->faults, &(struct host_fault){POINT_DMA, HOST_FAULT_FAIL, DMA_DMAE, .nth = UINT64_MAX});
    CHECK_EQ(ilt_entry(&rig.a, 0) >> 52, 1); /* the rig's own CQ has icid 0 */
    for (uint32_t icid = 1; icid < 2 * PER_PAGE; icid++) {
        if (icid == PER_PAGE) {
            host_faults_add(&rig.a.host->faults, &(struct host_fault){POINT_ALLOCATION, HOST_FAULT_FAIL,
                                                                      HOST_FAULT_ANY_KIND, .nth = 1, .times = 1});
            CHECK_EQ(create_cq(&rig.a), -ENOMEM);
            CHECK_EQ(ilt_entry(&rig.a, 1), 0);
        }
        REQUIRE_EQ(create_cq(&rig.a), 0);
        CHECK(command_was(&rig.a, 1, QED_RDMA_CREATE_CQ, icid) && command_before(&rig.a, 1).data[27] == 1);
        CHECK_EQ(rig.a.host->faults.faults[0].matched, icid < PER_PAGE ? 0 : 2);
    }
    CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    CHECK_EQ(ilt_entry(&rig.a, 1) >> 52, 1);
    CHECK_STR(memory_allocation_at(&rig.a.host->memory, ilt_entry(&rig.a, 1) << 12)->what, "context page");
    CHECK_EQ(ilt_entry(&rig.a, 2), 0);
    rig_close(&rig);
}

TEST(firmware_contexts, qed_case_6_an_entry_is_the_page_number_and_bit_52)
{
    struct rig rig;

    rig_open(&rig, NULL);
    rig.expects_mistakes = true;
    CHECK_EQ(register_write_wide(&rig.a.device->registers, QED_GRC_ILT(0), 0x0010000000012340), 0);
    CHECK_EQ(create_cq(&rig.a), -EINVAL);
    CHECK_CONTAINS(rig.mistake, "at 0x12340500 (context)"); /* icid 1 */
    rig_close(&rig);
}

static void open_many(struct rig *rig, uint32_t cached, struct rnicsim_qp **qps)
{
    struct rig_options options = rig_defaults();

    options.node.nic.cache.contexts = cached;
    rig_open(rig, &options);
    for (size_t i = 0; i < QPS; i++) {
        qps[i] = rig_create_qp(&rig->a);
        rig_connect(rig, qps[i], rig_create_qp(&rig->b));
    }
}

/* One WRITE on each QP in turn; returns how long that took. */
static picos_t go_round(struct rig *rig, struct rnicsim_qp **qps)
{
    const picos_t start = rig->world->sched.now;

    for (size_t i = 0; i < QPS; i++) {
        rig->a.qp = qps[i];
        rig_post(&rig->a, RNICSIM_WR_RDMA_WRITE, i, 0, 8);
        CHECK_EQ(rig_next(&rig->a).status, RNICSIM_WC_SUCCESS);
    }
    return rig->world->sched.now - start;
}

TEST(firmware_contexts, an_evicted_context_is_fetched_back_at_the_cost_of_a_dma_read)
{
    const struct pcie_config pcie = rig_defaults().node.nic.pcie;
    const picos_t read = 2 * pcie.latency + pcie.memory_latency;
    struct rnicsim_qp *qps[QPS];
    struct rnicsim_qp_attr found;
    struct rig rig;

    open_many(&rig, 2048, qps);
    go_round(&rig, qps);

    const picos_t all_cached = go_round(&rig, qps);

    CHECK_EQ(rig.events[EVENT_CONTEXT_MISS], 0);
    rig_close(&rig);
    open_many(&rig, 16, qps);
    go_round(&rig, qps);
    rig.events[EVENT_CONTEXT_MISS] = 0;

    /* Each WRITE waits for its requester at one end and its responder at the other. */
    const picos_t extra = go_round(&rig, qps) - all_cached;

    CHECK(rig.events[EVENT_CONTEXT_MISS] >= 2 * QPS);
    CHECK_RANGE(extra, 2 * QPS * read, 1.2 * rig.events[EVENT_CONTEXT_MISS] * (double)read);
    CHECK(rnicsim_query_qp(qps[0], &found) == 0 && found.sq_psn == 2);
    rig_close(&rig);
}

TEST(firmware_contexts, the_host_page_is_the_only_copy_of_an_evicted_context)
{
    struct rnicsim_qp *qps[QPS];
    struct rnicsim_async_event event;
    struct rig rig;

    open_many(&rig, 16, qps);

    const uint64_t record = (ilt_entry(&rig.a, 0) << 12) + (uint64_t)qps[0]->sq.icid * RECORD_BYTES;
    uint8_t *context = host_bytes(rig.a.host, record + QP_IN_RECORD, 512), created[512];

    memcpy(created, context, sizeof created);
    go_round(&rig, qps);
    CHECK(memcmp(created, context, sizeof created) != 0);
    context[0] ^= 1;
    rig.expects_mistakes = true;
    rig.a.qp = qps[0];
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    REQUIRE_EQ(rnicsim_get_async_event(rig.a.device, PICOS_PER_MS, &event), 0);
    CHECK(event.event_type == RNICSIM_EVENT_QP_FATAL && event.element.qp == qps[0]);
    CHECK_CONTAINS(rig.mistake, "the context of QP half 0x3");
    CHECK_EQ(rnicsim_destroy_qp(qps[0]), 0);
    rig_close(&rig);
}
