#include <errno.h>
#include <rnicsim/cm.h>

#include "api/simulation.h"

int rnicsim_reboot(struct rnicsim *sim, uint32_t host, struct rnicsim_device **device)
{
    const int error = device ? api_check_host(sim, host) : -EINVAL;

    return error ? error : world_reboot(sim->world, host, device);
}
