/* Two processes joined by a socket. Each simulates one host, and has the other on a wire. */
#include "program.h"

#define CM_CONNECTION "connections: [{name: q, from: a, to: b, setup: cm, cm: {response_timeout: 14}}]\n"

/* Host b's process starts first, and serves until it is interrupted. */
static const char script[] = "\"$0\" run b.yaml --json >b.json & other=$!\n"
                             "\"$0\" run a.yaml --json --until 20s; status=$?\n"
                             "kill -TERM $other\n"
                             "wait $other; exit $status";

struct both {
    struct outcome a, b;
};

static struct both run_both(const char *at_a, const char *at_b)
{
    test_write_file("a.yaml", at_a);
    test_write_file("b.yaml", at_b);

    const struct test_run run = RUN("timeout", "30", "sh", "-c", script, PROGRAM);

    return (struct both){{.status = run.status, .out = run.out, .err = run.err, .json = json_tokener_parse(run.out)},
                         {.json = json_object_from_file(test_temp_path("b.json"))}};
}

static void release(struct both *both)
{
    json_object_put(both->a.json);
    json_object_put(both->b.json);
}

TEST(wire_link, two_runs_connect_and_recover_from_faults_on_what_comes_off_the_socket)
{
    static const char *const wires[][2] = {{"connect: s", "listen: s"}, {"local: s, remote: t", "local: t, remote: s"}};

    for (size_t i = 0; i < 2; i++) {
        struct both both = run_both(
            test_format("hosts: {a: {}, b: {wire: {%s}}}\n" CM_CONNECTION "steps: [send: {size: 3000, count: 20}]\n",
                        wires[i][0]),
            test_format("hosts: {a: {wire: {%s}}, b: {}, c: {answers: rping}}\n" CM_CONNECTION
                        "faults: [drop: {from: a, cm: REQ}, drop: {from: a, opcode: 1, nth: 5}]\n",
                        wires[i][1]));

        CHECK_PASSED(both.a);
        CHECK_EQ(number_at(both.a, "/steps/0/completions/SUCCESS"), 20);
        CHECK(number_at(both.a, "/hosts/a/counters/retransmitted_packets") > 0);
        CHECK_EQ(number_at(both.b, "/hosts/a/drops/fault_drop"), 2);
        CHECK_EQ(number_at(both.b, "/hosts/b/counters/recv_bytes"), 60000);
        CHECK(!has_field(both.b, "/hosts/b/drops/not_rdma"));
        CHECK(!has_field(both.b, "/hosts/c/drops/not_rdma"));
        CHECK(!test_file_exists(test_temp_path("s")) && !test_file_exists(test_temp_path("t")));
        release(&both);
    }
}

TEST(wire_link, the_rping_responder_says_what_a_client_did_wrong)
{
    struct both both =
        run_both("hosts: {a: {}, b: {wire: {connect: s}}}\n" CM_CONNECTION
                 "steps: [wait: 50ms, send: {size: 8}, expect_cm_event: {type: DISCONNECTED, within: 10s}]\n",
                 "hosts: {a: {wire: {listen: s}}, b: {answers: rping}}\n");

    CHECK_PASSED(both.a);
    CHECK_EQ(number_at(both.b, "/hosts/b/rping/failures"), 1);
    CHECK_CONTAINS(json_object_to_json_string(both.b.json), "a client sent a message of 8 bytes");
    release(&both);
}
