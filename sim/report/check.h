/* What `rnicsim check` prints: a report for people, or JSON. */
#pragma once

#include "capture/account.h"
#include "capture/monitor.h"
#include "capture/reader.h"

#define CHECK_FORMAT 1

struct checked_capture {
    enum verdict verdict;
    const struct judge_totals *totals;
    struct account *account;
    const struct capture_status *status;
};

void report_check(const struct checked_capture *checked, FILE *out);

/* The live monitor's line in a summary. */
void report_monitor(const struct monitor_result *result, FILE *out);

/* Findings are written as they come, so that millions need no memory; all else follows them. */
struct check_json {
    FILE *out;
    bool started;
};

void check_json_add(struct check_json *json, const struct finding *finding);
void check_json_end(struct check_json *json, const struct checked_capture *checked);

struct json_object;

/* Adds the verdict and the counts. With `zeros`, kinds that were not found are there too. */
void check_json_put_totals(struct json_object *json, enum verdict verdict, const struct judge_totals *totals,
                           bool zeros);
