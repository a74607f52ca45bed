/* Numbers here are those of the vfio-user specification. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "pci_bench.h"

#define CALL(client, command, type, ...)                                                                               \
    vfio_call(client, command, 0, (type[]){__VA_ARGS__}, sizeof(type[]){__VA_ARGS__}, NULL, 0)
#define ACCESS(region, count) ((region) | (uint64_t)(count) << 32)

static struct bench *greeted(void)
{
    struct bench *bench = bench_create(PCI_VFIO_USER);

    client_greet(&bench->client);
    return bench;
}

TEST(vfio_user, the_reply_names_only_what_was_proposed)
{
    static const struct {
        uint16_t minor, agreed;
        const char *proposal, *reply;
    } cases[] = {{0, 0, NULL, "{\"capabilities\":{}}"},
                 {1, 1, "{\"capabilities\":7}", "{\"capabilities\":{}}"},
                 {9, 1, "{\"capabilities\":{\"max_msg_fds\":1,\"migration\":{},\"write_multiple\":true}}",
                  "{\"capabilities\":{\"max_msg_fds\":16,\"write_multiple\":true}}"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench *bench = bench_create(PCI_VFIO_USER);
        struct pci_client *client = &bench->client;

        CHECK_EQ(vfio_version(client, 0, cases[i].minor, cases[i].proposal), 0);
        CHECK_EQ(load_le32(client->reply), cases[i].agreed << 16);
        CHECK_EQ(client->reply_length, 4 + strlen(cases[i].reply) + 1);
        CHECK_STR((const char *)client->reply + 4, cases[i].reply);
        CHECK_EQ(vfio_version(client, 0, 1, NULL), EINVAL);
        bench_destroy(bench);
    }
}

TEST(vfio_user, a_bad_opening_is_diagnosed)
{
    struct bench *bench = bench_create(PCI_VFIO_USER);

    CHECK_EQ(vfio_version(&bench->client, 1, 0, NULL), ENOTSUP);
    bench_expect_error(bench, "vfio-user: the peer proposes version 1.0");
    bench = bench_create(PCI_VFIO_USER);
    CHECK_EQ(vfio_version(&bench->client, 0, 1, "{\"capabilities\":"), EINVAL);
    bench_expect_error(bench, "not a JSON object");
    bench = bench_create(PCI_VFIO_USER);
    vfio_call(&bench->client, 13, VFIO_NO_REPLY, "", 0, NULL, 0);
    bench_expect_error(bench, "began with command 13, not VERSION");
}

TEST(vfio_user, a_bad_header_is_diagnosed)
{
    static const struct {
        uint32_t header[4];
        const char *words;
    } cases[] = {{{9 << 16, 15}, "a size of 15 bytes"},
                 {{9 << 16, UINT32_MAX}, "a size of 4294967295 bytes"},
                 {{11 << 16, 16, 1}, "a message of type 1"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench *bench = greeted();

        client_send(&bench->client, cases[i].header, sizeof cases[i].header, NULL, 0);
        bench_expect_error(bench, cases[i].words);
    }
}

TEST(vfio_user, it_describes_the_device)
{
    static const uint64_t sizes[] = {128 << 10, 0, 512 << 10, 0, 4096, 0, 0, 4096, 0};
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;

    CHECK_EQ(CALL(client, 4, uint32_t, 16, 0, 0, 0), 0);
    CHECK_BYTES(client->reply, ((uint32_t[]){16, 3, 9, 5}), 16);
    for (uint32_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        CHECK_EQ(CALL(client, 5, uint32_t, 32, 0, i, 0, 0, 0, 0, 0), 0);
        CHECK_BYTES(client->reply, ((uint32_t[]){32, sizes[i] ? 3 : 0, i, 0, (uint32_t)sizes[i], 0, 0, 0}), 32);
    }
    for (uint32_t i = 0; i < 5; i++) {
        CHECK_EQ(CALL(client, 7, uint32_t, 16, 0, i, 0), 0);
        CHECK_BYTES(client->reply, ((uint32_t[]){16, i == 2 || i == 3, i, i == 2 ? 65 : i == 3}), 16);
    }
    CHECK_EQ(CALL(client, 9, uint64_t, 0, ACCESS(7, 4096)), 0);
    CHECK_EQ(client->reply_length, 16 + 4096);
    CHECK_EQ(load_le32(client->reply + 16 + 0x18), CLIENT_BAR(2));
    CHECK_EQ(bench->mistakes, 0);
    bench_destroy(bench);
}

TEST(vfio_user, a_wrong_command_gets_an_error_and_service_goes_on)
{
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;
    const char *first;

    CHECK_EQ(CALL(client, 16, uint32_t, 8, 0), ENOTSUP);
    CHECK_EQ(CALL(client, 6, uint32_t, 16, 0, 0, 0), ENOTSUP);
    vfio_call(client, 10, VFIO_NO_REPLY, (uint64_t[]){0x1fffc, ACCESS(0, 8), 0}, 24, NULL, 0);
    CHECK_EQ(CALL(client, 4, uint32_t, 8, 0, 0, 0), EINVAL);
    CHECK_EQ(CALL(client, 5, uint32_t, 32, 0, 9, 0, 0, 0, 0, 0), EINVAL);
    CHECK_EQ(CALL(client, 7, uint32_t, 16, 0, 5, 0), EINVAL);
    CHECK_EQ(CALL(client, 9, uint64_t, 0), EINVAL);
    CHECK_EQ(CALL(client, 9, uint64_t, UINT64_MAX, ACCESS(0, 4)), EINVAL);
    CHECK_EQ(CALL(client, 9, uint64_t, 0, ACCESS(1, 4)), EINVAL);
    CHECK_EQ(CALL(client, 10, uint64_t, 0, ACCESS(0, 9), 0), EINVAL);
    CHECK_EQ(CALL(client, 15, uint64_t, 2, 0, ACCESS(0, 4), 0), EINVAL);
    CHECK_EQ(vfio_set_irqs(client, 0x24, 65, 1, client->eventfd), EINVAL);
    CHECK_EQ(vfio_set_irqs(client, 0x24, 0, 2, client->eventfd), EINVAL);
    CHECK_EQ(vfio_set_irqs(client, 0x09, 0, 1, -1), EINVAL);
    CHECK_EQ(vfio_set_irqs(client, 0x22, 0, 1, -1), EINVAL);
    CHECK_EQ(pci_server_refusals(bench->server, &first), 13);
    CHECK_STR(first, "REGION_WRITE: 8 bytes at 0x1fffc in region 0: it is outside the region");
    CHECK_EQ(client_read(client, CLIENT_CONFIG, 0, 2), 0x1077);
    bench_destroy(bench);
}

TEST(vfio_user, long_and_coalesced_writes_arrive)
{
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;

    CHECK_EQ(CALL(client, 15, uint64_t, 2, 0, ACCESS(0, 4), 0x500000 / 4, 0x1000, ACCESS(0, 2), 0xffff1234), 0);
    CHECK_EQ(load_le64(client->reply), 2);
    CHECK_EQ(CALL(client, 10, uint64_t, 0x1003, ACCESS(0, 14), 0x0807060504030201, 0xffff0e0d0c0b0a09), 0);
    CHECK_EQ(client->reply_length, 16);
    CHECK_EQ(CALL(client, 9, uint64_t, 0x1000, ACCESS(0, 18)), 0);
    CHECK_BYTES(client->reply + 16, "\x34\x12\0\1\2\3\4\5\6\7\x08\x09\x0a\x0b\x0c\x0d\x0e", 18);
    CHECK_EQ(bench->mistakes, 0);
    bench_destroy(bench);
}

TEST(vfio_user, maps_have_bounds_rights_and_an_end)
{
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;

    client_share_ram(client);
    CHECK_EQ(vfio_map(client, 3, CLIENT_RAM - 4096, 4097, client->memory, 0), EEXIST);
    CHECK_EQ(vfio_map(client, 3, 0, 4096, client->memory, CLIENT_RAM_OFFSET + CLIENT_RAM_BYTES), EINVAL);
    CHECK_EQ(vfio_map(client, 3, UINT64_MAX, 2, client->memory, 0), EINVAL);
    CHECK_EQ(vfio_map(client, 3, 0, 4096, client->eventfd, 0), EINVAL);
    CHECK_EQ(vfio_map(client, 1, 0, 4096, client->memory, 0), 0);
    CHECK_EQ(vfio_map(client, 3, 4096, 4096, -1, 0), 0);
    CHECK(client_copy(client, 0, CLIENT_RAM + 64, 1));
    CHECK(!client_copy(client, CLIENT_RAM + 64, 0, 1));
    CHECK(!client_copy(client, 4096, CLIENT_RAM + 64, 1));
    CHECK_EQ(CALL(client, 3, uint64_t, 24, 0, 2048), ENOENT);
    CHECK_EQ(CALL(client, 3, uint64_t, 24, 0, 4096), 0);
    CHECK_BYTES(client->reply, ((uint64_t[]){24, 0, 4096}), 24);
    CHECK(!client_copy(client, 0, CLIENT_RAM + 64, 1));
    CHECK_EQ(CALL(client, 3, uint64_t, ACCESS(24, 2), 0, 0), 0);
    CHECK(!client_copy(client, CLIENT_RAM + 128, CLIENT_RAM + 64, 1));
    CHECK_EQ(bench->mistakes, 4);
    bench_destroy(bench);
}

/* The server reads both messages at once, with the descriptor of the second. */
TEST(vfio_user, a_descriptor_goes_with_its_own_message)
{
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;

    vfio_call(client, 2, VFIO_NO_REPLY, (uint64_t[]){ACCESS(32, 3), 0, 0, 4096}, 32, NULL, 0);
    client_share_ram(client);
    CHECK(client_copy(client, CLIENT_RAM + 128, CLIENT_RAM + 64, 1));
    bench_destroy(bench);
}

TEST(vfio_user, a_message_may_come_byte_by_byte)
{
    static const uint32_t message[] = {9 << 16 | 77, 32, 0, 0, 2, 0, CLIENT_CONFIG, 2};
    struct bench *bench = greeted();

    for (size_t i = 0; i < sizeof message; i++) {
        client_send(&bench->client, (const uint8_t *)message + i, 1, NULL, 0);
        bench_turn(bench);
    }
    CHECK_EQ(vfio_take_reply(&bench->client, 77, 9), 0);
    CHECK_EQ(load_le16(bench->client.reply + 16), 0x8070);
    bench_destroy(bench);
}

TEST(vfio_user, eventfds_are_triggered_and_taken_away)
{
    struct bench *bench = greeted();
    struct pci_client *client = &bench->client;
    uint64_t count = 0;

    CHECK_EQ(vfio_set_irqs(client, 0x24, 64, 1, client->eventfd), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x21, 60, 5, -1), 0);
    CHECK_EQ(CALL(client, 8, uint32_t, 22, 0x22, 2, 63, 2, 0x0100), 0);
    CHECK_EQ(CALL(client, 8, uint32_t, 22, 0x22, 2, 63, 2, 0x0001), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x24, 64, 1, -1), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x21, 64, 1, -1), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x24, 64, 1, client->eventfd), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x21, 0, 0, -1), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x21, 64, 1, -1), 0);
    CHECK_EQ(eventfd_write(client->eventfd, 10) | eventfd_read(client->eventfd, &count), 0);
    CHECK_EQ(count, 12);

    CHECK_EQ(eventfd_write(client->eventfd, UINT64_MAX - 1), 0);
    CHECK_EQ(vfio_set_irqs(client, 0x24, 3, 1, client->eventfd), 0);
    vfio_call(client, 8, VFIO_NO_REPLY, (uint32_t[]){20, 0x21, 2, 3, 1}, 20, NULL, 0);
    bench_expect_error(bench, "eventfd for vector 3 takes no write");
}

/* In one write, so that the server may refuse at any point. */
static void ask_for_config_space(struct pci_client *client, uint32_t times)
{
    uint32_t(*messages)[8] = must_calloc(times, sizeof *messages);

    for (uint32_t i = 0; i < times; i++)
        memcpy(messages[i], (uint32_t[]){9 << 16 | i, 32, 0, 0, 0, 0, CLIENT_CONFIG, 4096}, sizeof *messages);
    client_send(client, messages, times * sizeof *messages, NULL, 0);
    free(messages);
}

TEST(vfio_user, replies_wait_for_a_slow_reader_but_not_for_ever)
{
    struct bench *bench = greeted();

    ask_for_config_space(&bench->client, 300);
    for (uint16_t i = 0; i < 300; i++) {
        CHECK_EQ(vfio_take_reply(&bench->client, i, 9), 0);
        CHECK_EQ(load_le16(bench->client.reply + 16), 0x1077);
    }
    ask_for_config_space(&bench->client, 1500);
    bench_expect_error(bench, "has left more than 4 MiB unread");

    bench = bench_listen((struct pci_options){.patience = 10 * PICOS_PER_MS});
    client_greet(bench_connect(bench, PCI_VFIO_USER));
    ask_for_config_space(&bench->client, 300);
    bench_expect_error(bench, "has read nothing for 0.01 s");
}

TEST(vfio_user, a_peer_may_leave_before_its_reply)
{
    struct bench *bench = greeted();

    ask_for_config_space(&bench->client, 3);
    bench_hang_up(&bench->client.socket);
    CHECK_EQ(bench_await_end(bench), PCI_GONE);
    bench_destroy(bench);
}
