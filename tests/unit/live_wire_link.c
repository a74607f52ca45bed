/* The test is the peer of a wire link that takes host b's place. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "live/unix_socket.h"
#include "live/wire_link.h"
#include "rig.h"
#include "wire/builder.h"

#define ROUNDS 5000 /* of a millisecond, for which anything is awaited */

#define AWAIT(bench, condition)                                                                                        \
    do {                                                                                                               \
        for (unsigned round = 0; round < ROUNDS && !(condition); round++)                                              \
            rig_run_for(&(bench)->rig, PICOS_PER_MS);                                                                  \
        CHECK(condition);                                                                                              \
    } while (0)

struct bench {
    struct rig rig;
    struct loop *loop;
    struct wire_link *link;
    int fd;
    struct listener listener;
    unsigned taken;   /* frames from the peer */
    picos_t times[4]; /* of the first of them */
    char error[256];
};

static void note_frame(struct listener *listener, const struct event *event)
{
    struct bench *bench = CONTAINER_OF(listener, struct bench, listener);

    if (event->host == 1 && bench->taken++ < ARRAY_SIZE(bench->times))
        bench->times[bench->taken - 1] = event->time;
}

/* With NULL, the link adopts one of a pair of sockets. */
static void bench_open(struct bench *bench, const struct scenario_wire *wire)
{
    int pair[2];

    *bench = (struct bench){.fd = -1, .listener = {.notify = note_frame, .kinds = EVENT_BIT(EVENT_FRAME_SENT)}};
    rig_open(&bench->rig, NULL);
    observer_add(&bench->rig.world->observer, &bench->listener);
    bench->loop = loop_create(&bench->rig.world->sched);
    if (wire) {
        bench->link = wire_link_open(bench->rig.world, bench->loop, 1, wire, bench->error, sizeof bench->error);
        return;
    }
    REQUIRE_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    bench->fd = pair[0];
    bench->link = wire_link_adopt(bench->rig.world, bench->loop, 1, pair[1]);
}

static void bench_close(struct bench *bench)
{
    wire_link_close(bench->link);
    loop_destroy(bench->loop);
    rig_close(&bench->rig);
    if (bench->fd >= 0)
        close(bench->fd);
}

static int connect_to(int fd, const char *path)
{
    struct sockaddr_un address;
    char error[256];

    CHECK(unix_socket_address(path, &address, error, sizeof error));
    CHECK_EQ(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void put(const struct bench *bench, const void *bytes, size_t length)
{
    CHECK_EQ(send(bench->fd, bytes, length, MSG_NOSIGNAL), length);
}

static void put_zeros(const struct bench *bench, uint32_t length)
{
    uint8_t bytes[4 + 2 * FRAME_MAX_PAYLOAD] = {0};

    store_be32(bytes, length);
    put(bench, bytes, 4 + length);
}

static void send_from_a(const struct bench *bench, const uint8_t *bytes, uint32_t length)
{
    struct world *world = bench->rig.world;

    CHECK(!fabric_inject(world->fabric, &world->frames, &(struct injection){.bytes = bytes, .length = length}));
}

static ssize_t unread(const struct bench *bench)
{
    uint8_t bytes[FRAME_MAX_PAYLOAD];

    return recv(bench->fd, bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT);
}

/* A WRITE of "real" to the start of a's buffer, with its prefix. */
static size_t make_write(const struct bench *bench, uint8_t *bytes)
{
    const struct rig_end *a = &bench->rig.a;
    const struct pkt_desc packet = {
        .route = fabric_route((struct endpoint){1, 0}, (struct endpoint){0, 0}, ENCAP_ROCE_V2_IPV4),
        .opcode = 0x0a,
        .ack_request = true,
        .pkey = 0xffff,
        .dest_qp = rnicsim_qp_num(a->qp),
        .address = a->buffer.addr,
        .rkey = rnicsim_mr_rkey(a->mr),
        .dma_length = 4,
        .payload_length = 4};
    struct frame *frame = frame_alloc(&bench->rig.world->frames, 4);

    store_be32(frame_payload_room(frame), 0x7265616c);
    pkt_build(&packet, frame);
    store_be32(bytes, frame->length);
    memcpy(bytes + 4, frame->bytes, frame->length);
    frame_release(frame);
    return 4 + load_be32(bytes);
}

TEST(wire_link, a_write_in_pieces_meets_an_aimed_fault_and_its_repeat_is_acknowledged)
{
    const struct wire_fault drop = {
        .action = FAULT_DROP, .times = 1, .match = {.fields = FAULT_MATCH_OPCODE | FAULT_MATCH_PSN, .opcode = 0x0a}};
    struct bench bench;
    uint8_t bytes[256];

    bench_open(&bench, NULL);
    fabric_add_fault(bench.rig.world->fabric, &drop);

    const size_t length = make_write(&bench, bytes);

    put(&bench, bytes, length);
    for (size_t i = 0; i < length; i++) {
        put(&bench, bytes + i, 1);
        rig_run_for(&bench.rig, 50 * PICOS_PER_US);
    }
    AWAIT(&bench, unread(&bench) == 4 + 62);
    CHECK_EQ(read(bench.fd, bytes, sizeof bytes), 4 + 62);
    CHECK_BYTES(bytes, "\0\0\0\x3e\x02\0\xc0\0\x02\x02", 10);
    CHECK_EQ(bytes[4 + 42], 0x11);
    CHECK_BYTES(bench.rig.a.bytes, "real", 4);
    CHECK_EQ(bench.taken, 2);
    CHECK_EQ(bench.rig.reasons[REASON_FAULT_DROP], 1);
    CHECK(!wire_link_problem(bench.link));
    bench_close(&bench);
}

TEST(wire_link, a_burst_is_paced_to_the_link_and_outlives_its_sender)
{
    struct bench bench;

    bench_open(&bench, NULL);
    for (unsigned i = 0; i < 4; i++)
        put_zeros(&bench, 1226); /* with FCS, preamble and gap, 100 ns at 100 Gb/s */
    CHECK_EQ(shutdown(bench.fd, SHUT_RDWR), 0);
    AWAIT(&bench, !wire_link_connected(bench.link));
    CHECK_EQ(bench.taken, 4);
    for (unsigned i = 1; i < 4; i++)
        CHECK_EQ(bench.times[i] - bench.times[i - 1], 100 * PICOS_PER_NS);
    CHECK(!wire_link_problem(bench.link));
    bench_close(&bench);
}

TEST(wire_link, a_peer_that_does_not_read_loses_the_excess_and_later_gets_whole_frames_in_order)
{
    enum {
        LENGTH = 9001,
        SENT = WIRE_LINK_QUEUE_BYTES / LENGTH + 200
    };
    struct bench bench;
    uint8_t bytes[4 + LENGTH] = {0};
    uint32_t count = 0, last = 0;
    size_t filled = 0;

    bench_open(&bench, NULL);
    for (uint32_t i = 1; i <= SENT; i++) {
        store_be32(bytes, i);
        send_from_a(&bench, bytes, LENGTH);
    }
    rig_run_for(&bench.rig, PICOS_PER_MS);

    const unsigned lost = bench.rig.reasons[REASON_WIRE_PEER_SLOW];

    CHECK_RANGE(lost, 1, 200);
    for (unsigned idle = 0; count < SENT - lost && idle < ROUNDS;) {
        const ssize_t got = read(bench.fd, bytes + filled, sizeof bytes - filled);

        if (got <= 0) {
            rig_run_for(&bench.rig, 200 * PICOS_PER_US);
            idle++;
        } else if ((filled += (size_t)got) == sizeof bytes) {
            CHECK(load_be32(bytes) == LENGTH && load_be32(bytes + 4) > last);
            last = load_be32(bytes + 4);
            filled = 0;
            count++;
        }
    }
    CHECK_EQ(count, SENT - lost);
    bench_close(&bench);
}

TEST(wire_link, a_frame_of_a_bad_size_is_passed_over)
{
    struct bench bench;

    bench_open(&bench, NULL);
    put_zeros(&bench, FRAME_MAX_PAYLOAD + 1);
    put_zeros(&bench, 0);
    put_zeros(&bench, FRAME_MAX_PAYLOAD);
    AWAIT(&bench, bench.taken == 1);
    CHECK_EQ(bench.rig.reasons[REASON_WIRE_BAD_FRAMING], 2);
    CHECK_CONTAINS(wire_link_problem(bench.link), "a frame of 9217 bytes");
    CHECK(wire_link_connected(bench.link));
    bench_close(&bench);
}

TEST(wire_link, a_stream_that_makes_no_sense_is_ended_with_a_diagnosis)
{
    static const struct {
        const char *bytes, *problem;
    } cases[] = {{"\x3c\0\0\0abcd", "(0x3c000000) and was disconnected; each frame must follow its length"},
                 {"\0\0\0\x3cwxyz", "left in the middle of a frame, 8 bytes after"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench bench;

        bench_open(&bench, NULL);
        put(&bench, cases[i].bytes, 8);
        CHECK_EQ(shutdown(bench.fd, SHUT_WR), 0);
        AWAIT(&bench, !wire_link_connected(bench.link));
        CHECK_CONTAINS(wire_link_problem(bench.link), cases[i].problem);
        CHECK_EQ(bench.taken, 0);
        bench_close(&bench);
    }
}

static void exchange_frames(struct bench *bench)
{
    const unsigned before = bench->taken;

    AWAIT(bench, wire_link_connected(bench->link));
    put_zeros(bench, 60);
    send_from_a(bench, NULL, 70);
    AWAIT(bench, bench->taken == before + 1 && unread(bench) == 4 + 70);
}

static void leave(struct bench *bench)
{
    close(bench->fd);
    bench->fd = -1;
    AWAIT(bench, !wire_link_connected(bench->link));
}

TEST(wire_link, a_listener_is_private_takes_one_peer_after_another_and_is_removed)
{
    const char *path = test_temp_path("wire");
    struct bench bench, rival;
    struct stat status;

    close(unix_socket_serve(path, SOCK_STREAM, bench.error, sizeof bench.error)); /* as a killed run leaves it */
    bench_open(&bench, &(struct scenario_wire){.listen = path});
    REQUIRE(bench.link);
    CHECK(!stat(path, &status) && (status.st_mode & 0777) == 0600);
    bench_open(&rival, &(struct scenario_wire){.listen = path});
    CHECK(!rival.link);
    CHECK_CONTAINS(rival.error, "another program is using it");
    bench_close(&rival);
    for (unsigned visit = 1; visit <= 2; visit++) {
        send_from_a(&bench, NULL, 60);
        AWAIT(&bench, bench.rig.reasons[REASON_WIRE_NO_PEER] == visit);
        bench.fd = connect_to(socket(AF_UNIX, SOCK_STREAM, 0), path);
        exchange_frames(&bench);
        leave(&bench);
    }
    bench_close(&bench);
    CHECK(!test_file_exists(path));
}

TEST(wire_link, connecting_waits_for_a_late_listener_and_comes_back)
{
    const char *path = test_temp_path("wire");
    struct bench bench;

    bench_open(&bench, &(struct scenario_wire){.connect = path});
    REQUIRE(bench.link);
    CHECK(!wire_link_connected(bench.link));

    const int listener = unix_socket_serve(path, SOCK_STREAM, bench.error, sizeof bench.error);

    for (unsigned visit = 0; visit < 2; visit++) {
        AWAIT(&bench, wire_link_connected(bench.link));
        bench.fd = accept(listener, NULL, NULL);
        exchange_frames(&bench);
        leave(&bench);
    }
    bench_close(&bench);
    close(listener);
    CHECK(test_file_exists(path));
}

TEST(wire_link, datagrams_have_no_prefix_and_wait_for_a_full_receiver)
{
    enum {
        BURST = 1000
    };
    const struct scenario_wire wire = {.local = test_temp_path("ours"), .remote = test_temp_path("theirs")};
    uint8_t bytes[FRAME_MAX_PAYLOAD + 1] = {0};
    struct bench bench;

    bench_open(&bench, &wire);
    REQUIRE(bench.link);
    send_from_a(&bench, NULL, 60);
    AWAIT(&bench, bench.rig.reasons[REASON_WIRE_NO_PEER] == 1);
    bench.fd = connect_to(unix_socket_serve(wire.remote, SOCK_DGRAM, bench.error, sizeof bench.error), wire.local);
    put(&bench, bytes, sizeof bytes);
    put(&bench, bytes + 4, make_write(&bench, bytes) - 4);
    AWAIT(&bench, unread(&bench) == 62);
    CHECK_EQ(read(bench.fd, bytes, sizeof bytes), 62);
    CHECK_CONTAINS(wire_link_problem(bench.link), "a frame of 9217 bytes");
    for (uint32_t i = 0; i < BURST; i++)
        send_from_a(&bench, NULL, 60);
    for (uint32_t i = 0; i < BURST; i++) {
        AWAIT(&bench, unread(&bench) > 0);
        REQUIRE_EQ(read(bench.fd, bytes, sizeof bytes), 60);
    }
    bench_close(&bench);
    CHECK(!test_file_exists(wire.local));
}

TEST(wire_link, a_path_that_cannot_be_used_is_named_and_left_alone)
{
    const char *file = test_write_file("notes", "mine");
    const struct {
        struct scenario_wire wire;
        const char *error;
    } cases[] = {
        {{.listen = file}, "notes': something that is not a socket is there"},
        {{.local = file, .remote = "theirs"}, "not a socket"},
        {{.listen = test_temp_path("no/folder")}, strerror(ENOENT)},
        {{.connect = test_format("%s/x", file)}, "cannot connect to"},
        {{.connect = test_format("%0108d", 0)}, "1 to 107 bytes, not 108"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench bench;

        bench_open(&bench, &cases[i].wire);
        CHECK(!bench.link);
        CHECK_CONTAINS(bench.error, cases[i].error);
        bench_close(&bench);
    }
    CHECK_STR(test_read_file(file, NULL), "mine");
}
