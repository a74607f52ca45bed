/* The steps that inject and expect packets, in the JSON and in the summary. */
#pragma once

#include "report/json_fields.h"
#include "run/result.h"
#include "scenario/scenario.h"

void put_packet_step(struct json_object *json, const struct scenario_step *step, const struct step_result *result);
void put_packet_mismatch(struct json_object *failure, const struct packet_mismatch *mismatch);
void print_packet_step(const struct scenario *scenario, const struct scenario_step *step,
                       const struct step_result *result, FILE *out);
