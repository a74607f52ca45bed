/* Protection domains and address handles. */
#include <string.h>

#include "verbs/uverbs/internal.h"
#include "wire/layout.h"

static int destroy_pd(struct uverbs_object *object)
{
    return rnicsim_dealloc_pd(((struct uverbs_pd *)object)->pd);
}

const struct uverbs_kind pd_kind = {sizeof(struct uverbs_pd), .destroy = destroy_pd};

int uverbs_alloc_pd(struct uverbs_command *command)
{
    struct uverbs_file *file = command->file;
    struct ib_uverbs_alloc_pd_resp *reply = command->reply;
    struct uverbs_pd *pd = uobject_create(command, &pd_kind);

    if (!pd)
        return -ENOMEM;

    int error = rnicsim_alloc_pd(file->context.driver, &pd->pd);

    if (error)
        return uobject_cancel(&pd->object, error);
    reply->pd_handle = pd->object.handle;
    error = file->provider->alloc_pd ? file->provider->alloc_pd(pd, &command->udata) : 0;
    if (error)
        (void)uobject_destroy(&pd->object, NULL);
    return error;
}

int uverbs_dealloc_pd(struct uverbs_command *command)
{
    const struct ib_uverbs_dealloc_pd *request = command->request;

    return uobject_destroy_handle(command->file, &pd_kind, request->pd_handle, NULL);
}

static int destroy_ah(struct uverbs_object *object)
{
    return rnicsim_destroy_ah(((struct uverbs_ah *)object)->ah);
}

const struct uverbs_kind ah_kind = {sizeof(struct uverbs_ah), .destroy = destroy_ah};

static struct rnicsim_ah_attr address_of(const struct ib_uverbs_ah_attr *attr)
{
    struct rnicsim_ah_attr address = {.grh = {.flow_label = attr->grh.flow_label,
                                              .sgid_index = attr->grh.sgid_index,
                                              .hop_limit = attr->grh.hop_limit,
                                              .traffic_class = attr->grh.traffic_class},
                                      .dlid = attr->dlid,
                                      .sl = attr->sl,
                                      .src_path_bits = attr->src_path_bits,
                                      .static_rate = attr->static_rate,
                                      .is_global = attr->is_global,
                                      .port_num = attr->port_num};

    memcpy(address.grh.dgid.raw, attr->grh.dgid, sizeof attr->grh.dgid);
    address.grh.flow_label &= FLOW_LABEL_MASK; /* UCX sets the bits above it */
    return address;
}

int uverbs_create_ah(struct uverbs_command *command)
{
    struct uverbs_file *file = command->file;
    const struct ib_uverbs_create_ah *request = command->request;
    struct ib_uverbs_create_ah_resp *reply = command->reply;
    struct uverbs_pd *pd = uobject_find(file, &pd_kind, request->pd_handle);

    if (!pd || request->attr.port_num != UVERBS_PORT)
        return -EINVAL;

    struct uverbs_ah *ah = uobject_create(command, &ah_kind);

    if (!ah)
        return -ENOMEM;
    ah->pd = pd;
    ah->attr = address_of(&request->attr);

    int error = rnicsim_create_ah(pd->pd, &ah->attr, &ah->ah);

    if (error)
        return uobject_cancel(&ah->object, error);
    reply->ah_handle = ah->object.handle;
    error = file->provider->create_ah ? file->provider->create_ah(ah, &command->udata) : 0;
    if (error)
        (void)uobject_destroy(&ah->object, NULL);
    return error;
}

int uverbs_destroy_ah(struct uverbs_command *command)
{
    const struct ib_uverbs_destroy_ah *request = command->request;

    return uobject_destroy_handle(command->file, &ah_kind, request->ah_handle, NULL);
}

struct uverbs_ah *uverbs_find_ah(const struct uverbs_context *context, uint32_t handle)
{
    return uobject_find(CONTAINER_OF(context, struct uverbs_file, context), &ah_kind, handle);
}
