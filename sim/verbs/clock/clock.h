/* Where programs and simulated time meet: which queues they have rung, when they are woken, and when time moves.
 * docs/exec-time.md has the rules. Every function that takes a client accepts NULL, which is a process that is gone. */
#pragma once

#include <sys/types.h>

#include "base/list.h"
#include "live/loop.h"
#include "verbs/clock/page.h"
#include "world/world.h"

struct clock;
struct clock_client;

struct clock_config {
    bool virtual_time; /* programs read simulated time, which is held while they compute */
    bool wall_clock;   /* time keeps to the wall clock, and nothing waits for a program */
    bool has_wires;    /* real peers: time never gets ahead of the wall clock. Not with virtual time */
    picos_t patience;  /* on the wall clock: how long retries wait for a program that is not stopped */
    /* While this says so, no idle time is skipped. May be NULL. */
    bool (*needs_real_time)(const void *context);
    const void *context;
};

/* ---- For the server ---- */

/* Steers the loop until it is destroyed, which is after every client has left. */
struct clock *clock_create(struct world *world, struct loop *loop, const struct clock_config *config);
void clock_destroy(struct clock *clock); /* accepts NULL */

#define CLOCK_DESCRIPTORS 2

/* Fills in descriptors for the preloaded library, which the caller sends and closes. NULL with errno set. */
struct clock_client *clock_join(struct clock *clock, pid_t pid, int descriptors[CLOCK_DESCRIPTORS]);

/* Its bells fall silent, and may be removed later. */
void clock_leave(struct clock_client *client);

/* Around each command, in its chore. What was posted before the command reaches the device first. */
void clock_call_begins(struct clock_client *client);
void clock_call_ends(struct clock_client *client);

/* After each GET_CONTEXT. If the library does not then report the context, the bells are looked at by the clock. */
void clock_context_opened(struct clock_client *client);

/* ---- News. Both are cheap, and may be called inside a step ---- */

/* The device has written to the program's memory, or to a ring that it maps. */
void clock_memory_changed(struct clock_client *client);

/* A descriptor of the program has been given a completion, asynchronous or CM event. */
void clock_event_sent(struct clock_client *client);

/* ---- For front ends ---- */

/* One for each QP, SRQ and CQ. Set the first four fields and zero the rest. */
struct bell {
    /* Passes on what is new in that queue alone; often nothing is, or the object has no such queue. Runs outside steps
     * and commands, and must not block. It spends the host's `post` for each request before the doorbell, as the
     * reference driver does. */
    void (*look)(struct bell *bell, enum bell_kind kind);
    uint64_t user_handle; /* from the command that created the object */
    struct host *host;
    uint32_t qpn; /* 0 unless it is a QP's. Retries to that QP wait for the program */
    /* The clock's. */
    struct clock_client *client;
    struct list link;
    struct bell *next_by_handle, *next_by_qpn;
    struct refusal {
        bool fresh;       /* a packet has been turned away since the last retry */
        uint32_t actions; /* the program's, at that time */
        bool stuck;       /* the rest is set */
        uint32_t psn;
        picos_t began;                        /* in simulated time */
        picos_t patient_since, waiting_since; /* on the wall clock */
    } refusal;
};

/* The bell is borrowed until it is removed. Removing one that is not there does nothing. Not from within a look. */
void clock_add_bell(struct clock_client *client, struct bell *bell);
void clock_remove_bell(struct bell *bell);
