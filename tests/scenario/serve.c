/* `rnicsim serve` and `rnicsim connect`, with a client of our own in QEMU's place. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"
#include "unit/pci_client.h"

#define SOCKET test_temp_path("nic")

/* Returns once it has printed its last line about QEMU. */
#define START(...) start((const char *const[]){PROGRAM, "serve", SOCKET, __VA_ARGS__, NULL})

static pid_t start(const char *const words[])
{
    const char *out = test_write_file("out", ""), *err = test_write_file("err", "");
    posix_spawn_file_actions_t actions;
    pid_t child = 0;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY, 0);
    CHECK_EQ(posix_spawn(&child, words[0], &actions, NULL, (char *const *)words, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    for (unsigned i = 0; i < 4000 && !strstr(test_read_file(err, NULL), "drops accesses.\n"); i++)
        usleep(5000);
    return child;
}

/* The exit status, or 128 plus the signal. */
static int await_exit(pid_t child)
{
    int status = 0;

    for (unsigned i = 0; child && !waitpid(child, &status, WNOHANG); i++) {
        if (i == 4000)
            kill(child, SIGKILL);
        usleep(5000);
    }
    CHECK(!test_file_exists(SOCKET) && !test_file_exists(test_temp_path("nic.qtest")));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static const char *printed(const char *stream)
{
    return test_read_file(test_temp_path(stream), NULL);
}

static struct pci_client visit(bool proxy)
{
    struct pci_client client = {.proxy = proxy,
                                .socket = client_connect(SOCKET),
                                .qtest = proxy ? client_connect(test_temp_path("nic.qtest")) : -1};

    client_open(&client);
    return client;
}

TEST(serve, it_serves_either_transport_until_the_machine_leaves)
{
    for (int proxy = 0; proxy <= 1; proxy++) {
        const pid_t server = START("--json", "--memory", "2GiB", "--seed", "5", "--pcap", test_temp_path("wire.pcap"));
        struct pci_client client = visit(proxy);
        struct stat file = {0};

        CHECK_EQ(stat(SOCKET, &file), 0);
        CHECK_EQ(file.st_mode & 0777, 0600);
        client_exercise(&client);
        client_close(&client);
        CHECK_EQ(await_exit(server), 0);
        CHECK_CONTAINS(printed("out"), "\"pass\"");
        CHECK_CONTAINS(printed("err"), "size=2048M,share=on");
        CHECK_CONTAINS(printed("err"), "vfio-user-pci");
        CHECK_CONTAINS(printed("err"), test_format("connect %s -- qemu-system-x86_64", SOCKET));
        CHECK_EQ(unlink(test_temp_path("wire.pcap")), 0);
    }
}

TEST(serve, a_broken_peer_or_driver_fails_the_run)
{
    pid_t server = START("--seed", "1");
    struct pci_client client = visit(false);

    client_greet(&client);
    CHECK(vfio_set_irqs(&client, 0x24, 99, 1, -1));
    client_send(&client, "abc", 3, NULL, 0);
    client_close(&client);
    CHECK_EQ(await_exit(server), 1);
    CHECK_CONTAINS(printed("out"), "vfio-user: the peer closed the connection after 3 bytes of a message");
    CHECK_CONTAINS(printed("out"), "the first was DEVICE_SET_IRQS");

    server = START("--seed", "1");
    client = visit(true);
    client_greet(&client);
    client_share_ram(&client);
    CHECK(!client_copy(&client, 0x1000, CLIENT_RAM, 1));
    client_close(&client);
    CHECK_EQ(await_exit(server), 1);
    CHECK_CONTAINS(printed("out"), "DMA read of 4 bytes at 0x1000");
}

TEST(serve, it_replaces_only_an_abandoned_socket_and_removes_its_own)
{
    const char *file = test_write_file("file", "precious");
    struct test_run refused = RUN(PROGRAM, "serve", file);

    CHECK_EQ(refused.status, 3);
    CHECK_CONTAINS(refused.err, "not a socket");
    CHECK_STR(test_read_file(file, NULL), "precious");

    pid_t server = START("--seed", "1");

    REQUIRE(server);
    refused = RUN(PROGRAM, "serve", SOCKET);
    CHECK_EQ(refused.status, 3);
    CHECK_CONTAINS(refused.err, "another program is using it");
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    CHECK(test_file_exists(SOCKET));
    server = START("--seed", "1");
    REQUIRE(server);
    kill(server, SIGTERM);
    CHECK_EQ(await_exit(server), 128 + SIGTERM);
    CHECK_CONTAINS(printed("out"), "no virtual machine came");
}

TEST(serve, connect_gives_a_command_the_connection_as_descriptor_3)
{
    /* The proxy's config read of 4 bytes at 0. */
    const uint32_t request[] = {3, 0, 12, 0, 0, 0, 4};
    const pid_t server = START("--seed", "1");

    test_write_bytes("request", request, sizeof request);

    const struct test_run asked =
        RUN(PROGRAM, "connect", SOCKET, "--", "sh", "-c", "cat request >&3; head -c 24 <&3; exit 7");

    CHECK_EQ(await_exit(server), 0);
    CHECK_EQ(asked.status, 7);
    REQUIRE_EQ(asked.out_length, 24);
    CHECK_BYTES(asked.out + 16, "\x77\x10\x70\x80", 4);

    const struct test_run alone = RUN(PROGRAM, "connect", SOCKET, "--", "true");

    CHECK_EQ(alone.status, 3);
    CHECK_CONTAINS(alone.err, "start 'rnicsim serve SOCKET' first");
    CHECK_EQ(RUN(PROGRAM, "connect", SOCKET).status, 2);
    CHECK_EQ(RUN(PROGRAM, "serve", SOCKET, "--memory", "5").status, 2);
}
