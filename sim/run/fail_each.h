/* Runs a scenario clean, and then once for each operation on a host's side, with that one failed or lost. */
#pragma once

#include "run/run.h"

#define FAIL_EACH_DEFAULT_POINTS                                                                                       \
    (1U << POINT_COMMAND | 1U << POINT_ALLOCATION | 1U << POINT_DMA | 1U << POINT_INTERRUPT)

/* Later cases with findings are only counted. */
#define FAIL_EACH_MAX_LISTED 100

struct finding_case {
    struct fail_case which;
    struct run_result *result;
    char *rerun; /* a command that repeats it, if the caller has set one */
};

struct case_tally {
    uint64_t cases;
    uint64_t unnoticed, steps_failed, with_findings; /* they add up to `cases` */
};

/* Owns all that it points to. */
struct fail_each {
    struct run_result *clean;
    unsigned points; /* a bit for each */
    struct case_tally tallies[POINT_COUNT];
    struct finding_case listed[FAIL_EACH_MAX_LISTED];
    uint32_t listed_count;
    uint64_t cases_done, case_count;
    bool interrupted;
};

/* Each is false or NULL, with `error` filled in, if a run could not be made. The first is for the clean run, whose
 * result the others need. They run only if it has passed. */
struct run_result *fail_each_run_clean(const struct scenario *scenario, struct run_options options,
                                       struct run_error *error);
struct run_result *fail_each_run_case(const struct scenario *scenario, struct run_options options,
                                      const struct run_result *clean, struct fail_case which, struct run_error *error);
bool fail_each_run_cases(struct fail_each *all, const struct scenario *scenario, const struct run_options *options,
                         struct run_error *error);

uint64_t fail_each_findings(const struct fail_each *all); /* cases that had one */
const char *fail_each_verdict(const struct fail_each *all);
void fail_each_release(struct fail_each *all);

/* "fail" or "lose". */
const char *fail_case_action_name(enum host_fault_action action);
