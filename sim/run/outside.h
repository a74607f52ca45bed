/* The real side of a run: the caller's outsiders, the sockets of `wire:` hosts, and what simulated hosts answer by
 * themselves. From time 0 it paces the scheduler, and halts it when the run is over, in whatever wait that may be. */
#pragma once

#include "run/runner.h"

/* NULL if nothing real takes part. */
struct outside *outside_create(struct runner *runner);

/* Before the world is destroyed. The scheduler never runs again. Accepts NULL. */
void outside_destroy(struct outside *outside);

/* Before time 0, and at time 0. Each is false with the run's error filled in. */
bool outside_prepare(struct outside *outside);
bool outside_attach(struct outside *outside);

/* Whether the steps may begin. */
bool outside_is_ready(struct outside *outside);

/* Tells it that the steps are over. Returns whether the run goes on all the same. */
bool outside_outlasts_steps(struct outside *outside);

/* Once the steps' results are known: settles the ending, and detaches everything. */
void outside_conclude(struct outside *outside);
