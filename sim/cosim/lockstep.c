/* A lane runs only when one of its frames is due, through all the cycles up to then. With waves, all lanes have to move
 * together instead. */
#include "cosim/lockstep.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/util.h"
#include "cosim/loader.h"
#include "cosim/mismatch.h"
#include "cosim/waves.h"

struct lockstep {
    const struct rtl_plugin *plugin;
    struct rtl_session *session;
    struct lane **lanes;
    size_t lane_count;
    struct waves waves;
    cycle_t origin;
    picos_t period;
    bool every_cycle;

    struct lane *due; /* for the work that the plug-in calls back */
    cycle_t horizon;  /* the first cycle not to run */

    struct lockstep_totals totals;
    struct lane *failed; /* the lane of the earliest mismatch */
    struct lockstep_mismatch mismatch;
};

static picos_t time_of(const struct lockstep *lockstep, cycle_t cycle)
{
    return (cycle - lockstep->origin) * lockstep->period;
}

static void record_failure(struct lockstep *lockstep, struct lane *lane, enum lockstep_failure failure)
{
    struct lockstep_mismatch *mismatch = &lockstep->mismatch;

    if (lockstep->failed && lockstep->failed->cycle <= lane->cycle)
        return;
    lockstep->failed = lane;
    lockstep->totals.mismatches = 1;
    lockstep->horizon = lane->cycle;
    mismatch_describe(mismatch, lane, failure, lockstep->origin);
    mismatch->time = time_of(lockstep, lane->cycle);
    if (failure == LOCKSTEP_ASSERTION)
        snprintf(mismatch->message, sizeof mismatch->message, "%s", lockstep->plugin->failure(lockstep->session));
}

static cycle_t next_cycle(const struct lockstep *lockstep, const struct lane *lane)
{
    cycle_t next = lane_next_cycle(lane);

    return lockstep->every_cycle ? MIN(next, MAX(lane->cycle, lockstep->origin)) : next;
}

static void run_lane(struct lockstep *lockstep, struct lane *lane)
{
    enum lockstep_failure failure;

    for (cycle_t cycle; (cycle = next_cycle(lockstep, lane)) < lockstep->horizon;) {
        if (!lane_compare(lane, cycle, &failure) || !lane_clock(lane, &failure))
            record_failure(lockstep, lane, failure);
    }
}

/* The waves show a cycle's pins from its start, and the rising edge in its middle. */
static void run_cycle_of_all_lanes(struct lockstep *lockstep, cycle_t cycle)
{
    enum lockstep_failure failure;

    for (size_t i = 0; i < lockstep->lane_count; i++) {
        struct lane *lane = lockstep->lanes[i];

        if (next_cycle(lockstep, lane) == cycle && !lane_compare(lane, cycle, &failure))
            record_failure(lockstep, lane, failure);
    }
    waves_sample(&lockstep->waves, time_of(lockstep, cycle));
    for (size_t i = 0; i < lockstep->lane_count && !lockstep->failed; i++) {
        struct lane *lane = lockstep->lanes[i];

        if (next_cycle(lockstep, lane) == cycle && !lane_clock(lane, &failure))
            record_failure(lockstep, lane, failure);
    }
    waves_sample(&lockstep->waves, time_of(lockstep, cycle) + lockstep->period / 2);
}

static void run_all_lanes(struct lockstep *lockstep)
{
    for (;;) {
        cycle_t cycle = CYCLE_NEVER;

        for (size_t i = 0; i < lockstep->lane_count; i++)
            cycle = MIN(cycle, next_cycle(lockstep, lockstep->lanes[i]));
        if (cycle >= lockstep->horizon)
            return;
        if (cycle > lockstep->origin)
            waves_sample(&lockstep->waves, 0); /* the state after reset */
        run_cycle_of_all_lanes(lockstep, cycle);
    }
}

static void run_to_horizon(void *context)
{
    struct lockstep *lockstep = context;
    enum lockstep_failure failure;

    if (lockstep->waves.path)
        run_all_lanes(lockstep);
    else
        run_lane(lockstep, lockstep->due);
    if (!lockstep->failed && !lane_check_rest(lockstep->due, &failure))
        record_failure(lockstep, lockstep->due, failure);
    /* A lane that lags may have failed earlier still. */
    for (size_t i = 0; lockstep->failed && i < lockstep->lane_count; i++)
        run_lane(lockstep, lockstep->lanes[i]);
}

static void tap_start(struct builder_tap *tap, cycle_t cycle, const struct pkt_desc *desc, struct frame *frame)
{
    lane_start(CONTAINER_OF(tap, struct lane, tap), cycle, desc, frame);
}

static bool tap_finish(struct builder_tap *tap, struct frame *frame)
{
    struct lane *lane = CONTAINER_OF(tap, struct lane, tap);
    struct lockstep *lockstep = lane->lockstep;
    const struct lane_job *job = fifo_front(&lane->jobs);

    if (lockstep->failed)
        return false;
    assert(job && job->frame == frame);
    lockstep->due = lane;
    lockstep->horizon = job->done;
    if (!lockstep->plugin->run(lockstep->session, run_to_horizon, lockstep))
        record_failure(lockstep, lane, LOCKSTEP_ASSERTION);
    if (lockstep->failed)
        return false;
    lockstep->totals.frames++;
    lockstep->totals.cycles += job->busy_cycles - lane->finished_cycles;
    lane_finish(lane);
    return true;
}

struct lockstep *lockstep_open(const struct lockstep_options *options, struct lockstep_error *error)
{
    const struct rtl_plugin *plugin = rtl_plugin_load(options->plugin, error);

    if (!plugin)
        return NULL;

    struct rtl_session *session = plugin->open();

    if (!session) {
        lockstep_fail(error, "the RTL plug-in %s could not start SystemC", options->plugin);
        return NULL;
    }

    struct lockstep *lockstep = must_calloc(1, sizeof *lockstep);

    lockstep->plugin = plugin;
    lockstep->session = session;
    lockstep->period = PICOS_PER_NS;
    lockstep->every_cycle = options->every_cycle;
    if (options->waves && !waves_open(&lockstep->waves, options->waves, plugin, session, error)) {
        lockstep_discard(lockstep);
        return NULL;
    }
    return lockstep;
}

void lockstep_set_clock(struct lockstep *lockstep, cycle_t origin, picos_t period)
{
    lockstep->origin = origin;
    lockstep->period = period;
}

static void reset_due_lane(void *context)
{
    struct lockstep *lockstep = context;

    if (!lane_reset(lockstep->due))
        record_failure(lockstep, lockstep->due, LOCKSTEP_ASSERTION);
}

/* In waves, dots and spaces would split the name. */
static struct rtl_builder *add_builder(struct lockstep *lockstep, const char *nic)
{
    char scope[128];

    snprintf(scope, sizeof scope, "%s", nic);
    for (char *at = scope; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    }
    return lockstep->plugin->add_builder(lockstep->session, scope);
}

struct builder_tap *lockstep_tap(struct lockstep *lockstep, const char *nic)
{
    struct lane *lane = must_calloc(1, sizeof *lane);

    lane->tap = (struct builder_tap){tap_start, tap_finish};
    lane->lockstep = lockstep;
    lane->nic = strdup(nic);
    if (!lane->nic)
        out_of_memory();
    lane->plugin = lockstep->plugin;
    lane->rtl = add_builder(lockstep, nic);
    lane->model = pktb_create();
    lane->jobs = FIFO_OF(struct lane_job);
    lockstep->lanes = must_resize(lockstep->lanes, lockstep->lane_count + 1, sizeof(struct lane *));
    lockstep->lanes[lockstep->lane_count++] = lane;
    lockstep->due = lane;
    if (!lockstep->plugin->run(lockstep->session, reset_due_lane, lockstep))
        record_failure(lockstep, lane, LOCKSTEP_ASSERTION);
    if (lockstep->failed == lane) {
        lockstep->mismatch.cycle = 0; /* reset comes before the origin */
        lockstep->mismatch.time = 0;
    }
    return &lane->tap;
}

struct lockstep_totals lockstep_totals(const struct lockstep *lockstep)
{
    return lockstep->totals;
}

const struct lockstep_mismatch *lockstep_mismatch(const struct lockstep *lockstep)
{
    return lockstep->failed ? &lockstep->mismatch : NULL;
}

/* Viewers draw nothing past the last sample, so the last cycle needs one at its end. */
static bool complete_waves(struct lockstep *lockstep, struct lockstep_error *error)
{
    struct waves *waves = &lockstep->waves;

    waves_sample(waves, 0); /* for a run without frames */
    if (lockstep->failed)
        waves_sample(waves, lockstep->mismatch.time);
    waves_sample(waves, waves->next_time - waves->next_time % lockstep->period + lockstep->period);
    return waves_commit(waves, error);
}

bool lockstep_close(struct lockstep *lockstep, struct lockstep_error *error)
{
    bool written = !lockstep || !lockstep->waves.path || complete_waves(lockstep, error);

    lockstep_discard(lockstep);
    return written;
}

void lockstep_discard(struct lockstep *lockstep)
{
    if (!lockstep)
        return;
    waves_release(&lockstep->waves);
    lockstep->plugin->close(lockstep->session);
    for (size_t i = 0; i < lockstep->lane_count; i++) {
        struct lane *lane = lockstep->lanes[i];

        fifo_release(&lane->jobs);
        pktb_destroy(lane->model);
        free(lane->nic);
        free(lane);
    }
    free(lockstep->lanes);
    free(lockstep);
}
