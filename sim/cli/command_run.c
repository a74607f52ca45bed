/* rnicsim run */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/fail_each.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/rerun.h"
#include "report/expect.h"
#include "report/json.h"
#include "report/summary.h"
#include "run/text.h"

#define PROFILE_FOLDER "share/rnicsim/profiles"

static struct scenario *load(const struct arguments *arguments)
{
    char *profiles = cli_installed_path(PROFILE_FOLDER);
    struct scenario_input input = {.path = arguments->operand, .profile_folder = profiles, .sets = arguments->sets, .set_count = arguments->set_count};
    struct scenario *scenario = scenario_load(&input, stderr);

    free(profiles);
    if (scenario && arguments->given[OPTION_SEED])
        scenario->seed = arguments->seed;
    return scenario;
}

/* NULL without RTL. Release it with free(). */
static char *plugin_path(const struct arguments *arguments)
{
    char *path = NULL;

    if (arguments->values[OPTION_RTL])
        text_append(&path, "%s", arguments->values[OPTION_RTL]);
    else if (arguments->given[OPTION_RTL] || arguments->given[OPTION_WAVES])
        path = cli_installed_path(LOCKSTEP_DEFAULT_PLUGIN);
    return path;
}

static uint64_t packets_sent(const struct scenario *scenario, const struct run_result *result)
{
    uint64_t packets = 0;

    for (uint32_t i = 0; i < scenario->host_count; i++)
        packets += result->hosts[i].counters.tx_packets;
    return packets;
}

static void print_result(const struct arguments *arguments, const struct scenario *scenario,
                         const struct run_result *result)
{
    if (arguments->given[OPTION_JSON]) {
        report_failures(result, stderr);
        report_json_print(report_json(scenario, result), stdout);
    } else {
        report_summary(scenario, result, stdout);
    }
}

static enum exit_status run_and_report(const struct arguments *arguments, const struct scenario *scenario,
                                       const char *plugin)
{
    struct progress progress = progress_start();
    struct run_options options = {
        .rtl_plugin = plugin,
        .pcap = arguments->values[OPTION_PCAP],
        .waves = arguments->values[OPTION_WAVES],
        .every_cycle = arguments->given[OPTION_EVERY_CYCLE],
        .has_until = arguments->given[OPTION_UNTIL],
        .until = arguments->until,
        .keep_going = progress_update,
        .context = &progress,
    };
    struct run_error error;

    cli_catch_interrupts();
    if (arguments->given[OPTION_FAIL_EACH])
        return run_fail_each(arguments, scenario, options);

    bool one_case = arguments->given[OPTION_FAIL_CASE];
    struct run_result *result =
        one_case ? run_fail_case(arguments, scenario, &options, &error) : run_scenario(scenario, &options, &error);

    progress_end(&progress);
    if (!result)
        return cli_run_error(&error);
    progress_print_speed(&progress, result->sim_time, packets_sent(scenario, result));
    if (result->ending == RUN_MISMATCHED)
        result->rerun = rerun_mismatch(arguments, scenario, result->sim_time);
    if (!one_case)
        expect_judge(scenario, result);
    print_result(arguments, scenario, result);

    enum exit_status status = result->failure_count ? EXIT_FOUND_FAILURE : EXIT_PASSED;

    result_destroy(result);
    return status;
}

enum exit_status command_run(const struct arguments *arguments)
{
    struct scenario *scenario = load(arguments);
    char *plugin = plugin_path(arguments);
    enum exit_status status = EXIT_BAD_INPUT;

    if (scenario && expect_validate(scenario, stderr) && outputs_are_safe(arguments, scenario, plugin))
        status = run_and_report(arguments, scenario, plugin);
    free(plugin);
    scenario_destroy(scenario);
    return status;
}
