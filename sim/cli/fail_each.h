/* rnicsim run --fail-each and --fail-case. */
#pragma once

#include "cli/cli.h"
#include "run/run.h"

enum exit_status run_fail_each(const struct arguments *arguments, const struct scenario *scenario,
                               struct run_options options);

/* As run_scenario(), for the case that the command line names. */
struct run_result *run_fail_case(const struct arguments *arguments, const struct scenario *scenario,
                                 const struct run_options *options, struct run_error *error);
