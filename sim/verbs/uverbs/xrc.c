/* XRC domains, which processes share by naming the same file, and the receive QPs in them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver/objects.h"
#include "verbs/uverbs/internal.h"

struct domain {
    struct list link;
    struct rnicsim_xrcd *xrcd;
    struct rnicsim_pd *pd; /* the driver wants one for every QP */
    uint32_t handles;
    int fd; /* of its file, so that no other file gets the inode; -1 if it is private */
    dev_t device;
    ino_t inode;
};

struct rnicsim_xrcd *xrcd_of(const struct uverbs_xrcd *xrcd)
{
    return xrcd->domain->xrcd;
}

static int destroy_xrcd(struct uverbs_object *object)
{
    const struct uverbs_xrcd *xrcd = (struct uverbs_xrcd *)object;

    if (xrcd->users)
        return -EBUSY;
    if (xrcd->domain->handles > 1)
        return 0;

    const int error = rnicsim_close_xrcd(xrcd->domain->xrcd);

    return error ? error : rnicsim_dealloc_pd(xrcd->domain->pd);
}

static void release_xrcd(struct uverbs_object *object)
{
    struct domain *domain = ((struct uverbs_xrcd *)object)->domain;

    if (--domain->handles)
        return;
    list_remove(&domain->link);
    if (domain->fd >= 0)
        close(domain->fd);
    free(domain);
}

const struct uverbs_kind xrcd_kind = {sizeof(struct uverbs_xrcd), .destroy = destroy_xrcd, .release = release_xrcd};

static int create_domain(struct uverbs_device *device, struct domain **created)
{
    struct domain domain = {.fd = -1};
    int error = rnicsim_alloc_pd(device->config.driver, &domain.pd);

    if (error)
        return error;
    error = rnicsim_open_xrcd(device->config.driver, &domain.xrcd);
    if (error) {
        (void)rnicsim_dealloc_pd(domain.pd);
        return error;
    }
    *created = must_calloc(1, sizeof domain);
    **created = domain;
    return 0;
}

static struct domain *find_domain(const struct uverbs_device *device, const struct stat *file)
{
    LIST_FOR_EACH (node, &device->domains) {
        struct domain *domain = CONTAINER_OF(node, struct domain, link);

        if (domain->inode == file->st_ino && domain->device == file->st_dev)
            return domain;
    }
    return NULL;
}

/* Unlike a copy of the descriptor, this keeps none of the program's locks or pipes open. */
static int name_file(int fd)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_PATH | O_CLOEXEC);
}

static int domain_of_file(struct uverbs_device *device, int fd, uint32_t flags, struct domain **domain)
{
    struct stat file;
    int error = -EBADF;

    if (!fstat(fd, &file)) {
        *domain = find_domain(device, &file);
        if (*domain)
            error = flags & O_EXCL ? -EINVAL : 0;
        else
            error = flags & O_CREAT ? create_domain(device, domain) : -EAGAIN;
    }
    if (error || (*domain)->handles)
        return error;
    (*domain)->fd = name_file(fd);
    (*domain)->device = file.st_dev;
    (*domain)->inode = file.st_ino;
    list_append(&device->domains, &(*domain)->link);
    return 0;
}

static int open_domain(const struct uverbs_command *command, struct domain **domain)
{
    const struct ib_uverbs_open_xrcd *request = command->request;
    struct uverbs_device *device = command->file->context.device;

    if ((int)request->fd == -1)
        return create_domain(device, domain);

    const int fd = call_descriptor(command->udata.call, (int)request->fd);

    return fd < 0 ? -EBADF : domain_of_file(device, fd, request->oflags, domain);
}

int uverbs_open_xrcd(struct uverbs_command *command)
{
    struct ib_uverbs_open_xrcd_resp *reply = command->reply;

    if (!(command->file->provider->qp_types & 1U << RNICSIM_QPT_XRC_RECV))
        return -EOPNOTSUPP;

    struct uverbs_xrcd *xrcd = uobject_create(command, &xrcd_kind);

    if (!xrcd)
        return -ENOMEM;

    const int error = open_domain(command, &xrcd->domain);

    if (error)
        return uobject_cancel(&xrcd->object, error);
    xrcd->domain->handles++;
    reply->xrcd_handle = xrcd->object.handle;
    return 0;
}

int uverbs_close_xrcd(struct uverbs_command *command)
{
    const struct ib_uverbs_close_xrcd *request = command->request;

    return uobject_destroy_handle(command->file, &xrcd_kind, request->xrcd_handle, NULL);
}

static void look_at_nothing(struct bell *bell, enum bell_kind kind)
{
    (void)bell;
    (void)kind;
}

static void join(struct qp_handle *handle, struct uverbs_xrcd *xrcd, struct target *target)
{
    handle->qp.qp = target->qp;
    handle->qp.type = RNICSIM_QPT_XRC_RECV;
    handle->xrcd = xrcd;
    handle->target = target;
    list_append(&target->openers, &handle->opener);
    xrcd->users++;
    handle->bell = (struct bell){.look = look_at_nothing,
                                 .user_handle = handle->qp.object.async.user_handle,
                                 .host = target->qp->device->host,
                                 .qpn = rnicsim_qp_num(target->qp)};
    clock_add_bell(handle->qp.object.window->process->clock, &handle->bell);
}

int target_create(struct qp_handle *handle, struct uverbs_xrcd *xrcd)
{
    struct target *target = must_calloc(1, sizeof *target);
    const struct rnicsim_qp_init_attr attr = {
        .qp_context = target, .qp_type = RNICSIM_QPT_XRC_RECV, .xrcd = xrcd_of(xrcd)};

    list_init(&target->openers);

    const struct uverbs_provider *provider = file_of(&xrcd->object)->provider;
    const int error = (provider->create_xrc_receiver ? provider->create_xrc_receiver
                                                     : rnicsim_create_qp)(xrcd->domain->pd, &attr, &target->qp);

    if (error)
        free(target);
    else
        join(handle, xrcd, target);
    return error;
}

int target_open(struct qp_handle *handle, struct uverbs_xrcd *xrcd, uint32_t qp_num)
{
    const struct rnicsim_qp *qp = uverbs_find_qp(xrcd->object.context->device, qp_num);

    if (!qp || qp->xrcd != xrcd_of(xrcd))
        return -EINVAL;
    join(handle, xrcd, rnicsim_qp_context(qp));
    return 0;
}

int target_close(struct qp_handle *handle)
{
    const bool is_last = handle->opener.next == handle->opener.prev;

    return is_last ? rnicsim_destroy_qp(handle->target->qp) : 0;
}

void target_release(struct qp_handle *handle)
{
    clock_remove_bell(&handle->bell);
    list_remove(&handle->opener);
    handle->xrcd->users--;
    if (list_empty(&handle->target->openers))
        free(handle->target);
}
