/* Memory regions and windows. */
#include "driver/user.h"
#include "verbs/uverbs/internal.h"

#define ACCESS_ON_DEMAND (1U << 6)
#define ACCESS_HINTS     (1U << 7 | 0x3ffU << 20) /* huge pages, and the range that a device may ignore */
#define ACCESS_WRITES                                                                                                  \
    (RNICSIM_ACCESS_LOCAL_WRITE | RNICSIM_ACCESS_REMOTE_WRITE | RNICSIM_ACCESS_REMOTE_ATOMIC | RNICSIM_ACCESS_MW_BIND)

enum {
    REREG_TRANSLATION = 1 << 0,
    REREG_PD = 1 << 1,
    REREG_ACCESS = 1 << 2
};
enum {
    WINDOW_TYPE_1 = 1,
    WINDOW_TYPE_2
};

struct registration {
    struct uverbs_pd *pd;
    uint64_t start, length, iova;
    uint32_t access;
};

struct region {
    struct uverbs_object object;
    uint32_t key;
    struct rnicsim_mw *mw;
    /* or */
    struct rnicsim_mr *mr;
    struct registration registration;
};

static uint32_t index_of(uint32_t key)
{
    return key >> 8;
}

static void list_region(struct region *region, uint32_t key)
{
    struct uverbs_device *device = region->object.context->device;

    region->key = key;
    device->regions = must_cover(device->regions, &device->region_count, index_of(key), sizeof(struct region *));
    device->regions[index_of(key)] = region;
}

static const struct region *find_region(const struct uverbs_context *context, uint32_t key)
{
    const struct uverbs_device *device = context->device;
    const struct region *region = index_of(key) < device->region_count ? device->regions[index_of(key)] : NULL;

    return region && region->object.context == context ? region : NULL;
}

struct rnicsim_mr *uverbs_find_mr(const struct uverbs_context *context, uint32_t key)
{
    const struct region *region = find_region(context, key);

    return region ? region->mr : NULL;
}

struct rnicsim_mw *uverbs_find_mw(const struct uverbs_context *context, uint32_t key)
{
    const struct region *region = find_region(context, key);

    return region ? region->mw : NULL;
}

static int destroy_region(struct uverbs_object *object)
{
    const struct region *region = (struct region *)object;

    return region->mw ? rnicsim_dealloc_mw(region->mw) : rnicsim_dereg_mr(region->mr);
}

static void release_region(struct uverbs_object *object)
{
    const struct region *region = (struct region *)object;

    object->context->device->regions[index_of(region->key)] = NULL;
}

const struct uverbs_kind mr_kind = {sizeof(struct region), .destroy = destroy_region, .release = release_region};
const struct uverbs_kind mw_kind = {sizeof(struct region), .destroy = destroy_region, .release = release_region};

static int check_registration(const struct registration *wanted)
{
    if (!wanted->pd || (wanted->start ^ wanted->iova) % HOST_PAGE_SIZE)
        return -EINVAL;
    if (wanted->access & ACCESS_ON_DEMAND)
        return -EOPNOTSUPP;
    return wanted->length && wanted->length <= MIN(DRIVER_MAX_REGION_SIZE, UINT64_MAX - wanted->start) ? 0 : -EINVAL;
}

static int register_range(struct region *region, const struct registration *wanted)
{
    const uint64_t address =
        process_window_pin(region->object.window, wanted->start, wanted->length, wanted->access & ACCESS_WRITES);

    if (!address)
        return -EFAULT;
    return driver_reg_user_mr(wanted->pd->pd, address, wanted->length, wanted->iova, wanted->access & ~ACCESS_HINTS,
                              &region->mr);
}

static int create_mr(const struct uverbs_command *command, const struct registration *wanted, struct region **created)
{
    int error = check_registration(wanted);

    if (error)
        return error;

    struct region *region = uobject_create(command, &mr_kind);

    if (!region)
        return -ENOMEM;
    error = register_range(region, wanted);
    if (error) {
        (void)uobject_cancel(&region->object, error);
        return error;
    }
    region->registration = *wanted;
    list_region(region, rnicsim_mr_lkey(region->mr));
    *created = region;
    return 0;
}

int uverbs_reg_mr(struct uverbs_command *command)
{
    const struct ib_uverbs_reg_mr *request = command->request;
    struct ib_uverbs_reg_mr_resp *reply = command->reply;
    const struct registration wanted = {.pd = uobject_find(command->file, &pd_kind, request->pd_handle),
                                        .start = request->start,
                                        .length = request->length,
                                        .iova = request->hca_va,
                                        .access = request->access_flags};
    struct region *region;
    const int error = create_mr(command, &wanted, &region);

    if (error)
        return error;
    reply->mr_handle = region->object.handle;
    reply->lkey = reply->rkey = region->key;
    return 0;
}

static void swap_registrations(struct region *a, struct region *b)
{
    const struct region was_a = *a, was_b = *b;

    *a = was_b;
    a->object.handle = was_a.object.handle;
    *b = was_a;
    b->object.handle = was_b.object.handle;
    list_region(a, a->key);
    list_region(b, b->key);
}

/* The device cannot change a region, so it gets a new one, with new keys. After a failure the old one stands. */
int uverbs_rereg_mr(struct uverbs_command *command)
{
    const struct ib_uverbs_rereg_mr *request = command->request;
    struct ib_uverbs_rereg_mr_resp *reply = command->reply;
    struct region *region = uobject_find(command->file, &mr_kind, request->mr_handle), *other;

    if (!region || !request->flags)
        return -EINVAL;
    if (request->flags & ~(uint32_t)(REREG_TRANSLATION | REREG_PD | REREG_ACCESS))
        return -EOPNOTSUPP;
    /* The old addresses mean nothing in another process. */
    if (!(request->flags & REREG_TRANSLATION) && region->object.window->process != command->udata.call->process)
        return -EFAULT;

    struct registration wanted = region->registration;

    if (request->flags & REREG_TRANSLATION) {
        wanted.start = request->start;
        wanted.length = request->length;
        wanted.iova = request->hca_va;
    }
    if (request->flags & REREG_PD)
        wanted.pd = uobject_find(command->file, &pd_kind, request->pd_handle);
    if (request->flags & REREG_ACCESS)
        wanted.access = request->access_flags;

    int error = create_mr(command, &wanted, &other);

    if (error)
        return error;
    swap_registrations(region, other);
    error = uobject_destroy(&other->object, NULL);
    if (error) {
        swap_registrations(region, other);
        (void)uobject_destroy(&other->object, NULL); /* or else it goes with the file */
    }
    reply->lkey = reply->rkey = region->key;
    return error;
}

int uverbs_dereg_mr(struct uverbs_command *command)
{
    const struct ib_uverbs_dereg_mr *request = command->request;

    return uobject_destroy_handle(command->file, &mr_kind, request->mr_handle, NULL);
}

int uverbs_alloc_mw(struct uverbs_command *command)
{
    struct uverbs_file *file = command->file;
    const struct ib_uverbs_alloc_mw *request = command->request;
    struct ib_uverbs_alloc_mw_resp *reply = command->reply;
    const struct uverbs_pd *pd = uobject_find(file, &pd_kind, request->pd_handle);

    if (!pd || (request->mw_type != WINDOW_TYPE_1 && request->mw_type != WINDOW_TYPE_2))
        return -EINVAL;
    if (!file->provider->has_windows)
        return -EOPNOTSUPP;

    struct region *window = uobject_create(command, &mw_kind);

    if (!window)
        return -ENOMEM;

    const int error = rnicsim_alloc_mw(pd->pd, &window->mw);

    if (error)
        return uobject_cancel(&window->object, error);
    list_region(window, rnicsim_mw_rkey(window->mw));
    reply->mw_handle = window->object.handle;
    reply->rkey = window->key;
    return 0;
}

int uverbs_dealloc_mw(struct uverbs_command *command)
{
    const struct ib_uverbs_dealloc_mw *request = command->request;

    return uobject_destroy_handle(command->file, &mw_kind, request->mw_handle, NULL);
}
