/* The connection manager in a scenario: a connection's settings, and what the steps ask. Times are picoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "rnicsim/cm.h"

/* Above every event that a scenario can see. */
#define SCENARIO_CM_EVENT_COUNT (RNICSIM_CM_EVENT_TIMEWAIT_EXIT + 1)

/* As in struct rnicsim_cm_options. */
struct scenario_cm_settings {
    uint8_t response_timeout, max_retries, packet_lifetime, mra_timeout;
    enum rnicsim_cm_mra_policy mra;
    bool wait_in_rtr;
    uint16_t port; /* not an option: where `to` listens, or 0 for the runner to choose */
};

/* A key that the step does not take is 0, or negative where it is optional. */
struct scenario_cm_step {
    const uint8_t *data; /* private data; NULL if none was written */
    uint8_t data_length;
    uint8_t result; /* see scenario_result_name() */
    uint8_t state;  /* in cm_state_words */
    bool manual;    /* only steps answer the listener's requests */
    int event;      /* an rnicsim_cm_event_type, or SCENARIO_ANY_EVENT */
    int64_t status; /* in cm_status_words */
    int64_t reason, timeout;
    uint64_t within;
};

/* Each ends with NULL. The messages are in the order of their attribute ids, after `any`. */
extern const char *const cm_state_words[], *const cm_status_words[], *const cm_message_words[];
