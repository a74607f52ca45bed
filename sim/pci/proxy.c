/* QEMU's x-pci-proxy-dev. It forwards config and BAR accesses, and holds the guest until each is answered. It has no
 * MSI-X, so a message is sent as what it is, a write to the address in its table entry, through QEMU's qtest port. */
#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/util.h"
#include "pci/transport.h"

#define MAP_REGIONS     8U
#define QTEST_MAX_REPLY 256U

enum proxy_command {
    MEMORY_MAP,
    REPLY,
    CONFIG_WRITE,
    CONFIG_READ,
    BAR_WRITE,
    BAR_READ,
    INTX_DESCRIPTORS,
    RESET,
    COMMAND_COUNT,
};

struct map_body {
    uint64_t addresses[MAP_REGIONS], lengths[MAP_REGIONS], offsets[MAP_REGIONS];
};

struct config_body {
    uint32_t offset, value, size;
};

struct bar_body {
    uint64_t address, value;
    uint32_t size;
    uint8_t is_memory;
};

static const struct {
    const char *name; /* NULL if QEMU does not send it */
    uint32_t body_bytes;
} commands[COMMAND_COUNT] = {
    [MEMORY_MAP] = {"memory map", sizeof(struct map_body)},
    [CONFIG_WRITE] = {"config write", sizeof(struct config_body)},
    [CONFIG_READ] = {"config read", sizeof(struct config_body)},
    [BAR_WRITE] = {"BAR write", sizeof(struct bar_body)},
    [BAR_READ] = {"BAR read", sizeof(struct bar_body)},
    [INTX_DESCRIPTORS] = {"set of interrupt descriptors", 0},
    [RESET] = {"reset", 0},
};

/* A header has a 32-bit command, and at 8 the 64-bit size of the body. */
static size_t measure(struct pci_server *server, const uint8_t bytes[PCI_HEADER_BYTES])
{
    const uint32_t command = load_le32(bytes);
    const uint64_t body_bytes = load_le64(bytes + 8);

    if (command >= COMMAND_COUNT || !commands[command].name)
        pci_fail(server, "the peer sent command 0x%" PRIx32 ", which x-pci-proxy-dev does not have", command);
    else if (body_bytes != commands[command].body_bytes)
        pci_fail(server, "the peer sent a %s of %" PRIu64 " bytes, not %" PRIu32, commands[command].name, body_bytes,
                 commands[command].body_bytes);
    else
        return PCI_HEADER_BYTES + body_bytes;
    return 0;
}

static void reply(struct pci_server *server, uint64_t value)
{
    const uint64_t words[] = {REPLY, sizeof value, value};

    channel_send(server->device.channel, words, sizeof words, NULL, 0);
}

/* Each map is whole, and has a descriptor for each region. */
static void replace_map(struct pci_server *server, const struct message *message)
{
    struct map_body map;
    const char *cause;

    if (message->descriptor_count > MAP_REGIONS) {
        pci_fail(server, "the peer sent a memory map of %" PRIu32 " regions; it has room for %u",
                 message->descriptor_count, MAP_REGIONS);
        return;
    }
    memcpy(&map, message->bytes + PCI_HEADER_BYTES, sizeof map);
    nic_catch_up(server->host->nic);
    guest_memory_clear(&server->memory);
    for (uint32_t i = 0; i < message->descriptor_count; i++) {
        const struct guest_region region = {
            .address = map.addresses[i], .length = map.lengths[i], .readable = true, .writable = true};

        if (guest_memory_add(&server->memory, region, message->descriptors[i], map.offsets[i], &cause))
            pci_fail(server, "the peer's region of %" PRIu64 " bytes at 0x%" PRIx64 " cannot be mapped: %s",
                     region.length, region.address, cause);
    }
}

static uint64_t access_config(struct pci_server *server, bool write, const uint8_t *body)
{
    struct config_body access;

    memcpy(&access, body, sizeof access);
    if (!write)
        return nic_config_read(server->host->nic, access.offset, access.size);
    nic_config_write(server->host->nic, access.offset, access.size, access.value);
    return 0;
}

/* Turns a bus address into an offset. PCI_BARS if no BAR holds it. */
static unsigned find_bar(struct pci_server *server, uint64_t *address)
{
    for (unsigned bar = 0; bar < PCI_BARS; bar++) {
        const uint32_t bytes = pci_bar_bytes(bar);
        const uint64_t base = bytes ? nic_config_read(server->host->nic, QED_PCI_BAR(bar), 4) & ~(bytes - 1) : 0;

        if (base && *address - base < bytes) {
            *address -= base;
            return bar;
        }
    }
    return PCI_BARS;
}

static uint64_t access_bar(struct pci_server *server, bool write, const uint8_t *body)
{
    struct bar_body access;

    memcpy(&access, body, sizeof access);

    const unsigned bar = access.is_memory ? find_bar(server, &access.address) : PCI_BARS;

    /* QEMU does not see a function-level reset clear the BARs, so a guest can get here. */
    if (bar == PCI_BARS) {
        SITE_MISTAKE(&server->host->site, REASON_BAD_ACCESS,
                     "%s of %" PRIu32 " bytes at 0x%" PRIx64 ", which is in no BAR", write ? "write" : "read",
                     access.size, access.address);
        return write ? 0 : UINT64_MAX;
    }
    if (!write)
        return pci_read_bar(server, bar, access.address, access.size);
    /* A copy, because the table cannot be read while memory decoding is off, and interrupts still go out then. */
    if (bar == QED_MSIX_BAR && access.size <= sizeof access.value &&
        access.address + access.size <= sizeof server->msix_table)
        memcpy(server->msix_table + access.address, &access.value, access.size);
    host_bar_write(server->host, bar, access.address, access.size, access.value);
    return 0;
}

static void receive(struct pci_server *server, struct message *message)
{
    const enum proxy_command command = load_le32(message->bytes);
    const uint8_t *body = message->bytes + PCI_HEADER_BYTES;

    if (command == BAR_READ || command == BAR_WRITE) {
        reply(server, access_bar(server, command == BAR_WRITE, body));
    } else if (command == CONFIG_READ || command == CONFIG_WRITE) {
        reply(server, access_config(server, command == CONFIG_WRITE, body));
    } else if (command == MEMORY_MAP) {
        replace_map(server, message);
    } else if (command == RESET) {
        pci_reset(server);
        reply(server, 0);
    }
}

static void interrupt(struct pci_server *server, uint32_t vector)
{
    const uint8_t *entry = server->msix_table + (size_t)QED_MSIX_ENTRY(vector);
    char line[64];
    const int length =
        snprintf(line, sizeof line, "writel 0x%" PRIx64 " 0x%" PRIx32 "\n", load_le64(entry), load_le32(entry + 8));

    /* A QEMU that is exiting may close this connection before the other. */
    if (!channel_is_open(server->qtest.channel) && !server->qtest_left)
        pci_fail(server, "the device has an interrupt to send, but the peer has not connected its qtest port");
    channel_send(server->qtest.channel, line, (size_t)length, NULL, 0);
}

const struct protocol proxy_protocol = {measure, receive, interrupt};

static size_t measure_line(void *owner, const uint8_t *bytes, size_t length)
{
    const uint8_t *end = memchr(bytes, '\n', MIN(length, QTEST_MAX_REPLY));

    if (!end && length >= QTEST_MAX_REPLY)
        pci_fail(owner, "the peer's qtest port sent a line of more than %u bytes", QTEST_MAX_REPLY);
    return end ? (size_t)(end - bytes) + 1 : 0;
}

static void check_line(void *owner, struct message *message)
{
    char shown[QTEST_MAX_REPLY];
    const size_t length = message->length - 1;

    if (length >= 2 && !memcmp(message->bytes, "OK", 2))
        return;
    for (size_t i = 0; i < length; i++)
        shown[i] = (char)(message->bytes[i] >= ' ' && message->bytes[i] <= '~' ? message->bytes[i] : '?');
    pci_fail(owner, "the peer's qtest port answered an interrupt with \"%.*s\"", (int)length, shown);
}

static void qtest_left(void *owner, const char *fault)
{
    struct pci_server *server = owner;

    server->qtest_left = true;
    if (fault)
        pci_fail(server, "the peer's qtest port %s", fault);
}

const struct channel_reader qtest_reader = {measure_line, check_line, qtest_left};
