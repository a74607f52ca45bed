#include "uverbs_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/device.h"

static int create_cq(struct uverbs_cq *cq, const struct rnicsim_cq_init_attr *attr, const struct udata *udata)
{
    const int error = rnicsim_create_cq(cq->object.context->driver, attr, &cq->cq);

    (void)udata;
    cq->cqe = rnicsim_cq_capacity(cq->cq);
    return error;
}

static int resize_cq(struct uverbs_cq *cq, uint32_t cqe, const struct udata *udata)
{
    const int error = rnicsim_resize_cq(cq->cq, cqe);

    (void)udata;
    cq->cqe = rnicsim_cq_capacity(cq->cq);
    return error;
}

static int req_notify_cq(struct uverbs_cq *cq, bool solicited_only)
{
    return rnicsim_req_notify_cq(cq->cq, solicited_only);
}

static int create_srq(struct uverbs_srq *srq, struct rnicsim_pd *pd, struct rnicsim_srq_init_attr *attr,
                      const struct udata *udata)
{
    (void)udata;
    return rnicsim_create_srq(pd, attr, &srq->srq);
}

static int create_qp(struct uverbs_qp *qp, const struct rnicsim_qp_init_attr *attr, const struct udata *udata)
{
    (void)udata;
    return rnicsim_create_qp(qp->pd->pd, attr, &qp->qp);
}

const struct uverbs_provider plain_provider = {
    .name = "plain",
    .qp_types = 1U << RNICSIM_QPT_RC | 1U << RNICSIM_QPT_UD | 1U << RNICSIM_QPT_XRC_SEND | 1U << RNICSIM_QPT_XRC_RECV,
    .has_windows = true,
    .create_cq = create_cq,
    .resize_cq = resize_cq,
    .req_notify_cq = req_notify_cq,
    .create_srq = create_srq,
    .create_qp = create_qp,
};

void bench_open(struct bench *bench, const struct uverbs_provider *provider, void *(*make_context)(struct world *))
{
    struct rig_options options = rig_defaults();

    options.unconnected = true;
    rig_open(&bench->rig, &options);
    bench->leaks = leaks_create(bench->rig.world);
    bench->process = process_create(getpid(), open("/proc/self/mem", O_RDWR | O_CLOEXEC),
                                    open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
    bench->provider_context = make_context ? make_context(bench->rig.world) : NULL;
    bench->device = uverbs_device_create(&(struct uverbs_device_config){.driver = bench->rig.a.device,
                                                                        .provider = provider,
                                                                        .provider_context = bench->provider_context,
                                                                        .node_guid = {1, 2, 3, 4, 5, 6, 7, 8}});
}

uint64_t bench_objects(const struct bench *bench)
{
    return leaks_each(bench->leaks, 0, LEAKS_OBJECTS, NULL, NULL);
}

void bench_close(struct bench *bench)
{
    const struct rnicsim_device *driver = bench->rig.a.device;

    CHECK_EQ(bench_objects(bench), 0);
    /* The device knows nothing of these. One PD is the rig's. */
    CHECK_EQ(driver->pds.count, 1);
    CHECK_EQ(driver->xrcds.count, 0);
    CHECK(list_empty(&driver->address_handles));
    CHECK_EQ(bench->process->holders, 1);
    uverbs_device_destroy(bench->device);
    process_drop(bench->process);
    leaks_destroy(bench->leaks);
    rig_close(&bench->rig);
}

struct local_call {
    struct call call;
    int passed;
    uint64_t address;
};

static int pass_descriptor(struct call *call, int fd, uint64_t address)
{
    struct local_call *local = CONTAINER_OF(call, struct local_call, call);

    local->passed = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    local->address = address;
    return fcntl(local->passed, F_SETFL, O_NONBLOCK) ? -errno : 0;
}

static int own_descriptor(struct call *call, int fd)
{
    (void)call;
    return fcntl(fd, F_GETFD) < 0 ? -1 : fd;
}

int user_write(struct user *user, const void *bytes, size_t length)
{
    static const struct caller caller = {pass_descriptor, own_descriptor};
    uint8_t *exact = memcpy(must_align(16, MAX(length, 1)), bytes, length); /* so that the sanitizer sees an overrun */
    struct local_call local = {{user->bench->process, exact, length, &caller}, .passed = -1};
    const int error = user->file->command(user->file, &local.call);

    free(exact);
    if (local.passed >= 0 && error)
        close(local.passed);
    else if (local.passed >= 0)
        CHECK(process_write(user->bench->process, local.address, &local.passed, sizeof local.passed));
    return error;
}

int user_command(struct user *user, uint32_t number, const void *request, size_t length, void *reply, size_t room)
{
    const struct ib_uverbs_cmd_hdr header = {number, (uint16_t)((sizeof header + length) / 4), (uint16_t)(room / 4)};
    const uint64_t address = (uintptr_t)reply;
    uint8_t bytes[512];

    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, request, length);
    if (room)
        memcpy(bytes + sizeof header, &address, sizeof address);
    return user_write(user, bytes, sizeof header + length);
}

struct user user_open_file(struct bench *bench)
{
    struct user user = {.bench = bench, .async_fd = -1};

    CHECK_EQ(uverbs_open(bench->device, &user.file), 0);
    return user;
}

struct user user_open(struct bench *bench)
{
    struct user user = user_open_file(bench);
    struct ib_uverbs_get_context_resp context = {0};
    struct ib_uverbs_alloc_pd_resp pd = {0};

    CHECK_EQ(ASK(&user, GET_CONTEXT, get_context, &context, 0), 0);
    CHECK_EQ(ASK(&user, ALLOC_PD, alloc_pd, &pd, 0), 0);
    user.async_fd = (int)context.async_fd;
    user.pd = pd.pd_handle;
    user.cq = user_cq(&user, -1, 0);
    return user;
}

void user_close(struct user *user)
{
    user->file->release(user->file);
    if (user->async_fd >= 0)
        close(user->async_fd);
}

int user_channel(struct user *user)
{
    struct ib_uverbs_create_comp_channel_resp reply = {0};

    CHECK_EQ(ASK(user, CREATE_COMP_CHANNEL, create_comp_channel, &reply, 0), 0);
    return (int)reply.fd;
}

uint32_t user_cq(struct user *user, int channel, uint64_t user_handle)
{
    struct ib_uverbs_create_cq_resp reply = {0};

    CHECK_EQ(ASK(user, CREATE_CQ, create_cq, &reply, .user_handle = user_handle, .cqe = 64, .comp_channel = channel),
             0);
    return reply.cq_handle;
}

struct ib_uverbs_create_qp_resp user_qp(struct user *user, enum rnicsim_qp_type type, uint64_t user_handle)
{
    struct ib_uverbs_create_qp_resp reply = {0};

    CHECK_EQ(ASK(user, CREATE_QP, create_qp, &reply, .user_handle = user_handle, .pd_handle = user->pd,
                 .send_cq_handle = user->cq, .recv_cq_handle = user->cq, .max_send_wr = 8, .max_recv_wr = 8,
                 .max_send_sge = 1, .max_recv_sge = 1, .qp_type = (uint8_t)type),
             0);
    return reply;
}

void user_connect(struct user *user, const struct ib_uverbs_create_qp_resp *qp)
{
    struct rig *rig = &user->bench->rig;
    const struct rnicsim_qp_attr to_b = rig_attr(&rig->a, rig->b.qp);
    const struct rnicsim_qp_attr to_a = rig_attr(&rig->b, uverbs_find_qp(user->bench->device, qp->qpn));
    struct ib_uverbs_qp_dest path = {.is_global = 1, .port_num = 1};

    memcpy(path.dgid, to_b.ah_attr.grh.dgid.raw, sizeof path.dgid);
    CHECK_EQ(TELL(user, MODIFY_QP, modify_qp, .qp_handle = qp->qp_handle, .qp_state = RNICSIM_QPS_INIT, .port_num = 1,
                  .qp_access_flags = RNICSIM_ACCESS_REMOTE_WRITE,
                  .attr_mask = RNICSIM_QP_STATE | RNICSIM_QP_PORT | RNICSIM_QP_PKEY_INDEX | RNICSIM_QP_ACCESS_FLAGS),
             0);
    CHECK_EQ(TELL(user, MODIFY_QP, modify_qp, .qp_handle = qp->qp_handle, .qp_state = RNICSIM_QPS_RTR, .dest = path,
                  .path_mtu = RNICSIM_MTU_4096, .dest_qp_num = to_b.dest_qp_num, .min_rnr_timer = 9,
                  .attr_mask = RNICSIM_QP_STATE | RNICSIM_QP_AV | RNICSIM_QP_PATH_MTU | RNICSIM_QP_DEST_QPN |
                               RNICSIM_QP_RQ_PSN | RNICSIM_QP_MAX_DEST_RD_ATOMIC | RNICSIM_QP_MIN_RNR_TIMER),
             0);
    CHECK_EQ(driver_connect_qp(rig->b.qp, &to_a), 0);
}
