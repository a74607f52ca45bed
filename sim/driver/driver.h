/* What the simulator itself needs from the reference driver, beyond the public verbs.
 * Verbs that block run the scheduler, so they are called only from outside it; the others also from a block's step. */
#pragma once

#include <rnicsim/verbs.h>

#include "host/host.h"

/* Limits, for those who check input before there is a device. */
#define DRIVER_MAX_QPS         32768
#define DRIVER_MAX_CQS         65536
#define DRIVER_MAX_MRS         131071
#define DRIVER_MAX_WRS         32767 /* in one send, receive or shared receive queue */
#define DRIVER_MAX_CQES        ((1 << 22) - 1)
#define DRIVER_MAX_SGES        4
#define DRIVER_MAX_INLINE      256
#define DRIVER_MAX_READ_DEPTH  128
#define DRIVER_MAX_ATTACHMENTS 1024 /* of QPs to multicast groups */
#define DRIVER_MAX_MESSAGE     (UINT32_C(1) << 31)
#define DRIVER_MAX_REGION_SIZE MEMORY_MAX_ALLOCATION

/* The bits per second of an ibv_rate; 0 if it names none. */
uint64_t driver_static_rate(uint8_t static_rate);

/* Blocks. Brings the host's NIC up. The host is borrowed. */
int driver_open(struct host *host, struct rnicsim_device **device);

/* Whether any PD, CQ or CM id, and so any object at all, is alive. */
bool driver_has_objects(const struct rnicsim_device *device);

/* Blocks. Stops the NIC, which must have no objects left, and frees all that the driver holds, even after an error. */
int driver_close(struct rnicsim_device *device);

/* Frees the driver and all its objects without a word to the NIC, for when the scheduler will never run again. */
void driver_discard(struct rnicsim_device *device);

/* Blocks. Resets the NIC, and frees the driver, all its objects and all of the host's memory. Nothing more is sent. */
void driver_crash(struct rnicsim_device *device);

/* Blocks. Takes a QP from RESET through INIT and RTR to RTS, giving each step the attributes that it requires. */
int driver_connect_qp(struct rnicsim_qp *qp, const struct rnicsim_qp_attr *attr);

/* Posts a request of no known type, which the device fails in its turn with RNICSIM_WC_LOC_QP_OP_ERR. It stands in for
 * one that it is too late to refuse. The QP must be able to take a request. */
void driver_post_nonsense(struct rnicsim_qp *qp, uint64_t wr_id);

/* Calls `written` whenever a CQE has landed in this CQ, so that a polling CPU costs no events while nothing arrives.
 * It is called from inside the device: it may note the fact and wake a block, but not call a verb. NULL ends it. */
void driver_watch_cq(struct rnicsim_cq *cq, void (*written)(void *context), void *context);

/* Likewise, for a new completion event or asynchronous event. It may take the event, with a timeout of 0. */
void driver_watch_events(struct rnicsim_device *device, void (*queued)(void *context), void *context);
