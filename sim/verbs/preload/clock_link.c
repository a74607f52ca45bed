#include "verbs/preload/clock_link.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "verbs/preload/preload.h"
#include "verbs/preload/virtual_time.h"

#define SLOT_PROBES    4
#define ANSWER_WAIT_NS 100000000

static struct {
    struct clock_page *_Atomic page;
    int fd; /* a byte sent here wakes the simulator */
    ino_t inode;
    atomic_bool dead;
    atomic_long checked_at;
} simulator;

/* A program may close every descriptor, and use the number again. The simulator then falls back on timed looks. */
static bool has_descriptor(void)
{
    struct stat status;

    return NEXT(fstat)(simulator.fd, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_ino == simulator.inode;
}

/* An earlier page stays mapped, as another thread may be using it. */
void clock_link_open(const int descriptors[2])
{
    struct clock_page *page = NEXT(mmap)(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, descriptors[0], 0);
    struct stat status;

    close(descriptors[0]);
    if (page == MAP_FAILED) {
        close(descriptors[1]);
        return;
    }
    if (simulator.page && has_descriptor())
        close(simulator.fd);
    simulator.fd = preload_tuck_away(descriptors[1]);
    simulator.inode = NEXT(fstat)(simulator.fd, &status) ? 0 : status.st_ino;
    simulator.dead = false;
    simulator.page = page;
}

void clock_link_forget(void)
{
    struct clock_page *page = atomic_exchange(&simulator.page, NULL);

    if (!page)
        return;
    virtual_time_stop();
    munmap(page, sizeof *page);
    if (has_descriptor())
        close(simulator.fd);
}

struct clock_page *clock_link_page(void)
{
    return simulator.page;
}

/* Sending no byte wakes nobody, but fails as sending one would. */
static void send_bytes(const struct clock_page *page, size_t count)
{
    const int saved = errno;

    if (has_descriptor() ? send(simulator.fd, "", count, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EPIPE
                         : kill(page->simulator, 0) && errno == ESRCH)
        simulator.dead = true;
    errno = saved;
}

bool clock_link_is_alive(void)
{
    struct timespec now;

    NEXT(clock_gettime)(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != simulator.checked_at) {
        simulator.checked_at = now.tv_nsec;
        send_bytes(simulator.page, 0);
    }
    return !simulator.dead;
}

void clock_link_mark(struct clock_page *page, enum bell_kind kind, const void *object)
{
    struct rung_set *set = &page->rung[kind];
    const uint64_t handle = (uintptr_t)object;
    uint64_t bit = RUNG_ALL;

    for (unsigned i = 0; i < SLOT_PROBES && bit == RUNG_ALL; i++) {
        const uint64_t slot = (((handle * UINT64_C(0x9e3779b97f4a7c15)) >> 32) + i) % RUNG_SLOTS;
        uint64_t found = 0;

        if (atomic_compare_exchange_strong(&set->slots[slot], &found, handle) || found == handle)
            bit = UINT64_C(1) << slot;
    }
    atomic_fetch_or(&set->filled, bit);
}

bool clock_link_wake(struct clock_page *page)
{
    if (atomic_load(&page->asleep) && atomic_exchange(&page->asleep, false))
        send_bytes(page, 1);
    return !simulator.dead;
}

void clock_link_await_news(struct clock_page *page, uint32_t state, long nanoseconds)
{
    const uint32_t waiting = state & ~(STATE_BUSY | STATE_HELD);
    const int saved = errno;

    if (!atomic_compare_exchange_strong(&page->state, &state, waiting))
        return;
    if (state & STATE_HELD)
        clock_link_wake(page);
    atomic_fetch_add(&page->sleepers, 1);
    futex_wait(&page->state, waiting, nanoseconds);
    atomic_fetch_sub(&page->sleepers, 1);
    errno = saved;
}

bool clock_link_ask(struct clock_page *page)
{
    const uint32_t ticket = atomic_fetch_add(&page->asked, 1) + 1;
    const int saved = errno;

    clock_link_wake(page);
    for (uint32_t last; (int32_t)((last = atomic_load(&page->answered)) - ticket) < 0 && clock_link_is_alive();) {
        /* A page that has been replaced gets no more answers. */
        if (page != simulator.page)
            break;
        futex_wait(&page->answered, last, ANSWER_WAIT_NS);
    }
    errno = saved;
    return !simulator.dead;
}

void clock_link_keep_step(struct clock_page *page)
{
    const picos_t own = atomic_load(&page->own);
    const bool is_ahead = own - atomic_load(&page->simulated) > MOST_AHEAD;

    atomic_fetch_add(&page->actions, 1);
    if (is_ahead)
        time_raise(&page->due, own);
    if ((is_ahead || !(atomic_load(&page->state) & STATE_HELD)) && !simulator.dead)
        clock_link_ask(page);
}
