/* The words behind the names of counters. */
#pragma once

#include "report/json_fields.h"
#include "run/result.h"

/* Adds `reasons`: the words for each name that occurs in a host's counters. */
void put_reasons(struct json_object *json, const struct run_result *result);

/* One indented line for each reason for which the host has dropped packets. */
void print_drop_reasons(const struct host_counters *counters, FILE *out);

/* Writes the reference page, docs/reasons.md. */
void report_reasons_page(FILE *out);
