/* One case of fail-the-Nth: a user's sequence on a fresh simulation with at most one fault, and what came of it. */
#pragma once

#include "api/simulation.h"

struct trial_plan {
    const struct rnicsim_fail_nth_config *config; /* with its defaults filled in */
    enum fault_point point;
    enum host_fault_action action; /* HOST_FAULT_NONE for the clean run */
    uint64_t nth;
};

/* It holds no pointers, as a forked process fills it in. */
struct trial_outcome {
    int error; /* the case could not be run, as `cause` says */
    struct rnicsim_error cause;
    bool finished;
    bool fired;
    char subject[64];                 /* which kind of operation was hit; may be empty */
    uint64_t operations[POINT_COUNT]; /* the clean run counts them */
    unsigned problems;                /* of enum rnicsim_problem */
    uint64_t line_count;              /* only the first TRIAL_LINES are kept */
#define TRIAL_LINES 12
    char lines[TRIAL_LINES][384];
};

/* Runs it in a process of its own, unless the configuration says otherwise. */
void trial_run(const struct trial_plan *plan, struct trial_outcome *outcome);
