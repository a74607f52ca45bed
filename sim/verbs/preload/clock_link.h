/* The part of the preloaded library that talks to the simulator's clock. Any thread may call these; they keep errno. */
#pragma once

#include "verbs/clock/page.h"

/* After HELLO. Takes over the clock's two descriptors. */
void clock_link_open(const int descriptors[2]);

/* In the child of a fork(), which must say HELLO afresh. */
void clock_link_forget(void);

/* NULL until this process has connected. */
struct clock_page *clock_link_page(void);

/* Looks for the simulator at most once in a scheduler tick. */
bool clock_link_is_alive(void);

/* Says that a queue has something new, without waking the simulator. */
void clock_link_mark(struct clock_page *page, enum bell_kind kind, const void *object);

/* Has the simulator look, if it is asleep. False if it has gone. */
bool clock_link_wake(struct clock_page *page);

/* Sleeps until there is news that `state` does not count, but no longer than that. */
void clock_link_await_news(struct clock_page *page, uint32_t state, long nanoseconds);

/* ---- Virtual time ---- */

/* Waits until the simulator has looked at the queues, and holds time for this process. False if it has gone. */
bool clock_link_ask(struct clock_page *page);

/* Before anything that happens at a certain time: the process's clock and the simulation's are then close. */
void clock_link_keep_step(struct clock_page *page);
