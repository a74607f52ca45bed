/* A process's page: making it, bringing news through it, and answering the questions of virtual time. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "verbs/clock/state.h"

/* A time in the page that is further ahead than this has been scribbled on. */
#define MOST_BELIEVED (20 * MOST_AHEAD)

/* ---- Joining and leaving ---- */

static void take_wake_ups(struct watch *watch, short revents)
{
    char bytes[64];

    if ((revents & (POLLHUP | POLLERR)) || recv(watch->fd, bytes, sizeof bytes, MSG_DONTWAIT) == 0)
        watch->events = 0;
}

/* Sealed, so that the program cannot cut it short under us. NULL with errno set. */
static struct clock_page *make_page(int *fd)
{
    void *page = MAP_FAILED;

    *fd = memfd_create("rnicsim-clock", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    if (!ftruncate(*fd, sizeof(struct clock_page)) && !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
        page = mmap(NULL, sizeof(struct clock_page), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (page != MAP_FAILED)
        return page;
    close(*fd);
    return NULL;
}

struct clock_client *clock_join(struct clock *clock, pid_t pid, int descriptors[CLOCK_DESCRIPTORS])
{
    struct clock_page *page = make_page(&descriptors[0]);
    int ends[2];

    if (!page)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        munmap(page, sizeof *page);
        close(descriptors[0]);
        return NULL;
    }

    struct clock_client *client = must_calloc(1, sizeof *client);

    *client =
        (struct clock_client){.clock = clock, .page = page, .watch = {ends[0], POLLIN, take_wake_ups}, .pid = pid};
    descriptors[1] = ends[1];
    page->virtual_time = clock->config.virtual_time;
    page->simulator = getpid();
    page->ticks_per_ps = clock->ticks_per_ps;
    page->state = STATE_BUSY;
    page->own = page->simulated = clock_now(clock);
    list_init(&client->bells);
    list_append(&clock->clients, &client->link);
    loop_add(clock->loop, &client->watch);
    return client;
}

void clock_leave(struct clock_client *client)
{
    if (!client)
        return;
    while (!list_empty(&client->bells))
        clock_remove_bell(CONTAINER_OF(client->bells.next, struct bell, link));
    list_remove(&client->link);
    loop_remove(client->clock->loop, &client->watch);
    close(client->watch.fd);
    munmap(client->page, sizeof *client->page);
    free(client);
}

void clock_context_opened(struct clock_client *client)
{
    if (client)
        client->contexts++;
}

/* ---- Virtual time ---- */

static picos_t believe(const struct clock_client *client, _Atomic picos_t *time)
{
    return time_min(atomic_load(time), clock_now(client->clock) + MOST_BELIEVED);
}

void client_hold(struct clock_client *client)
{
    struct clock_page *page = client->page;

    time_raise(&page->own, clock_now(client->clock));
    atomic_store(&page->simulated, clock_now(client->clock));
    atomic_fetch_or(&page->state, STATE_BUSY | STATE_HELD);
    computing_begins(client);
}

void client_lend_time(const struct clock_client *client, struct host *host)
{
    host->cpu = time_max(host->cpu, believe(client, &client->page->own));
}

void client_take_time(struct clock_client *client, struct host *host)
{
    time_raise(&client->page->own, host_time(host));
    atomic_store(&client->page->poll_cost, host->config.poll);
}

picos_t client_due(const struct clock_client *client)
{
    if (!client->clock->config.virtual_time || atomic_load(&client->page->asked) == client->answered)
        return TIME_NEVER;

    const picos_t due = atomic_load(&client->page->due);

    return due < 0 || due > clock_now(client->clock) + MOST_BELIEVED ? 0 : due;
}

static void answer(struct clock_client *client)
{
    /* It has gone on with no news, so it was computing. */
    if (client->spins && !client->memory_changed && !client->event_sent) {
        client->known_spinner = false;
        atomic_fetch_add(&client->page->hidden,
                         time_max(0, clock_now(client->clock) - time_max(0, believe(client, &client->page->own))));
    }
    client->asks = false;
    client->answered = client->ticket;
    client_hold(client);
    atomic_store(&client->page->answered, client->ticket);
    futex_wake_all(&client->page->answered);
}

void clients_serve(struct clock *clock)
{
    LIST_FOR_EACH (node, &clock->clients) {
        struct clock_client *client = CLIENT_OF(node);

        client->ticket = atomic_load(&client->page->asked);
        client->asks = client->ticket != client->answered && client_due(client) <= clock_now(clock);
    }
    bells_look(clock);
    LIST_FOR_EACH (node, &clock->clients) {
        if (CLIENT_OF(node)->asks)
            answer(CLIENT_OF(node));
    }
}

/* ---- Commands ---- */

void clock_call_begins(struct clock_client *client)
{
    if (!client)
        return;
    client->asks = true;
    bells_look(client->clock);
    client->asks = false;
    if (client->clock->config.virtual_time && client->host)
        client_lend_time(client, client->host);
}

void clock_call_ends(struct clock_client *client)
{
    if (!client)
        return;
    client->calls++;
    atomic_fetch_or(&client->page->state, STATE_BUSY);
    if (!client->clock->config.virtual_time)
        return;
    if (client->host)
        client_take_time(client, client->host);
    client->known_spinner = false;
    client_hold(client);
}

/* ---- News ---- */

/* One that is blocked on something else does not look at its memory. */
static bool watches_memory(const struct clock_client *client)
{
    return client->spins || (atomic_load(&client->page->state) & (STATE_BUSY | STATE_HELD)) != STATE_BUSY;
}

void clock_memory_changed(struct clock_client *client)
{
    if (!client)
        return;
    client->memory_changed = true;
    if (client->clock->config.virtual_time && watches_memory(client))
        sched_stop(&client->clock->world->sched);
}

void clock_event_sent(struct clock_client *client)
{
    if (!client)
        return;
    client->event_sent = true;
    if (client->clock->config.virtual_time)
        sched_stop(&client->clock->world->sched);
}

void client_tell_news(struct clock_client *client)
{
    struct clock_page *page = client->page;

    if (!client->memory_changed && !client->event_sent)
        return;

    const bool holds = client->clock->config.virtual_time && (client->event_sent || watches_memory(client));

    if (client->event_sent)
        atomic_store(&page->armed, false);
    client->memory_changed = client->event_sent = false;
    /* Counted first, so that a program which is about to wait cannot clear the bits that follow. */
    atomic_fetch_add(&page->state, STATE_NEWS);
    if (holds) {
        client_hold(client);
        client->actions_at_news = client->actions;
    } else {
        atomic_fetch_or(&page->state, STATE_BUSY);
    }
    if (atomic_load(&page->sleepers))
        futex_wake_all(&page->state);
}
