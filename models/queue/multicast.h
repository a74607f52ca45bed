/* The on-chip table of which UD QPs are attached to which multicast groups, in the order of attachment. */
#pragma once

#include "queue/qp.h"

struct membership {
    struct multicast_group group;
    uint32_t icid;
};

/* Attaching a QP that is attached already does nothing. */
enum reason multicast_attach(struct chip *chip, uint32_t icid, const struct multicast_group *group, picos_t *ready);
enum reason multicast_detach(struct chip *chip, uint32_t icid, const struct multicast_group *group);
void multicast_forget_qp(struct chip *chip, uint32_t icid);

/* The next QP in the group to which a route leads, or NULL. Start `*place` at 0. */
struct qp *multicast_next_member(const struct chip *chip, const struct pkt_route *route, uint32_t *place);
