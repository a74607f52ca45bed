#include "pci_client.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/bytes.h"
#include "hostif/qed/command_layout.h"
#include "hostif/qed/register_layout.h"
#include "support/test.h"

#define TURNS 20000

/* Places in RAM. */
enum {
    DONE_WORD = 0x0000,
    STATUS_BLOCK = 0x0100,
    START_DATA = 0x0200,
    EVENT_PAGES = 0x0300,
    COMMAND_RING = 0x1000,
    EVENT_RING = 0x2000,
    CONTEXTS = 0x3000,
    SOURCE = 0x8000,
    TARGET = 0x9000,
};

void client_open(struct pci_client *client)
{
    client->eventfd = eventfd(0, EFD_CLOEXEC);
    client->memory = memfd_create("ram", MFD_CLOEXEC);
    REQUIRE_EQ(ftruncate(client->memory, CLIENT_RAM_OFFSET + CLIENT_RAM_BYTES), 0);
    client->ram = mmap(NULL, CLIENT_RAM_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, client->memory, CLIENT_RAM_OFFSET);
    REQUIRE(client->ram != MAP_FAILED);
}

void client_close(struct pci_client *client)
{
    munmap(client->ram, CLIENT_RAM_BYTES);
    close(client->memory);
    close(client->eventfd);
    if (client->socket >= 0)
        close(client->socket);
    if (client->proxy && client->qtest >= 0)
        close(client->qtest);
}

int client_connect(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (!connect(connection, (const struct sockaddr *)&address, sizeof address))
        return connection;
    close(connection);
    return -1;
}

static bool await(struct pci_client *client, int descriptor, short events)
{
    struct pollfd polled = {.fd = descriptor, .events = events};

    for (unsigned turn = 0; poll(&polled, 1, client->run_server ? 0 : 1) != 1; turn++) {
        if (client->lost || !CHECK(turn < TURNS)) {
            client->lost = true;
            return false;
        }
        if (client->run_server)
            client->run_server(client->context);
    }
    return true;
}

static void take(struct pci_client *client, int descriptor, void *bytes, size_t length)
{
    memset(bytes, 0, length);
    for (size_t done = 0; done < length && await(client, descriptor, POLLIN);) {
        const ssize_t part = read(descriptor, (uint8_t *)bytes + done, length - done);

        REQUIRE(part > 0);
        done += (size_t)part;
    }
}

void client_send(struct pci_client *client, const void *bytes, size_t length, const int *descriptors, size_t count)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(32 * sizeof(int))] = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)bytes, length}, .msg_iovlen = 1};

    if (count) {
        header.msg_control = control;
        header.msg_controllen = CMSG_SPACE(count * sizeof(int));
        *CMSG_FIRSTHDR(&header) = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), descriptors, count * sizeof(int));
    }
    await(client, client->socket, POLLOUT);
    REQUIRE_EQ(sendmsg(client->socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT), length);
}

uint32_t vfio_take_reply(struct pci_client *client, uint16_t id, uint16_t command)
{
    uint8_t header[16];

    take(client, client->socket, header, sizeof header);
    client->reply_length = load_le32(header + 4) - sizeof header;
    if (!CHECK(client->reply_length <= sizeof client->reply))
        return UINT32_MAX;
    take(client, client->socket, client->reply, client->reply_length);

    const uint32_t error = load_le32(header + 12);

    CHECK_EQ(load_le16(header), id);
    CHECK_EQ(load_le16(header + 2), command);
    CHECK_EQ(load_le32(header + 8), error ? 0x21 : 0x01);
    CHECK(!error || !client->reply_length);
    return error;
}

uint32_t vfio_call(struct pci_client *client, uint16_t command, uint32_t flags, const void *body, size_t length,
                   const int *descriptors, size_t count)
{
    const uint16_t id = client->next_id++;
    uint8_t message[512] = {0};

    store_le16(message, id);
    store_le16(message + 2, command);
    store_le32(message + 4, (uint32_t)(16 + length));
    store_le32(message + 8, flags);
    memcpy(message + 16, body, length);
    client_send(client, message, 16 + length, descriptors, count);
    return flags & VFIO_NO_REPLY ? 0 : vfio_take_reply(client, id, command);
}

uint32_t vfio_version(struct pci_client *client, uint16_t major, uint16_t minor, const char *json)
{
    uint8_t body[400];
    const size_t length = json ? strlen(json) + 1 : 0;

    store_le16(body, major);
    store_le16(body + 2, minor);
    memcpy(body + 4, json ? json : "", length);
    return vfio_call(client, 1, 0, body, 4 + length, NULL, 0);
}

uint32_t vfio_map(struct pci_client *client, uint32_t flags, uint64_t address, uint64_t length, int descriptor,
                  uint64_t offset)
{
    const uint64_t body[] = {32 | (uint64_t)flags << 32, offset, address, length};

    return vfio_call(client, 2, 0, body, sizeof body, &descriptor, descriptor >= 0);
}

uint32_t vfio_set_irqs(struct pci_client *client, uint32_t flags, uint32_t start, uint32_t count, int descriptor)
{
    const uint32_t body[] = {20, flags, 2, start, count};

    return vfio_call(client, 8, 0, body, sizeof body, &descriptor, descriptor >= 0);
}

/* As QEMU does, it sends the descriptors with the header, and the body after. */
uint64_t proxy_call(struct pci_client *client, uint32_t command, const void *body, size_t length,
                    const int *descriptors, size_t count)
{
    const uint64_t header[] = {command, length};
    uint64_t reply[3];

    client_send(client, header, sizeof header, descriptors, count);
    if (length)
        client_send(client, body, length, NULL, 0);
    if (command == 0 || command == 6)
        return 0;
    take(client, client->socket, reply, sizeof reply);
    CHECK_EQ(reply[0], 1);
    CHECK_EQ(reply[1], 8);
    return reply[2];
}

static uint64_t access_region(struct pci_client *client, bool write, uint32_t region, uint32_t offset, uint32_t size,
                              uint64_t value)
{
    const uint32_t config[] = {offset, (uint32_t)value, size};
    const uint64_t bar[] = {CLIENT_BAR(region) + offset, value, size | UINT64_C(1) << 32};
    const uint64_t vfio[] = {offset, region | (uint64_t)size << 32, value};

    if (client->proxy && region == CLIENT_CONFIG)
        return proxy_call(client, write ? 2 : 3, config, sizeof config, NULL, 0);
    if (client->proxy)
        return proxy_call(client, write ? 4 : 5, bar, sizeof bar, NULL, 0);
    CHECK_EQ(vfio_call(client, write ? 10 : 9, write && region != CLIENT_CONFIG ? VFIO_NO_REPLY : 0, vfio,
                       write ? 16 + size : 16, NULL, 0),
             0);
    if (!write) {
        CHECK_EQ(client->reply_length, 16 + size);
        CHECK_BYTES(client->reply, vfio, 16);
        memcpy(&value, client->reply + 16, size);
    }
    return value;
}

uint64_t client_read(struct pci_client *client, uint32_t region, uint32_t offset, uint32_t size)
{
    return access_region(client, false, region, offset, size, 0);
}

void client_write(struct pci_client *client, uint32_t region, uint32_t offset, uint32_t size, uint64_t value)
{
    access_region(client, true, region, offset, size, value);
}

void client_reset(struct pci_client *client)
{
    CHECK_EQ(client->proxy ? proxy_call(client, 7, "", 0, NULL, 0) : vfio_call(client, 13, 0, "", 0, NULL, 0), 0);
}

void client_share_ram(struct pci_client *client)
{
    const uint64_t map[24] = {[0] = CLIENT_RAM, [8] = CLIENT_RAM_BYTES, [16] = CLIENT_RAM_OFFSET};

    if (client->proxy)
        proxy_call(client, 0, map, sizeof map, &client->memory, 1);
    else
        CHECK_EQ(vfio_map(client, 3, CLIENT_RAM, CLIENT_RAM_BYTES, client->memory, CLIENT_RAM_OFFSET), 0);
}

void client_greet(struct pci_client *client)
{
    if (client->proxy)
        proxy_call(client, 6, "", 0, (int[]){client->eventfd, client->eventfd}, 2);
    else
        REQUIRE_EQ(vfio_version(client, 0, 1, "{\"capabilities\":{\"max_msg_fds\":8,\"write_multiple\":true}}"), 0);
    client_reset(client);
    CHECK_EQ(client_read(client, CLIENT_CONFIG, 0, 4), 0x80701077);
    for (uint32_t bar = 0; bar <= 4; bar += 2)
        client_write(client, CLIENT_CONFIG, 0x10 + 4 * bar, 4, CLIENT_BAR(bar));
    client_write(client, CLIENT_CONFIG, 4, 2, 6);
}

uint32_t client_get(struct pci_client *client, uint32_t grc)
{
    client_write(client, 0, QED_BAR0_PTT_BASE(0), 4, grc / 4);
    return (uint32_t)client_read(client, 0, QED_BAR0_PTT(0), 4);
}

void client_set(struct pci_client *client, uint32_t grc, uint32_t value)
{
    client_write(client, 0, QED_BAR0_PTT_BASE(0), 4, grc / 4);
    client_write(client, 0, QED_BAR0_PTT(0), 4, value);
}

static void set64(struct pci_client *client, uint32_t grc, uint64_t value)
{
    client_write(client, 0, QED_BAR0_PTT_BASE(0), 4, grc / 4);
    client_write(client, 0, QED_BAR0_PTT(0), 8, value);
}

bool client_copy(struct pci_client *client, uint64_t from, uint64_t to, uint16_t dwords)
{
    const uint32_t command = QED_GRC_DMAE_COMMAND(0);

    store_le32(client->ram + DONE_WORD, 0);
    client_set(client, command + QED_DMAE_OPCODE, QED_DMAE_TO_HOST | QED_DMAE_WRITE_DONE);
    set64(client, command + QED_DMAE_SOURCE, from);
    set64(client, command + QED_DMAE_DESTINATION, to);
    client_set(client, command + QED_DMAE_DWORDS, dwords);
    set64(client, command + QED_DMAE_DONE_ADDRESS, CLIENT_RAM + DONE_WORD);
    client_set(client, command + QED_DMAE_DONE_VALUE, 0xd1ae);
    client_set(client, QED_GRC_DMAE_GO(0), 1);
    client_get(client, command); /* a read comes after the posted writes */
    return load_le32(client->ram + DONE_WORD) == 0xd1ae;
}

/* With no RoCE connections, the command ring's cid is 0. */
void client_start_function(struct pci_client *client)
{
    uint8_t *ram = client->ram;

    client_set(client, QED_GRC_RT(QED_RT_CONNECTION_RECORDS), 4 << 24 | 1024);
    client_set(client, QED_GRC_RT(QED_RT_REGION_FIRST_LINE), 1);
    client_set(client, QED_GRC_RT(QED_RT_SRQ_FIRST_LINE), 2);
    client_set(client, QED_GRC_RT(QED_RT_CORE_CID_END), 1);
    client_set(client, QED_GRC_DOORBELL_PAGES_START, 1);
    store_le64(ram + CONTEXTS + QED_CONTEXT_COMMAND_RING, CLIENT_RAM + COMMAND_RING);
    set64(client, QED_GRC_ILT(0), QED_ILT_VALID | (CLIENT_RAM + CONTEXTS) >> 12);
    set64(client, QED_GRC_STATUS_ADDRESS(0), CLIENT_RAM + STATUS_BLOCK);
    client_write(client, CLIENT_CONFIG, QED_PCI_MSIX_CONTROL, 2, QED_MSIX_ENABLE);
    client_set(client, QED_GRC_IGU_CONFIG, QED_IGU_ENABLE | QED_IGU_MSIX);

    store_le64(ram + EVENT_PAGES, CLIENT_RAM + EVENT_RING);
    store_le64(ram + START_DATA + QED_PF_START_EQ_PAGE_LIST, CLIENT_RAM + EVENT_PAGES);
    ram[START_DATA + QED_PF_START_EQ_PAGES] = 1;
    ram[COMMAND_RING + QED_SPQE_OPCODE] = QED_COMMON_PF_START;
    ram[COMMAND_RING + QED_SPQE_PROTOCOL] = QED_PROTOCOL_COMMON;
    store_le16(ram + COMMAND_RING + QED_SPQE_ECHO, 0xec40);
    store_le64(ram + COMMAND_RING + QED_SPQE_DATA, CLIENT_RAM + START_DATA);
    client_write(client, 2, QED_COMMAND_DOORBELL(0), 4, 1 << 16 | QED_COMMAND_DOORBELL_PARAMS);
}

void client_unmask(struct pci_client *client)
{
    if (!client->proxy) {
        CHECK_EQ(vfio_set_irqs(client, 0x24, 0, 1, client->eventfd), 0);
        return;
    }
    client_write(client, 4, 0, 8, 0xfee01004);
    client_write(client, 4, 8, 4, 0x4041);
    client_write(client, 4, 12, 4, 0);
}

void client_expect_interrupt(struct pci_client *client)
{
    static const char wanted[] = "writel 0xfee01004 0x4041\n";
    char line[sizeof wanted] = "";
    uint64_t count = 0;

    if (client->proxy) {
        take(client, client->qtest, line, sizeof line - 1);
        CHECK_STR(line, wanted);
        CHECK_EQ(write(client->qtest, "OK\n", 3), 3);
    } else {
        take(client, client->eventfd, &count, sizeof count);
        CHECK_EQ(count, 1);
    }
    CHECK_EQ(load_le16(client->ram + STATUS_BLOCK), 1);
    CHECK_EQ(load_le16(client->ram + EVENT_RING + QED_EQE_ECHO), 0xec40);
    CHECK_EQ(client->ram[EVENT_RING + QED_EQE_RETURN_CODE], 0);
}

void client_exercise(struct pci_client *client)
{
    client_greet(client);
    client_share_ram(client);
    for (uint32_t i = 0; i < 2000; i++)
        client->ram[SOURCE + i] = (uint8_t)(i % 251 + 1);
    CHECK(client_copy(client, CLIENT_RAM + SOURCE, CLIENT_RAM + TARGET + 3, 499));
    CHECK_BYTES(client->ram + TARGET + 3, client->ram + SOURCE, 1996);
    CHECK_EQ(client->ram[TARGET + 2] | client->ram[TARGET + 3 + 1996], 0);
    client_unmask(client);
    client_start_function(client);
    client_expect_interrupt(client);
}
