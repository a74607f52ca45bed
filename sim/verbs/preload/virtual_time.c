#include "verbs/preload/virtual_time.h"

#include <sys/time.h>

#include "verbs/preload/clock_link.h"
#include "verbs/preload/preload.h"

#define NS_PER_S INT64_C(1000000000)

/* Each reading moves the clock, or a wait for it would never end: a little, and after so many in a row a lot. */
#define SMALL_STEP  PICOS_PER_NS
#define SMALL_STEPS 64
#define LARGE_STEP  PICOS_PER_US

#define CLOCK_COUNT (CLOCK_BOOTTIME + 1)

static struct {
    struct clock_page *_Atomic page; /* NULL while the clocks are real */
    atomic_bool started;
    picos_t origin;
    int64_t real_ns[CLOCK_COUNT]; /* at the origin */
    atomic_uint readings;
} clocks;

static bool is_virtual(clockid_t id)
{
    return clocks.page && id >= 0 && id < CLOCK_COUNT && id != CLOCK_PROCESS_CPUTIME_ID &&
           id != CLOCK_THREAD_CPUTIME_ID;
}

/* By the system call, because the vDSO reads the counter. */
static int64_t real_ns(clockid_t id)
{
    struct timespec now = {0};

    syscall(SYS_clock_gettime, id, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void virtual_time_start(struct clock_page *page)
{
    if (atomic_exchange(&clocks.started, true))
        return;
    for (clockid_t id = 0; id < CLOCK_COUNT; id++)
        clocks.real_ns[id] = real_ns(id);
    clocks.origin = atomic_load(&page->own) - atomic_load(&page->hidden);
    clocks.page = page;
    counter_start(page->ticks_per_ps);
}

void virtual_time_stop(void)
{
    counter_stop();
    clocks.page = NULL;
    clocks.started = false;
}

void virtual_time_note_action(void)
{
    atomic_store_explicit(&clocks.readings, 0, memory_order_relaxed);
}

picos_t virtual_time_read(void)
{
    struct clock_page *page = clocks.page;
    const picos_t step = atomic_fetch_add(&clocks.readings, 1) < SMALL_STEPS ? SMALL_STEP : LARGE_STEP;

    clock_link_keep_step(page);
    return atomic_fetch_add(&page->own, step) + step - atomic_load(&page->hidden) - clocks.origin;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

static struct timespec virtual_now(clockid_t id)
{
    return timespec_of(clocks.real_ns[id] + virtual_time_read() / PICOS_PER_NS);
}

EXPORT int clock_gettime(clockid_t id, struct timespec *now)
{
    if (!is_virtual(id))
        return NEXT(clock_gettime)(id, now);
    *now = virtual_now(id);
    return 0;
}

EXPORT int gettimeofday(struct timeval *now, void *zone)
{
    if (!clocks.page || zone)
        return NEXT(gettimeofday)(now, zone);

    const struct timespec fine = virtual_now(CLOCK_REALTIME);

    *now = (struct timeval){fine.tv_sec, fine.tv_nsec / 1000};
    return 0;
}

/* The kernel's clock is another, so a sleep until a time becomes a sleep for what is left. */
EXPORT int clock_nanosleep(clockid_t id, int flags, const struct timespec *time, struct timespec *remaining)
{
    if (!(flags & TIMER_ABSTIME) || !is_virtual(id) || time->tv_sec < 0 || time->tv_sec > INT32_MAX * INT64_C(2) ||
        time->tv_nsec < 0 || time->tv_nsec >= NS_PER_S)
        return NEXT(clock_nanosleep)(id, flags, time, remaining);

    const struct timespec now = virtual_now(id);
    const int64_t left = (time->tv_sec - now.tv_sec) * NS_PER_S + time->tv_nsec - now.tv_nsec;
    const struct timespec span = timespec_of(left > 0 ? left : 0);

    return NEXT(clock_nanosleep)(id, 0, &span, NULL);
}
