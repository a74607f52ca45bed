#include "verbs/bridge.h"

#include <stdio.h>
#include <string.h>

#include "verbs/protocol.h"
#include "verbs/sysfs.h"
#include "verbs/ucma/ucma.h"

bool bridge_prepare(const struct bridge_config *config, struct world *world, struct run_error *error)
{
    const struct scenario *scenario = config->scenario;
    struct rnicsim_device *driver = NULL;

    for (uint32_t i = 0; i < scenario->host_count; i++) {
        const int failure = scenario_host_is_real(scenario, i) ? 0 : world_open(world, i, &driver);

        if (failure) {
            (void)snprintf(error->text, sizeof error->text, "host %s could not bring its NIC up: %s",
                           scenario->hosts[i].name, strerror(-failure));
            return false;
        }
    }
    if (!driver)
        *error =
            (struct run_error){.text = "every host has a wire, so COMMAND would have no device", .bad_input = true};
    return driver != NULL;
}

static bool needs_real_time(const void *ucma)
{
    return ucma_needs_real_time(ucma);
}

static bool publish(struct bridge *bridge, const char *folder, struct world *world, struct loop *loop,
                    struct run_error *error)
{
    const int failure = sysfs_write(folder, bridge->devices.all, bridge->devices.count);
    char path[PROTOCOL_MAX_FOLDER + sizeof PROTOCOL_SOCKET];

    if (failure) {
        (void)snprintf(error->text, sizeof error->text, "cannot write in %s: %s", folder, strerror(-failure));
        return false;
    }
    (void)snprintf(path, sizeof path, "%s" PROTOCOL_SOCKET, folder);
    bridge->server = server_create(path, world, loop, &bridge->devices, bridge->clock, error->text, sizeof error->text);
    return bridge->server != NULL;
}

bool bridge_open(struct bridge *bridge, const struct bridge_config *config, struct world *world, struct loop *loop,
                 struct run_error *error)
{
    const struct scenario *scenario = config->scenario;

    *bridge = (struct bridge){0};
    devices_start(&bridge->devices, scenario, world, loop, config->provider);
    bridge->clock = clock_create(world, loop,
                                 &(struct clock_config){
                                     .virtual_time = config->virtual_time,
                                     .wall_clock = scenario->programs.wall_clock,
                                     .has_wires = scenario->has_real_hosts,
                                     .patience = (picos_t)scenario->programs.patience,
                                     .needs_real_time = needs_real_time,
                                     .context = bridge->devices.ucma,
                                 });
    if (publish(bridge, config->folder, world, loop, error))
        return true;
    bridge_close(bridge);
    return false;
}

void bridge_close(struct bridge *bridge)
{
    server_destroy(bridge->server);
    clock_destroy(bridge->clock);
    devices_stop(&bridge->devices);
}
