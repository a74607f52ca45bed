/* Under --virtual-time, the clocks of a process that has opened a device go on from their real values, but at the pace
 * of the simulation. */
#pragma once

#include "verbs/clock/page.h"

void virtual_time_start(struct clock_page *page); /* does nothing the second time */
void virtual_time_stop(void);                     /* in a process that has one thread */

/* A post or a completion: the readings around it are not those of a program that waits for its clock. */
void virtual_time_note_action(void);

/* Since the start. Safe in a signal handler. */
picos_t virtual_time_read(void);

/* The time-stamp counter, whose readings trap in this thread and those that it starts. Only on x86-64. */
void counter_start(double ticks_per_ps);
void counter_stop(void);
