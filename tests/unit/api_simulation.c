/* Creating simulations, time, faults and misuse, through the public library. */
#include <errno.h>
#include <pthread.h>

#include "api_fixture.h"
#include "support/environment.h"

static const char *refusal_of(const struct rnicsim_config *config, int expected)
{
    struct rnicsim *sim;
    struct rnicsim_error error;

    CHECK_EQ(rnicsim_create(config, &sim, &error), expected);
    CHECK(!sim);
    return test_format("%s", error.text);
}

static const char *refusal_of_override(const char *override)
{
    return refusal_of(&(struct rnicsim_config){.overrides = (const char *[]){override, NULL}}, -EINVAL);
}

TEST(library, bad_settings_come_back_as_text)
{
    CHECK_CONTAINS(refusal_of(&(struct rnicsim_config){.profile = "roce-1g"}, -EINVAL), "roce-100g");
    CHECK_CONTAINS(refusal_of(&(struct rnicsim_config){.hosts = UINT32_MAX}, -EINVAL), "hosts");
    CHECK_CONTAINS(refusal_of(&(struct rnicsim_config){.reserved[7] = 1}, -EINVAL), "reserved");
    CHECK_CONTAINS(refusal_of(&(struct rnicsim_config){.pcap = test_temp_path("no/x.pcap")}, -ENOENT), "no/x.pcap");
    CHECK_CONTAINS(refusal_of_override("link.rat=1Gbps"), "rate");
    CHECK_CONTAINS(refusal_of_override("connections=[{from: a, to: b}]"), "overrides can set");
    CHECK_CONTAINS(refusal_of_override("short_of_wrap=2"), "overrides can set");
    CHECK_CONTAINS(refusal_of_override("quirks=no_toggle_flip"), "overrides can set");
    CHECK_CONTAINS(refusal_of_override("allow_mistakes=bad_free"), "overrides can set");
}

static int64_t time_of_write(const struct rnicsim_config *config)
{
    struct pair pair;

    pair_open(&pair, config);

    const int64_t start = rnicsim_now(pair.sim);

    pair_write(&pair, 8);
    pair_spin(&pair, RNICSIM_WC_SUCCESS);

    const int64_t taken = rnicsim_now(pair.sim) - start;

    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
    return taken;
}

TEST(library, takes_a_profile_by_path_and_overrides_after_it)
{
    struct rnicsim_config config = {.profile = test_write_file("it's: [mine].yaml", "link: {delay: 100us}\n")};

    CHECK_RANGE((double)time_of_write(&config), 200e6, 210e6);
    config.overrides = (const char *[]){"link.delay=50us", NULL};
    CHECK_RANGE((double)time_of_write(&config), 100e6, 110e6);
}

TEST(library, writes_its_capture_when_destroyed)
{
    const char *path = test_temp_path("x.pcap");
    size_t length;

    time_of_write(&(struct rnicsim_config){.pcap = path});
    test_read_file(path, &length);
    /* The file's header, then a WRITE of 8 bytes and its ACK, each behind a record header. */
    CHECK_EQ(length, 24 + (16 + 14 + 20 + 8 + 12 + 16 + 8 + 4) + (16 + 14 + 20 + 8 + 12 + 4 + 4));
}

TEST(library, a_spinning_poll_sees_a_completion_about_when_a_wait_does)
{
    struct pair pair;

    pair_open(&pair, NULL);

    const int64_t start = rnicsim_now(pair.sim);

    pair_write(&pair, 8);
    CHECK_EQ(rnicsim_wait_cq(pair.ends[0].cq, RNICSIM_FOREVER), 0);
    CHECK_RANGE((double)(time_of_write(NULL) - (rnicsim_now(pair.sim) - start)), 0, 100e3);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library, a_spinning_poll_crosses_an_ack_timeout_in_few_polls)
{
    struct pair pair;
    uint64_t hits;

    pair_open(&pair, NULL);

    const int64_t start = rnicsim_now(pair.sim);
    const int fault = rnicsim_add_wire_fault(pair.sim, &(struct rnicsim_wire_fault){.action = RNICSIM_WIRE_DROP});

    pair_write(&pair, 8);
    CHECK(pair_spin(&pair, RNICSIM_WC_SUCCESS) < 10000);
    CHECK_RANGE((double)(rnicsim_now(pair.sim) - start), 4096e3 * (1 << 14), 4096e3 * (1 << 14) + 20e6);
    CHECK_EQ(rnicsim_fault_hits(pair.sim, fault, &hits), 0);
    CHECK_EQ(hits, 1);
    CHECK_EQ(counter_of(pair.sim, 0, "retransmitted_packets"), 1);
    CHECK_EQ(counter_of(pair.sim, 0, "drops.fault_drop"), 1);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library, payload_is_in_the_peers_buffer_without_a_call_on_the_peer)
{
    struct pair pair;

    pair_open(&pair, NULL);
    memset(pair.ends[0].buffer.bytes, 0x5a, PAIR_BUFFER_BYTES);
    pair_write(&pair, PAIR_BUFFER_BYTES);
    pair_spin(&pair, RNICSIM_WC_SUCCESS);
    CHECK_BYTES(pair.ends[1].buffer.bytes, pair.ends[0].buffer.bytes, PAIR_BUFFER_BYTES);
    memset(pair.ends[0].buffer.bytes, 0xa5, 8);
    pair_write(&pair, 8);
    CHECK_EQ(rnicsim_advance(pair.sim, RNICSIM_FOREVER), 0);
    CHECK_BYTES(pair.ends[1].buffer.bytes, pair.ends[0].buffer.bytes, 8);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library, a_wire_fault_hits_only_what_it_is_aimed_at)
{
    struct rnicsim_wire_fault fault = {.action = RNICSIM_WIRE_CORRUPT,
                                       .match = RNICSIM_MATCH_QP | RNICSIM_MATCH_PSN,
                                       .to = 1,
                                       .dest_qp = 0xff0002,
                                       .psn = 2};
    struct pair pair;
    uint64_t hits[2];

    pair_open(&pair, NULL);
    CHECK_EQ(rnicsim_add_wire_fault(pair.sim, &fault), 0);
    fault.dest_qp = rnicsim_qp_num(pair.ends[1].qp);
    CHECK_EQ(rnicsim_add_wire_fault(pair.sim, &fault), 1);
    pair_write(&pair, 4096);
    pair_spin(&pair, RNICSIM_WC_SUCCESS);
    for (int number = 0; number < 2; number++) {
        CHECK_EQ(rnicsim_fault_hits(pair.sim, number, &hits[number]), 0);
        CHECK_EQ(hits[number], number);
    }
    CHECK_EQ(counter_of(pair.sim, 1, "drops.bad_icrc"), 1);
    CHECK_EQ(counter_of(pair.sim, 0, "retransmitted_packets"), 2);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library, a_host_fault_counts_only_its_kind)
{
    const struct rnicsim_host_fault fault = {
        .point = RNICSIM_AT_COMMAND, .action = RNICSIM_FAIL, .kind = "create_cq", .nth = 2};
    struct bare bare;

    bare_open(&bare, NULL);

    const struct bare_ring ring = bare_ring(&bare);

    CHECK_EQ(rnicsim_add_host_fault(bare.sim, &fault), 0);
    CHECK_EQ(bare_create_cq(&bare, 0, true, &ring), 0);
    CHECK_EQ(bare_destroy(&bare, QED_RDMA_DESTROY_CQ, 0), 0);
    CHECK_EQ(bare_create_cq(&bare, 0, false, &ring), QED_RETURN_GENERAL_ERROR);
    CHECK_EQ(bare_create_cq(&bare, 0, false, &ring), 0);
    CHECK_EQ(rnicsim_destroy(bare.sim), 0);
}

TEST(library, the_time_limit_ends_every_kind_of_wait)
{
    struct pair pair;
    struct rnicsim_wc wc;
    struct rnicsim_async_event event;
    int result;

    pair_open(&pair, &(struct rnicsim_config){.time_limit_ps = 5 * RNICSIM_MS});
    CHECK_EQ(rnicsim_wait_cq(pair.ends[0].cq, RNICSIM_FOREVER), -EDEADLK);
    while ((result = rnicsim_get_async_event(pair.ends[0].device, 0, &event)) == -ETIMEDOUT)
        continue;
    CHECK_EQ(result, -ECANCELED);
    CHECK_EQ(rnicsim_now(pair.sim), 5 * RNICSIM_MS);
    CHECK_EQ(rnicsim_poll_cq(pair.ends[0].cq, 1, &wc), -ECANCELED);
    CHECK_EQ(rnicsim_advance(pair.sim, 1), -ECANCELED);
    CHECK_EQ(rnicsim_destroy_qp(pair.ends[0].qp), -ECANCELED);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

#define ROUNDS 20

static void open_lossy(struct pair *pair, uint64_t seed)
{
    pair_open(pair, &(struct rnicsim_config){.seed = seed});
    CHECK_EQ(rnicsim_add_wire_fault(pair->sim, &(struct rnicsim_wire_fault){.action = RNICSIM_WIRE_LOSS, .rate = 0.02}),
             0);
}

static void *run_rounds(void *pair)
{
    for (int round = 0; round < ROUNDS; round++) {
        pair_write(pair, 16384);
        pair_spin(pair, RNICSIM_WC_SUCCESS);
    }
    return NULL;
}

static void run_interleaved(struct pair pairs[2])
{
    for (int round = 0; round < ROUNDS; round++) {
        pair_write(&pairs[0], 16384);
        pair_write(&pairs[1], 16384);
        pair_spin(&pairs[1], RNICSIM_WC_SUCCESS);
        pair_spin(&pairs[0], RNICSIM_WC_SUCCESS);
    }
}

static void run_on_threads(struct pair pairs[2])
{
    pthread_t thread;

    REQUIRE_EQ(pthread_create(&thread, NULL, run_rounds, &pairs[0]), 0);
    run_rounds(&pairs[1]);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(library, simulations_in_one_process_give_the_digests_that_they_give_alone)
{
    struct pair pairs[2];
    uint64_t alone[2];

    for (unsigned i = 0; i < 2; i++) {
        open_lossy(&pairs[i], 1 + i);
        run_rounds(&pairs[i]);
        alone[i] = rnicsim_digest(pairs[i].sim);
        CHECK(counter_of(pairs[i].sim, 0, "retransmitted_packets") > 0);
        CHECK_EQ(rnicsim_destroy(pairs[i].sim), 0);
    }
    CHECK(alone[0] != alone[1]);
    for (int threads = 0; threads < 2; threads++) {
        open_lossy(&pairs[0], 1);
        open_lossy(&pairs[1], 2);
        (threads ? run_on_threads : run_interleaved)(pairs);
        for (unsigned i = 0; i < 2; i++) {
            CHECK_EQ(rnicsim_digest(pairs[i].sim), alone[i]);
            CHECK_EQ(rnicsim_destroy(pairs[i].sim), 0);
        }
    }
}

TEST(library, null_and_missing_hosts_are_refused)
{
    struct rnicsim *sim;
    struct rnicsim_device *device;
    struct rnicsim_raw *raw;
    uint64_t value;

    CHECK_EQ(rnicsim_create(NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(rnicsim_destroy(NULL), 0);
    CHECK_EQ(rnicsim_advance(NULL, 1), -EINVAL);
    CHECK_EQ(rnicsim_open(NULL, 0, &device), -EINVAL);
    CHECK_EQ(rnicsim_bar_read(NULL, 0, 0, 4, &value), -EINVAL);
    CHECK_EQ(rnicsim_tear_down(NULL), -EINVAL);
    CHECK_EQ(rnicsim_add_host_fault(NULL, NULL), -EINVAL);
    REQUIRE_EQ(rnicsim_create(&(struct rnicsim_config){.hosts = 3}, &sim, NULL), 0);
    CHECK_EQ(rnicsim_open(sim, 0, NULL), -EINVAL);
    CHECK_EQ(rnicsim_open(sim, 3, &device), -ENODEV);
    CHECK_EQ(rnicsim_open_raw(sim, 3, &raw), -ENODEV);
    CHECK_EQ(rnicsim_leaks(sim, 3, NULL, NULL), -ENODEV);
    CHECK_EQ(rnicsim_counter(sim, 3, "tx_packets", &value), -ENODEV);
    CHECK_EQ(rnicsim_counter(sim, 2, "drops.", &value), -EINVAL);
    CHECK_EQ(rnicsim_advance(sim, -1), -EINVAL);
    CHECK_EQ(rnicsim_fault_hits(sim, 0, &value), -EINVAL);
    CHECK_EQ(rnicsim_start_short_of_wrap(sim, 0, "psn", 1), -EINVAL);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}

TEST(library, senseless_faults_are_refused)
{
    const struct rnicsim_host_fault on_host[] = {
        {0},
        {.point = RNICSIM_AT_COMMAND | RNICSIM_AT_DMA, .action = RNICSIM_LOSE},
        {.point = RNICSIM_AT_DMA, .action = RNICSIM_BUSY},
        {.point = RNICSIM_AT_DMA, .action = RNICSIM_DELAY},
        {.point = RNICSIM_AT_DMA, .action = RNICSIM_LOSE, .kind = "CREATE_CQ"},
        {.point = RNICSIM_AT_ALLOCATION, .action = RNICSIM_FAIL, .kind = ""},
        {.point = RNICSIM_AT_INTERRUPT, .action = RNICSIM_LOSE, .kind = "65"},
    };
    const struct rnicsim_wire_fault on_wire[] = {
        {0},
        {.action = RNICSIM_WIRE_LOSS, .rate = 1.5},
        {.action = RNICSIM_WIRE_DROP, .rate = 0.5},
        {.action = RNICSIM_WIRE_DROP, .match = RNICSIM_MATCH_PSN, .psn = 1 << 24},
        {.action = RNICSIM_WIRE_DROP, .reserved[0] = 1},
    };
    struct rnicsim *sim;

    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    for (size_t i = 0; i < ARRAY_SIZE(on_host); i++)
        CHECK_MSG(rnicsim_add_host_fault(sim, &on_host[i]) == -EINVAL, "host fault %zu was taken", i);
    for (size_t i = 0; i < ARRAY_SIZE(on_wire); i++)
        CHECK_MSG(rnicsim_add_wire_fault(sim, &on_wire[i]) == -EINVAL, "wire fault %zu was taken", i);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}

static uint64_t misses_of_a_write(const char *cache)
{
    struct pair pair;
    struct rnicsim_cq *other;

    pair_open(&pair, &(struct rnicsim_config){.overrides = (const char *[]){cache, NULL}});
    for (int i = 0; i < 32; i++)
        CHECK_EQ(rnicsim_create_cq(pair.ends[0].device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &other), 0);

    const uint64_t before = counter_of(pair.sim, 0, "context_misses");

    pair_write(&pair, 8);
    pair_spin(&pair, RNICSIM_WC_SUCCESS);

    const uint64_t misses = counter_of(pair.sim, 0, "context_misses") - before;

    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
    return misses;
}

TEST(library, counts_the_misses_of_a_small_context_cache)
{
    CHECK(misses_of_a_write("nic.cache.contexts=16") > misses_of_a_write("nic.cache.contexts=64"));
}
