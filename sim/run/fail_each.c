#include "run/fail_each.h"

#include <stdlib.h>

#include "base/util.h"
#include "run/cm.h"

/* A case hangs if it takes this much more than twice the clean run's time. A command's timeout is 10 s. */
#define PATIENCE (120 * PICOS_PER_S)

/* Only for a command is it worth trying both: elsewhere one is the same as the other, or slower. */
static const struct {
    enum fault_point point;
    enum host_fault_action action;
} series[] = {
    {POINT_COMMAND, HOST_FAULT_FAIL}, {POINT_COMMAND, HOST_FAULT_LOSE},   {POINT_ALLOCATION, HOST_FAULT_FAIL},
    {POINT_DMA, HOST_FAULT_FAIL},     {POINT_INTERRUPT, HOST_FAULT_LOSE}, {POINT_EVENT, HOST_FAULT_LOSE},
};

const char *fail_case_action_name(enum host_fault_action action)
{
    return scenario_fault_name(action == HOST_FAULT_LOSE ? SCENARIO_FAULT_LOSE : SCENARIO_FAULT_FAIL);
}

struct run_result *fail_each_run_clean(const struct scenario *scenario, struct run_options options,
                                       struct run_error *error)
{
    options.tear_down = true;
    return run_scenario(scenario, &options, error);
}

struct run_result *fail_each_run_case(const struct scenario *scenario, struct run_options options,
                                      const struct run_result *clean, struct fail_case which, struct run_error *error)
{
    bool has_own_limit = options.has_until;

    options.tear_down = options.has_until = true;
    options.fail_case = &which;
    if (!has_own_limit)
        options.until = 2 * time_min(clean->sim_time, TIME_NEVER / 8) + PATIENCE + cm_patience(scenario);

    struct run_result *result = run_scenario(scenario, &options, error);

    if (result && result->ending == RUN_REACHED_UNTIL && !has_own_limit)
        result_fail(result, FAILURE_HANG, NO_STEP, result->sim_time, "the run does not come to an end");
    return result;
}

/* Takes the result. */
static void account(struct fail_each *all, struct fail_case which, struct run_result *result)
{
    struct case_tally *tally = &all->tallies[which.point];

    all->interrupted = result->ending == RUN_INTERRUPTED;
    if (!all->interrupted) {
        all->cases_done++;
        tally->cases++;
        ++*(result->failure_count ? &tally->with_findings : result->excused ? &tally->steps_failed : &tally->unnoticed);
    }
    if (!all->interrupted && result->failure_count && all->listed_count < FAIL_EACH_MAX_LISTED)
        all->listed[all->listed_count++] = (struct finding_case){.which = which, .result = result};
    else
        result_destroy(result);
}

static uint64_t series_length(const struct fail_each *all, uint32_t host, size_t index)
{
    return all->points & BIT(series[index].point) ? all->clean->hosts[host].operations[series[index].point] : 0;
}

bool fail_each_run_cases(struct fail_each *all, const struct scenario *scenario, const struct run_options *options,
                         struct run_error *error)
{
    for (uint32_t host = 0; host < scenario->host_count; host++) {
        for (size_t i = 0; i < ARRAY_SIZE(series); i++)
            all->case_count += series_length(all, host, i);
    }
    for (size_t i = 0; i < ARRAY_SIZE(series); i++) {
        for (uint32_t host = 0; host < scenario->host_count; host++) {
            for (uint64_t nth = 1; nth <= series_length(all, host, i) && !all->interrupted; nth++) {
                struct fail_case which = {host, series[i].point, series[i].action, nth};
                struct run_result *result = fail_each_run_case(scenario, *options, all->clean, which, error);

                if (!result)
                    return false;
                account(all, which, result);
            }
        }
    }
    return true;
}

uint64_t fail_each_findings(const struct fail_each *all)
{
    uint64_t count = 0;

    for (unsigned point = 0; point < POINT_COUNT; point++)
        count += all->tallies[point].with_findings;
    return count;
}

const char *fail_each_verdict(const struct fail_each *all)
{
    if (all->clean->failure_count || all->listed_count)
        return "fail";
    return all->interrupted ? "interrupted" : result_verdict(all->clean);
}

void fail_each_release(struct fail_each *all)
{
    result_destroy(all->clean);
    for (uint32_t i = 0; i < all->listed_count; i++) {
        result_destroy(all->listed[i].result);
        free(all->listed[i].rerun);
    }
}
