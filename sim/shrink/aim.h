/* Watches which frames a run's wire faults hit, and writes one aimed fault for each. */
#pragma once

#include "run/run.h"
#include "shrink/tree.h"

struct hits;

enum aiming {
    AIM_BY_PSN,      /* and round, on every copy of its connection */
    AIM_AT_ONE_COPY, /* likewise, but each connection keeps only the copy that fared worst */
    AIM_BY_COUNTING, /* the nth frame of its sender: always exact, but lost when earlier steps change */
    AIMING_COUNT
};

/* The scenario is borrowed. Pass on to the next two what a run's callbacks of those names get. */
struct hits *hits_create(const struct scenario *scenario);
void hits_meet_qp(struct hits *hits, const struct run_qp *qp);
void hits_prepare(struct hits *hits, struct world *world);
void hits_destroy(struct hits *hits);

bool fault_is_random(const struct scenario_fault *fault);
bool fault_is_unaimed(const struct scenario_fault *fault); /* on the wire, and random or without a relative PSN */

struct aim {
    enum aiming aiming;
    bool (*takes)(const struct scenario_fault *fault);
    bool stays_loss; /* an aimed loss is still counted as `fault_loss` */
};

/* The scenario's tree, with those faults replaced. NULL if they hit too many frames. */
const struct node *hits_aim(const struct hits *hits, struct documents *documents, struct aim aim);
