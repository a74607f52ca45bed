/* A simulation's life, and the hosts that are opened in it. */
#include "api/simulation.h"

#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/blocking.h"
#include "api/raw.h"
#include "api/settings.h"
#include "check/ring_checker.h"
#include "trace/capture.h"
#include "trace/counters.h"
#include "trace/digest.h"

int api_fail(struct rnicsim_error *error, int code, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return code;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return code;
}

static struct rnicsim *new_simulation(struct world *world, const struct rnicsim_config *config, bool moves_payload)
{
    struct rnicsim *sim = must_calloc(1, sizeof *sim);

    sim->world = world;
    sim->counters = counters_create(&world->observer, world->host_count);
    sim->digest = digest_create(&world->observer, world->host_count, moves_payload);
    sim->leaks = leaks_create(world);
    sim->raws = must_calloc(world->host_count, sizeof(struct rnicsim_raw *));
    sim->used_hosts = FIFO_OF(uint32_t);
    sim->faults = FIFO_OF(struct added_fault);
    if (!config->no_checker) {
        sim->ring_checker = ring_checker_create(world);
        findings_start(&sim->findings, &world->observer, sim->leaks);
    }
    blocking_start(sim, config->time_limit_ps);
    return sim;
}

int rnicsim_create(const struct rnicsim_config *config, struct rnicsim **sim, struct rnicsim_error *error)
{
    static const struct rnicsim_config defaults;
    bool moves_payload;

    config = config ? config : &defaults;
    if (!sim)
        return api_fail(error, -EINVAL, "`sim` is NULL");
    *sim = NULL;
    if (!api_unused(config->reserved))
        return api_fail(error, -EINVAL, "the configuration's reserved words are not zero");
    if (config->time_limit_ps < 0)
        return api_fail(error, -EINVAL, "time_limit_ps is negative");

    struct world *world = settings_create_world(config, &moves_payload, error);

    if (!world)
        return -EINVAL;

    struct capture *capture = NULL;
    const int cause = config->pcap ? capture_open(&capture, config->pcap, &world->sched, &world->observer) : 0;

    if (cause) {
        world_destroy(world);
        return api_fail(error, -cause, "cannot write %s: %s", config->pcap, strerror(cause));
    }
    *sim = new_simulation(world, config, moves_payload);
    (*sim)->capture = capture;
    return api_fail(error, 0, "%s", "");
}

int rnicsim_destroy(struct rnicsim *sim)
{
    if (!sim)
        return 0;
    if (api_in_handler(sim) || sim->supervisor || sim->world->chores.running)
        return -EPERM;

    const int cause = sim->capture ? capture_commit(sim->capture) : 0;

    for (uint32_t i = 0; i < sim->world->host_count; i++)
        free(sim->raws[i]);
    ring_checker_destroy(sim->ring_checker);
    leaks_destroy(sim->leaks);
    digest_destroy(sim->digest);
    counters_destroy(sim->counters);
    world_destroy(sim->world);
    findings_release(&sim->findings);
    fifo_release(&sim->used_hosts);
    fifo_release(&sim->faults);
    tdestroy(sim->nouns, free);
    free(sim->raws);
    free(sim);
    return -cause;
}

int api_check_host(const struct rnicsim *sim, uint32_t host)
{
    if (!sim)
        return -EINVAL;
    if (host >= sim->world->host_count)
        return -ENODEV;
    return api_in_handler(sim) ? -EPERM : 0;
}

static bool is_open_raw(const struct rnicsim *sim, uint32_t host)
{
    return sim->raws[host] && sim->raws[host]->open;
}

bool api_host_is_open(const struct rnicsim *sim, uint32_t host)
{
    return sim->world->devices[host] || is_open_raw(sim, host);
}

int api_claim_host(struct rnicsim *sim, uint32_t host)
{
    const int error = api_check_host(sim, host);

    if (error)
        return error;
    if (api_host_is_open(sim, host))
        return -EBUSY;
    if (!sim->raws[host]) {
        sim->raws[host] = raw_create(sim, sim->world->hosts[host]);
        *(uint32_t *)fifo_push(&sim->used_hosts) = host;
    }
    return 0;
}

int rnicsim_open(struct rnicsim *sim, uint32_t host, struct rnicsim_device **device)
{
    const int error = device ? api_claim_host(sim, host) : -EINVAL;

    return error ? error : world_open(sim->world, host, device);
}

int rnicsim_close(struct rnicsim *sim, uint32_t host)
{
    const int error = api_check_host(sim, host);

    if (error)
        return error;
    return is_open_raw(sim, host) ? -EBUSY : world_close(sim->world, host);
}

int rnicsim_connect_qp(struct rnicsim_qp *qp, const struct rnicsim_qp_attr *attr)
{
    return driver_connect_qp(qp, attr);
}
