/* A run's result for people: a line for each step and host, then what went wrong, then the verdict. */
#pragma once

#include "run/result.h"
#include "scenario/scenario.h"

void report_summary(const struct scenario *scenario, const struct run_result *result, FILE *out);

/* Only the failures, with their causes. */
void report_failures(const struct run_result *result, FILE *out);
