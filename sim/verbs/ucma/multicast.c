/* Joining a group only names it: the fabric floods multicast, and the library attaches the QP. */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "verbs/ucma/ids.h"
#include "wire/multicast.h"

#define HOP_LIMIT       64
#define IPV4_GROUP_MASK 0x0fffffffU

/* The start of an InfiniBand group's GID: link-local scope, a signature, and the P_Key. */
#define IPV4_MGID_PREFIX UINT64_C(0xff12401bffff0000)
#define IPV6_MGID_PREFIX UINT64_C(0xff12601bffff0000)
#define MGID_SIGNATURE   3
#define MGID_PREFIX_SIZE 6
#define UDP_SIGNATURE    0x01

/* RFC 4391's mapping. In place of the subnet administrator, the GID gives the LID. */
static void map_to_infiniband(const struct ucma_id *id, struct ib_uverbs_ah_attr *group)
{
    uint8_t *gid = group->grh.dgid, prefix[8];

    if (gid_is_ipv4(gid)) {
        store_be64(gid + 8, load_be32(gid + IPV4_IN_GID) & IPV4_GROUP_MASK);
        store_be64(gid, IPV4_MGID_PREFIX);
    } else {
        store_be64(prefix, IPV6_MGID_PREFIX);
        memcpy(gid, prefix, MGID_PREFIX_SIZE);
    }
    if (id->space == CM_PORTS_UDP)
        gid[MGID_SIGNATURE] = UDP_SIGNATURE;
    group->dlid = (uint16_t)(FIRST_MULTICAST_LID + load_be64(gid + 8) % (PERMISSIVE_LID - FIRST_MULTICAST_LID));
}

static struct ib_uverbs_ah_attr group_address(const struct ucma_id *id, const struct rnicsim_gid *ip)
{
    struct ib_uverbs_ah_attr group = {
        .grh = {.hop_limit = HOP_LIMIT, .traffic_class = id->tos}, .is_global = 1, .port_num = UCMA_PORT};

    memcpy(group.grh.dgid, ip->raw, sizeof ip->raw);
    if (id->device->driver->host->link_layer == LINK_INFINIBAND)
        map_to_infiniband(id, &group);
    else
        group.grh.sgid_index = gid_is_ipv4(ip->raw) ? RNICSIM_GID_INDEX_IPV4 : RNICSIM_GID_INDEX_IPV6;
    return group;
}

void ucma_join_free(struct ucma_join *join)
{
    struct ucma_id *id = join->id;

    for (struct list *node = id->events.next, *next; node != &id->events; node = next) {
        struct ucma_event *event = CONTAINER_OF(node, struct ucma_event, in_id);

        next = node->next;
        if (event->join == join)
            ucma_event_free(event);
    }
    id_return(&id->channel->ucma->joins, join->handle);
    list_remove(&join->link);
    free(join);
}

static struct ucma_join *create_join(struct ucma_id *id)
{
    struct ucma_join *join = must_calloc(1, sizeof *join);

    if (!id_take(&id->channel->ucma->joins, join, &join->handle)) {
        free(join);
        return NULL;
    }
    join->id = id;
    list_append(&id->joins, &join->link);
    return join;
}

int ucma_join(const struct ucma_command *command)
{
    const struct rdma_ucm_join_ip_mcast *in = &command->in.join;
    struct ucma_id *id = command->id;
    struct ucma_address group;

    if (!ucma_read_address(&in->addr, &group) || !gid_is_multicast(group.addr.ip.raw) ||
        id->qp_type != RNICSIM_QPT_UD || (id->stage != UCMA_BOUND && id->stage != UCMA_ADDRESS_RESOLVED))
        return -EINVAL;

    struct ucma_join *join = create_join(id);

    if (!join)
        return -ENOMEM;
    if (ucma_reply(command, in->response, &join->handle, sizeof join->handle)) {
        ucma_join_free(join);
        return -EFAULT;
    }

    struct ucma_event *event = ucma_raise(id, UCMA_EVENT_MULTICAST_JOIN, 0);

    event->join = join;
    event->reply.uid = in->uid;
    event->reply.id = join->handle;
    event->reply.param.ud.qp_num = MULTICAST_QPN;
    event->reply.param.ud.qkey = RNICSIM_CM_UDP_QKEY;
    event->reply.param.ud.ah_attr = group_address(id, &group.addr.ip);
    return 0;
}

int ucma_leave(const struct ucma_command *command)
{
    const struct rdma_ucm_destroy_id *in = &command->in.destroy;
    struct ucma_join *join = id_owner(&command->channel->ucma->joins, in->id);

    if (!join)
        return -ENOENT;
    if (join->id->channel != command->channel)
        return -EINVAL;

    const uint32_t events_read = join->events_read;

    ucma_join_free(join);
    return ucma_reply(command, in->response, &events_read, sizeof events_read);
}
