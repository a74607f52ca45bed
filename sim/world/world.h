/* One simulation: a scheduler, an observer, a fabric and its hosts, each with a NIC. Several can live in one process.
 * Ownership: the world owns all that it points to, and every verbs object that is still alive when it ends. */
#pragma once

#include "driver/driver.h"
#include "fabric/fabric.h"

struct node_config {
    struct host_config host;
    struct nic_config nic;
};

struct world_config {
    struct fabric_config fabric;     /* also says how many hosts there are */
    const struct node_config *nodes; /* copied */
    uint32_t node_count;             /* one for each host, or 1 for all of them */
};

struct world {
    struct sched sched;
    struct observer observer;
    struct frame_pool frames;
    struct fabric *fabric;
    struct chores chores;
    uint64_t seed;
    uint32_t host_count;
    struct host **hosts;
    struct rnicsim_device **devices; /* NULL until opened */
};

/* No time passes and no driver is opened, so listeners and builder taps can be added afterwards. */
struct world *world_create(const struct world_config *config);

/* Runs nothing and reports nothing. Accepts NULL. */
void world_destroy(struct world *world);

/* A host's reference driver. The first call blocks while it brings the NIC up. */
int world_open(struct world *world, uint32_t host, struct rnicsim_device **device);

/* As driver_close(); it can then be opened again. -EBUSY, with nothing done, while it has objects. */
int world_close(struct world *world, uint32_t host);

/* Blocks. As driver_crash(), then opens the host again, with its connection manager if it had one. -EINVAL unless the
 * reference driver is open. Like closing, it gives -EPERM inside a chore, whose waiter may be using the device. */
int world_reboot(struct world *world, uint32_t host, struct rnicsim_device **device);
