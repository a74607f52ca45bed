/* Virtual time is held while a program computes. It says when it waits for the device, but not when it blocks on
 * something else or spins on memory: those are found out here. */
#include "verbs/clock/activity.h"
#include "verbs/clock/state.h"

#define FIRST_INSPECTION (100 * PICOS_PER_US)
#define LONGEST_GAP      (2 * PICOS_PER_MS)

/* So much CPU time without a call is taken for spinning. */
#define SPIN_TIME PICOS_PER_MS

static void observe_afresh(struct clock_client *client, picos_t wall)
{
    client->actions = atomic_load(&client->page->actions);
    client->quiet_since = wall;
    client->next_inspection = wall + FIRST_INSPECTION;
    client->has_cpu_mark = false;
}

void computing_begins(struct clock_client *client)
{
    client->spins = false;
    observe_afresh(client, loop_wall_time(client->clock->loop));
}

static bool has_spun(struct clock_client *client)
{
    /* One that has acted on its news and fallen silent again is at its old habit. */
    if (client->known_spinner && client->actions != client->actions_at_news)
        return true;

    const picos_t used = cpu_time_of(client->pid);

    if (!client->has_cpu_mark)
        client->cpu_mark = used;
    client->has_cpu_mark = true;
    return used - client->cpu_mark >= SPIN_TIME;
}

static bool still_computes(struct clock_client *client, picos_t wall)
{
    if (client->actions != atomic_load(&client->page->actions))
        observe_afresh(client, wall);
    if (wall < client->next_inspection)
        return true;

    const bool runs = activity_of(client->pid) == ACTIVITY_RUNNING;

    if ((runs && !has_spun(client)) || client->actions != atomic_load(&client->page->actions)) {
        client->next_inspection = wall + time_min(wall - client->quiet_since, LONGEST_GAP);
        return true;
    }
    client->spins = client->known_spinner = runs;
    /* It may be asleep because it has just asked something, which is answered before time moves. */
    atomic_fetch_and(&client->page->state, ~STATE_HELD);
    return false;
}

picos_t computing_holds(struct clock *clock)
{
    const picos_t wall = loop_wall_time(clock->loop);
    picos_t wait = TIME_NEVER;

    LIST_FOR_EACH (node, &clock->clients) {
        struct clock_client *client = CLIENT_OF(node);

        if (client_is_held(client) && client_due(client) == TIME_NEVER && still_computes(client, wall))
            wait = time_min(wait, client->next_inspection - wall);
    }
    return wait;
}

bool computing_resumed(struct clock *clock)
{
    bool any = false;

    LIST_FOR_EACH (node, &clock->clients) {
        struct clock_client *client = CLIENT_OF(node);

        if (!(atomic_load(&client->page->state) & STATE_BUSY))
            continue;
        if (activity_of(client->pid) != ACTIVITY_RUNNING) {
            client->spins = false;
        } else if (!client->spins) {
            client_hold(client);
            any = true;
        }
    }
    return any;
}
