/* rnicsim import: Soft-RoCE's recordings and our own lossy runs come back from their scenarios, and --play finds what
 * was planted. Captures are read here with the packet parser alone. */
#include <pcap/pcap.h>
#include <string.h>

#include "base/util.h"
#include "program.h"
#include "wire/builder.h"
#include "wire/opcode.h"
#include "wire/parser.h"

#define MOST_PACKETS 4096

static const char *recording(const char *name)
{
    return test_source_path(test_format("traces/linux/%s.pcap", name));
}

/* Returns how many. */
static size_t read_packets(const char *path, struct pkt_desc *packets, struct pcap_pkthdr *headers)
{
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(path, error);
    struct frame_pool pool = {0};
    struct pcap_pkthdr *header;
    const u_char *bytes;
    size_t count = 0;

    if (!CHECK_MSG(capture, "%s", error))
        return 0;
    while (pcap_next_ex(capture, &header, &bytes) == 1 && CHECK(count < MOST_PACKETS)) {
        struct frame *frame = frame_from_bytes(&pool, LINK_ETHERNET, bytes, header->caplen);
        struct pkt_parsed parsed;

        CHECK_EQ(pkt_parse(frame, &parsed), REASON_NONE);
        headers[count] = *header;
        packets[count++] = parsed.desc;
        frame_release(frame);
    }
    frame_pool_release(&pool);
    pcap_close(capture);
    return count;
}

enum part {
    REQUESTS,
    NAKS,
};

static const char *in_words(const char *path, enum part part)
{
    static struct pkt_desc packets[MOST_PACKETS];
    static struct pcap_pkthdr headers[MOST_PACKETS];
    const struct pkt_desc *end = packets + read_packets(path, packets, headers);
    const char *words = "";

    for (const struct pkt_desc *packet = packets; packet < end; packet++) {
        if (part == REQUESTS && !(opcode_table[packet->opcode].flags & OPCODE_RESPONSE))
            words = test_format("%s %x:%x:%u:%u", words, packet->opcode, packet->psn, packet->payload_length,
                                packet->dma_length);
        if (part == NAKS && packet->syndrome >= 0x20)
            words = test_format("%s %x:%x", words, packet->syndrome, packet->psn);
    }
    return words;
}

static struct outcome import_and_run(const char *path)
{
    const struct test_run import = RUN(PROGRAM, "import", path);

    CHECK_MSG(import.status == 0, "%s: %s", path, import.err);

    const struct outcome outcome = SIMULATE(import.out, "--pcap", "again.pcap");

    CHECK_MSG(outcome.status == 0, "%s:\n%s%s", path, import.out, outcome.err);
    return outcome;
}

static double completions(struct outcome outcome, const char *status)
{
    double count = 0;

    for (unsigned i = 0; has_field(outcome, test_format("/steps/%u", i)); i++) {
        const char *field = test_format("/steps/%u/completions/%s", i, status);

        if (strcmp(text_at(outcome, test_format("/steps/%u/op", i)), "recv") != 0 && has_field(outcome, field))
            count += number_at(outcome, field);
    }
    return count;
}

/* The completions are those that Linux reported when the recordings were made. */
static const struct {
    const char *name;
    unsigned successes, receives;
    const char *error;
    const char *naks; /* where Linux departs from the specification */
} recordings[] = {
    {"loss-seq-nak", 2, 2, NULL, NULL},
    {"loss-psn-wrap", 1, 0, NULL, NULL},
    {"loss-tail-timeout", 2, 2, NULL, NULL},
    {"loss-ack", 2, 2, NULL, NULL},
    {"loss-read-response", 2, 1, NULL, NULL},
    {"loss-read-response-first", 2, 1, NULL, NULL},
    {"loss-atomic-ack", 2, 0, NULL, NULL},
    {"loss-retry-exhausted", 0, 1, "RETRY_EXC_ERR", NULL},
    {"bad-icrc", 1, 1, NULL, NULL},
    {"rnr-recover", 2, 2, NULL, " 3a:100 3a:100 3a:100 3a:100"}, /* R1 */
    {"rnr-exhausted", 0, 0, "RNR_RETRY_EXC_ERR", NULL},
    {"nak-bad-rkey", 1, 0, "REM_ACCESS_ERR", NULL},
    {"nak-out-of-bounds", 0, 0, "REM_ACCESS_ERR", NULL},
    {"nak-no-permission", 1, 0, "REM_ACCESS_ERR", NULL},
    {"nak-atomic-misaligned", 0, 0, "REM_INV_REQ_ERR", NULL},
    {"nak-send-too-long", 0, 0, "REM_INV_REQ_ERR", " 61:100"}, /* R4 */
    {"rc-mixed-burst", 7, 3, NULL, NULL},
    {"rc-psn-wrap", 4, 2, NULL, NULL},
    {"rc-ipv6", 4, 1, NULL, NULL},
    {"uc", 4, 3, NULL, NULL},
    {"ud", 4, 4, NULL, NULL},
};

TEST(import, linuxs_recordings_come_back)
{
    for (size_t i = 0; i < 2 * ARRAY_SIZE(recordings); i++) {
        const size_t row = i / 2;
        const char *arrived = recording(recordings[row].name), *error = recordings[row].error;
        const char *sent = recording(test_format("%s.sent", recordings[row].name));

        if (i % 2 && !test_file_exists(sent))
            continue;

        const struct outcome outcome = import_and_run(i % 2 ? sent : arrived);
        const char *whole = test_file_exists(sent) ? sent : arrived, *again = test_temp_path("again.pcap");

        CHECK_STR(in_words(again, REQUESTS), in_words(whole, REQUESTS));
        CHECK_STR(in_words(again, NAKS), recordings[row].naks ? recordings[row].naks : in_words(whole, NAKS));
        CHECK_MSG(completions(outcome, "SUCCESS") == recordings[row].successes, "%s", whole);
        CHECK_MSG(!error || completions(outcome, error) == 1, "%s", whole);
        CHECK_MSG(number_at(outcome, "/hosts/b/counters/recv_completions") == recordings[row].receives, "%s", whole);
    }
}

TEST(import, our_own_lossy_runs_come_back)
{
    static const struct {
        const char *steps;
        unsigned requests;
    } loads[] = {
        {"{write: {size: 8KiB, count: 30}}", 30},
        {"{send: {size: 100, count: 60, depth: 4}}", 60},
        {"{read: {size: 5000, count: 30}}", 30},
    };

    for (unsigned i = 0; i < 3 * ARRAY_SIZE(loads); i++) {
        CHECK_PASSED(SIMULATE(test_format("{seed: %u, connections: [{from: a, to: b, mtu: 1024, psn: 0xfffff0}], "
                                          "faults: [{loss: {rate: 4%%}}], steps: [%s]}",
                                          i % 3 + 1, loads[i / 3].steps),
                              "--pcap", "first.pcap"));

        const struct outcome outcome = import_and_run("first.pcap");

        CHECK_STR(in_words(test_temp_path("again.pcap"), NAKS), in_words(test_temp_path("first.pcap"), NAKS));
        CHECK_EQ((unsigned)completions(outcome, "SUCCESS"), loads[i / 3].requests);
        CHECK(number_at(outcome, "/hosts/a/counters/retransmitted_packets") > 0);
    }
}

TEST(import, a_long_conversation_gives_a_short_scenario)
{
    CHECK_PASSED(SIMULATE(ONE_CONNECTION "steps: [{send: {size: 8, count: 5000, depth: 1}},"
                                         " {write: {from: b, size: 8, count: 3000, depth: 1}}]",
                          "--pcap", "long.pcap"));
    CHECK(RUN(PROGRAM, "import", "long.pcap").out_length < 2000);
    CHECK_EQ((unsigned)completions(import_and_run("long.pcap"), "SUCCESS"), 8000);
}

TEST(import, the_connection_managers_losses_and_rejections_come_back)
{
    CHECK_PASSED(SIMULATE("{connections: [{from: a, to: b, setup: cm}], faults: [{drop: {cm: REQ, times: 2}},"
                          " {drop: {cm: RTU}}], steps: [{write: {size: 8}}]}",
                          "--pcap", "cm.pcap"));

    const struct outcome outcome = import_and_run("cm.pcap");

    CHECK_EQ((unsigned)number_at(outcome, "/hosts/a/cm/sent/REQ"), 3);
    CHECK_EQ((unsigned)number_at(outcome, "/hosts/a/cm/sent/RTU"), 2);
    RUN(PROGRAM, "run", test_source_path("configs/examples/cm_rejection.yaml"), "--pcap", "refused.pcap");
    CHECK_EQ((unsigned)number_at(import_and_run("refused.pcap"), "/hosts/b/cm/sent/REJ"), 2);
}

TEST(import, an_mra_that_is_sent_at_once_comes_back)
{
    CHECK_PASSED(SIMULATE("{connections: [{from: a, to: b, setup: cm_steps, cm: {mra: at_once}}],"
                          " steps: [{listen: {accept: manual}}, {connect: {}}, {wait: 1ms}, {accept: {}},"
                          " {expect_cm_event: {at: a, type: ESTABLISHED}}, {write: {size: 8}}]}",
                          "--pcap", "mra.pcap"));
    CHECK_EQ((unsigned)number_at(import_and_run("mra.pcap"), "/hosts/b/cm/sent/MRA"), 1);
}

TEST(import, a_files_name_stays_in_its_comment)
{
    size_t length;
    const char *bytes = test_read_file(recording("rc-send"), &length);

    CHECK_EQ((unsigned)completions(import_and_run(test_write_bytes("x\nsteps: 1\xff", bytes, length)), "SUCCESS"), 6);
}

TEST(import, bad_input_is_refused)
{
    size_t length;
    const char *bytes = test_read_file(recording("rc-send"), &length);

    CHECK_EQ(RUN(PROGRAM, "import", test_write_file("empty", "")).status, 2);
    CHECK_CONTAINS(RUN(PROGRAM, "import", test_write_bytes("header", bytes, 24)).err, "nothing to import");
    CHECK_CONTAINS(RUN(PROGRAM, "import", test_write_bytes("cut", bytes, length - 5)).out, "cut off");
    CHECK_CONTAINS(RUN(PROGRAM, "import", "cut", "--play", "nobody").err, "a is 192.0.2.1");
    CHECK_CONTAINS(RUN(PROGRAM, "import", "cut", "--play", "a", "--pcap", "cut").err, "overwrite the capture");
}

/* A copy of the recording in which one frame's MSN is too high by 5. */
static const char *with_wrong_msn(const char *name, size_t number)
{
    static struct pkt_desc packets[MOST_PACKETS];
    static struct pcap_pkthdr headers[MOST_PACKETS];
    const size_t count = read_packets(recording(name), packets, headers);
    pcap_t *dead = pcap_open_dead(DLT_EN10MB, 65535);
    pcap_dumper_t *out = pcap_dump_open(dead, test_temp_path("planted.pcap"));
    struct frame_pool pool = {0};

    packets[number - 1].msn += 5;
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = frame_alloc(&pool, packets[i].payload_length);

        memset(frame_payload_room(frame), 0, packets[i].payload_length);
        pkt_build(&packets[i], frame);
        pcap_dump((u_char *)out, &headers[i], frame->bytes);
        frame_release(frame);
    }
    frame_pool_release(&pool);
    pcap_dump_close(out);
    pcap_close(dead);
    return test_temp_path("planted.pcap");
}

TEST(import, playing_finds_a_planted_difference)
{
    const char *planted = with_wrong_msn("rc-send", 4);
    const struct test_run run = RUN(PROGRAM, "import", planted, "--play", "requester");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.out, "frame 4 (q, PSN 0x000101): msn: recorded 7, model 2\n");
    CHECK_CONTAINS(run.out, "different: 1 difference\n");
    CHECK_CONTAINS(RUN(PROGRAM, "import", planted, "--play", "192.0.2.1", "--json").out, "\"msn\"");
}

TEST(import, playing_linux_differs_only_where_it_departs_from_the_specification)
{
    for (size_t i = 0; i < 2 * ARRAY_SIZE(recordings); i++) {
        const char *name = recordings[i / 2].name, *side = i % 2 ? "responder" : "requester";
        /* R3 as a requester; R1, R2 and R4 as a responder. */
        const bool departs = i % 2 ? strstr(name, "loss-read-response") != NULL
                                   : recordings[i / 2].naks || strcmp(name, "loss-read-response") == 0;
        const struct test_run run = RUN(PROGRAM, "import", recording(name), "--play", side);

        CHECK_MSG(run.status == departs, "%s, %s:\n%s%s", name, side, run.out, run.err);
    }
}
