/* rnicsim run */
#include "cli/live_run.h"

enum exit_status command_run(const struct arguments *arguments)
{
    struct live_run run;
    enum exit_status status = EXIT_BAD_INPUT;

    if (live_run_open(&run, arguments, SCENARIO_FOR_RUN, SCENARIO_GUEST_NONE))
        status = live_run_go(&run, NULL);
    live_run_close(&run);
    return status;
}
