/* What the clock's files share. */
#pragma once

#include "base/util.h"
#include "verbs/clock/clock.h"

#define BELL_BUCKETS 4096

struct clock_client {
    struct list link;
    struct clock *clock;
    struct clock_page *page;
    struct watch watch; /* for wake-ups; it has no events once the program has closed its end */
    pid_t pid;
    struct list bells;
    struct host *host; /* that it last used; or NULL */
    uint32_t contexts, calls, answered;
    bool memory_changed, event_sent; /* since the last news */
    bool asks;                       /* it waits for the look that is under way */
    uint32_t ticket;

    /* Virtual time: what is known of a program that makes no call. Times are on the wall clock, or its CPU's. */
    bool spins;         /* it runs, and time is not held for it */
    bool known_spinner; /* that was the last verdict */
    bool has_cpu_mark;
    uint32_t actions, actions_at_news;
    picos_t quiet_since, next_inspection, cpu_mark;
};

struct clock {
    struct clock_config config;
    struct world *world;
    struct loop *loop;
    struct helm helm;
    struct referee referee;
    struct listener listener;
    struct list clients;
    double ticks_per_ps;
    bool announced_sleep;
    uint32_t losses; /* on the wire, that no retry has followed */
    picos_t last_loss;
    picos_t idle_before, idle_since; /* nothing has been due before that time since this one, on the wall clock */
    struct bell *by_handle[BELL_BUCKETS], *by_qpn[BELL_BUCKETS];
};

#define CLIENT_OF(node) CONTAINER_OF(node, struct clock_client, link)

static inline picos_t clock_now(const struct clock *clock)
{
    return clock->world->sched.now;
}

static inline bool client_is_held(const struct clock_client *client)
{
    return atomic_load(&client->page->state) & STATE_HELD;
}

/* ---- clients.c ---- */

/* Wakes it if it has news. */
void client_tell_news(struct clock_client *client);

/* Virtual time: it goes on from the present, and time is held for it. */
void client_hold(struct clock_client *client);

/* Virtual time: its host's CPU takes the program's time, and gives it back. */
void client_lend_time(const struct clock_client *client, struct host *host);
void client_take_time(struct clock_client *client, struct host *host);

/* When its question may be answered; TIME_NEVER if it has none. */
picos_t client_due(const struct clock_client *client);

/* Takes the questions that are due, looks at every queue that has been rung, and answers. */
void clients_serve(struct clock *clock);

/* ---- bells.c ---- */

bool bells_were_rung(const struct clock_client *client);
bool bells_need_timed_looks(const struct clock_client *client);
void bells_look(struct clock *clock);
struct bell *bell_of_qp(const struct clock *clock, uint32_t host, uint32_t qpn); /* NULL if none */

/* ---- excuses.c ---- */

void excuses_start(struct clock *clock);
void excuses_stop(struct clock *clock);

/* ---- computing.c ---- */

/* Starts afresh the observation of a program for which time is held. */
void computing_begins(struct clock_client *client);

/* TIME_NEVER if time is held for no program; else how long until that is worth asking again. */
picos_t computing_holds(struct clock *clock);

/* Finds the programs that have woken without a call, and holds time for them. Returns whether there were any. */
bool computing_resumed(struct clock *clock);
