/* Attaching UD QPs to multicast groups. */
#include <errno.h>

#include "base/bytes.h"
#include "context/command.h"
#include "driver/handles.h"
#include "hostif/qed/extension_layout.h"
#include "wire/multicast.h"

static bool name_group(const struct rnicsim_qp *qp, const struct rnicsim_gid *gid, uint16_t lid,
                       struct multicast_group *group)
{
    const bool infiniband = qp->device->host->link_layer == LINK_INFINIBAND;

    memcpy(group->gid, gid->raw, sizeof group->gid);
    group->lid = infiniband ? lid : 0;
    return qp->type == RNICSIM_QPT_UD && gid_is_multicast(gid->raw) && (!infiniband || lid_is_multicast(lid));
}

static struct multicast_group *find_group(const struct rnicsim_qp *qp, const struct multicast_group *group)
{
    for (uint32_t i = 0; i < qp->groups.count; i++) {
        struct multicast_group *attached = fifo_at(&qp->groups, i);

        if (attached->lid == group->lid && !memcmp(attached->gid, group->gid, sizeof group->gid))
            return attached;
    }
    return NULL;
}

/* Returns `if_bad_state` where the firmware answers so. */
static int send_command(struct rnicsim_qp *qp, uint8_t opcode, const struct multicast_group *group, int if_bad_state)
{
    uint8_t data[QEDX_MULTICAST_BYTES] = {0};
    struct ramrod ramrod = RAMROD(QEDX_PROTOCOL, opcode, qp->rq.icid, data);

    memcpy(data + QEDX_MULTICAST_GID, group->gid, sizeof group->gid);
    store_le16(data + QEDX_MULTICAST_LID, group->lid);

    int error = device_command(qp->device, &ramrod);

    return error && ramrod_found_bad_state(&ramrod) ? if_bad_state : error;
}

int rnicsim_attach_mcast(struct rnicsim_qp *qp, const struct rnicsim_gid *gid, uint16_t lid)
{
    REFUSE_UNLESS(device_of_qp(qp), gid);

    struct multicast_group group;
    int error = name_group(qp, gid, lid, &group) ? send_command(qp, QEDX_ATTACH_MULTICAST, &group, -ENOMEM) : -EINVAL;

    if (!error && !find_group(qp, &group))
        *(struct multicast_group *)fifo_push(&qp->groups) = group;
    return error;
}

/* The device is always asked: an attach or a detach that timed out may have run since. */
int rnicsim_detach_mcast(struct rnicsim_qp *qp, const struct rnicsim_gid *gid, uint16_t lid)
{
    REFUSE_UNLESS(device_of_qp(qp), gid);

    struct multicast_group group;

    if (!name_group(qp, gid, lid, &group))
        return -EINVAL;

    struct multicast_group *attached = find_group(qp, &group);
    int error = send_command(qp, QEDX_DETACH_MULTICAST, &group, attached ? 0 : -EINVAL);

    if (!error && attached) {
        *attached = *(struct multicast_group *)fifo_front(&qp->groups);
        fifo_pop(&qp->groups);
    }
    return error;
}
