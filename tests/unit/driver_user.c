/* Rings and regions in a program's memory. Host b's program is an array here, and writes its requests by hand. */
#include <errno.h>

#include "base/bytes.h"
#include "check/ring_checker.h"
#include "driver/user.h"
#include "rig.h"

enum {
    CQ_AT = 0x1000,
    SQ_AT = 0x2000,
    RQ_AT = 0x3000,
    DATA_AT = 0x4000,
    PROGRAM_BYTES = 0x8000,
    PAGE = 0x1000
};

#define IOVA       UINT64_C(0x7f0000001000)
#define CQE_HANDLE UINT64_C(0x5555deadbeef)

struct fake_program {
    struct window window;
    uint8_t bytes[PROGRAM_BYTES];
    bool gone;
    struct window_piece last_cqe_piece, last_data_piece;
    bool toggle_came_early;
    unsigned data_reads, data_writes;
    struct rig rig;
    struct ring_checker *checker;
    uint64_t base;
    struct rnicsim_cq *cq;
    struct rnicsim_qp *qp, *peer;
    struct rnicsim_mr *mr;
    uint16_t sends, receives;
};

static enum window_result reach(const struct fake_program *program, uint64_t address, uint32_t length)
{
    if (program->gone)
        return WINDOW_GONE;
    return address + length <= PROGRAM_BYTES ? WINDOW_MOVED : WINDOW_UNMAPPED;
}

static enum window_result read_fake(struct window *window, uint64_t address, void *data, uint32_t length)
{
    struct fake_program *program = CONTAINER_OF(window, struct fake_program, window);
    enum window_result result = reach(program, address, length);

    program->data_reads += address >= DATA_AT;
    if (result == WINDOW_MOVED)
        memcpy(data, program->bytes + address, length);
    return result;
}

static enum window_result write_fake(struct window *window, const struct window_piece *pieces, unsigned count)
{
    struct fake_program *program = CONTAINER_OF(window, struct fake_program, window);
    enum window_result result = reach(program, pieces->address, pieces->length);

    program->data_writes += pieces->address >= DATA_AT;
    for (unsigned i = 0; i < count && result == WINDOW_MOVED; i++) {
        memcpy(program->bytes + pieces[i].address, pieces[i].data, pieces[i].length);
        *(pieces->address < SQ_AT ? &program->last_cqe_piece : &program->last_data_piece) = pieces[i];
        if (pieces->address < SQ_AT && pieces[i].length > 1)
            program->toggle_came_early |= program->bytes[pieces->address + 30] & 1;
    }
    return result;
}

static struct rnicsim_qp_init_attr qp_attr(const struct fake_program *program)
{
    return (struct rnicsim_qp_init_attr){.send_cq = program->cq,
                                         .recv_cq = program->cq,
                                         .qp_type = RNICSIM_QPT_RC,
                                         .cap = {.max_send_wr = 8, .max_recv_wr = 8, .max_recv_sge = 1}};
}

static void start(struct fake_program *program)
{
    *program = (struct fake_program){.window = {read_fake, write_fake}};
    rig_open(&program->rig, NULL);
    program->checker = ring_checker_create(program->rig.world);

    struct rig_end *b = &program->rig.b;
    const uint64_t base = program->base = window_open(&b->host->windows, &program->window);
    const struct user_qp user = {{base + SQ_AT, PAGE}, {base + RQ_AT, PAGE}, CQE_HANDLE};

    REQUIRE_EQ(driver_create_user_cq(b->device, &(struct rnicsim_cq_init_attr){.cqe = 16},
                                     (struct user_ring){base + CQ_AT, PAGE}, &program->cq),
               0);

    const struct rnicsim_qp_init_attr attr = qp_attr(program);

    REQUIRE_EQ(driver_create_user_qp(b->pd, &attr, &user, &program->qp), 0);
    /* One page more than the program has. */
    REQUIRE_EQ(
        driver_reg_user_mr(b->pd, base + DATA_AT, PROGRAM_BYTES - DATA_AT + PAGE, IOVA, RIG_ALL_ACCESS, &program->mr),
        0);
    program->peer = rig_create_qp(&program->rig.a);
}

static void start_connected(struct fake_program *program)
{
    start(program);
    rig_connect(&program->rig, program->peer, program->qp);
}

static void stop(struct fake_program *program)
{
    ring_checker_destroy(program->checker);
    rig_close(&program->rig);
}

static void ring(struct fake_program *program, bool receive, uint16_t count)
{
    driver_ring_user_queue(program->qp, receive, (uint32_t)count << 16 | driver_queue_icid(program->qp, receive));
}

static void post_receive(struct fake_program *program, uint32_t length)
{
    uint8_t *element = program->bytes + RQ_AT + 16 * (size_t)program->receives;

    store_le64(element, IOVA);
    store_le32(element + 8, length);
    store_le32(element + 12, rnicsim_mr_lkey(program->mr) | 1U << 26);
    ring(program, true, ++program->receives);
}

/* A signalled WRITE to the start of the peer's buffer. */
static uint8_t *post_write(struct fake_program *program, uint64_t from, uint32_t length)
{
    uint8_t *wqe = program->bytes + SQ_AT + 48 * (size_t)program->sends;

    store_le32(wqe + 4, length);
    store_le32(wqe + 12, 3 | 1 << 8 | 3 << 16);
    store_le64(wqe + 16, program->rig.a.buffer.addr);
    store_le32(wqe + 24, rnicsim_mr_rkey(program->rig.a.mr));
    store_le32(wqe + 32, length);
    store_le64(wqe + 36, from);
    store_le32(wqe + 44, rnicsim_mr_lkey(program->mr));
    ring(program, false, ++program->sends);
    return wqe;
}

static enum rnicsim_wc_status from_peer(struct fake_program *program, enum rnicsim_wr_opcode opcode, uint32_t length)
{
    struct rig_end *a = &program->rig.a;
    const struct rnicsim_sge sge = rig_sge(a, 0, length);
    struct rnicsim_send_wr wr = rig_wr(a, opcode, 1, &sge);

    wr.wr.rdma.remote_addr = IOVA;
    wr.wr.rdma.rkey = rnicsim_mr_rkey(program->mr);
    CHECK_EQ(rnicsim_post_send(program->peer, &wr, NULL), 0);
    return rig_next(a).status;
}

TEST(driver_user, a_programs_request_is_sent_and_completed_in_its_own_rings)
{
    struct fake_program program;

    start_connected(&program);
    rig_fill(program.bytes + DATA_AT, 9000, 1);
    post_write(&program, IOVA, 9000);
    rig_run_for(&program.rig, PICOS_PER_MS);
    CHECK_BYTES(program.rig.a.bytes, program.bytes + DATA_AT, 9000);
    CHECK_EQ(load_le16(program.bytes + CQ_AT), 1);
    CHECK_EQ(load_le64(program.bytes + CQ_AT + 8), CQE_HANDLE);
    CHECK_EQ(load_le16(program.bytes + CQ_AT + 30), 1);
    stop(&program);
}

TEST(driver_user, a_message_is_read_ahead_but_never_from_before_it_began)
{
    struct fake_program program;
    const uint32_t length = PROGRAM_BYTES - DATA_AT;

    start_connected(&program);
    for (unsigned round = 1; round <= 2; round++) {
        rig_fill(program.bytes + DATA_AT, length, round);
        post_write(&program, IOVA, length);
        rig_run_for(&program.rig, PICOS_PER_MS);
        CHECK_BYTES(program.rig.a.bytes, program.bytes + DATA_AT, length);
        CHECK_EQ(program.data_reads, 2 * round);
    }
    rig_fill(program.bytes + DATA_AT, length, 3);
    CHECK_EQ(from_peer(&program, RNICSIM_WR_RDMA_READ, length), RNICSIM_WC_SUCCESS);
    CHECK_BYTES(program.rig.a.bytes, program.bytes + DATA_AT, length);
    stop(&program);
}

TEST(driver_user, the_last_byte_of_data_and_the_toggle_arrive_last)
{
    struct fake_program program;

    start_connected(&program);
    rig_fill(program.rig.a.bytes, 5000, 2);
    post_receive(&program, 5000);
    CHECK_EQ(from_peer(&program, RNICSIM_WR_SEND, 5000), RNICSIM_WC_SUCCESS);
    CHECK_BYTES(program.bytes + DATA_AT, program.rig.a.bytes, 5000);
    CHECK_EQ(program.data_writes, 1);
    CHECK_EQ(program.last_data_piece.address, DATA_AT + 4999);
    CHECK_EQ(program.last_cqe_piece.address, CQ_AT + 30);
    CHECK_EQ(program.last_cqe_piece.length, 1);
    CHECK(!program.toggle_came_early);
    stop(&program);
}

TEST(driver_user, a_message_that_is_cut_short_lands_before_its_flush)
{
    struct fake_program program;
    const struct windows *windows;

    start_connected(&program);
    windows = &program.rig.b.host->windows;
    rig_fill(program.rig.a.bytes, 3 * (size_t)PAGE, 3);
    post_receive(&program, 2 * PAGE);
    CHECK_EQ(from_peer(&program, RNICSIM_WR_SEND, 3 * PAGE), RNICSIM_WC_REM_INV_REQ_ERR);
    CHECK(program.bytes[CQ_AT + 31] != 0);
    CHECK_EQ(windows->gathered.length, 0);
    CHECK_BYTES(program.bytes + DATA_AT, program.rig.a.bytes, 2 * (size_t)PAGE);
    stop(&program);
}

TEST(driver_user, receives_posted_in_init_are_rung_again_at_rtr)
{
    struct fake_program program;

    start(&program);
    post_receive(&program, 64);
    rig_connect(&program.rig, program.peer, program.qp);
    CHECK_EQ(from_peer(&program, RNICSIM_WR_SEND, 64), RNICSIM_WC_SUCCESS);
    CHECK_EQ(program.rig.reasons[REASON_NO_RECEIVE], 0);
    stop(&program);
}

TEST(driver_user, the_device_flushes_at_err_and_after_it_and_nothing_is_purged)
{
    struct fake_program program;
    const uint8_t *cqes = program.bytes + CQ_AT;

    start_connected(&program);
    post_receive(&program, 64);
    post_receive(&program, 64);
    REQUIRE_EQ(rig_move(program.qp, RNICSIM_QPS_ERR), 0);
    post_write(&program, IOVA, 8);
    rig_run_for(&program.rig, PICOS_PER_MS);
    REQUIRE_EQ(rnicsim_destroy_qp(program.qp), 0);
    CHECK_EQ(load_le16(cqes + 28), 2);
    CHECK_EQ(cqes[31], 7);
    CHECK_EQ(load_le16(cqes + 32), 1);
    CHECK_EQ(cqes[32 + 31], 11);
    stop(&program);
}

/* A real host keeps the pages until it has destroyed the QP, so the peer meets silence, never a NAK. */
TEST(driver_user, a_program_that_has_gone_is_no_mistake_and_its_peer_runs_out_of_retries)
{
    static const enum rnicsim_wr_opcode opcodes[] = {RNICSIM_WR_RDMA_READ, RNICSIM_WR_SEND};

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        struct fake_program program;

        start_connected(&program);
        post_receive(&program, 64);
        program.gone = true;
        CHECK_EQ(from_peer(&program, opcodes[i], 64), RNICSIM_WC_RETRY_EXC_ERR);
        CHECK_EQ(program.rig.events[EVENT_NAK_SENT], 0);
        CHECK(program.rig.reasons[REASON_PROGRAM_GONE]);
        stop(&program);
    }
}

TEST(driver_user, memory_that_the_program_has_unmapped_is_diagnosed)
{
    struct fake_program program;

    start_connected(&program);
    program.rig.expects_mistakes = true;
    post_write(&program, IOVA + PROGRAM_BYTES - DATA_AT, 8);
    rig_run_for(&program.rig, PICOS_PER_MS);
    CHECK_CONTAINS(program.rig.mistake, "the program has no memory at its address 0x8000");
    CHECK(program.bytes[CQ_AT + 31] != 0);
    stop(&program);
}

TEST(driver_user, the_checker_sees_a_request_change_in_a_programs_ring)
{
    struct fake_program program;

    start_connected(&program);
    program.rig.expects_mistakes = true;
    post_write(&program, IOVA, 8)[16] ^= 8;
    rig_run_for(&program.rig, PICOS_PER_MS);
    CHECK_EQ(program.rig.reasons[REASON_WQE_CHANGED], 1);
    stop(&program);
}

TEST(driver_user, a_doorbell_cannot_reach_another_queue)
{
    struct fake_program program;

    start_connected(&program);
    program.rig.expects_mistakes = true;
    driver_ring_user_queue(program.qp, false, 1U << 16 | driver_queue_icid(program.rig.b.qp, false));
    driver_ring_user_cq(program.cq, UINT64_C(5) << 32 | driver_cq_icid(program.rig.b.cq));
    CHECK_EQ(program.rig.reasons[REASON_BAD_DOORBELL], 2);
    rig_post(&program.rig.b, RNICSIM_WR_RDMA_WRITE, 9, 0, 8);
    CHECK_EQ(rig_next(&program.rig.b).wr_id, 9);
    CHECK_EQ(program.rig.events[EVENT_HOST_MISTAKE], 2);
    stop(&program);
}

TEST(driver_user, rings_must_be_whole_pages_of_an_open_window)
{
    struct fake_program program;

    start(&program);

    struct rig_end *b = &program.rig.b;
    const struct rnicsim_qp_init_attr attr = qp_attr(&program);
    const struct {
        struct user_ring ring;
        int error;
    } cases[] = {
        {{program.base + 8, PAGE}, -EINVAL},
        {{program.base, PAGE + 32}, -EINVAL},
        {{program.base, 0}, -EINVAL},
        {{program.base, UINT64_C(1) << 40}, -EINVAL},
        {{b->buffer.addr, PAGE}, -EFAULT},
        {{program.base + WINDOW_BYTES, PAGE}, -EFAULT},
        {{program.base + WINDOW_BYTES - PAGE, UINT64_C(2) * PAGE}, -EFAULT},
    };
    struct rnicsim_cq *cq;
    struct rnicsim_qp *qp;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        CHECK_EQ(driver_create_user_cq(b->device, &(struct rnicsim_cq_init_attr){.cqe = 1}, cases[i].ring, &cq),
                 cases[i].error);
    CHECK_EQ(rnicsim_create_qp(b->pd, &attr, &qp), -EINVAL);
    stop(&program);
}

TEST(driver_user, a_windows_number_is_not_reused_while_the_device_may_name_it)
{
    struct fake_program program;

    start(&program);

    struct windows *windows = &program.rig.b.host->windows;

    window_close(windows, program.base);
    for (unsigned i = 1; i < MAX_WINDOWS; i++)
        REQUIRE(window_open(windows, &program.window) > program.base);
    CHECK_EQ(rnicsim_destroy_qp(program.qp), 0);
    CHECK_EQ(rnicsim_destroy_cq(program.cq), 0);
    CHECK_EQ(window_open(windows, &program.window), 0);
    CHECK_EQ(rnicsim_dereg_mr(program.mr), 0);
    CHECK_EQ(window_open(windows, &program.window), program.base);
    stop(&program);
}
