/* The connection manager in a run's JSON and summary. */
#pragma once

#include "report/json_fields.h"
#include "run/result.h"
#include "scenario/scenario.h"

void put_cm_step(struct json_object *json, const struct scenario_step *step, const struct step_result *result);
void print_cm_step(const struct scenario *scenario, const struct scenario_step *step, const struct step_result *result,
                   FILE *out);

/* Unless `zeros` asks, nothing for a host whose CM has done nothing. */
void put_cm_host(struct json_object *json, const struct host_result *host, enum zeros zeros);
void print_cm_host(const struct host_counters *counters, FILE *out);
