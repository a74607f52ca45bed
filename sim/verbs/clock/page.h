/* The page that a process shares with the clock. Both come from one build. The program can write any of it at any time,
 * so the simulator takes nothing in it for more than a hint. Times are simulated picoseconds. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/time.h"

enum bell_kind {
    BELL_SEND,    /* a QP's send queue */
    BELL_RECEIVE, /* a QP's receive queue, or an SRQ */
    BELL_CQ,      /* armed, or polled with success */
    BELL_KIND_COUNT
};

#define RUNG_SLOTS 63
#define RUNG_ALL   (UINT64_C(1) << RUNG_SLOTS) /* there was no room for a handle */

/* A set of user handles. The program fills a free slot and then sets its bit; the clock takes both. */
struct rung_set {
    _Atomic uint64_t filled;
    _Atomic uint64_t slots[RUNG_SLOTS];
};

/* The low bits of `state`. The rest counts the news. */
#define STATE_BUSY 1U /* it has not looked in vain since its last news or post */
#define STATE_HELD 2U /* virtual time stands still for it */
#define STATE_NEWS 4U

/* Under virtual time, a program's own clock gets no further than this ahead before it waits for the simulation. */
#define MOST_AHEAD (50 * PICOS_PER_US)

struct clock_page {
    /* Set once. */
    bool virtual_time;
    int32_t simulator;   /* its pid */
    double ticks_per_ps; /* of the time-stamp counter */

    _Atomic uint32_t state;    /* a futex, for those who wait for news */
    _Atomic uint32_t sleepers; /* on `state` */
    _Atomic bool asleep;       /* the simulator is. Whoever clears this sends it a byte */
    _Atomic bool armed;        /* a CQ has been, since the last event */
    _Atomic uint32_t contexts; /* so many have had their calls wrapped */
    _Atomic uint32_t actions;  /* counts posts, completions and readings of virtual time */
    struct rung_set rung[BELL_KIND_COUNT];

    /* Virtual time. The program counts `asked` up, and waits until `answered` (a futex) has followed. That happens once
     * its queues have been looked at and the simulation has reached `due`. */
    _Atomic uint32_t asked, answered;
    _Atomic picos_t due;
    _Atomic picos_t own;       /* the program's clock, which both sides move on */
    _Atomic picos_t simulated; /* at the last news or answer */
    _Atomic picos_t hidden;    /* what of `own` passed while it was wrongly taken to spin */
    _Atomic picos_t poll_cost;
};

static inline void time_raise(_Atomic picos_t *time, picos_t to)
{
    picos_t old = atomic_load(time);

    while (old < to && !atomic_compare_exchange_weak(time, &old, to))
        continue;
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

/* Returns at once unless the word has that value. The wait is shorter than a second. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, long nanoseconds)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){0, nanoseconds}, NULL, 0);
}
