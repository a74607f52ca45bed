/* The file: its life, and the checks that every command passes. */
#include <stdlib.h>
#include <string.h>

#include "verbs/ucma/ids.h"

#define MOST_HANDLES (1U << 20) /* of each kind */

enum subject {
    ABOUT_NO_ID,
    ABOUT_AN_ID,
    ABOUT_AN_ID_WITH_A_DEVICE,
};

struct command_form {
    ucma_handler *run;
    size_t least_in, least_out;
    enum subject subject;
    size_t id_at;
};

static int command(struct device_file *file, struct call *call);

static int migrate_id(const struct ucma_command *migration)
{
    const struct rdma_ucm_migrate_id *in = &migration->in.migrate;
    struct device_file *from = call_find_file(migration->call, (int)in->fd);
    struct ucma_id *id;

    if (!from || from->command != command)
        return call_descriptor(migration->call, (int)in->fd) < 0 ? -ENOENT : -EINVAL;

    const int error = ucma_id_find(CONTAINER_OF(from, struct ucma_channel, file), in->id, &id);

    if (error)
        return error;
    ucma_id_move(id, migration->channel);
    return ucma_reply(migration, in->response, &id->events_read, sizeof id->events_read);
}

/* clang-format off */
#define CMD(name)           [RDMA_USER_CM_CMD_##name]
#define WHOLE(type)         sizeof(struct rdma_ucm_##type)
#define BEFORE(type, field) offsetof(struct rdma_ucm_##type, field)
#define ANY_ID(type)        ABOUT_AN_ID, BEFORE(type, id)
#define PLACED_ID(type)     ABOUT_AN_ID_WITH_A_DEVICE, BEFORE(type, id)
#define NO_ID               ABOUT_NO_ID, 0

/* The last four commands exist for AF_IB. The library tries BIND at its start, and then keeps to the others. */
static const struct command_form forms[RDMA_USER_CM_CMD_JOIN_MCAST + 1] = {
    CMD(CREATE_ID)     = {ucma_create_id,       WHOLE(create_id),     WHOLE(create_id_resp),  NO_ID},
    CMD(DESTROY_ID)    = {ucma_destroy_id,      WHOLE(destroy_id),    WHOLE(destroy_id_resp), ANY_ID(destroy_id)},
    CMD(BIND_IP)       = {ucma_bind,            WHOLE(bind_ip),       0,                      ANY_ID(bind_ip)},
    CMD(RESOLVE_IP)    = {ucma_resolve_address, WHOLE(resolve_ip),    0,                      ANY_ID(resolve_ip)},
    CMD(RESOLVE_ROUTE) = {ucma_resolve_route,   WHOLE(resolve_route), 0,                      PLACED_ID(resolve_route)},
    CMD(QUERY_ROUTE)   = {ucma_query_route,     WHOLE(query),  BEFORE(query_route_resp, ibdev_index), ANY_ID(query)},
    CMD(CONNECT)       = {ucma_connect,         BEFORE(connect, ece), 0,                      PLACED_ID(connect)},
    CMD(LISTEN)        = {ucma_listen,          WHOLE(listen),        0,                      ANY_ID(listen)},
    CMD(ACCEPT)        = {ucma_accept,          BEFORE(accept, ece),  0,                      PLACED_ID(accept)},
    CMD(REJECT)        = {ucma_reject,          WHOLE(reject),        0,                      PLACED_ID(reject)},
    CMD(DISCONNECT)    = {ucma_disconnect,      WHOLE(disconnect),    0,                      PLACED_ID(disconnect)},
    CMD(INIT_QP_ATTR)  = {ucma_init_qp_attr,    WHOLE(init_qp_attr),  sizeof(struct ib_uverbs_qp_attr),
                          PLACED_ID(init_qp_attr)},
    CMD(GET_EVENT)     = {ucma_get_event,       WHOLE(get_event),     BEFORE(event_resp, reserved), NO_ID},
    CMD(SET_OPTION)    = {ucma_set_option,      WHOLE(set_option),    0,                      ANY_ID(set_option)},
    CMD(NOTIFY)        = {ucma_notify,          WHOLE(notify),        0,                      PLACED_ID(notify)},
    CMD(JOIN_IP_MCAST) = {ucma_join,            WHOLE(join_ip_mcast), WHOLE(create_id_resp),  PLACED_ID(join_ip_mcast)},
    CMD(LEAVE_MCAST)   = {ucma_leave,           WHOLE(destroy_id),    WHOLE(destroy_id_resp), NO_ID},
    CMD(MIGRATE_ID)    = {migrate_id,           WHOLE(migrate_id),    WHOLE(migrate_resp),    NO_ID},
};
/* clang-format on */

static int find_subject(const struct command_form *form, struct ucma_command *decoded)
{
    uint32_t handle;

    if (form->subject == ABOUT_NO_ID)
        return 0;
    memcpy(&handle, (const uint8_t *)&decoded->in + form->id_at, sizeof handle);

    const int error = ucma_id_find(decoded->channel, handle, &decoded->id);

    return !error && form->subject == ABOUT_AN_ID_WITH_A_DEVICE && !decoded->id->device ? -EINVAL : error;
}

static void note_user(struct ucma_channel *channel, struct process *process)
{
    struct process *previous = channel->user;

    channel->user = process_hold(process);
    process_drop(previous);
}

static int command(struct device_file *file, struct call *call)
{
    struct rdma_ucm_cmd_hdr header;
    struct ucma_command decoded;

    if (call->length < sizeof header)
        return -EINVAL;
    memcpy(&header, call->bytes, sizeof header);
    if (header.cmd >= ARRAY_SIZE(forms) || header.in > call->length - sizeof header)
        return -EINVAL;

    const struct command_form *form = &forms[header.cmd];

    if (!form->run)
        return -ENOSYS;
    if (header.out < form->least_out)
        return -ENOSPC;
    if (header.in < form->least_in)
        return -EINVAL;
    memset(&decoded, 0, sizeof decoded);
    memcpy(&decoded.in, call->bytes + sizeof header, MIN(header.in, sizeof decoded.in));
    decoded.channel = CONTAINER_OF(file, struct ucma_channel, file);
    decoded.call = call;
    decoded.reply_room = header.out;
    note_user(decoded.channel, call->process);

    const int error = find_subject(form, &decoded);

    return error ? error : form->run(&decoded);
}

static void close_channel(struct device_file *file, bool is_over)
{
    struct ucma_channel *channel = CONTAINER_OF(file, struct ucma_channel, file);

    while (!list_empty(&channel->ids))
        ucma_id_destroy(CONTAINER_OF(channel->ids.next, struct ucma_id, link), is_over);
    process_drop(channel->user);
    free(channel);
}

static void release(struct device_file *file)
{
    close_channel(file, false);
}

static void discard(struct device_file *file)
{
    close_channel(file, true);
}

struct device_file *ucma_open(struct ucma *ucma)
{
    struct ucma_channel *channel = must_calloc(1, sizeof *channel);

    channel->file = (struct device_file){.command = command, .release = release, .discard = discard, .memory_fd = -1};
    channel->ucma = ucma;
    list_init(&channel->ids);
    list_init(&channel->events);
    return &channel->file;
}

struct ucma *ucma_create(const struct ucma_config *config)
{
    struct ucma *ucma = must_calloc(1, sizeof *ucma);

    *ucma = (struct ucma){.config = *config, .ids.limit = MOST_HANDLES, .joins.limit = MOST_HANDLES};
    list_init(&ucma->lingering);
    return ucma;
}

void ucma_destroy(struct ucma *ucma)
{
    if (!ucma)
        return;
    id_pool_release(&ucma->ids, free);
    id_pool_release(&ucma->joins, free);
    cm_table_release(&ucma->ports);
    free(ucma);
}
