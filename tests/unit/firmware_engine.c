/* The queue engine: service times, the rings that it fills, interrupts and its turns among QPs. */
#include <errno.h>

#include "driver/objects.h"
#include "driver_log.h"
#include "peer.h"

static void mask_vector(struct rig_end *end, uint32_t vector, bool masked)
{
    host_bar_write(end->host, QED_MSIX_BAR, QED_MSIX_ENTRY(vector) + QED_MSIX_ENTRY_VECTOR, 4, masked);
}

/* Sends each ramrod once, or twice where a QP has two halves, and returns how long that took. */
static picos_t send_every_ramrod(const struct firmware_config *firmware)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_srq *srq;
    struct rig rig;

    options.node.nic.firmware = *firmware;
    rig_open(&rig, &options);

    struct rig_end *a = &rig.a;

    CHECK(!rnicsim_resize_cq(a->cq, 1) && rig_state(a->qp) == RNICSIM_QPS_RTS);
    CHECK_EQ(rnicsim_create_srq(a->pd, &(struct rnicsim_srq_init_attr){.attr = {1, 1}}, &srq), 0);
    CHECK(!rnicsim_modify_srq(srq, &(struct rnicsim_srq_attr){0}, RNICSIM_SRQ_LIMIT) && !rnicsim_destroy_srq(srq));
    CHECK(!rnicsim_destroy_qp(a->qp) && !rnicsim_dereg_mr(a->mr) && !rnicsim_destroy_cq(a->cq));
    CHECK(!rnicsim_dealloc_pd(a->pd) && !world_close(rig.world, 0));

    const picos_t time = rig.world->sched.now;

    rig_close(&rig);
    return time;
}

TEST(firmware_engine, each_ramrod_takes_the_service_time_of_its_kind)
{
    const struct nic_config nic = rig_defaults().node.nic;
    struct firmware_config firmware = nic.firmware;
    /* Both hosts bring up, and host a alone tears down. */
    const struct {
        uint32_t *cycles;
        picos_t commands;
    } kinds[] = {
        {&firmware.function_cycles, 2 * 2 + 2}, /* PF_START and FUNC_INIT; FUNC_CLOSE and PF_STOP */
        {&firmware.region_cycles, 2 + 1},
        {&firmware.cq_cycles, 2 + 2},
        {&firmware.srq_cycles, 3},
        {&firmware.qp_cycles, 2 * 4 + 4}, /* two creates and two modifies; two modifies and two destroys */
        {&firmware.query_cycles, 2},
    };

    firmware.release_cycles = 1;

    const picos_t base = send_every_ramrod(&firmware);

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        *kinds[i].cycles += 1000;
        CHECK_EQ(send_every_ramrod(&firmware) - base, kinds[i].commands * 1000 * nic.clock_period);
        *kinds[i].cycles -= 1000;
    }
}

static struct ramrod empty_command(uint32_t cid)
{
    return (struct ramrod){.protocol = QED_PROTOCOL_ROCE, .opcode = QED_RDMA_FUNC_UPDATE, .cid = cid};
}

static void post_three_slowest_first(struct rig *rig, struct ramrod *ramrods, uint32_t cid_step)
{
    rig_open(rig, NULL);
    for (uint32_t i = 0; i < 3; i++) {
        host_faults_add(&rig->a.host->faults, &(struct host_fault){POINT_COMMAND, HOST_FAULT_DELAY, HOST_FAULT_ANY_KIND,
                                                                   i + 1, 1, .delay = (3 - i) * PICOS_PER_MS});
        ramrods[i] = empty_command(i * cid_step);
        spq_post(&rig->a.device->spq, &ramrods[i]);
    }
    rig_run_for(rig, PICOS_PER_MS / 2);
}

TEST(firmware_engine, qed_case_9_echoes_2_1_0_each_wake_their_waiter_and_space_returns_with_the_last)
{
    struct ramrod ramrods[3];
    struct rig rig;

    post_three_slowest_first(&rig, ramrods, 1);
    for (int i = 2; i >= 0; i--) {
        CHECK(!ramrods[i].done && rig.a.device->spq.released == ramrods[0].echo);
        rig_run_for(&rig, PICOS_PER_MS);
        CHECK(ramrods[i].done);
    }
    CHECK_EQ(rig.a.device->spq.released, ramrods[0].echo + 3);
    rig_close(&rig);
}

TEST(firmware_engine, commands_on_one_cid_keep_their_order)
{
    struct ramrod ramrods[3];
    struct rig rig;

    post_three_slowest_first(&rig, ramrods, 0);
    rig_run_for(&rig, 2 * PICOS_PER_MS);
    CHECK(!ramrods[0].done && !ramrods[1].done && !ramrods[2].done);
    rig_run_for(&rig, PICOS_PER_MS);
    CHECK(ramrods[0].done && ramrods[1].done && ramrods[2].done);
    rig_close(&rig);
}

static uint16_t unread(const struct rig_end *end, uint32_t number)
{
    const struct vector *vector = &end->device->vectors[number];

    return (uint16_t)(load_le16(vector->status_block.bytes) - vector->consumed);
}

TEST(firmware_engine, a_full_event_ring_holds_commands_back_and_loses_no_answer)
{
    enum {
        ENTRIES = 4 * 4096 / 16,
        COUNT = ENTRIES + 100
    };
    struct rig rig;

    rig_open(&rig, NULL);
    mask_vector(&rig.a, 0, true);
    rig.events[EVENT_COMMAND] = 0;
    for (unsigned i = 0; i < COUNT; i++) {
        struct ramrod ramrod = empty_command(0);

        spq_post(&rig.a.device->spq, &ramrod);
        spq_give_up(&rig.a.device->spq, &ramrod);
        rig_run_for(&rig, 5 * PICOS_PER_US);
    }
    CHECK_EQ(unread(&rig.a, 0), ENTRIES);
    CHECK_EQ(rig.events[EVENT_COMMAND], ENTRIES + 1);
    mask_vector(&rig.a, 0, false);
    rig_run_for(&rig, PICOS_PER_MS);
    CHECK(rig.a.device->unknown_echoes == COUNT && rig.a.device->lost_events == 0);
    rig_close(&rig);
}

TEST(firmware_engine, a_full_cnq_holds_notifications_back_and_loses_none)
{
    enum {
        ENTRIES = 4 * 4096 / 8,
        COUNT = ENTRIES + 100
    };
    struct rnicsim_cq *notified;
    struct rig rig;
    unsigned events = 0;

    rig_open(&rig, NULL);
    mask_vector(&rig.a, 1, true);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    CHECK_EQ(rnicsim_wait_cq(rig.a.cq, PICOS_PER_MS), 0);
    /* Arming a CQ that holds a completion notifies at once. */
    for (unsigned i = 0; i < COUNT; i++)
        CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 0), 0);
    rig_run_for(&rig, PICOS_PER_MS);
    CHECK_EQ(unread(&rig.a, 1), ENTRIES);
    mask_vector(&rig.a, 1, false);
    while (rnicsim_get_cq_event(rig.a.device, PICOS_PER_MS, &notified) == 0)
        events++;
    CHECK_EQ(events, COUNT);
    rig_close(&rig);
}

TEST(firmware_engine, a_masked_vector_is_pending_until_it_and_the_function_are_unmasked)
{
    struct rnicsim_cq *notified;
    struct rig rig;

    rig_open(&rig, NULL);
    mask_vector(&rig.a, 1, true);
    CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 0), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, PICOS_PER_MS, &notified), -ETIMEDOUT);
    CHECK_EQ(host_bar_read(rig.a.host, QED_MSIX_BAR, QED_MSIX_PENDING, 4), 1 << 1);
    nic_config_write(rig.a.host->nic, QED_PCI_MSIX_CONTROL, 2, QED_MSIX_ENABLE | QED_MSIX_MASK_ALL);
    mask_vector(&rig.a, 1, false);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, PICOS_PER_MS, &notified), -ETIMEDOUT);
    nic_config_write(rig.a.host->nic, QED_PCI_MSIX_CONTROL, 2, QED_MSIX_ENABLE);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, PICOS_PER_MS, &notified), 0);
    CHECK_EQ(host_bar_read(rig.a.host, QED_MSIX_BAR, QED_MSIX_PENDING, 4), 0);
    rig_close(&rig);
}

TEST(firmware_engine, a_failed_completion_counts_as_solicited)
{
    struct rnicsim_cq *notified;
    struct rig rig;

    rig_open(&rig, NULL);
    rig_post_recv(&rig.a, 1, 0, 8);
    CHECK_EQ(rnicsim_req_notify_cq(rig.a.cq, 1), 0);
    CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_ERR), 0);
    CHECK_EQ(rnicsim_get_cq_event(rig.a.device, PICOS_PER_MS, &notified), 0);
    rig_close(&rig);
}

TEST(firmware_engine, busy_qps_take_turns_a_packet_each)
{
    enum {
        QPS = 4,
        PACKETS = 64
    };
    struct rnicsim_qp *qps[QPS];
    unsigned sent[QPS] = {0};
    struct peer peer;

    peer_open(&peer, NULL);
    for (size_t i = 0; i < QPS; i++) {
        qps[i] = rig_create_qp(&peer.rig.a);
        rig_connect(&peer.rig, qps[i], rig_create_qp(&peer.rig.b));
    }
    /* The first QP has one long message, and the others the same bytes in more and more of them. */
    for (size_t i = 0; i < QPS; i++) {
        peer.device->qp = qps[i];
        for (unsigned message = 0; message < 1U << i; message++)
            rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 0, 0, PACKETS * 4096U >> i);
    }
    /* The first packets were issued before the last QP was rung. */
    for (unsigned packet = 0; packet < 32 + QPS * 32; packet++) {
        const uint32_t index = (peer_next_within(&peer, PICOS_PER_MS).desc.dest_qp - 0xff0002) / 2;

        REQUIRE(index < QPS);
        sent[index] += packet >= 32;
    }
    for (size_t i = 0; i < QPS; i++)
        CHECK_RANGE(sent[i], 31, 33);
    peer_close(&peer);
}

TEST(firmware_engine, a_static_rate_spaces_packets_on_the_wire)
{
    static const struct {
        uint8_t code;
        double gbps;
    } rates[] = {{0, 100}, {15, 25}, {3, 10}};

    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        /* A full RoCEv2 frame, with its FCS, preamble and gap */
        const double gap = (4096 + 58 + 4 + 20) * 8 * 1000 / rates[i].gbps;
        struct rig_options options = rig_defaults();
        struct peer peer;
        picos_t times[20];

        options.qp.create_flags = RNICSIM_QP_CREATE_CONTROL_BLOCK;
        options.attr.ah_attr.static_rate = rates[i].code;
        peer_open(&peer, &options);
        rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 0, 0, ARRAY_SIZE(times) * 4096);
        for (size_t packet = 0; packet < ARRAY_SIZE(times); packet++)
            times[packet] = peer_next_within(&peer, PICOS_PER_MS).time;
        for (size_t packet = 3; packet < ARRAY_SIZE(times); packet++)
            CHECK_RANGE(times[packet] - times[packet - 1], 0.98 * gap, 1.02 * gap);
        peer_close(&peer);
    }
}
