/* The control path's part of a result. */
#pragma once

#include "report/json_fields.h"
#include "run/result.h"
#include "scenario/scenario.h"

/* For a step that has `control`. */
void put_control_step(struct json_object *json, const struct scenario *scenario, const struct scenario_step *step,
                      const struct step_result *result, enum zeros zeros);
void put_host_events(struct json_object *json, const struct host_result *result, enum zeros zeros);
