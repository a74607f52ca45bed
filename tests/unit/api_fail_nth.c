/* Fail-the-Nth, on drivers with one planted bug each. */
#include <errno.h>
#include <signal.h>

#include "api_fixture.h"
#include "support/environment.h"

enum bug {
    NO_BUG,
    LEAKS_MEMORY_ON_FAILURE,
    LEAKS_A_LATE_CQ,
    WAITS_WITHOUT_TIMEOUT,
    POLLS_FOR_EVER,
    SPINS_ON_MEMORY,
    CRASHES,
    GIVES_A_WRONG_RESULT,
    ALWAYS_LEAKS,
};

struct experiment {
    enum bug bug;
    const char *reports;
    unsigned problems;
    struct rnicsim_fail_nth_result result;
};

static int mishandle_failure(struct bare *bare, enum bug bug)
{
    const struct rnicsim_ring *events = &bare->function.events;

    while (bug == WAITS_WITHOUT_TIMEOUT && *events->produced == events->count)
        (void)rnicsim_wait_interrupt(bare->raw, RNICSIM_FOREVER, NULL);
    while (bug == POLLS_FOR_EVER && *events->produced == events->count)
        (void)rnicsim_delay(bare->raw, 5 * RNICSIM_MS);
    while (bug == SPINS_ON_MEMORY && *events->produced == events->count)
        continue;
    if (bug == CRASHES)
        (void)raise(SIGABRT);
    return bug == GIVES_A_WRONG_RESULT ? 7 : -EIO;
}

static int use_a_cq(struct bare *bare, enum bug bug)
{
    const struct bare_ring ring = bare_ring(bare);
    int result = bare_create_cq(bare, 4, true, &ring) ? mishandle_failure(bare, bug) : 0;

    if (!result && bare_destroy(bare, QED_RDMA_DESTROY_CQ, 4))
        result = bare_destroy(bare, QED_RDMA_DESTROY_CQ, 4);
    if (result && bug == LEAKS_A_LATE_CQ)
        (void)rnicsim_delay(bare->raw, RNICSIM_S);
    (void)rnicsim_dma_free(bare->raw, ring.list.addr);
    if (bug != ALWAYS_LEAKS && (!result || bug != LEAKS_MEMORY_ON_FAILURE))
        (void)rnicsim_dma_free(bare->raw, ring.page.addr);
    return result;
}

static int cq_sequence(struct rnicsim *sim, void *context)
{
    struct bare bare;

    bare_attach(&bare, sim);

    const int result = use_a_cq(&bare, ((const struct experiment *)context)->bug);

    bare_detach(&bare);
    return result;
}

static void collect(void *context, const struct rnicsim_case *failed)
{
    struct experiment *experiment = context;

    experiment->reports = test_format("%s%s", experiment->reports, failed->report);
    experiment->problems |= failed->problems;
    CHECK_CONTAINS(failed->report, failed->name);
    CHECK_CONTAINS(failed->report, failed->fault);
}

static struct experiment try_bug(enum bug bug, struct rnicsim_fail_nth_config config)
{
    struct experiment experiment = {.bug = bug, .reports = ""};

    config.sequence = config.sequence ? config.sequence : cq_sequence;
    config.points = config.points ? config.points : RNICSIM_AT_COMMAND;
    config.report = collect;
    config.context = &experiment;
    CHECK_MSG(rnicsim_fail_nth(&config, &experiment.result) == 0, "%s", experiment.result.error.text);
    return experiment;
}

/* Of the clean run and the loss of each of two commands, only the loss of the first fails, forked or not. */
static void expect_found(enum bug bug, enum rnicsim_problem problem, const char *line, bool also_in_process)
{
    for (uint32_t in_process = 0; in_process <= also_in_process; in_process++) {
        const struct experiment found = try_bug(
            bug,
            (struct rnicsim_fail_nth_config){.actions = RNICSIM_LOSE, .cpu_limit_ms = 500, .in_process = in_process});

        CHECK_EQ(found.result.cases, 3);
        CHECK_EQ(found.result.failures, 1);
        CHECK_EQ(found.problems, problem);
        CHECK_CONTAINS(found.reports, test_format("the 1st command, CREATE_CQ, was lost:\n  %s", line));
        CHECK_CONTAINS(found.reports, "\n  to repeat it: .only = \"lose:command:1\"\n");
    }
}

TEST(fail_nth, passes_a_sound_driver)
{
    const struct experiment sound =
        try_bug(NO_BUG, (struct rnicsim_fail_nth_config){.actions = RNICSIM_LOSE | RNICSIM_FAIL | RNICSIM_BUSY,
                                                         .in_process = 1});

    CHECK_STR(sound.reports, "");
    CHECK_EQ(sound.result.cases, 1 + 3 * 2);
    CHECK_EQ(sound.result.failures, 0);
}

TEST(fail_nth, finds_leaked_memory)
{
    expect_found(LEAKS_MEMORY_ON_FAILURE, RNICSIM_PROBLEM_LEAK, "leak: the ring at 0x", true);
}

TEST(fail_nth, finds_a_wait_that_nothing_can_end)
{
    expect_found(WAITS_WITHOUT_TIMEOUT, RNICSIM_PROBLEM_HANG, "hang: it waits with no timeout", true);
}

TEST(fail_nth, finds_a_loop_that_never_gives_up)
{
    expect_found(POLLS_FOR_EVER, RNICSIM_PROBLEM_HANG, "hang: it is still running after 120.001 s of simulated", true);
}

TEST(fail_nth, finds_a_loop_that_calls_nothing)
{
    expect_found(SPINS_ON_MEMORY, RNICSIM_PROBLEM_HANG, "hang: it is still running after 500 ms of CPU", false);
}

TEST(fail_nth, finds_a_crash)
{
    expect_found(CRASHES, RNICSIM_PROBLEM_CRASH, "crash: Aborted", false);
}

TEST(fail_nth, reports_the_sequences_own_check)
{
    expect_found(GIVES_A_WRONG_RESULT, RNICSIM_PROBLEM_RESULT, "the sequence returned 7", true);
}

TEST(fail_nth, finds_an_object_that_a_late_command_created)
{
    const struct experiment late = try_bug(
        LEAKS_A_LATE_CQ, (struct rnicsim_fail_nth_config){.only = "delay:command:1", .delay_ps = 2 * RNICSIM_MS});

    CHECK_EQ(late.result.cases, 1);
    CHECK_CONTAINS(late.reports, "the 1st command, CREATE_CQ, was delayed:\n  leak: CQ 0x4, created at ");
}

TEST(fail_nth, stops_at_a_problem_of_the_clean_run)
{
    const struct experiment leaky = try_bug(ALWAYS_LEAKS, (struct rnicsim_fail_nth_config){0});

    CHECK_EQ(leaky.result.cases, 1);
    CHECK_CONTAINS(leaky.reports, "nothing was faulted:\n  leak: the ring at 0x");
}

TEST(fail_nth, refuses_a_case_that_does_not_exist)
{
    static const char *const names[] = {"", "lose:command", "lose:command:0", "busy:dma:1", "lose:command:3"};
    struct rnicsim_fail_nth_config config = {.sequence = cq_sequence, .context = &(struct experiment){0}};
    struct rnicsim_fail_nth_result result;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        config.only = names[i];
        CHECK_EQ(rnicsim_fail_nth(&config, &result), -EINVAL);
    }
    CHECK_STR(result.error.text, "the sequence has no 3rd command");
    config.host = 2;
    CHECK_EQ(rnicsim_fail_nth(&config, &result), -ENODEV);
    CHECK_EQ(rnicsim_fail_nth(NULL, &result), -EINVAL);
}

#define TWICE(call) ((void)((call) && (call)))

static void use_verbs(struct rnicsim_device *device, struct rnicsim_pd *pd, struct rnicsim_cq *cq)
{
    const struct rnicsim_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = RNICSIM_QPT_RC};
    struct rnicsim_qp_attr attr = {
        .path_mtu = RNICSIM_MTU_1024, .ah_attr = {.is_global = 1, .port_num = 1}, .port_num = 1};
    struct rnicsim_qp *qp;

    (void)rnicsim_query_gid(device, 1, 0, &attr.ah_attr.grh.dgid);
    if (rnicsim_create_qp(pd, &init, &qp))
        return;
    (void)rnicsim_connect_qp(qp, &attr);
    TWICE(rnicsim_destroy_qp(qp));
}

static int verbs_sequence(struct rnicsim *sim, void *context)
{
    struct rnicsim_device *device;
    struct rnicsim_pd *pd;
    struct rnicsim_cq *cq;
    const int error = rnicsim_open(sim, 0, &device);

    (void)context;
    if (error)
        return error;
    if (rnicsim_alloc_pd(device, &pd))
        return 1;
    if (rnicsim_create_cq(device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq) == 0) {
        use_verbs(device, pd, cq);
        TWICE(rnicsim_destroy_cq(cq));
    }
    return rnicsim_dealloc_pd(pd) ? 2 : rnicsim_close(sim, 0);
}

TEST(fail_nth, passes_the_reference_driver)
{
    const struct experiment reference = try_bug(
        NO_BUG, (struct rnicsim_fail_nth_config){.sequence = verbs_sequence,
                                                 .points = RNICSIM_AT_COMMAND | RNICSIM_AT_ALLOCATION | RNICSIM_AT_DMA |
                                                           RNICSIM_AT_INTERRUPT | RNICSIM_AT_EVENT,
                                                 .actions = RNICSIM_LOSE | RNICSIM_DELAY | RNICSIM_FAIL | RNICSIM_BUSY,
                                                 .in_process = 1});

    CHECK_STR(reference.reports, "");
    CHECK(reference.result.cases > 200);
}

/* After a reset the move to RTR waits for the destroy events, which the reference driver gives up after 60 s. */
static int reconnect_after_a_pause(struct rnicsim *sim, void *context)
{
    struct rnicsim_qp_attr attr = {.port_num = 1, .path_mtu = RNICSIM_MTU_1024, .ah_attr.is_global = 1};
    struct pair_end end = {0};

    (void)context;
    if (rnicsim_open(sim, 0, &end.device) || rnicsim_query_gid(end.device, 1, 0, &attr.ah_attr.grh.dgid) ||
        rnicsim_alloc_pd(end.device, &end.pd) ||
        rnicsim_create_cq(end.device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &end.cq))
        return 1;

    const struct rnicsim_qp_init_attr init = {.qp_type = RNICSIM_QPT_RC, .send_cq = end.cq, .recv_cq = end.cq};

    return rnicsim_create_qp(end.pd, &init, &end.qp) || rnicsim_connect_qp(end.qp, &attr) ||
           rnicsim_advance(sim, RNICSIM_S) || rnicsim_modify_qp(end.qp, &attr, RNICSIM_QP_STATE) ||
           rnicsim_connect_qp(end.qp, &attr) || rnicsim_destroy_qp(end.qp) || rnicsim_destroy_cq(end.cq) ||
           rnicsim_dealloc_pd(end.pd) || rnicsim_close(sim, 0);
}

TEST(fail_nth, the_reference_drivers_longest_wait_is_no_hang)
{
    const struct rnicsim_fail_nth_config config = {
        .sequence = reconnect_after_a_pause, .points = RNICSIM_AT_EVENT, .in_process = 1};
    struct rnicsim_fail_nth_result result;

    CHECK_EQ(rnicsim_fail_nth(&config, &result), 0);
    CHECK_EQ(result.cases, 1 + 4); /* two halves, destroyed twice */
    CHECK_EQ(result.failures, 0);
}
