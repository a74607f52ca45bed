/* The event loop that joins a simulation to real descriptors. It paces the scheduler, so that simulated time never runs
 * ahead of the wall clock. Time that the simulator loses by being slow is not made up: a timer would then fire before
 * the real peer had had its time to answer. */
#pragma once

#include "base/sched.h"

/* So that whoever runs the scheduler can look for a signal, the loop stops its run this often. */
#define LOOP_GLANCE (250 * PICOS_PER_MS)

struct loop;

/* Set `fd`, `events` (POLLIN, POLLOUT) and `ready`. `events` may be changed at any time; with 0 the descriptor is not
 * looked at. `ready` runs between steps: it may do what a step may, and add or remove watches, but not block. */
struct watch {
    int fd;
    short events;
    void (*ready)(struct watch *watch, short revents);
};

enum course_kind {
    COURSE_PACED, /* as without a helm */
    COURSE_AHEAD, /* on to `until`, at once */
    COURSE_HELD,  /* time stands still */
};

struct course {
    enum course_kind kind;
    picos_t until;        /* time goes no further, except by less than a stride when paced */
    picos_t longest_wait; /* on the wall clock */
};

/* Takes over the decision of when time moves. */
struct helm {
    /* Before each wait. Nothing is due before `next`. */
    struct course (*steer)(struct helm *helm, picos_t next);
    /* After each stride, before the watches. It may do what they may. */
    void (*serve)(struct helm *helm);
};

/* Paces the scheduler from now until the loop is destroyed. */
struct loop *loop_create(struct sched *sched);
void loop_destroy(struct loop *loop); /* accepts NULL; closes no descriptor */

/* The watch is borrowed until it is removed. Removing one that is not there does nothing. */
void loop_add(struct loop *loop, struct watch *watch);
void loop_remove(struct loop *loop, struct watch *watch);

/* The helm is borrowed until it is replaced by NULL. */
void loop_set_helm(struct loop *loop, struct helm *helm);

/* The wall clock, from the loop's creation. */
picos_t loop_wall_time(const struct loop *loop);
