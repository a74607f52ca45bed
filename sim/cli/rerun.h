/* Commands that repeat a run. Release each with free(). */
#pragma once

#include "cli/options.h"
#include "run/run.h"

/* Stops at the mismatch, and leaves the waves that show it. */
char *rerun_mismatch(const struct arguments *arguments, const struct scenario *scenario, picos_t until);
char *rerun_case(const struct arguments *arguments, const struct scenario *scenario, struct fail_case which);

/* For a replay, which also takes rerun_mismatch() with no scenario. */
char *rerun_ignoring_time(const struct arguments *arguments);
