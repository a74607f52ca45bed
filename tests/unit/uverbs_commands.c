/* The uverbs write() ABI. Error numbers are those of Linux 6.1's uverbs_main.c and uverbs_cmd.c. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/objects.h"
#include "uverbs_fixture.h"
#include "verbs/uverbs/channel.h"

#define PAGE         ((size_t)4096)
#define REMOTE_WRITE (RNICSIM_ACCESS_LOCAL_WRITE | RNICSIM_ACCESS_REMOTE_WRITE)

static uint8_t *map_pages(size_t count)
{
    return mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int reg_mr(struct user *user, const void *start, uint64_t length, uint32_t access,
                  struct ib_uverbs_reg_mr_resp *reply)
{
    return ASK(user, REG_MR, reg_mr, reply, .start = (uintptr_t)start, .length = length, .hca_va = (uintptr_t)start,
               .pd_handle = user->pd, .access_flags = access);
}

/* From the rig's QP at b. */
static enum rnicsim_wc_status write_to(struct bench *bench, uint64_t address, uint32_t rkey)
{
    const struct rnicsim_sge sge = rig_sge(&bench->rig.b, 0, 100);
    struct rnicsim_send_wr wr = rig_wr(&bench->rig.b, RNICSIM_WR_RDMA_WRITE, 1, &sge);

    wr.wr.rdma.remote_addr = address;
    wr.wr.rdma.rkey = rkey;
    rig_fill(bench->rig.b.bytes, sge.length, rkey);

    const enum rnicsim_wc_status status = rig_execute(&bench->rig.b, &wr);

    rig_run_for(&bench->rig, 100 * PICOS_PER_US);
    return status;
}

TEST(uverbs, a_file_gets_one_context_first)
{
    struct bench bench;
    struct ib_uverbs_get_context_resp context;
    struct ib_uverbs_alloc_pd_resp pd;

    bench_open(&bench, &plain_provider, NULL);

    struct user bare = user_open_file(&bench), user = user_open(&bench);

    CHECK_EQ(ASK(&bare, ALLOC_PD, alloc_pd, &pd, 0), -EINVAL);
    CHECK_EQ(ASK(&user, GET_CONTEXT, get_context, &context, 0), -EINVAL);
    user_close(&bare);
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, lengths_and_pointers_are_checked)
{
    struct bench bench;
    struct ib_uverbs_query_port_resp port;
    struct {
        struct ib_uverbs_cmd_hdr header;
        struct {
            uint64_t response;
            uint8_t port_num, reserved[7];
        } request;
    } good = {{IB_USER_VERBS_CMD_QUERY_PORT, 6, sizeof port / 4}, {.response = (uintptr_t)&port, .port_num = 1}}, bad;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);

#define SPOILED(change, length) (bad = good, bad.change, user_write(&user, &bad, length))
    CHECK_EQ(user_write(&user, &good, sizeof good), 0);
    CHECK(port.state == 4 && port.active_width == 2 && port.active_speed == 32); /* active, 4 lanes of 25 Gb/s */
    CHECK_EQ(user_write(&user, &good, 7), -EINVAL);
    CHECK_EQ(user_write(&user, &good, 20), -EINVAL);
    CHECK_EQ(SPOILED(header.in_words = 5, 20), -ENOSPC);
    CHECK_EQ(SPOILED(header.out_words--, sizeof bad), -ENOSPC);
    CHECK_EQ(SPOILED(header.command = 0x102, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(header.command = IB_USER_VERBS_CMD_REG_SMR, sizeof bad), -EOPNOTSUPP);
    CHECK_EQ(SPOILED(header.command = 0xff, sizeof bad), -EOPNOTSUPP);
    CHECK_EQ(SPOILED(request.port_num = 2, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(request.response = 0, sizeof bad), -EFAULT);
    CHECK_EQ(SPOILED(request.response = UINT64_MAX - 8, sizeof bad), -EFAULT);
    CHECK_EQ(SPOILED(request.response = (uintptr_t) "read-only", sizeof bad), -EFAULT);
    CHECK_EQ(ASK(&user, CREATE_CQ, create_cq, (struct ib_uverbs_create_cq_resp *)8, .cqe = 1, .comp_channel = -1),
             -EFAULT);
    CHECK_EQ(bench_objects(&bench), 1);
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, an_extended_reply_is_cut_to_the_library)
{
    const uint16_t old_length = offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps);
    struct bench bench;
    struct ib_uverbs_ex_query_device_resp reply = {.odp_caps.general_caps = 77};
    struct {
        struct ib_uverbs_cmd_hdr header;
        struct ib_uverbs_ex_cmd_hdr more;
        uint64_t request[2];
    } good = {{IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, 2, old_length / 8},
              .more.response = (uintptr_t)&reply},
      bad;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);

    CHECK_EQ(user_write(&user, &good, sizeof good), 0);
    CHECK_EQ(reply.response_length, old_length);
    CHECK_EQ(reply.odp_caps.general_caps, 77);
    CHECK_BYTES(&reply.base.node_guid, "\1\2\3\4\5\6\7\10", 8);
    CHECK_EQ(SPOILED(request[1] = 1, sizeof bad), -EOPNOTSUPP);
    CHECK_EQ(SPOILED(request[0] = 1, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(more.cmd_hdr_reserved = 1, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(more.provider_in_words = 1, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(more.response = 0, sizeof bad), -EINVAL);
    CHECK_EQ(SPOILED(header.out_words--, sizeof bad), -ENOSPC);
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, handles_are_per_file_and_typed)
{
    struct bench bench;
    struct ib_uverbs_destroy_qp_resp qp_gone;
    struct ib_uverbs_destroy_cq_resp cq_gone;
    struct ib_uverbs_create_cq_resp cq;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench), other = user_open(&bench);
    const uint32_t qp = user_qp(&user, RNICSIM_QPT_UD, 0).qp_handle;
    const int channel = user_channel(&user);

    CHECK_EQ(ASK(&other, DESTROY_QP, destroy_qp, &qp_gone, .qp_handle = qp), -ENOENT);
    CHECK_EQ(ASK(&other, CREATE_CQ, create_cq, &cq, .cqe = 1, .comp_channel = channel), -EBADF);
    CHECK_EQ(ASK(&user, CREATE_CQ, create_cq, &cq, .cqe = 1, .comp_channel = user.async_fd), -EBADF);
    CHECK_EQ(TELL(&user, DEALLOC_PD, dealloc_pd, qp), -EINVAL);
    CHECK_EQ(TELL(&user, DEALLOC_PD, dealloc_pd, NO_HANDLE), -ENOENT);
    CHECK_EQ(TELL(&user, DEALLOC_PD, dealloc_pd, user.pd), -EBUSY);
    CHECK_EQ(ASK(&user, DESTROY_CQ, destroy_cq, &cq_gone, .cq_handle = user.cq), -EBUSY);
    CHECK_EQ(ASK(&user, DESTROY_QP, destroy_qp, &qp_gone, .qp_handle = qp), 0);
    CHECK_EQ(ASK(&user, DESTROY_QP, destroy_qp, &qp_gone, .qp_handle = qp), -ENOENT);
    CHECK_EQ(TELL(&user, DEALLOC_PD, dealloc_pd, user.pd), 0);
    close(channel);
    user_close(&other);
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, a_region_needs_mapped_memory_with_the_right_protection)
{
    struct bench bench;
    struct ib_uverbs_reg_mr_resp mr;
    uint8_t *pages = map_pages(3);

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);

    REQUIRE(!mprotect(pages + PAGE, PAGE, PROT_READ) && !mprotect(pages + 2 * PAGE, PAGE, PROT_NONE));
    CHECK_EQ(reg_mr(&user, pages, PAGE, REMOTE_WRITE | 1U << 20, &mr), 0); /* with relaxed ordering */
    CHECK_EQ(reg_mr(&user, pages, PAGE + 1, REMOTE_WRITE, &mr), -EFAULT);
    CHECK_EQ(reg_mr(&user, pages, 2 * PAGE, RNICSIM_ACCESS_REMOTE_READ, &mr), 0);
    CHECK_EQ(reg_mr(&user, pages, 2 * PAGE + 1, 0, &mr), -EFAULT);
    CHECK_EQ(reg_mr(&user, NULL, PAGE, 0, &mr), -EFAULT);
    CHECK_EQ(reg_mr(&user, pages, 0, 0, &mr), -EINVAL);
    CHECK_EQ(reg_mr(&user, pages, UINT64_MAX, 0, &mr), -EINVAL);
    CHECK_EQ(reg_mr(&user, pages, PAGE, RNICSIM_ACCESS_REMOTE_WRITE, &mr), -EINVAL);
    CHECK_EQ(reg_mr(&user, pages, PAGE, 1U << 6, &mr), -EOPNOTSUPP); /* on demand */
    CHECK_EQ(ASK(&user, REG_MR, reg_mr, &mr, .start = (uintptr_t)pages, .length = 1, .hca_va = 1), -EINVAL);
    user_close(&user);
    bench_close(&bench);
    munmap(pages, 3 * PAGE);
}

TEST(uverbs, a_region_is_reached_by_its_iova_and_can_be_moved)
{
    struct bench bench;
    struct ib_uverbs_reg_mr_resp mr;
    struct ib_uverbs_rereg_mr_resp moved, refused;
    struct ib_uverbs_async_event_desc event;
    struct ib_uverbs_query_qp_resp state;
    uint8_t *pages = map_pages(2);

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);
    const struct ib_uverbs_create_qp_resp qp = user_qp(&user, RNICSIM_QPT_RC, 0x51);

    user_connect(&user, &qp);
    REQUIRE_EQ(ASK(&user, REG_MR, reg_mr, &mr, .start = (uintptr_t)pages + 8, .length = 200, .hca_va = 0x7008,
                   .pd_handle = user.pd, .access_flags = REMOTE_WRITE),
               0);
    CHECK_EQ(write_to(&bench, 0x7010, mr.rkey), RNICSIM_WC_SUCCESS);
    CHECK_BYTES(pages + 16, bench.rig.b.bytes, 100);
    REQUIRE_EQ(ASK(&user, REREG_MR, rereg_mr, &moved, .mr_handle = mr.mr_handle, .flags = 1,
                   .start = (uintptr_t)pages + PAGE, .length = 100, .hca_va = 0),
               0);
    CHECK_EQ(ASK(&user, REREG_MR, rereg_mr, &refused, .mr_handle = mr.mr_handle, .flags = 1, .length = 1), -EFAULT);
    CHECK_EQ(write_to(&bench, 0, moved.rkey), RNICSIM_WC_SUCCESS);
    CHECK_BYTES(pages + PAGE, bench.rig.b.bytes, 100);
    CHECK_EQ(write_to(&bench, 0x7010, mr.rkey), RNICSIM_WC_REM_ACCESS_ERR);
    REQUIRE_EQ(read(user.async_fd, &event, sizeof event), sizeof event);
    CHECK(event.element == 0x51 && event.event_type == RNICSIM_EVENT_COMM_EST);
    REQUIRE_EQ(read(user.async_fd, &event, sizeof event), sizeof event);
    CHECK(event.element == 0x51 && event.event_type == RNICSIM_EVENT_QP_ACCESS_ERR);
    REQUIRE_EQ(ASK(&user, QUERY_QP, query_qp, &state, .qp_handle = qp.qp_handle), 0);
    CHECK(state.qp_state == RNICSIM_QPS_ERR && state.min_rnr_timer == 9 && state.max_send_wr == 8);
    user_close(&user);
    bench_close(&bench);
    munmap(pages, 2 * PAGE);
}

TEST(uverbs, a_dead_program_takes_writes_until_its_file_is_released)
{
    struct bench bench;
    struct ib_uverbs_reg_mr_resp mr;
    uint8_t buffer[100] = {0};

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);
    const struct ib_uverbs_create_qp_resp qp = user_qp(&user, RNICSIM_QPT_RC, 0);

    user_connect(&user, &qp);
    REQUIRE_EQ(reg_mr(&user, buffer, sizeof buffer, REMOTE_WRITE, &mr), 0);
    process_mark_gone(bench.process);
    CHECK_EQ(write_to(&bench, (uintptr_t)buffer, mr.rkey), RNICSIM_WC_SUCCESS);
    CHECK_EQ(buffer[0], 0);
    user_close(&user);
    CHECK_EQ(write_to(&bench, (uintptr_t)buffer, mr.rkey), RNICSIM_WC_RETRY_EXC_ERR);
    bench_close(&bench);
}

static struct uverbs_cq *cq_behind(struct user *user, uint32_t cq)
{
    user->cq = cq;

    const struct ib_uverbs_create_qp_resp qp = user_qp(user, RNICSIM_QPT_RC, 0);
    const struct uverbs_qp *object = rnicsim_qp_context(uverbs_find_qp(user->bench->device, qp.qpn));
    struct uverbs_cq *found = object->send_cq;
    struct ib_uverbs_destroy_qp_resp gone;

    CHECK_EQ(ASK(user, DESTROY_QP, destroy_qp, &gone, .qp_handle = qp.qp_handle), 0);
    return found;
}

/* More events than a pipe holds, of two CQs in turn. */
TEST(uverbs, a_destroy_counts_the_events_read_and_takes_back_the_rest)
{
    enum {
        EACH = 4500
    };
    struct bench bench;
    struct ib_uverbs_destroy_cq_resp gone;
    uint64_t events[EACH];

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);
    const int channel = user_channel(&user);
    const uint32_t first = user_cq(&user, channel, 11), second = user_cq(&user, channel, 22);
    struct uverbs_cq *cqs[] = {cq_behind(&user, first), cq_behind(&user, second)};

    for (unsigned i = 0; i < 2 * EACH; i++)
        uverbs_raise_completion(cqs[i % 2]);
    uverbs_raise_async(&cqs[0]->object, RNICSIM_EVENT_CQ_ERR);
    REQUIRE_EQ(read(channel, events, 5 * sizeof *events), 5 * sizeof *events);
    REQUIRE_EQ(ASK(&user, DESTROY_CQ, destroy_cq, &gone, .cq_handle = first), 0);
    CHECK(gone.comp_events_reported == 3 && gone.async_events_reported == 0);
    CHECK(read(user.async_fd, events, sizeof events) < 0 && errno == EAGAIN);
    REQUIRE_EQ(read(channel, events, sizeof events), (EACH - 2) * sizeof *events);
    for (unsigned i = 0; i < EACH - 2; i++)
        REQUIRE_EQ(events[i], 22);
    /* With the program's end closed, a further event must not raise SIGPIPE. */
    close(channel);
    uverbs_raise_completion(cqs[1]);
    REQUIRE_EQ(ASK(&user, DESTROY_CQ, destroy_cq, &gone, .cq_handle = second), 0);
    CHECK_EQ(gone.comp_events_reported, EACH);
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, events_that_found_the_pipe_full_follow_when_it_is_read)
{
    enum {
        EVENTS = 20000
    };
    struct rig rig;
    struct event_source source = {0};
    uint64_t event, next = 0;
    int fd;

    rig_open(&rig, NULL);

    struct loop *loop = loop_create(&rig.world->sched);

    REQUIRE_EQ(uverbs_channel_create(loop, sizeof event, &source.channel, &fd), 0);
    REQUIRE(!uverbs_channel_hold(source.channel) && !fcntl(fd, F_SETFL, O_NONBLOCK));
    for (; source.user_handle < EVENTS; source.user_handle++)
        event_source_raise(&source, 0);
    CHECK(source.channel->backlog.count > 0);
    for (unsigned round = 0; round < 1000 && next < EVENTS; round++) {
        while (read(fd, &event, sizeof event) > 0)
            REQUIRE_EQ(event, next++);
        rig_run_for(&rig, PICOS_PER_MS);
    }
    CHECK_EQ(next, EVENTS);
    uverbs_channel_destroy(source.channel);
    close(fd);
    loop_destroy(loop);
    rig_close(&rig);
}

TEST(uverbs, a_failed_allocation_fails_one_command)
{
    const struct host_fault fault = {POINT_ALLOCATION, HOST_FAULT_FAIL, HOST_FAULT_ANY_KIND, .nth = 1, .times = 2};
    struct bench bench;
    struct ib_uverbs_reg_mr_resp mr;
    struct ib_uverbs_create_cq_resp cq;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);

    host_faults_add(&bench.rig.a.host->faults, &fault);
    CHECK_EQ(reg_mr(&user, &cq, sizeof cq, 0, &mr), -ENOMEM);
    CHECK_EQ(ASK(&user, CREATE_CQ, create_cq, &cq, .cqe = 1, .comp_channel = -1), -ENOMEM);
    CHECK_EQ(reg_mr(&user, &cq, sizeof cq, 0, &mr), 0);
    CHECK_EQ(mr.mr_handle, 2); /* after the PD and the CQ */
    user_close(&user);
    bench_close(&bench);
}

TEST(uverbs, closed_channels_are_freed)
{
    struct bench bench;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench);
    const int first = user_channel(&user);
    int last = first;

    for (unsigned i = 0; i < 100; i++) {
        close(last);
        last = user_channel(&user);
    }
    CHECK_RANGE(last, 0, first + 8);
    close(last);
    user_close(&user);
    bench_close(&bench);
}

static int open_xrcd(struct user *user, int fd, uint32_t flags)
{
    struct ib_uverbs_open_xrcd_resp reply;
    const int error = ASK(user, OPEN_XRCD, open_xrcd, &reply, .fd = (uint32_t)fd, .oflags = flags);

    return error ? error : (int)reply.xrcd_handle;
}

static int open_qp(struct user *user, int xrcd, uint32_t qpn, struct ib_uverbs_create_qp_resp *reply)
{
    return ASK(user, OPEN_QP, open_qp, reply, .user_handle = 0x62, .pd_handle = (uint32_t)xrcd, .qpn = qpn,
               .qp_type = RNICSIM_QPT_XRC_RECV);
}

TEST(uverbs, an_xrc_receiver_is_shared_by_file_and_outlives_its_maker)
{
    struct bench bench;
    struct ib_uverbs_create_qp_resp made, opened;
    struct ib_uverbs_destroy_qp_resp gone;
    struct ib_uverbs_async_event_desc event;
    const char *path = test_write_file("domain", "");
    const int fd = open(path, O_RDONLY | O_CLOEXEC), again = open(path, O_RDONLY | O_CLOEXEC);

    bench_open(&bench, &plain_provider, NULL);

    struct user maker = user_open(&bench), user = user_open(&bench);

    CHECK_EQ(open_xrcd(&maker, fd, 0), -EAGAIN);
    CHECK_EQ(open_xrcd(&maker, 100000, O_CREAT), -EBADF);

    const int first = open_xrcd(&maker, fd, O_CREAT | O_EXCL);
    const int shared = open_xrcd(&user, again, 0), private = open_xrcd(&user, -1, O_CREAT);

    CHECK_EQ(open_xrcd(&user, again, O_CREAT | O_EXCL), -EINVAL);
    REQUIRE_EQ(ASK(&maker, CREATE_QP, create_qp, &made, .user_handle = 0x61, .pd_handle = (uint32_t)first,
                   .qp_type = RNICSIM_QPT_XRC_RECV),
               0);
    CHECK_EQ(open_qp(&user, private, made.qpn, &opened), -EINVAL);
    CHECK_EQ(open_qp(&user, shared, user_qp(&user, RNICSIM_QPT_RC, 0).qpn, &opened), -EINVAL);
    REQUIRE_EQ(open_qp(&user, shared, made.qpn, &opened), 0);

    struct rnicsim_qp *qp = uverbs_find_qp(bench.device, made.qpn);

    events_add_async(&bench.rig.a.device->events, &qp->events, qp->taker,
                     (struct rnicsim_async_event){.element.qp = qp, .event_type = RNICSIM_EVENT_QP_FATAL});
    CHECK(read(maker.async_fd, &event, sizeof event) > 0 && event.element == 0x61);
    CHECK(read(user.async_fd, &event, sizeof event) > 0 && event.element == 0x62);
    user_close(&maker);
    user_connect(&user, &opened);
    CHECK_EQ(TELL(&user, CLOSE_XRCD, close_xrcd, (uint32_t)shared), -EBUSY);
    CHECK_EQ(ASK(&user, DESTROY_QP, destroy_qp, &gone, .qp_handle = opened.qp_handle), 0);
    CHECK_EQ(gone.events_reported, 1);
    CHECK(!uverbs_find_qp(bench.device, made.qpn));
    CHECK_EQ(TELL(&user, CLOSE_XRCD, close_xrcd, (uint32_t)shared), 0);
    CHECK_EQ(open_xrcd(&user, again, 0), -EAGAIN);
    user_close(&user);
    bench_close(&bench);
    close(fd);
    close(again);
}

static void make_one_of_each(struct user *user)
{
    static uint8_t buffer[64];
    const uint32_t xrcd = (uint32_t)open_xrcd(user, -1, O_CREAT), ud = user_qp(user, RNICSIM_QPT_UD, 0).qp_handle;
    const struct ib_uverbs_create_qp_resp rc = user_qp(user, RNICSIM_QPT_RC, 0);
    struct ib_uverbs_reg_mr_resp mr;
    struct ib_uverbs_alloc_mw_resp mw;
    struct ib_uverbs_create_srq_resp srq;
    struct ib_uverbs_create_ah_resp ah;
    struct ib_uverbs_destroy_qp_resp gone;

    user_connect(user, &rc);
    CHECK_EQ(reg_mr(user, buffer, sizeof buffer, REMOTE_WRITE, &mr), 0);
    CHECK_EQ(ASK(user, ALLOC_MW, alloc_mw, &mw, .pd_handle = user->pd, .mw_type = 2), 0);
    CHECK_EQ(ASK(user, CREATE_XSRQ, create_xsrq, &srq, .srq_type = 1, .pd_handle = user->pd, .max_wr = 4,
                 .xrcd_handle = xrcd, .cq_handle = user->cq),
             0);
    CHECK_EQ(ASK(user, CREATE_AH, create_ah, &ah, .pd_handle = user->pd,
                 .attr = {.grh = {.dgid = {0xff, 1}, .sgid_index = 1}, .is_global = 1, .port_num = 1}),
             0);
    CHECK_EQ(TELL(user, ATTACH_MCAST, attach_mcast, .gid = {0xff, 1}, .qp_handle = ud), 0);
    CHECK_EQ(ASK(user, DESTROY_QP, destroy_qp, &gone, .qp_handle = ud), -EBUSY);
}

/* Returns whether there was an Nth command. */
static bool release_with_fault(enum host_fault_action action, uint64_t nth, uint64_t times)
{
    struct bench bench;

    bench_open(&bench, &plain_provider, NULL);

    struct user user = user_open(&bench), later = user_open_file(&bench);
    struct host_faults *faults = &bench.rig.a.host->faults;

    make_one_of_each(&user);
    host_faults_add(faults,
                    &(struct host_fault){POINT_COMMAND, action, HOST_FAULT_ANY_KIND, .nth = nth, .times = times});
    user_close(&user);

    const bool fired = faults->faults[0].fired;

    CHECK_MSG((bench_objects(&bench) > 0) == (fired && times > 1), "command %d, %d times", (int)nth, (int)times);
    host_faults_clear(faults);
    user_close(&later);
    bench_close(&bench);
    return fired;
}

TEST(uverbs, a_release_destroys_everything_whichever_command_fails)
{
    uint64_t nth = 1;

    for (; release_with_fault(HOST_FAULT_FAIL, nth, 1); nth++) {
        release_with_fault(HOST_FAULT_LOSE, nth, 1);
        release_with_fault(HOST_FAULT_FAIL, nth, UINT64_MAX);
    }
    CHECK(nth > 8);
}
