/* Data moving through each verb. */
#include <errno.h>
#include <string.h>

#include "base/bytes.h"
#include "rig.h"

static enum rnicsim_wc_status write_to(struct rig *rig, uint64_t remote_addr, uint32_t rkey, uint32_t length)
{
    struct rnicsim_sge sge = rig_sge(&rig->a, 0, length);
    struct rnicsim_send_wr wr = rig_wr(&rig->a, RNICSIM_WR_RDMA_WRITE, 0, &sge);

    wr.wr.rdma.remote_addr = remote_addr;
    wr.wr.rdma.rkey = rkey;
    return rig_execute(&rig->a, &wr);
}

static void open_filled(struct rig *rig, const struct rig_options *options)
{
    rig_open(rig, options);
    rig_fill(rig->a.bytes, 1 << 16, 1);
}

TEST(driver_data, send_gathers_and_scatters_with_an_immediate)
{
    struct rig rig;

    open_filled(&rig, NULL);

    struct rnicsim_sge from[] = {rig_sge(&rig.a, 0, 1), rig_sge(&rig.a, 1, 0), rig_sge(&rig.a, 1, 9000)};
    struct rnicsim_sge to[] = {rig_sge(&rig.b, 20000, 5000), rig_sge(&rig.b, 3, 5000)};
    struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_SEND_WITH_IMM, 1, from);

    wr.num_sge = 3;
    wr.imm_data = 0x01020304;
    CHECK_EQ(rnicsim_post_recv(rig.b.qp, &(struct rnicsim_recv_wr){.wr_id = 2, .sg_list = to, .num_sge = 2}, NULL), 0);
    CHECK_EQ(rig_execute(&rig.a, &wr), RNICSIM_WC_SUCCESS);

    struct rnicsim_wc wc = rig_next(&rig.b);

    CHECK(wc.wr_id == 2 && wc.opcode == RNICSIM_WC_RECV && wc.byte_len == 9001);
    CHECK(wc.wc_flags == RNICSIM_WC_WITH_IMM && wc.imm_data == 0x01020304);
    CHECK_BYTES(rig.b.bytes + 20000, rig.a.bytes, 5000);
    CHECK_BYTES(rig.b.bytes + 3, rig.a.bytes + 5000, 4001);
    rig_close(&rig);
}

TEST(driver_data, write_with_immediate_takes_an_empty_receive_and_read_brings_it_back)
{
    struct rig rig;

    open_filled(&rig, NULL);
    CHECK_EQ(rnicsim_post_recv(rig.b.qp, &(struct rnicsim_recv_wr){.wr_id = 2}, NULL), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE_WITH_IMM, 1, 5, 10000);

    struct rnicsim_wc wc = rig_next(&rig.b);

    CHECK(wc.wr_id == 2 && wc.opcode == RNICSIM_WC_RECV_RDMA_WITH_IMM && wc.byte_len == 10000);
    CHECK_BYTES(rig.b.bytes + 5, rig.a.bytes + 5, 10000);
    CHECK_EQ(rig_next(&rig.a).opcode, RNICSIM_WC_RDMA_WRITE);
    memset(rig.a.bytes, 0, 10005);
    rig_post(&rig.a, RNICSIM_WR_RDMA_READ, 3, 5, 10000);
    wc = rig_next(&rig.a);
    CHECK(wc.wr_id == 3 && wc.opcode == RNICSIM_WC_RDMA_READ && wc.byte_len == 10000);
    CHECK_BYTES(rig.a.bytes, rig.b.bytes, 10005);
    rig_close(&rig);
}

TEST(driver_data, inline_data_of_every_length_is_copied_at_once_with_either_doorbell)
{
    for (unsigned pushes = 0; pushes < 2; pushes++) {
        struct rig_options options = rig_defaults();
        struct rig rig;

        options.qp.cap.max_send_wr = 1; /* so that requests straddle the ring's end */
        options.qp.create_flags = pushes ? RNICSIM_QP_CREATE_PUSH_DOORBELLS : 0;
        rig_open(&rig, &options);
        for (uint32_t length = 0; length <= 256; length++) {
            struct rnicsim_sge halves[] = {rig_sge(&rig.a, 0, length / 2),
                                           rig_sge(&rig.a, length / 2, length - length / 2)};
            struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_RDMA_WRITE, 0, halves);
            uint8_t expected[257] = {0};

            wr.num_sge = 2;
            wr.send_flags |= RNICSIM_SEND_INLINE;
            halves[0].lkey = halves[1].lkey = 0xbad;
            rig_fill(expected, length, length);
            memcpy(rig.a.bytes, expected, length);
            CHECK_EQ(rnicsim_post_send(rig.a.qp, &wr, NULL), 0);
            memset(rig.a.bytes, 0, length);
            REQUIRE_EQ(rig_next(&rig.a).status, RNICSIM_WC_SUCCESS);
            REQUIRE(CHECK_BYTES(rig.b.bytes, expected, sizeof expected));
        }
        rig_close(&rig);
    }
}

TEST(driver_data, atomics_return_the_old_value)
{
    struct rig rig;

    rig_open(&rig, NULL);

    struct rnicsim_sge sge = rig_sge(&rig.a, 8, 8);
    struct rnicsim_send_wr add = rig_wr(&rig.a, RNICSIM_WR_ATOMIC_FETCH_AND_ADD, 1, &sge);
    struct rnicsim_send_wr swap = rig_wr(&rig.a, RNICSIM_WR_ATOMIC_CMP_AND_SWP, 2, &sge);

    store_le64(rig.b.bytes + 8, 40);
    add.wr.atomic.compare_add = 2;
    CHECK_EQ(rig_execute(&rig.a, &add), RNICSIM_WC_SUCCESS);
    CHECK_EQ(load_le64(rig.a.bytes + 8), 40);
    swap.wr.atomic.compare_add = 42;
    swap.wr.atomic.swap = 9;
    CHECK_EQ(rig_execute(&rig.a, &swap), RNICSIM_WC_SUCCESS);
    CHECK_EQ(load_le64(rig.a.bytes + 8), 42);
    CHECK_EQ(load_le64(rig.b.bytes + 8), 9);
    rig_close(&rig);
}

TEST(driver_data, a_list_stops_at_the_request_that_does_not_fit)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_send_wr list[5];
    const struct rnicsim_send_wr *bad = NULL;
    struct rig rig;

    options.qp.cap.max_send_wr = 4;
    rig_open(&rig, &options);

    struct rnicsim_sge sge = rig_sge(&rig.a, 0, 8);

    for (size_t i = 0; i < 5; i++) {
        list[i] = rig_wr(&rig.a, RNICSIM_WR_RDMA_WRITE, i, &sge);
        list[i].next = i < 4 ? &list[i + 1] : NULL;
        list[i].send_flags = i == 3 ? RNICSIM_SEND_SIGNALED | RNICSIM_SEND_FENCE : 0;
    }
    /* Enough rounds for the 16-bit counts to wrap. One completion frees the unsignalled requests too. */
    for (unsigned round = 0; round < 16400; round++) {
        REQUIRE_EQ(rnicsim_post_send(rig.a.qp, list, &bad), -ENOMEM);
        REQUIRE(bad == &list[4] && rig_next(&rig.a).wr_id == 3);
    }
    list[4].num_sge = -1;
    CHECK_EQ(rnicsim_post_send(rig.a.qp, &list[4], NULL), -EINVAL);
    list[0].opcode = 11;
    CHECK(rnicsim_post_send(rig.a.qp, list, &bad) == -EINVAL && bad == list);
    CHECK(rig_stays_quiet(&rig.a));
    rig_close(&rig);
}

TEST(driver_data, an_error_belongs_to_one_request_and_flushes_the_rest)
{
    struct rig rig;
    struct rnicsim_async_event event;

    rig_open(&rig, NULL);

    struct rnicsim_sge sge = rig_sge(&rig.a, 0, 8);

    for (uint64_t id = 0; id < 4; id++) {
        struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_RDMA_WRITE, id, &sge);

        wr.send_flags = 0;
        wr.wr.rdma.rkey += id == 1;
        CHECK_EQ(rnicsim_post_send(rig.a.qp, &wr, NULL), 0);
    }
    for (uint64_t id = 1; id < 4; id++) {
        struct rnicsim_wc wc = rig_next(&rig.a);

        CHECK_EQ(wc.wr_id, id);
        CHECK_EQ(wc.status, id == 1 ? RNICSIM_WC_REM_ACCESS_ERR : RNICSIM_WC_WR_FLUSH_ERR);
    }
    REQUIRE_EQ(rnicsim_get_async_event(rig.b.device, PICOS_PER_MS, &event), 0);
    CHECK_STR(rnicsim_event_type_name(event.event_type), "QP_ACCESS_ERR");
    rig_close(&rig);
}

TEST(driver_data, a_region_follows_its_scattered_pages_with_one_level_or_two)
{
    static uint64_t pages[9000];
    struct rig rig;

    open_filled(&rig, NULL);
    for (uint32_t count = 3; count <= ARRAY_SIZE(pages); count *= 3000) {
        struct rnicsim_page_map map = {pages, count, .iova = 0x7000100, .length = count * UINT64_C(4096) - 0x100};
        struct rnicsim_mr *mr;

        for (uint64_t i = 0; i < count; i++)
            pages[i] = rig.b.buffer.addr + (i + 2 < count ? 0 : count - i) * 2 * 4096;
        memset(rig.b.bytes, 0, 1 << 16);
        REQUIRE_EQ(rnicsim_reg_mr_pages(rig.b.pd, &map, RIG_ALL_ACCESS, &mr), 0);
        CHECK_EQ(write_to(&rig, map.iova + map.length - 5000, rnicsim_mr_rkey(mr), 5000), RNICSIM_WC_SUCCESS);
        rig_run_for(&rig, 10 * PICOS_PER_US);
        CHECK_BYTES(rig.b.bytes + 20480 - 904, rig.a.bytes, 904);
        CHECK_BYTES(rig.b.bytes + 8192, rig.a.bytes + 904, 4096);
        CHECK_EQ(rnicsim_dereg_mr(mr), 0);
    }
    rig_close(&rig);
}

TEST(driver_data, registration_refuses_what_verbs_forbids)
{
    struct rig rig;
    struct rnicsim_mr *mr;

    rig_open(&rig, NULL);

    uint64_t addr = rig.a.buffer.addr, crooked = addr + 8;

    CHECK_EQ(rnicsim_reg_mr(rig.a.pd, addr, 8, RNICSIM_ACCESS_REMOTE_WRITE, &mr), -EINVAL);
    CHECK_EQ(rnicsim_reg_mr(rig.a.pd, addr, 0, 0, &mr), -EINVAL);
    CHECK_EQ(rnicsim_reg_mr(rig.a.pd, addr + 1, rig.a.buffer.length, 0, &mr), -EFAULT);
    CHECK_EQ(rnicsim_reg_mr_pages(rig.a.pd, &(struct rnicsim_page_map){&addr, 1, .length = 4097}, 0, &mr), -EINVAL);
    CHECK_EQ(rnicsim_reg_mr_pages(rig.a.pd, &(struct rnicsim_page_map){&crooked, 1, .length = 8}, 0, &mr), -EINVAL);
    rig_close(&rig);
}

TEST(driver_data, dma_to_a_freed_buffer_is_refused_and_explained)
{
    struct rig rig;

    rig_open(&rig, NULL);
    rig.expects_mistakes = true;
    CHECK_EQ(rnicsim_free_buffer(rig.a.device, &rig.a.buffer), 0);
    CHECK_EQ(rnicsim_free_buffer(rig.a.device, &rig.a.buffer), -EINVAL);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 64);
    CHECK(rig_next(&rig.a).status != RNICSIM_WC_SUCCESS);
    CHECK_CONTAINS(rig.mistake, "DMA read of 64 bytes at 0x");
    CHECK_CONTAINS(rig.mistake, "(payload): the buffer at 0x");
    CHECK_CONTAINS(rig.mistake, "has been freed");
    rig_close(&rig);
}

static uint32_t register_page(struct rig_end *end, struct rnicsim_mr *mr, uint64_t offset)
{
    uint64_t page = end->buffer.addr + offset;
    struct rnicsim_send_wr wr = {.opcode = RNICSIM_WR_REG_MR,
                                 .send_flags = RNICSIM_SEND_SIGNALED,
                                 .wr.reg = {mr, rnicsim_inc_rkey(rnicsim_mr_rkey(mr)), RIG_ALL_ACCESS}};

    CHECK_EQ(rnicsim_map_mr(mr, &(struct rnicsim_page_map){&page, 1, .iova = 0x5000, .length = 4096}), 0);
    CHECK_EQ(rig_execute(end, &wr), RNICSIM_WC_SUCCESS);
    return rnicsim_mr_rkey(mr);
}

static enum rnicsim_wc_status invalidate(struct rig_end *end, enum rnicsim_wr_opcode opcode, uint32_t key)
{
    return rig_execute(
        end, &(struct rnicsim_send_wr){.opcode = opcode, .send_flags = RNICSIM_SEND_SIGNALED, .invalidate_rkey = key});
}

TEST(driver_data, a_fast_region_is_registered_and_invalidated_from_either_end)
{
    struct rig rig;
    struct rnicsim_mr *mr;
    struct rig_options options = rig_defaults();

    options.qp.create_flags = RNICSIM_QP_CREATE_PRIVILEGED;
    open_filled(&rig, &options);
    REQUIRE_EQ(rnicsim_alloc_mr(rig.b.pd, 4, &mr), 0);

    uint32_t key = register_page(&rig.b, mr, 4096);
    uint64_t allocations = rig.b.host->memory.live_allocations;

    CHECK_EQ(write_to(&rig, 0x5000, key, 100), RNICSIM_WC_SUCCESS);
    CHECK_EQ(invalidate(&rig.b, RNICSIM_WR_LOCAL_INV, key), RNICSIM_WC_SUCCESS);
    key = register_page(&rig.b, mr, 8192);
    CHECK_EQ(rig.b.host->memory.live_allocations, allocations);
    CHECK_EQ(write_to(&rig, 0x5000, key, 100), RNICSIM_WC_SUCCESS);
    rig_post_recv(&rig.b, 1, 0, 0);
    CHECK_EQ(invalidate(&rig.a, RNICSIM_WR_SEND_WITH_INV, key), RNICSIM_WC_SUCCESS);

    struct rnicsim_wc wc = rig_next(&rig.b);

    CHECK(wc.wc_flags == RNICSIM_WC_WITH_INV && wc.invalidated_rkey == key);
    CHECK_BYTES(rig.b.bytes + 4096, rig.a.bytes, 100);
    CHECK_BYTES(rig.b.bytes + 8192, rig.a.bytes, 100);
    CHECK_EQ(write_to(&rig, 0x5000, key, 100), RNICSIM_WC_REM_ACCESS_ERR);
    CHECK_EQ(rnicsim_dereg_mr(mr), 0);
    CHECK_EQ(rig.b.host->memory.live_allocations, allocations - 1);
    rig_close(&rig);
}

TEST(driver_data, only_a_privileged_qp_may_use_the_reserved_key)
{
    for (unsigned flags = 0; flags < 2 * RNICSIM_QP_CREATE_PRIVILEGED; flags++) {
        struct rig_options options = rig_defaults();
        struct rig rig;

        options.qp.create_flags = flags;
        rig_open(&rig, &options);

        struct rnicsim_sge sge = {rig.a.buffer.addr, 8, RNICSIM_LOCAL_DMA_LKEY};
        struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, &sge);

        CHECK_EQ(rig_execute(&rig.a, &wr),
                 flags & RNICSIM_QP_CREATE_PRIVILEGED ? RNICSIM_WC_SUCCESS : RNICSIM_WC_LOC_PROT_ERR);
        rig_close(&rig);
    }
}

TEST(driver_data, a_window_opens_only_its_part_of_a_region)
{
    struct rig rig;
    struct rnicsim_mw *mw;

    open_filled(&rig, NULL);
    REQUIRE_EQ(rnicsim_alloc_mw(rig.b.pd, &mw), 0);

    uint64_t start = rig.b.buffer.addr + 5000;
    struct rnicsim_send_wr bind = {
        .opcode = RNICSIM_WR_BIND_MW,
        .send_flags = RNICSIM_SEND_SIGNALED,
        .bind_mw = {mw, rnicsim_inc_rkey(rnicsim_mw_rkey(mw)), {rig.b.mr, start, 100, RNICSIM_ACCESS_REMOTE_WRITE}}};

    CHECK_EQ(rig_execute(&rig.b, &bind), RNICSIM_WC_SUCCESS);
    CHECK_EQ(write_to(&rig, start, rnicsim_mw_rkey(mw), 100), RNICSIM_WC_SUCCESS);
    CHECK_EQ(write_to(&rig, start + 1, rnicsim_mw_rkey(mw), 100), RNICSIM_WC_REM_ACCESS_ERR);
    CHECK_BYTES(rig.b.bytes + 5000, rig.a.bytes, 100);
    CHECK_EQ(rnicsim_dereg_mr(rig.b.mr), -EBUSY);
    CHECK_EQ(rnicsim_dealloc_mw(mw), 0);
    CHECK_EQ(rnicsim_dereg_mr(rig.b.mr), 0);
    rig_close(&rig);
}

TEST(driver_data, a_shared_receive_queue_serves_in_order_and_reports_its_limit)
{
    struct rig rig;
    struct rnicsim_srq *srq;
    struct rnicsim_async_event event;

    open_filled(&rig, NULL);
    REQUIRE_EQ(rnicsim_create_srq(rig.b.pd, &(struct rnicsim_srq_init_attr){.attr = {4, 1}}, &srq), 0);
    rig.a.qp = rig_create_qp(&rig.a);
    rig.options.qp.srq = srq;
    rig.b.qp = rig_create_qp(&rig.b);
    rig_connect(&rig, rig.a.qp, rig.b.qp);
    for (uint64_t id = 0; id < 5; id++) {
        struct rnicsim_sge sge = rig_sge(&rig.b, id * 64, 64);

        CHECK_EQ(rnicsim_post_srq_recv(srq, &(struct rnicsim_recv_wr){id, NULL, &sge, 1}, NULL), id < 4 ? 0 : -ENOMEM);
    }
    CHECK_EQ(rnicsim_modify_srq(srq, &(struct rnicsim_srq_attr){.srq_limit = 2}, RNICSIM_SRQ_LIMIT), 0);
    for (uint64_t id = 0; id < 4; id++) {
        rig_post(&rig.a, RNICSIM_WR_SEND, id, id * 64, 64);
        CHECK_EQ(rig_next(&rig.b).wr_id, id);
        CHECK_EQ(rnicsim_get_async_event(rig.b.device, PICOS_PER_MS, &event), id == 2 ? 0 : -ETIMEDOUT);
    }
    CHECK(event.event_type == RNICSIM_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq);
    CHECK_BYTES(rig.b.bytes, rig.a.bytes, 256);
    CHECK_EQ(rnicsim_destroy_srq(srq), -EBUSY);
    CHECK_EQ(rig_move(rig.b.qp, RNICSIM_QPS_ERR), 0);
    CHECK_EQ(rnicsim_get_async_event(rig.b.device, PICOS_PER_MS, &event), 0);
    CHECK_EQ(event.event_type, RNICSIM_EVENT_QP_LAST_WQE_REACHED);
    CHECK_EQ(rnicsim_destroy_qp(rig.b.qp), 0);
    CHECK_EQ(rnicsim_destroy_srq(srq), 0);
    rig_close(&rig);
}
