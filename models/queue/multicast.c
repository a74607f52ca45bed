#include "queue/multicast.h"

#include "queue/qp_error.h"
#include "wire/multicast.h"

static struct membership *member_at(const struct chip *chip, uint32_t index)
{
    return fifo_at(&chip->memberships, index);
}

/* A NULL group stands for any. */
static bool is_of(const struct membership *member, uint32_t icid, const struct multicast_group *group)
{
    return member->icid == icid &&
           (!group || (member->group.lid == group->lid && !memcmp(member->group.gid, group->gid, sizeof group->gid)));
}

static bool remove_memberships(struct chip *chip, uint32_t icid, const struct multicast_group *group)
{
    const uint32_t count = chip->memberships.count;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (!is_of(member_at(chip, i), icid, group))
            *member_at(chip, kept++) = *member_at(chip, i);
    }
    fifo_truncate(&chip->memberships, kept);
    return kept < count;
}

enum reason multicast_attach(struct chip *chip, uint32_t icid, const struct multicast_group *group, picos_t *ready)
{
    struct qp *qp = qp_find(chip, icid);

    if (!qp || !(qp->halves & QP_RESPONDER))
        return REASON_OBJECT_MISSING;

    const struct half_context *half = qp_half(chip, qp, QP_RESPONDER, ready);

    if (!half) {
        qp_settle(chip, qp);
        return REASON_CONTEXT_DAMAGED;
    }
    if (half->setup.service != IB_UD) {
        SITE_MISTAKE(&chip->site, REASON_BAD_COMMAND, "ATTACH_MULTICAST of QP 0x%x, which is not UD", qp_number(qp));
        return REASON_BAD_COMMAND;
    }
    for (uint32_t i = 0; i < chip->memberships.count; i++) {
        if (is_of(member_at(chip, i), icid, group))
            return REASON_NONE;
    }
    if (chip->memberships.count == MAX_MULTICAST_ATTACHMENTS)
        return REASON_GROUP_TABLE_FULL;
    *(struct membership *)fifo_push(&chip->memberships) = (struct membership){*group, icid};
    return REASON_NONE;
}

enum reason multicast_detach(struct chip *chip, uint32_t icid, const struct multicast_group *group)
{
    return remove_memberships(chip, icid, group) ? REASON_NONE : REASON_NO_SUCH_GROUP;
}

void multicast_forget_qp(struct chip *chip, uint32_t icid)
{
    (void)remove_memberships(chip, icid, NULL);
}

struct qp *multicast_next_member(const struct chip *chip, const struct pkt_route *route, uint32_t *place)
{
    while (route->encap != ENCAP_IB_LOCAL && *place < chip->memberships.count) {
        const struct membership *member = member_at(chip, (*place)++);

        if (!memcmp(member->group.gid, route->dst_gid, sizeof route->dst_gid) &&
            (route->encap != ENCAP_IB_GLOBAL || member->group.lid == route->dst_lid))
            return qp_find(chip, member->icid);
    }
    return NULL;
}
