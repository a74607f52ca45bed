#include "base/timers.h"
#include "base/util.h"
#include "support/test.h"

struct alarm {
    struct timer timer;
    picos_t rang_at;
    int rings;
};

static void ring(void *sched, struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);

    alarm->rang_at = ((struct sched *)sched)->now;
    alarm->rings++;
}

TEST(timers, each_fires_once_on_the_edge_of_its_latest_deadline)
{
    struct alarm later = {.timer.fire = ring}, sooner = later, stopped = later;
    struct sched sched = {0};
    struct timers timers;

    timers_init(&timers, &sched, 1000, &sched);
    timer_start(&timers, &later.timer, 2000);
    timer_start(&timers, &later.timer, 7001);
    timer_start(&timers, &sooner.timer, 9000);
    timer_start(&timers, &sooner.timer, 1000);
    timer_start(&timers, &stopped.timer, 3000);
    timer_stop(&timers, &stopped.timer);
    CHECK_EQ(sched_run(&sched, TIME_NEVER), SCHED_IDLE);
    CHECK_EQ(later.rang_at, 8000);
    CHECK_EQ(sooner.rang_at, 1000);
    CHECK(later.rings == 1 && sooner.rings == 1 && stopped.rings == 0);
    CHECK(!timer_running(&later.timer));

    timer_start(&timers, &stopped.timer, PICOS_PER_S);
    timer_stop(&timers, &stopped.timer);
    CHECK_EQ(sched_run(&sched, TIME_NEVER), SCHED_IDLE);
    CHECK_EQ(sched.now, 8000);
    timers_release(&timers);
    sched_release(&sched);
}
