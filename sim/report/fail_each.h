/* What --fail-each found, for people and as JSON. */
#pragma once

#include <json-c/json.h>

#include "run/fail_each.h"

/* As --fail-case takes it: "lose:command:5@a". Release it with free(). */
char *fail_case_name(const struct scenario *scenario, struct fail_case which);

void report_fail_each_findings(const struct fail_each *all, FILE *out);
void report_fail_each_summary(const struct scenario *scenario, const struct fail_each *all, FILE *out);

/* Release it with json_object_put(). */
struct json_object *report_fail_each_json(const struct scenario *scenario, const struct fail_each *all);
