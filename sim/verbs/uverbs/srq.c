/* Shared receive queues, basic and XRC. */
#include "driver/driver.h"
#include "verbs/uverbs/internal.h"

enum {
    SRQ_BASIC,
    SRQ_XRC,
    SRQ_TAG_MATCHING
};

struct srq_handle {
    struct uverbs_srq srq;
    struct uverbs_xrcd *xrcd; /* or NULL */
};

static int destroy_srq(struct uverbs_object *object)
{
    return rnicsim_destroy_srq(((struct uverbs_srq *)object)->srq);
}

static void release_srq(struct uverbs_object *object)
{
    const struct uverbs_provider *provider = file_of(object)->provider;
    struct srq_handle *handle = (struct srq_handle *)object;

    if (provider->free_srq)
        provider->free_srq(&handle->srq);
    if (handle->xrcd)
        handle->xrcd->users--;
}

const struct uverbs_kind srq_kind = {sizeof(struct srq_handle), .destroy = destroy_srq, .release = release_srq};

static int create_srq(struct uverbs_command *command, const struct ib_uverbs_create_xsrq *request)
{
    struct uverbs_file *file = command->file;
    struct ib_uverbs_create_srq_resp *reply = command->reply;
    const bool xrc = request->srq_type == SRQ_XRC;
    const struct uverbs_pd *pd = uobject_find(file, &pd_kind, request->pd_handle);
    struct uverbs_xrcd *xrcd = xrc ? uobject_find(file, &xrcd_kind, request->xrcd_handle) : NULL;
    struct uverbs_cq *cq = xrc ? uobject_find(file, &cq_kind, request->cq_handle) : NULL;

    if (request->srq_type > SRQ_XRC)
        return request->srq_type == SRQ_TAG_MATCHING ? -EOPNOTSUPP : -EINVAL;
    if (!pd || (xrc && (!xrcd || !cq)) || !request->max_wr || request->max_wr > DRIVER_MAX_WRS ||
        request->max_sge > DRIVER_MAX_SGES)
        return -EINVAL;

    struct srq_handle *handle = uobject_create(command, &srq_kind);

    if (!handle)
        return -ENOMEM;

    struct uverbs_srq *srq = &handle->srq;
    struct rnicsim_srq_init_attr attr = {.srq_context = srq,
                                         .attr = {request->max_wr, request->max_sge, request->srq_limit},
                                         .xrcd = xrc ? xrcd_of(xrcd) : NULL,
                                         .cq = xrc ? cq->cq : NULL};

    srq->object.async.user_handle = request->user_handle;
    srq->cq = cq;

    const int error = file->provider->create_srq(srq, pd->pd, &attr, &command->udata);

    if (error)
        return uobject_cancel(&srq->object, error);
    srq->max_wr = attr.attr.max_wr;
    srq->max_sge = attr.attr.max_sge;
    handle->xrcd = xrcd;
    if (xrc)
        xrcd->users++;
    srq->srq->taker = &file->context.device->taker;
    reply->srq_handle = srq->object.handle;
    reply->max_wr = attr.attr.max_wr;
    reply->max_sge = attr.attr.max_sge;
    reply->srqn = xrc ? rnicsim_srq_num(srq->srq) : 0;
    return 0;
}

int uverbs_create_srq(struct uverbs_command *command)
{
    const struct ib_uverbs_create_srq *request = command->request;
    const struct ib_uverbs_create_xsrq extended = {.user_handle = request->user_handle,
                                                   .srq_type = SRQ_BASIC,
                                                   .pd_handle = request->pd_handle,
                                                   .max_wr = request->max_wr,
                                                   .max_sge = request->max_sge,
                                                   .srq_limit = request->srq_limit};

    return create_srq(command, &extended);
}

int uverbs_create_xsrq(struct uverbs_command *command)
{
    return create_srq(command, command->request);
}

int uverbs_modify_srq(struct uverbs_command *command)
{
    const struct uverbs_provider *provider = command->file->provider;
    const struct ib_uverbs_modify_srq *request = command->request;
    const struct rnicsim_srq_attr attr = {.max_wr = request->max_wr, .srq_limit = request->srq_limit};
    struct uverbs_srq *srq = uobject_find(command->file, &srq_kind, request->srq_handle);

    if (!srq)
        return -EINVAL;
    if (provider->modify_srq)
        return provider->modify_srq(srq, &attr, request->attr_mask, &command->udata);
    return rnicsim_modify_srq(srq->srq, &attr, request->attr_mask);
}

int uverbs_query_srq(struct uverbs_command *command)
{
    const struct ib_uverbs_query_srq *request = command->request;
    struct ib_uverbs_query_srq_resp *reply = command->reply;
    const struct srq_handle *handle = uobject_find(command->file, &srq_kind, request->srq_handle);
    struct rnicsim_srq_attr attr;
    const int error = handle ? rnicsim_query_srq(handle->srq.srq, &attr) : -EINVAL;

    if (!error)
        *reply = (struct ib_uverbs_query_srq_resp){
            .max_wr = handle->srq.max_wr, .max_sge = handle->srq.max_sge, .srq_limit = attr.srq_limit};
    return error;
}

int uverbs_destroy_srq(struct uverbs_command *command)
{
    const struct ib_uverbs_destroy_srq *request = command->request;
    struct ib_uverbs_destroy_srq_resp *reply = command->reply;

    return uobject_destroy_handle(command->file, &srq_kind, request->srq_handle, &reply->events_reported);
}
