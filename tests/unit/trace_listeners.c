#include <errno.h>
#include <string.h>

#include "base/bytes.h"
#include "base/util.h"
#include "support/packets.h"
#include "support/test.h"
#include "trace/capture.h"
#include "trace/counters.h"
#include "trace/digest.h"

/* The pcap file format */
#define FILE_HEADER      24
#define RECORD_HEADER    16
#define NANOSECOND_MAGIC 0xa1b23c4d

struct sending {
    uint32_t host;
    picos_t time;
    uint16_t payload_length;
    uint8_t fill;
    bool hollow, repeat;
    uint32_t flipped_byte; /* 0 for none */
};

static void report_sent(const struct observer *observer, struct sending sending)
{
    struct frame_pool pool = {0};
    struct pkt_desc packet = test_packet(sending.host, 0, sending.payload_length);
    struct frame *frame = test_frame(&pool, &packet, sending.fill, sending.hollow);

    if (sending.flipped_byte)
        frame->bytes[sending.flipped_byte] ^= 1;
    OBSERVE(observer, EVENT_FRAME_SENT, .host = sending.host, .time = sending.time, .frame = frame, .packet = &packet,
            .repeat = sending.repeat);
    memset(frame->bytes, 0xee, frame->length); /* as a fault or the next user of the frame might */
    frame_release(frame);
    frame_pool_release(&pool);
}

/* Returns the next record. */
static const char *check_record(const char *record, uint32_t seconds, uint32_t nanoseconds, struct sending sending)
{
    struct frame_pool pool = {0};
    struct pkt_desc packet = test_packet(sending.host, 0, sending.payload_length);
    struct frame *frame = test_frame(&pool, &packet, sending.hollow ? 0 : sending.fill, sending.hollow);
    uint32_t length = frame->length;

    CHECK_EQ(load_le32(record), seconds);
    CHECK_EQ(load_le32(record + 4), nanoseconds);
    CHECK_EQ(load_le32(record + 8), length);
    CHECK_EQ(load_le32(record + 12), length);
    CHECK_BYTES(record + RECORD_HEADER, frame->bytes, length);
    frame_release(frame);
    frame_pool_release(&pool);
    return record + RECORD_HEADER + length;
}

TEST(capture, holds_frames_as_sent_in_order_of_time_and_host_from_the_origin)
{
    const picos_t origin = 7 * PICOS_PER_US;
    const struct sending late = {.host = 0, .time = origin + 3900, .payload_length = 8, .fill = 1};
    const struct sending tied = {.host = 2, .time = origin + 2999, .payload_length = 0};
    const struct sending early = {.host = 1, .time = origin + 2999, .payload_length = 5, .fill = 2};
    const struct sending hollow = {
        .time = origin + 2 * PICOS_PER_S + 5000, .payload_length = 6, .fill = 3, .hollow = true};
    struct sched sched = {.now = origin};
    struct observer observer = {0};
    struct capture *capture;
    size_t length;

    REQUIRE_EQ(capture_open(&capture, test_temp_path("a.pcap"), &sched, &observer), 0);
    capture_set_origin(capture, origin);
    report_sent(&observer, late);
    report_sent(&observer, tied);
    sched.now = early.time;
    report_sent(&observer, early);
    sched.now = hollow.time;
    report_sent(&observer, hollow);
    CHECK(!test_file_exists(test_temp_path("a.pcap")));
    CHECK_EQ(capture_commit(capture), 0);
    CHECK(!observer.listeners);

    const char *file = test_read_file(test_temp_path("a.pcap"), &length);

    REQUIRE_EQ(length, FILE_HEADER + 4 * (RECORD_HEADER + 58) + 3 * 8);
    CHECK_EQ(load_le32(file), NANOSECOND_MAGIC);
    CHECK_EQ(load_le32(file + 20), 1); /* Ethernet */
    file = check_record(file + FILE_HEADER, 0, 2, early);
    file = check_record(file, 0, 2, tied);
    file = check_record(file, 0, 3, late);
    check_record(file, 2, 5, hollow);
}

TEST(capture, a_full_disk_shows_during_the_run_and_fails_the_commit)
{
    struct sched sched = {0};
    struct observer observer = {0};
    struct capture *capture;

    REQUIRE_EQ(capture_open(&capture, "/dev/full", &sched, &observer), 0);
    CHECK_EQ(capture_commit(capture), ENOSPC);
    REQUIRE_EQ(capture_open(&capture, "/dev/full", &sched, &observer), 0);
    for (; sched.now < 100; sched.now++)
        report_sent(&observer, (struct sending){.time = sched.now, .payload_length = 4096});
    CHECK_EQ(capture_error(capture), ENOSPC);
    CHECK_EQ(capture_commit(capture), ENOSPC);
}

TEST(capture, one_that_is_discarded_or_cannot_open_changes_nothing)
{
    const char *path = test_write_file("a.pcap", "old");
    struct sched sched = {0};
    struct observer observer = {0};
    struct capture *capture;

    CHECK_EQ(capture_open(&capture, test_temp_path("absent/a.pcap"), &sched, &observer), ENOENT);
    CHECK(!capture && !observer.listeners);
    REQUIRE_EQ(capture_open(&capture, path, &sched, &observer), 0);
    report_sent(&observer, (struct sending){.time = 1});
    capture_discard(capture);
    CHECK_STR(test_read_file(path, NULL), "old");
}

static uint64_t digest_of_frame(struct sending sending, bool with_crcs, picos_t origin)
{
    struct observer observer = {0};
    struct digest *digest = digest_create(&observer, 2, with_crcs);

    digest_set_origin(digest, origin);
    report_sent(&observer, sending);

    uint64_t value = digest_value(digest);

    digest_destroy(digest);
    return value;
}

TEST(digest, covers_time_headers_and_icrc_and_through_it_the_payload)
{
    const struct sending base = {.time = 100, .payload_length = 7};
    uint64_t value = digest_of_frame(base, true, 0);

    CHECK(digest_of_frame((struct sending){.time = 101, .payload_length = 7}, true, 0) != value);
    CHECK(digest_of_frame((struct sending){.time = 100, .payload_length = 7, .fill = 1}, true, 0) != value);
    CHECK_EQ(digest_of_frame((struct sending){.time = 150, .payload_length = 7}, true, 50), value);
    for (struct sending changed = base; ++changed.flipped_byte < 54 + 8 + 4;) {
        bool in_payload = changed.flipped_byte >= 54 && changed.flipped_byte < 54 + 8;

        CHECK_MSG((digest_of_frame(changed, true, 0) == value) == in_payload, "byte %u", changed.flipped_byte);
    }
}

TEST(digest, without_crcs_a_hollow_frame_equals_a_full_one)
{
    uint64_t value = digest_of_frame((struct sending){.payload_length = 7, .fill = 9}, false, 0);

    CHECK_EQ(digest_of_frame((struct sending){.payload_length = 7, .hollow = true}, false, 0), value);
    CHECK(digest_of_frame((struct sending){.payload_length = 12, .hollow = true}, false, 0) != value);
}

/* A digit is a frame from that host; a letter is a CQE of host 0 that ends with it. */
static uint64_t digest_of_events(const char *events)
{
    struct observer observer = {0};
    struct digest *digest = digest_create(&observer, 2, true);

    for (; *events; events++) {
        uint8_t cqe[32] = {[31] = (uint8_t)*events};

        if (*events <= '9')
            report_sent(&observer, (struct sending){.host = (uint32_t)(*events - '0')});
        else
            OBSERVE(&observer, EVENT_CQE_WRITTEN, .bytes = cqe, .length = sizeof cqe);
    }

    uint64_t value = digest_value(digest);

    digest_destroy(digest);
    return value;
}

TEST(digest, order_matters_only_within_one_host_and_kind)
{
    CHECK_EQ(digest_of_events("01ab"), digest_of_events("a1b0"));
    CHECK(digest_of_events("01ab") != digest_of_events("01ba"));
    CHECK(digest_of_events("01ab") != digest_of_events("01ac"));
    CHECK(digest_of_events("01ab") != digest_of_events("001ab"));
}

TEST(counters, each_event_counts_once_for_its_host_and_reason)
{
    struct observer observer = {0};
    struct counters *counters = counters_create(&observer, 2);
    static const struct host_counters nothing;
    static const struct host_counters expected = {
        .tx_packets = 2,
        .tx_bytes = 58 + 62,
        .rx_packets = 1,
        .rx_bytes = 100,
        .retransmitted_packets = 1,
        .drops = {[REASON_BAD_ICRC] = 1, [REASON_FAULT_LOSS] = 1},
        .retries[REASON_ACK_TIMEOUT] = 1,
        .naks_sent[REASON_OUT_OF_SEQUENCE] = 1,
        .qp_errors[REASON_RETRIES_EXCEEDED] = 1,
    };

    report_sent(&observer, (struct sending){.host = 1});
    report_sent(&observer, (struct sending){.host = 1, .payload_length = 1, .repeat = true});
    OBSERVE(&observer, EVENT_FRAME_RECEIVED, .host = 1, .frame = &(struct frame){.length = 100});
    OBSERVE(&observer, EVENT_FRAME_DROPPED, .host = 1, .reason = REASON_BAD_ICRC);
    OBSERVE(&observer, EVENT_FRAME_DROPPED, .host = 1, .reason = REASON_FAULT_LOSS);
    OBSERVE(&observer, EVENT_RETRY, .host = 1, .reason = REASON_ACK_TIMEOUT);
    OBSERVE(&observer, EVENT_NAK_SENT, .host = 1, .reason = REASON_OUT_OF_SEQUENCE);
    OBSERVE(&observer, EVENT_QP_ERROR, .host = 1, .reason = REASON_RETRIES_EXCEEDED);
    CHECK_BYTES(counters_of_host(counters, 0), &nothing, sizeof nothing);
    CHECK_BYTES(counters_of_host(counters, 1), &expected, sizeof expected);
    CHECK_EQ(counters_total(counters_of_host(counters, 1)->drops), 2);
    counters_destroy(counters);
    CHECK(!observer.listeners);
}
