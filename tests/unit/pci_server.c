/* What both transports must do, and the proxy's own messages. */
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/rng.h"
#include "pci/guest_memory.h"
#include "pci_bench.h"

#define FOR_BOTH(transport) for (enum pci_transport transport = PCI_VFIO_USER; (transport) <= PCI_PROXY; (transport)++)

TEST(pci, a_client_brings_the_device_up_copies_by_dma_and_takes_an_interrupt)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_listen((struct pci_options){.either = true});

        client_exercise(bench_connect(bench, transport));
        CHECK_EQ(pci_server_state(bench->server), PCI_SERVING);
        CHECK_EQ(bench->mistakes, 0);
        bench_hang_up(&bench->client.socket);
        CHECK_EQ(bench_await_end(bench), PCI_GONE);
        bench_destroy(bench);
    }
}

TEST(pci, an_interrupt_waits_for_its_vector_to_be_unmasked)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);
        struct pci_client *client = &bench->client;

        client_greet(client);
        client_share_ram(client);
        client_start_function(client);
        for (unsigned i = 0; i < 1000 && !client_read(client, 4, 0x800, 4); i++)
            bench_turn(bench);
        CHECK_EQ(client_read(client, 4, 0x800, 4), 1);
        CHECK_EQ(poll(&(struct pollfd){client->proxy ? client->qtest : client->eventfd, POLLIN, 0}, 1, 0), 0);
        client_unmask(client);
        client_expect_interrupt(client);
        bench_destroy(bench);
    }
}

TEST(pci, a_reset_clears_the_function_and_keeps_the_memory_map)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);
        struct pci_client *client = &bench->client;

        client_exercise(client);
        client_set(client, 0x500000, 7);
        client_reset(client);
        CHECK_EQ(client_read(client, CLIENT_CONFIG, 4, 2), 0);
        for (uint32_t bar = 0; bar <= 4; bar += 2)
            client_write(client, CLIENT_CONFIG, 0x10 + 4 * bar, 4, CLIENT_BAR(bar));
        client_write(client, CLIENT_CONFIG, 4, 2, 6);
        CHECK_EQ(client_get(client, 0x500000), 0);
        memset(client->ram, 0, CLIENT_RAM_BYTES);
        if (client->proxy)
            client_unmask(client); /* vfio-user's eventfd outlives the reset */
        client_start_function(client);
        client_expect_interrupt(client);
        bench_destroy(bench);
    }
}

TEST(pci, dma_past_guest_memory_is_the_drivers_mistake_and_moves_nothing)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);
        struct pci_client *client = &bench->client;

        client_greet(client);
        client_share_ram(client);
        memset(client->ram + 64, 0xaa, 8);
        CHECK(!client_copy(client, CLIENT_RAM + 64, CLIENT_RAM + CLIENT_RAM_BYTES - 7, 2));
        CHECK_EQ(load_le64(client->ram + CLIENT_RAM_BYTES - 8), 0);
        CHECK(!client_copy(client, CLIENT_RAM - 1, CLIENT_RAM + 128, 1));
        CHECK_EQ(bench->mistakes, 2);
        CHECK_EQ(bench->last_mistake, REASON_DMA_FAILED);
        CHECK(client_copy(client, CLIENT_RAM + 64, CLIENT_RAM + CLIENT_RAM_BYTES - 8, 2));
        CHECK_EQ(client->ram[CLIENT_RAM_BYTES - 1], 0xaa);
        bench_destroy(bench);
    }
}

TEST(pci, memory_that_is_not_shared_is_explained)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);

        client_greet(&bench->client);
        if (transport == PCI_VFIO_USER)
            CHECK_EQ(vfio_map(&bench->client, 3, CLIENT_RAM, CLIENT_RAM_BYTES, -1, 0), 0);
        client_start_function(&bench->client);
        bench_expect_error(bench, "shares none by descriptor; give QEMU -object memory-backend-memfd");
    }
}

TEST(pci, a_truncated_message_or_a_stall_is_diagnosed)
{
    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);

        client_greet(&bench->client);
        client_send(&bench->client, "\3\0\0\0\0", 5, &bench->client.memory, 1);
        bench_hang_up(&bench->client.socket);
        bench_expect_error(bench, "the peer closed the connection after 5 bytes of a message");

        bench = bench_listen((struct pci_options){.transport = transport, .patience = 10 * PICOS_PER_MS});
        client_send(bench_connect(bench, transport), "\3\0\0", 3, NULL, 0);
        bench_expect_error(bench, "sent 3 bytes of a message, and then nothing for 0.01 s");
    }
}

TEST(pci, a_second_visitor_is_turned_away_and_a_silent_one_forgotten)
{
    struct bench *bench = bench_listen((struct pci_options){.either = true});
    const char *path = test_temp_path("nic");
    char error[256], byte;
    struct stat file;

    REQUIRE_EQ(stat(path, &file), 0);
    CHECK_EQ(file.st_mode & 0777, 0600);
    CHECK(!pci_server_create(&(struct pci_options){.path = path}, bench->world->hosts[1], bench->loop, error,
                             sizeof error));
    CHECK_CONTAINS(error, "another program is using it");
    close(client_connect(path));
    client_greet(bench_connect(bench, PCI_VFIO_USER));

    const int second = client_connect(path);

    for (unsigned i = 0; i < 1000 && recv(second, &byte, 1, MSG_DONTWAIT); i++)
        bench_turn(bench);
    CHECK_EQ(recv(second, &byte, 1, MSG_DONTWAIT), 0);
    close(second);
    CHECK_EQ(client_read(&bench->client, CLIENT_CONFIG, 0, 2), 0x1077);
    bench_destroy(bench);
}

TEST(pci, a_file_that_has_taken_the_sockets_place_is_left)
{
    struct bench *bench = bench_listen((struct pci_options){0});

    CHECK_EQ(rename(test_write_file("other", "kept"), test_temp_path("nic")), 0);
    pci_server_destroy(bench->server);
    bench->server = NULL;
    CHECK_EQ(unlink(test_temp_path("nic")), 0);
    bench_destroy(bench);
}

TEST(pci, well_framed_nonsense_harms_nothing)
{
    static const uint64_t values[] = {0, 1, 2, 4, 7, 8, 32, 65, 0x1000, 0xfe000000, 0xfe400ffc, 0x7fffffff, 0xffffffff};
    struct rng rng = rng_stream(1, 0);

    FOR_BOTH(transport)
    {
        struct bench *bench = bench_create(transport);
        struct pci_client *client = &bench->client;

        client_exercise(client);
        for (unsigned round = 0; round < 1500; round++) {
            const uint32_t command = (uint32_t)(rng_next(&rng) % (client->proxy ? 4 : 18)) + 2;
            uint32_t body[12];

            for (size_t i = 0; i < ARRAY_SIZE(body); i++)
                body[i] = rng_next(&rng) % 3 ? (uint32_t)values[rng_next(&rng) % ARRAY_SIZE(values)] : 0;
            if (client->proxy)
                proxy_call(client, command, body, command < 4 ? 12 : 24, NULL, 0);
            else
                vfio_call(client, (uint16_t)command, VFIO_NO_REPLY, body, rng_next(&rng) % (sizeof body + 1),
                          &client->eventfd, rng_next(&rng) % 2);
        }
        CHECK_EQ(client_read(client, CLIENT_CONFIG, 0, 2), 0x1077);
        bench_destroy(bench);
    }
}

TEST(pci_proxy, malformed_messages_are_diagnosed)
{
    static const struct {
        uint64_t header[2];
        const char *words;
    } cases[] = {{{8, 0}, "proxy: the peer sent command 0x8, which x-pci-proxy-dev does not have"},
                 {{1, 8}, "command 0x1"},
                 {{5, 12}, "a BAR read of 12 bytes, not 24"},
                 {{0, UINT64_MAX}, "a memory map of 18446744073709551615 bytes, not 192"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench *bench = bench_create(PCI_PROXY);

        client_send(&bench->client, cases[i].header, sizeof cases[i].header, NULL, 0);
        bench_expect_error(bench, cases[i].words);
    }
}

TEST(pci_proxy, a_map_must_fit_its_file_and_its_table)
{
    static const struct {
        size_t descriptors;
        const char *words;
    } cases[] = {{1, "past the end of its file"}, {9, "a memory map of 9 regions"}, {17, "more than 16 descriptors"}};
    const uint64_t message[26] = {0, 192, [10] = CLIENT_RAM_BYTES, [18] = CLIENT_RAM_OFFSET + 1};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bench *bench = bench_create(PCI_PROXY);
        int descriptors[17];

        for (size_t j = 0; j < ARRAY_SIZE(descriptors); j++)
            descriptors[j] = bench->client.memory;
        client_send(&bench->client, message, sizeof message, descriptors, cases[i].descriptors);
        bench_expect_error(bench, cases[i].words);
    }
}

TEST(pci_proxy, an_address_in_no_bar_reads_as_ones)
{
    struct bench *bench = bench_create(PCI_PROXY);

    client_greet(&bench->client);
    CHECK_EQ(client_read(&bench->client, 0, 0x20000, 4), UINT64_MAX);
    CHECK_EQ(bench->mistakes, 1);
    CHECK_EQ(bench->last_mistake, REASON_BAD_ACCESS);
    bench_destroy(bench);
}

TEST(pci_proxy, a_missing_or_refusing_qtest_port_is_diagnosed)
{
    struct bench *bench = bench_listen((struct pci_options){.transport = PCI_PROXY});

    bench->client.proxy = true;
    bench->client.socket = client_connect(test_temp_path("nic"));
    client_greet(&bench->client);
    client_share_ram(&bench->client);
    client_unmask(&bench->client);
    client_start_function(&bench->client);
    bench_expect_error(bench, "has not connected its qtest port");

    bench = bench_create(PCI_PROXY);
    client_exercise(&bench->client);
    CHECK_EQ(write(bench->client.qtest, "FAIL \x1b\n", 7), 7);
    bench_expect_error(bench, "answered an interrupt with \"FAIL ?\"");
}

TEST(pci_memory, an_access_may_cross_regions_but_no_gap)
{
    const int file = memfd_create("ram", MFD_CLOEXEC);
    const uint64_t top = UINT64_MAX - 99;
    struct guest_memory memory = {0};
    uint8_t data[150], got[150];
    const char *cause;

    REQUIRE_EQ(ftruncate(file, 8192), 0);
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i + 1);
    for (uint64_t i = 0; i < 3; i++) {
        const struct guest_region region = {
            .address = i == 2 ? 0 : top - 100 * i, .length = 100, .readable = true, .writable = true};

        CHECK_EQ(guest_memory_add(&memory, region, file, 4001 + 1000 * i, &cause), 0);
    }
    CHECK(guest_memory_write(&memory, top - 50, data, 150));
    CHECK_EQ(pread(file, got, 50, 5051) + pread(file, got + 50, 100, 4001), 150);
    CHECK_BYTES(got, data, 150);
    for (uint32_t length = 1; length <= 9; length++) {
        CHECK(guest_memory_read(&memory, top - 5, memset(got, 0, sizeof got), length));
        CHECK_BYTES(got, data + 45, length);
        CHECK_EQ(got[length], 0);
    }
    CHECK(!guest_memory_read(&memory, top + 1, got, 100)); /* it does not wrap round to address 0 */
    CHECK(!guest_memory_read(&memory, 99, got, 2));
    CHECK(!guest_memory_read(&memory, top - 101, got, 2));
    guest_memory_clear(&memory);
    close(file);
}

/* A guest may spin on a buffer, and then nobody calls nic_catch_up(). */
TEST(pci_memory, payload_lands_although_nobody_asks_and_nothing_follows)
{
    struct rig rig;

    rig_open(&rig, NULL);
    rig_fill(rig.a.bytes, 100000, 1);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 100000);
    sched_advance(&rig.world->sched, rig.world->sched.now + 50 * PICOS_PER_US);
    CHECK_BYTES(rig.b.bytes, rig.a.bytes, 100000);
    rig_close(&rig);
}

TEST(pci_qemu, the_version_chooses_the_transport)
{
    static const struct {
        const char *version;
        bool kvm;
        const char *answer;
    } cases[] = {{"7.2.22 (Debian 1:7.2+dfsg-7)", false, "proxy"},
                 {"10.0.2", true, "proxy"},
                 {"10.0.2", false, "its PCI proxy needs KVM"},
                 {"10.1.0", false, "vfio-user"},
                 {"11.0.0", true, "vfio-user"},
                 {"5.2.0", true, "no PCI proxy"},
                 {"x", true, "not QEMU's system emulator"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *text = test_format("QEMU emulator version %s\nCopyright\n", cases[i].version);
        enum pci_transport transport;
        char error[200];
        const bool found = pci_transport_for(text, cases[i].kvm, &transport, error, sizeof error);

        CHECK_EQ(found, !strchr(cases[i].answer, ' '));
        CHECK_CONTAINS(found ? pci_transport_name(transport) : error, cases[i].answer);
    }
}

TEST(pci_qemu, a_path_stays_one_value)
{
    struct pci_arguments arguments;

    pci_arguments_make(&arguments, PCI_VFIO_USER, "/a,\"b", NULL, 512);
    CHECK_CONTAINS(arguments.words[arguments.count - 1], "\"path\":\"/a,\\\"b\"}");
    pci_arguments_make(&arguments, PCI_PROXY, "/a,\"b", NULL, 512);
    CHECK_CONTAINS(arguments.words[9], ",path=/a,,\"b.qtest");
}
