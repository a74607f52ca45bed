/* QP 1 in the reference driver: management datagrams (MADs) over the device's LL2 queues. */
#pragma once

#include "driver/device.h"
#include "wire/packet.h"

#define QP1_MAD_BYTES 256U

/* The other end of a MAD, and our port. The route is as in the packet. */
struct qp1_address {
    struct pkt_route route;
    uint32_t qpn;
    uint8_t port_num;
};

struct qp1_client {
    /* From the interrupt handler. It may send. */
    void (*receive)(struct qp1_client *client, const struct qp1_address *from, const uint8_t *mad, size_t length);
    /* The driver is going. Its verbs objects still exist, but nothing can be sent. */
    void (*detach)(struct qp1_client *client);
};

/* Blocks, unless QP 1 runs already. After a failure, what it has got so far is kept for the next try, or until the
 * device is closed. The client is borrowed until it is detached. */
int qp1_open(struct rnicsim_device *device, struct qp1_client *client);

/* Also from inside a step. False if too many wait already. */
bool qp1_send(struct rnicsim_device *device, const struct qp1_address *to, const uint8_t mad[QP1_MAD_BYTES]);

/* For the rest of the driver. Each accepts a device whose QP 1 was never opened. */
void qp1_serve(struct rnicsim_device *device); /* after an interrupt of status block 0 */
void qp1_detach(struct rnicsim_device *device);
int qp1_stop(struct rnicsim_device *device); /* blocks */
void qp1_free_memory(struct rnicsim_device *device);
void qp1_release(struct rnicsim_device *device);
