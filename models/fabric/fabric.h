/* The network between the hosts. Two hosts share a cable; any other number share a store-and-forward switch.
 * Time: a frame is handed over with the time of its last bit, and its sender has already paced it to the link's rate.
 *
 * To plug in host n's NIC:
 *     fabric_attach(fabric, n, nic_connect(nic, 0, config.link.bits_per_second, fabric_entry(fabric, n))); */
#pragma once

#include "base/observer.h"
#include "base/sched.h"
#include "fabric/address.h"
#include "fabric/faults.h"
#include "fabric/link.h"
#include "fabric/switch.h"

struct fabric_config {
    uint32_t host_count; /* 1 to FABRIC_MAX_HOSTS */
    uint64_t seed;       /* of the faults' random streams */
    struct link_config link;
    struct switch_config switching; /* unused with two hosts */
};

struct fabric;

/* Copies the configuration and borrows the rest. Destroy the fabric after the scheduler's last run, and before the
 * frame pool. */
struct fabric *fabric_create(const struct fabric_config *config, struct sched *sched, struct observer *observer);
void fabric_destroy(struct fabric *fabric); /* accepts NULL */

/* Where a host's frames enter the network. */
struct wire_port fabric_entry(struct fabric *fabric, uint32_t host);

/* Where frames for a host leave it. Frames for a host that is not attached are dropped with REASON_NO_ROUTE. */
void fabric_attach(struct fabric *fabric, uint32_t host, struct wire_port inbound);

/* Copies the fault, which acts on frames sent from now on. Returns its number: 0, 1, 2 and so on. */
uint32_t fabric_add_fault(struct fabric *fabric, const struct wire_fault *fault);
struct fault_tally fabric_fault_tally(const struct fabric *fabric, uint32_t number);
