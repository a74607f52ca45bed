/* Takes a write() apart, checks its lengths as Linux does, and finds its handler. */
#include <string.h>

#include "verbs/uverbs/internal.h"

#define LARGEST_STRUCTURE 512

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

struct method {
    command_handler *handler;
    /* A plain command has the whole of both; older libraries send and take less of an extended one. */
    uint16_t request_size, reply_size;
    uint16_t least_request, least_reply;
};

#define SILENT(name)                                                                                                   \
    {                                                                                                                  \
        uverbs_##name, .request_size = sizeof(struct ib_uverbs_##name)                                                 \
    }
#define ANSWERED_AS(name, reply)                                                                                       \
    {                                                                                                                  \
        uverbs_##name, .request_size = sizeof(struct ib_uverbs_##name),                                                \
                       .reply_size = sizeof(struct ib_uverbs_##reply##_resp)                                           \
    }
#define ANSWERED(name) ANSWERED_AS(name, name)
#define EXTENDED(name, last_needed)                                                                                    \
    {                                                                                                                  \
        uverbs_ex_##name, sizeof(struct ib_uverbs_ex_##name), sizeof(struct ib_uverbs_ex_##name##_resp),               \
            END_OF(struct ib_uverbs_ex_##name, last_needed),                                                           \
            END_OF(struct ib_uverbs_ex_##name##_resp, response_length)                                                 \
    }

static const struct method plain_methods[] = {
    [IB_USER_VERBS_CMD_GET_CONTEXT] = ANSWERED(get_context),
    [IB_USER_VERBS_CMD_QUERY_DEVICE] = ANSWERED(query_device),
    [IB_USER_VERBS_CMD_QUERY_PORT] = ANSWERED(query_port),
    [IB_USER_VERBS_CMD_ALLOC_PD] = ANSWERED(alloc_pd),
    [IB_USER_VERBS_CMD_DEALLOC_PD] = SILENT(dealloc_pd),
    [IB_USER_VERBS_CMD_CREATE_AH] = ANSWERED(create_ah),
    [IB_USER_VERBS_CMD_DESTROY_AH] = SILENT(destroy_ah),
    [IB_USER_VERBS_CMD_REG_MR] = ANSWERED(reg_mr),
    [IB_USER_VERBS_CMD_REREG_MR] = ANSWERED(rereg_mr),
    [IB_USER_VERBS_CMD_DEREG_MR] = SILENT(dereg_mr),
    [IB_USER_VERBS_CMD_ALLOC_MW] = ANSWERED(alloc_mw),
    [IB_USER_VERBS_CMD_DEALLOC_MW] = SILENT(dealloc_mw),
    [IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = ANSWERED(create_comp_channel),
    [IB_USER_VERBS_CMD_CREATE_CQ] = ANSWERED(create_cq),
    [IB_USER_VERBS_CMD_RESIZE_CQ] = ANSWERED(resize_cq),
    [IB_USER_VERBS_CMD_DESTROY_CQ] = ANSWERED(destroy_cq),
    [IB_USER_VERBS_CMD_REQ_NOTIFY_CQ] = SILENT(req_notify_cq),
    [IB_USER_VERBS_CMD_CREATE_QP] = ANSWERED(create_qp),
    [IB_USER_VERBS_CMD_QUERY_QP] = ANSWERED(query_qp),
    [IB_USER_VERBS_CMD_MODIFY_QP] = SILENT(modify_qp),
    [IB_USER_VERBS_CMD_DESTROY_QP] = ANSWERED(destroy_qp),
    [IB_USER_VERBS_CMD_POST_SEND] = ANSWERED(post_send),
    [IB_USER_VERBS_CMD_ATTACH_MCAST] = SILENT(attach_mcast),
    [IB_USER_VERBS_CMD_DETACH_MCAST] = SILENT(detach_mcast),
    [IB_USER_VERBS_CMD_CREATE_SRQ] = ANSWERED(create_srq),
    [IB_USER_VERBS_CMD_MODIFY_SRQ] = SILENT(modify_srq),
    [IB_USER_VERBS_CMD_QUERY_SRQ] = ANSWERED(query_srq),
    [IB_USER_VERBS_CMD_DESTROY_SRQ] = ANSWERED(destroy_srq),
    [IB_USER_VERBS_CMD_OPEN_XRCD] = ANSWERED(open_xrcd),
    [IB_USER_VERBS_CMD_CLOSE_XRCD] = SILENT(close_xrcd),
    [IB_USER_VERBS_CMD_CREATE_XSRQ] = ANSWERED_AS(create_xsrq, create_srq),
    [IB_USER_VERBS_CMD_OPEN_QP] = ANSWERED_AS(open_qp, create_qp),
};

static const struct method extended_methods[] = {
    [IB_USER_VERBS_EX_CMD_QUERY_DEVICE] = EXTENDED(query_device, reserved),
    [IB_USER_VERBS_EX_CMD_CREATE_CQ] = EXTENDED(create_cq, reserved),
    [IB_USER_VERBS_EX_CMD_CREATE_QP] = EXTENDED(create_qp, comp_mask),
    [IB_USER_VERBS_EX_CMD_MODIFY_QP] = EXTENDED(modify_qp, base),
};

_Static_assert(sizeof(struct ib_uverbs_ex_query_device_resp) <= LARGEST_STRUCTURE, "the largest must fit");

static void copy_padded(void *to, size_t size, const uint8_t *from, size_t length)
{
    memset(to, 0, size);
    memcpy(to, from, MIN(size, length));
}

static int copy_out(struct process *process, uint64_t address, const void *bytes, size_t length)
{
    return !length || process_write(process, address, bytes, length) ? 0 : -EFAULT;
}

int udata_read(const struct udata *udata, void *request, size_t size, size_t least)
{
    copy_padded(request, size, udata->in, udata->in_length);
    return udata->in_length < least ? -EINVAL : 0;
}

int udata_write(const struct udata *udata, const void *reply, size_t size, size_t least)
{
    if (udata->out_length < least)
        return -EINVAL;
    return copy_out(udata->call->process, udata->out, reply, MIN(size, udata->out_length));
}

/* The common part of a command and of its reply; the provider's follows each. */
struct core_part {
    const uint8_t *in;
    size_t in_length;
    uint64_t out;
    size_t out_length;
};

static int split_plain(const struct method *method, const struct ib_uverbs_cmd_hdr *header, struct core_part *core,
                       struct udata *udata)
{
    const size_t length = udata->call->length, out_length = (size_t)header->out_words * 4;

    if ((size_t)header->in_words * 4 != length)
        return -EINVAL;
    if (length < sizeof *header + method->request_size || out_length < method->reply_size)
        return -ENOSPC;
    *core = (struct core_part){udata->call->bytes + sizeof *header, method->request_size, 0, method->reply_size};
    udata->in_length = length - sizeof *header - method->request_size;
    if (method->reply_size) {
        memcpy(&core->out, core->in, sizeof core->out);
        udata->out_length = out_length - method->reply_size;
    }
    return 0;
}

static int split_extended(const struct method *method, const struct ib_uverbs_cmd_hdr *header, struct core_part *core,
                          struct udata *udata)
{
    const struct call *call = udata->call;
    struct ib_uverbs_ex_cmd_hdr more;
    const size_t headers = sizeof *header + sizeof more;

    if (call->length < headers)
        return -EINVAL;
    memcpy(&more, call->bytes + sizeof *header, sizeof more);
    *core = (struct core_part){call->bytes + headers, (size_t)header->in_words * 8, more.response,
                               (size_t)header->out_words * 8};
    udata->in_length = (size_t)more.provider_in_words * 8;
    udata->out_length = (size_t)more.provider_out_words * 8;
    if (headers + core->in_length + udata->in_length != call->length)
        return -EINVAL;
    if (core->in_length < method->least_request)
        return -ENOSPC;
    if (more.cmd_hdr_reserved || !core->out != !(core->out_length + udata->out_length))
        return -EINVAL;
    if (core->out && core->out_length < method->least_reply)
        return -ENOSPC;
    /* A newer library's fields. */
    for (size_t i = method->request_size; i < core->in_length; i++)
        if (core->in[i])
            return -EOPNOTSUPP;
    return 0;
}

/* Done first, so that a wild pointer fails its command before that has made or changed anything. */
static int clear_reply(struct process *process, uint64_t address, size_t length)
{
    static const uint8_t zeros[4096];
    int error = length > UINT64_MAX - address ? -EFAULT : 0;

    for (size_t done = 0; !error && done < length; done += sizeof zeros)
        error = copy_out(process, address + done, zeros, MIN(length - done, sizeof zeros));
    return error;
}

static int run(struct uverbs_file *file, const struct method *method, const struct core_part *core, struct udata udata)
{
    struct process *process = udata.call->process;
    _Alignas(uint64_t) uint8_t request[LARGEST_STRUCTURE], reply[LARGEST_STRUCTURE];
    int error = clear_reply(process, core->out, core->out_length + udata.out_length);

    if (error)
        return error;
    copy_padded(request, method->request_size, core->in, core->in_length);
    memset(reply, 0, method->reply_size);
    udata.in = core->in + core->in_length;
    udata.out = core->out + core->out_length;

    struct uverbs_command command = {.file = file,
                                     .request = request,
                                     .reply = reply,
                                     .reply_length = (uint32_t)MIN(core->out_length, method->reply_size),
                                     .reply_address = core->out,
                                     .udata = udata};

    error = method->handler(&command);
    return error ? error : copy_out(process, core->out, reply, command.reply_length);
}

int uverbs_execute(struct uverbs_file *file, struct call *call)
{
    struct ib_uverbs_cmd_hdr header;

    if (call->length < sizeof header)
        return -EINVAL;
    memcpy(&header, call->bytes, sizeof header);
    if (header.command & ~(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_CMD_COMMAND_MASK))
        return -EINVAL;

    const bool extended = header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED;
    const uint32_t number = header.command & IB_USER_VERBS_CMD_COMMAND_MASK;
    const struct method *methods = extended ? extended_methods : plain_methods;

    if (number >= (extended ? ARRAY_SIZE(extended_methods) : ARRAY_SIZE(plain_methods)) || !methods[number].handler)
        return -EOPNOTSUPP;

    const struct method *method = &methods[number];
    struct core_part core;
    struct udata udata = {.call = call};
    const int error = (extended ? split_extended : split_plain)(method, &header, &core, &udata);

    if (error)
        return error;
    /* A file gets one context, before all else. */
    return (method->handler == uverbs_get_context) == !file->async ? run(file, method, &core, udata) : -EINVAL;
}
