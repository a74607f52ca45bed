/* How a run fails: all of its first failure that a smaller scenario must keep. docs/shrink.md has the rules. */
#pragma once

#include "run/result.h"
#include "scenario/scenario.h"

struct symptom {
    char *words; /* NULL if the run does not fail */
    /* A step that says what must happen fails by itself once its cause is cut. Such a step must stay the one that
     * fails, as it is written. Otherwise NO_STEP. */
    uint32_t pinned_step;
    /* For an expectation */
    const struct scenario_expectation *expectation;
    bool too_low;
    long double value; /* 0 unless it is a number */
    uint64_t traffic;  /* the requests of the step that it names, or else all packets */
};

/* The result's expectations must have been judged. */
struct symptom symptom_of(const struct scenario *scenario, const struct run_result *result);
void symptom_release(struct symptom *symptom);

bool symptoms_agree(const struct symptom *a, const struct symptom *b);

/* Whether a number that is too low is so for another reason than that its traffic has been cut. */
bool symptom_keeps_traffic(const struct symptom *original, const struct symptom *candidate);

/* False unless the path names a number. */
bool measure(const struct scenario *scenario, const struct run_result *result, const char *path, long double *value);

/* For a path such as "steps.7.gbps" and the list "steps": sets `index` and returns ".gbps". Otherwise NULL. */
const char *path_item(const char *path, const char *list, uint32_t *index);
