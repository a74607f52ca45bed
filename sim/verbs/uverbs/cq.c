/* Completion queues. */
#include "driver/device.h"
#include "verbs/uverbs/internal.h"

struct cq_handle {
    struct uverbs_cq cq;
    uint32_t *events_read; /* where a destroy command wants the count */
};

static int destroy_cq(struct uverbs_object *object)
{
    struct cq_handle *handle = (struct cq_handle *)object;
    const int error = rnicsim_destroy_cq(handle->cq.cq);

    if (error || !handle->events_read)
        return error;
    event_source_withdraw(&handle->cq.completions);
    *handle->events_read = handle->cq.completions.raised;
    return 0;
}

static void release_cq(struct uverbs_object *object)
{
    const struct uverbs_provider *provider = file_of(object)->provider;
    struct uverbs_cq *cq = (struct uverbs_cq *)object;

    if (provider->free_cq)
        provider->free_cq(cq);
    if (cq->completions.channel)
        uverbs_channel_put(cq->completions.channel);
}

const struct uverbs_kind cq_kind = {sizeof(struct cq_handle), .destroy = destroy_cq, .release = release_cq};

static bool size_is_valid(uint32_t cqe)
{
    return cqe && cqe <= DRIVER_MAX_CQES;
}

static int create_on_channel(struct uverbs_command *command, const struct ib_uverbs_ex_create_cq *request,
                             struct uverbs_channel *channel, struct ib_uverbs_create_cq_resp *reply)
{
    struct uverbs_cq *cq = uobject_create(command, &cq_kind);

    if (!cq)
        return -ENOMEM;
    cq->object.async.user_handle = request->user_handle;
    cq->completions = (struct event_source){.channel = channel, .user_handle = request->user_handle};

    const struct rnicsim_cq_init_attr attr = {
        .cqe = request->cqe, .cq_context = cq, .comp_vector = request->comp_vector};
    const int error = command->file->provider->create_cq(cq, &attr, &command->udata);

    if (error)
        return uobject_cancel(&cq->object, error);
    cq->cq->taker = &cq->object.context->device->taker;
    reply->cq_handle = cq->object.handle;
    reply->cqe = cq->cqe;
    return 0;
}

static int create_cq(struct uverbs_command *command, const struct ib_uverbs_ex_create_cq *request,
                     struct ib_uverbs_create_cq_resp *reply)
{
    if (!size_is_valid(request->cqe) || request->comp_vector >= COMPLETION_VECTORS)
        return -EINVAL;
    if (request->comp_channel < 0)
        return create_on_channel(command, request, NULL, reply);

    struct uverbs_channel *channel = command_find_channel(command, request->comp_channel);
    int error = channel ? uverbs_channel_hold(channel) : -EBADF;

    if (error)
        return error;
    error = create_on_channel(command, request, channel, reply);
    if (error)
        uverbs_channel_put(channel);
    return error;
}

int uverbs_create_cq(struct uverbs_command *command)
{
    const struct ib_uverbs_create_cq *request = command->request;
    const struct ib_uverbs_ex_create_cq extended = {.user_handle = request->user_handle,
                                                    .cqe = request->cqe,
                                                    .comp_vector = request->comp_vector,
                                                    .comp_channel = request->comp_channel};

    return create_cq(command, &extended, command->reply);
}

int uverbs_ex_create_cq(struct uverbs_command *command)
{
    const struct ib_uverbs_ex_create_cq *request = command->request;
    struct ib_uverbs_ex_create_cq_resp *reply = command->reply;

    if (request->comp_mask || request->reserved)
        return -EINVAL;
    reply->response_length = command->reply_length;
    return request->flags ? -EOPNOTSUPP : create_cq(command, request, &reply->base);
}

int uverbs_resize_cq(struct uverbs_command *command)
{
    const struct uverbs_provider *provider = command->file->provider;
    const struct ib_uverbs_resize_cq *request = command->request;
    struct ib_uverbs_resize_cq_resp *reply = command->reply;
    struct uverbs_cq *cq = uobject_find(command->file, &cq_kind, request->cq_handle);

    if (!provider->resize_cq)
        return -EOPNOTSUPP;
    if (!cq || !size_is_valid(request->cqe))
        return -EINVAL;

    const int error = provider->resize_cq(cq, request->cqe, &command->udata);

    reply->cqe = cq->cqe;
    return error;
}

int uverbs_req_notify_cq(struct uverbs_command *command)
{
    const struct uverbs_provider *provider = command->file->provider;
    const struct ib_uverbs_req_notify_cq *request = command->request;
    struct uverbs_cq *cq = uobject_find(command->file, &cq_kind, request->cq_handle);

    if (!provider->req_notify_cq)
        return -EOPNOTSUPP;
    return cq ? provider->req_notify_cq(cq, request->solicited_only) : -EINVAL;
}

int uverbs_destroy_cq(struct uverbs_command *command)
{
    const struct ib_uverbs_destroy_cq *request = command->request;
    struct ib_uverbs_destroy_cq_resp *reply = command->reply;
    struct cq_handle *handle = uobject_find(command->file, &cq_kind, request->cq_handle);

    if (handle)
        handle->events_read = &reply->comp_events_reported;

    const int error =
        uobject_destroy_handle(command->file, &cq_kind, request->cq_handle, &reply->async_events_reported);

    if (handle && error)
        handle->events_read = NULL;
    return error;
}
