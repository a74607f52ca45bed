#include "world/world.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

static struct host *add_host(struct world *world, const struct world_config *config, uint32_t number)
{
    const struct node_config *node = &config->nodes[config->node_count == 1 ? 0 : number];
    struct site site = {.sched = &world->sched, .observer = &world->observer, .frames = &world->frames, .host = number};
    struct host *host = host_create(&site, &node->host, &node->nic);

    host->world = world;
    host->chores = &world->chores;
    host->link_rate = config->fabric.link.bits_per_second;
    host->link_layer = config->fabric.link.layer;
    host->vlan = config->fabric.link.vlan;
    for (struct endpoint plug = {number, 0}; plug.port <= config->fabric.link.second_port; plug.port++)
        fabric_port_attach(world->fabric, plug,
                           nic_connect(host->nic, plug.port, host->link_rate, fabric_port_entry(world->fabric, plug)));
    return host;
}

static void outage_planned(void *context, struct endpoint endpoint, picos_t start, picos_t end)
{
    const struct world *world = context;

    nic_plan_outage(world->hosts[endpoint.host]->nic, endpoint.port, start, end);
}

struct world *world_create(const struct world_config *config)
{
    struct world *world = must_calloc(1, sizeof *world);

    assert(config->node_count == 1 || config->node_count == config->fabric.host_count);
    world->fabric = fabric_create(&config->fabric, &world->sched, &world->observer);
    chores_init(&world->chores, &world->sched);
    world->seed = config->fabric.seed;
    world->host_count = config->fabric.host_count;
    world->hosts = must_calloc(world->host_count, sizeof(struct host *));
    world->devices = must_calloc(world->host_count, sizeof(struct rnicsim_device *));
    for (uint32_t i = 0; i < world->host_count; i++)
        world->hosts[i] = add_host(world, config, i);
    fabric_watch_outages(world->fabric, (struct outage_watcher){outage_planned, world});
    return world;
}

void world_destroy(struct world *world)
{
    if (!world)
        return;
    world->observer = (struct observer){0};
    sched_release(&world->sched);
    for (uint32_t i = 0; i < world->host_count; i++) {
        if (world->devices[i])
            driver_discard(world->devices[i]);
        host_destroy(world->hosts[i]);
    }
    fabric_destroy(world->fabric);
    frame_pool_release(&world->frames);
    free(world->devices);
    free(world->hosts);
    free(world);
}

int world_open(struct world *world, uint32_t host, struct rnicsim_device **device)
{
    if (host >= world->host_count)
        return -ENODEV;

    int error = world->devices[host] ? 0 : driver_open(world->hosts[host], &world->devices[host]);

    if (!error)
        *device = world->devices[host];
    return error;
}

int world_close(struct world *world, uint32_t host)
{
    if (host >= world->host_count)
        return -ENODEV;
    if (!world->devices[host])
        return 0;
    if (world->chores.running)
        return -EPERM;
    if (driver_has_objects(world->devices[host]))
        return -EBUSY;

    struct rnicsim_device *device = world->devices[host];

    world->devices[host] = NULL;
    return driver_close(device);
}

int world_reboot(struct world *world, uint32_t host, struct rnicsim_device **device)
{
    if (host >= world->host_count)
        return -ENODEV;
    if (!world->devices[host] || world->chores.running)
        return world->devices[host] ? -EPERM : -EINVAL;
    driver_crash(world->devices[host]);
    world->devices[host] = NULL;

    struct resident *cm = world->hosts[host]->cm;
    const int error = world_open(world, host, device);

    /* If that fails, it is tried again at the next use. */
    if (!error && cm)
        (void)cm->restart(cm, *device);
    return error;
}
