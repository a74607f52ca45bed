/* How simulated time passes under a program that blocks and spins. */
#pragma once

#include "api/simulation.h"

/* Hooks the simulation into every host's waits. */
void blocking_start(struct rnicsim *sim, picos_t time_limit);

/* Call it before the user's code runs on: lands the payload that is due, on every host. */
void blocking_resume(struct rnicsim *sim);

/* 0, or -ECANCELED once the host's own clock has passed the limit: for calls that spend time without waiting. */
int blocking_check_time(struct rnicsim *sim, const struct host *host);

/* Runs the simulation up to the host's own clock, and for `duration` from there. */
int blocking_sleep(struct host *host, picos_t duration);
