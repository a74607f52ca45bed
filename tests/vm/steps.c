/* A scenario's steps against Linux: Soft-RoCE's UC and UD, and the real driver's RC. */
#include <json-c/json.h>
#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "vm/harness.h"

static double result_at(const char *pointer)
{
    struct json_object *result = json_object_from_file(test_temp_path("result.json")), *field = NULL;
    const bool found = result && json_pointer_get(result, pointer, &field) == 0;
    const double value = found ? json_object_get_double(field) : -1;

    CHECK_MSG(found, "the result has no %s", pointer);
    json_object_put(result);
    return value;
}

static double crc_of_step(int step)
{
    return result_at(test_format("/steps/%d/payload_crc32", step));
}

/* The pingpong programs begin with a buffer of 0x7b, and from then on send what they have last received. */
static void check_echo(int first_step, unsigned size)
{
    uint8_t first[4096];

    CHECK_EQ(crc_of_step(first_step), crc32(0, memset(first, 0x7b, size), size));
    CHECK(crc_of_step(first_step + 2) != crc_of_step(first_step));
    CHECK_EQ(crc_of_step(first_step + 3), crc_of_step(first_step + 2));
}

/* Soft-RoCE numbers its QPs from 0x11 up. Over TCP, the programs ask for their peer's LID, QP number, PSN and GID. */
TEST(steps, uc_and_ud_exchange_messages_with_soft_roce)
{
    REQUIRE_VM();

    struct test_run run = VM_SCRIPT(
        "hosts: {a: {guest: rxe}, b: {}}\n"
        "connections:\n"
        "  - {name: uc, from: a, to: b, transport: uc, peer: {qp_num: 0x11}}\n"
        "  - {name: ud, from: a, to: b, transport: ud, peer: {qp_num: 0x12}}\n"
        "steps: [recv: {conn: uc, size: 4000}, wait: all, send: {conn: uc, size: 4000},\n"
        "        recv: {conn: uc, size: 4000}, wait: all, send: {conn: uc, size: 4000},\n"
        "        recv: {conn: ud, size: 1040}, wait: all, send: {conn: ud, size: 1000},\n"
        "        recv: {conn: ud, size: 1040}, wait: all, send: {conn: ud, size: 1000}]\n",
        "answer() {\n"
        "    printf '0000:%s:000000:00000000000000000000ffffc0000202\\000' $1 | busybox nc -l -p $2 >/dev/null &\n"
        "    until busybox netstat -ltn | grep -q :$2; do sleep 0.1; done\n"
        "}\n"
        "answer ff0000 18515; ibv_uc_pingpong -g 1 -p 18515 -n 2 -s 4000 127.0.0.1\n"
        "answer ff0002 18516; ibv_ud_pingpong -g 1 -p 18516 -n 2 -s 1000 127.0.0.1\n",
        "--json=result.json", "--rtl", "--until", "200s");

    REQUIRE(CHECK_VM_STATUS(run, 0));
    CHECK_CONTAINS(run.out, "16000 bytes in");
    CHECK_CONTAINS(run.out, "4000 bytes in");
    CHECK_CONTAINS(run.err, "pass: finished");
    check_echo(0, 4000);
    check_echo(6, 1000);
}

TEST(steps, serve_and_call_ucmatose_on_the_real_driver)
{
    REQUIRE_VM();

    struct test_run run = VM_SCRIPT(
        "connections:\n"
        "  - {name: out, from: b, to: a, setup: cm, cm: {port: 7472}}\n"
        "  - {name: in, from: a, to: b, setup: cm_steps, cm: {port: 7471}}\n"
        "steps: [listen: {conn: in}, recv: {conn: out, size: 3000, count: 10}, wait: all,\n"
        "        send: {conn: out, size: 3000, count: 10}, expect_cm_event: {conn: out, type: DISCONNECTED},\n"
        "        recv: {conn: in, size: 3000, count: 10}, send: {conn: in, size: 3000, count: 10}, wait: all,\n"
        "        disconnect: {conn: in}, expect_cm_event: {conn: in, type: DISCONNECTED}]\n",
        "ucmatose -p 7472 -C 10 -S 3000; ucmatose -s 192.0.2.2 -C 10 -S 3000", "--json=result.json", "--until", "200s");

    REQUIRE(CHECK_VM_STATUS(run, 0));
    CHECK_CONTAINS(run.err, "pass: finished");
    CHECK_EQ(result_at("/hosts/b/counters/recv_bytes"), 60000);
    CHECK_EQ(result_at("/hosts/a/counters/mistakes"), 0);
}
