/* The rig with its QPs left in RESET, a listener on `b`, and an id on `a` that is aimed at it and has a's QP. */
#pragma once

#include <rnicsim/cm.h>

#include "cm/mad.h"
#include "rig.h"

#define CM_TEST_PORT 7471
#define CM_PATIENCE  (200 * PICOS_PER_S)

struct cm_rig {
    struct rig rig;
    struct rnicsim_cm_id *listener, *active, *passive;
};

/* `options` may be NULL. End it with rig_close(). */
void cm_rig_open(struct cm_rig *cm, const struct rig_options *options, const char *ip_of_b);

struct rnicsim_cm_id *cm_listener(struct rnicsim_device *device, enum rnicsim_cm_port_space space);
struct rnicsim_cm_id *cm_id_towards(struct rnicsim_device *device, enum rnicsim_cm_port_space space, const char *ip,
                                    uint16_t port);

/* The end's next event, which must be of this type. */
struct rnicsim_cm_event cm_expect(const struct rig_end *end, enum rnicsim_cm_event_type type);

/* Takes the request, and accepts it on b's QP. */
void cm_rig_accept(struct cm_rig *cm);

/* Connects, accepts, and takes both ESTABLISHED events. */
void cm_rig_establish(struct cm_rig *cm);

/* Returns the fault's number. */
uint32_t cm_rig_drop(struct cm_rig *cm, enum cm_kind message, uint64_t times);
