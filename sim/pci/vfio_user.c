/* The server's side of vfio-user 0.0 and 0.1. Regions and interrupts are numbered as in <linux/vfio.h>. */
#include <errno.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <linux/vfio.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/util.h"
#include "pci/transport.h"

#define NEWEST_MINOR 1
#define MAX_TRANSFER (1U << 20)
#define CONFIG_BYTES 4096U
#define JSON_DEPTH   16

#define FLAG_TYPE     0x0fU
#define FLAG_REPLY    0x01U
#define FLAG_NO_REPLY 0x10U
#define FLAG_ERROR    0x20U

enum vfio_command {
    VERSION = 1,
    DMA_MAP = 2,
    DMA_UNMAP = 3,
    DEVICE_GET_INFO = 4,
    DEVICE_GET_REGION_INFO = 5,
    DEVICE_GET_IRQ_INFO = 7,
    DEVICE_SET_IRQS = 8,
    REGION_READ = 9,
    REGION_WRITE = 10,
    DEVICE_RESET = 13,
    REGION_WRITE_MULTI = 15,
    COMMAND_COUNT,
};

struct header {
    uint16_t id, command;
    uint32_t size, flags, error;
};

struct version {
    uint16_t major, minor;
};

struct dma_map {
    uint32_t argsz, flags;
    uint64_t offset, address, size;
};

struct dma_unmap {
    uint32_t argsz, flags;
    uint64_t address, size;
};

struct device_info {
    uint32_t argsz, flags, regions, irqs;
};

struct irq_set {
    uint32_t argsz, flags, index, start, count;
};

struct access {
    uint64_t offset;
    uint32_t region, count;
};

struct short_write {
    struct access access;
    uint8_t data[8];
};

/* A command, with the fixed part of its body copied out so that it is aligned. */
struct request {
    struct pci_server *server;
    struct message *message;
    const char *name;
    struct header header;
    union {
        struct version version;
        struct dma_map map;
        struct dma_unmap unmap;
        struct device_info device;
        struct vfio_region_info region;
        struct vfio_irq_info irq;
        struct irq_set set;
        struct access access;
        uint64_t write_count;
    } body;
    const uint8_t *rest;
    size_t rest_length;
};

static void answer(const struct request *request, int error, const void *body, size_t length)
{
    const struct header header = {.id = request->header.id,
                                  .command = request->header.command,
                                  .size = (uint32_t)(sizeof header + length),
                                  .flags = error ? FLAG_REPLY | FLAG_ERROR : FLAG_REPLY,
                                  .error = (uint32_t)error};

    if (!(request->header.flags & FLAG_NO_REPLY))
        channel_send(request->server->device.channel, &header, sizeof header, body, length);
}

/* Counted as well, because a posted command has no reply to carry the error. Returns false. */
__attribute__((format(printf, 3, 4))) static bool refuse(const struct request *request, int error, const char *format,
                                                         ...)
{
    struct pci_server *server = request->server;
    va_list values;

    if (!server->refusals++) {
        const size_t lead = (size_t)sprintf(server->first_refusal, "%s: ", request->name);

        va_start(values, format);
        vsnprintf(server->first_refusal + lead, sizeof server->first_refusal - lead, format, values);
        va_end(values);
    }
    answer(request, error, NULL, 0);
    return false;
}

/* ---- Negotiation ---- */

/* NULL unless the text is a JSON object that ends with a NUL. No text at all proposes nothing. */
static json_object *parse_proposal(const uint8_t *text, size_t length)
{
    if (!length)
        return json_object_new_object();
    if (text[length - 1])
        return NULL;

    json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH);
    json_object *proposal = tokener ? json_tokener_parse_ex(tokener, (const char *)text, (int)length) : NULL;

    if (tokener)
        json_tokener_free(tokener);
    if (json_object_is_type(proposal, json_type_object))
        return proposal;
    json_object_put(proposal);
    return NULL;
}

/* A server may name only the capabilities that the client has proposed. */
static size_t write_capabilities(const json_object *proposal, char *text, size_t size)
{
    static const struct {
        const char *name;
        uint32_t value;
    } limits[] = {{"max_msg_fds", CHANNEL_MAX_DESCRIPTORS},
                  {"max_data_xfer_size", MAX_TRANSFER},
                  {"max_dma_maps", GUEST_MAX_REGIONS},
                  {"pgsizes", 4096}};
    const json_object *proposed = json_object_object_get(proposal, "capabilities");
    json_object *reply = json_object_new_object(), *ours = json_object_new_object();

    json_object_object_add(reply, "capabilities", ours);
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        if (json_object_object_get(proposed, limits[i].name))
            json_object_object_add(ours, limits[i].name, json_object_new_int64(limits[i].value));
    }
    if (json_object_get_boolean(json_object_object_get(proposed, "write_multiple")))
        json_object_object_add(ours, "write_multiple", json_object_new_boolean(true));

    const int length = snprintf(text, size, "%s", json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));

    json_object_put(reply);
    return (size_t)length + 1;
}

static void negotiate(struct request *request)
{
    struct pci_server *server = request->server;
    const struct version asked = request->body.version;
    json_object *proposal = parse_proposal(request->rest, request->rest_length);
    struct {
        struct version version;
        char text[256];
    } reply = {.version.minor = MIN(asked.minor, NEWEST_MINOR)};

    if (server->negotiated) {
        refuse(request, EINVAL, "the version is agreed already");
    } else if (asked.major) {
        answer(request, ENOTSUP, NULL, 0);
        pci_fail(server, "the peer proposes version %u.%u; only 0.0 and 0.%u are served", asked.major, asked.minor,
                 NEWEST_MINOR);
    } else if (!proposal) {
        answer(request, EINVAL, NULL, 0);
        pci_fail(server, "the peer's capabilities are not a JSON object, at most %u deep, that ends with a NUL",
                 JSON_DEPTH);
    } else {
        server->negotiated = true;
        answer(request, 0, &reply, sizeof reply.version + write_capabilities(proposal, reply.text, sizeof reply.text));
    }
    json_object_put(proposal);
}

/* ---- Memory ---- */

/* QEMU also maps its ROMs, without descriptors, so such a region is accepted. The device cannot reach it. */
static void map_memory(struct request *request)
{
    const struct dma_map *map = &request->body.map;
    const struct message *message = request->message;
    const struct guest_region region = {.address = map->address,
                                        .length = map->size,
                                        .readable = map->flags & VFIO_DMA_MAP_FLAG_READ,
                                        .writable = map->flags & VFIO_DMA_MAP_FLAG_WRITE};
    const char *cause = "it has more than one descriptor";
    const int error =
        message->descriptor_count > 1
            ? EINVAL
            : guest_memory_add(&request->server->memory, region,
                               message->descriptor_count ? message->descriptors[0] : -1, map->offset, &cause);

    if (error)
        refuse(request, error, "%" PRIu64 " bytes at 0x%" PRIx64 ": %s", map->size, map->address, cause);
    else
        answer(request, 0, NULL, 0);
}

static void unmap_memory(struct request *request)
{
    const struct dma_unmap *unmap = &request->body.unmap;
    struct pci_server *server = request->server;

    nic_catch_up(server->host->nic);
    if (unmap->flags == VFIO_DMA_UNMAP_FLAG_ALL && !unmap->address && !unmap->size) {
        guest_memory_clear(&server->memory);
    } else if (unmap->flags) {
        refuse(request, ENOTSUP, "flags 0x%" PRIx32 " are not supported", unmap->flags);
        return;
    } else if (!guest_memory_remove(&server->memory, unmap->address, unmap->size)) {
        refuse(request, ENOENT, "no mapping has %" PRIu64 " bytes at 0x%" PRIx64, unmap->size, unmap->address);
        return;
    }
    answer(request, 0, unmap, sizeof *unmap);
}

/* ---- Descriptions ---- */

static uint32_t region_bytes(uint32_t region)
{
    return region == VFIO_PCI_CONFIG_REGION_INDEX ? CONFIG_BYTES : pci_bar_bytes(region);
}

/* QEMU warns unless a PCIe device has an error interrupt. This one never fires. */
static uint32_t irq_count(uint32_t index)
{
    return index == VFIO_PCI_MSIX_IRQ_INDEX ? QED_STATUS_BLOCKS : index == VFIO_PCI_ERR_IRQ_INDEX;
}

static void describe(const struct request *request, uint32_t index, uint32_t count, const void *info, size_t length)
{
    if (request->body.device.argsz < length)
        refuse(request, EINVAL, "argsz is %" PRIu32 ", but the reply has %zu bytes", request->body.device.argsz,
               length);
    else if (index >= count)
        refuse(request, EINVAL, "index %" PRIu32 " is past the last, %" PRIu32, index, count - 1);
    else
        answer(request, 0, info, length);
}

static void describe_device(struct request *request)
{
    const struct device_info info = {sizeof info, VFIO_DEVICE_FLAGS_RESET | VFIO_DEVICE_FLAGS_PCI, VFIO_PCI_NUM_REGIONS,
                                     VFIO_PCI_NUM_IRQS};

    describe(request, 0, 1, &info, sizeof info);
}

static void describe_region(struct request *request)
{
    const uint32_t index = request->body.region.index, bytes = region_bytes(index);
    const struct vfio_region_info info = {.argsz = sizeof info,
                                          .flags = bytes ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0,
                                          .index = index,
                                          .size = bytes};

    describe(request, index, VFIO_PCI_NUM_REGIONS, &info, sizeof info);
}

static void describe_irqs(struct request *request)
{
    const uint32_t index = request->body.irq.index, count = irq_count(index);
    const struct vfio_irq_info info = {sizeof info, count ? VFIO_IRQ_INFO_EVENTFD : 0, index, count};

    describe(request, index, VFIO_PCI_NUM_IRQS, &info, sizeof info);
}

/* ---- Interrupts ---- */

/* The client keeps the MSI-X table that the guest sees. In the device's own, a vector is unmasked while it has an
 * eventfd, so that an interrupt that comes before its eventfd is left pending. */
static void align_masks(struct pci_server *server)
{
    struct nic *nic = server->host->nic;

    if (!(nic_config_read(nic, QED_PCI_COMMAND, sizeof(uint16_t)) & QED_PCI_MEMORY))
        return;
    for (uint32_t i = 0; i < QED_STATUS_BLOCKS; i++) {
        const uint32_t control = QED_MSIX_ENTRY(i) + QED_MSIX_ENTRY_VECTOR;
        const uint32_t wanted = server->eventfds[i] < 0 ? QED_MSIX_MASKED : 0;

        if (nic_bar_read(nic, QED_MSIX_BAR, control, sizeof wanted) != wanted)
            host_bar_write(server->host, QED_MSIX_BAR, control, sizeof wanted, wanted);
    }
}

void vfio_user_drop_eventfds(struct pci_server *server, uint32_t first, uint32_t count)
{
    for (uint32_t i = first; i < first + count; i++) {
        if (server->eventfds[i] >= 0)
            close(server->eventfds[i]);
        server->eventfds[i] = -1;
    }
}

static void interrupt(struct pci_server *server, uint32_t vector)
{
    /* The descriptor's flags are the client's too, so it is asked whether a write would block. */
    struct pollfd target = {.fd = server->eventfds[vector], .events = POLLOUT};

    if (target.fd < 0)
        return;
    while (poll(&target, 1, 0) < 0 && errno == EINTR)
        continue;
    if (target.revents != POLLOUT || eventfd_write(target.fd, 1))
        pci_fail(server, "the peer's eventfd for vector %" PRIu32 " takes no write", vector);
}

/* What is wrong with a request to set interrupts, or NULL. */
static const char *irq_set_fault(const struct request *request)
{
    const struct irq_set *set = &request->body.set;
    const uint32_t data = set->flags & VFIO_IRQ_SET_DATA_TYPE_MASK, descriptors = request->message->descriptor_count;

    if (set->index >= VFIO_PCI_NUM_IRQS || (uint64_t)set->start + set->count > irq_count(set->index))
        return "the device has no such interrupts";
    if (set->flags - data != VFIO_IRQ_SET_ACTION_TRIGGER || __builtin_popcount(data) != 1)
        return "the flags must be TRIGGER and one kind of data";
    if (data == VFIO_IRQ_SET_DATA_BOOL && request->rest_length < set->count)
        return "it has too few booleans";
    if (descriptors && (data != VFIO_IRQ_SET_DATA_EVENTFD || descriptors != set->count))
        return "it has the wrong number of descriptors";
    return NULL;
}

static void set_vectors(struct request *request)
{
    const struct irq_set *set = &request->body.set;
    struct pci_server *server = request->server;
    struct message *message = request->message;

    if (set->flags & VFIO_IRQ_SET_DATA_EVENTFD) {
        vfio_user_drop_eventfds(server, set->start, set->count);
        for (uint32_t i = 0; i < message->descriptor_count; i++) {
            server->eventfds[set->start + i] = message->descriptors[i];
            message->descriptors[i] = -1;
        }
    } else if (set->flags & VFIO_IRQ_SET_DATA_NONE && !set->count) {
        vfio_user_drop_eventfds(server, 0, QED_STATUS_BLOCKS);
    } else {
        for (uint32_t i = 0; i < set->count; i++) {
            if (set->flags & VFIO_IRQ_SET_DATA_NONE || request->rest[i])
                interrupt(server, set->start + i);
        }
    }
    align_masks(server);
}

static void set_irqs(struct request *request)
{
    const struct irq_set *set = &request->body.set;
    const char *fault = irq_set_fault(request);

    if (fault) {
        refuse(request, EINVAL, "%" PRIu32 " from %" PRIu32 " of index %" PRIu32 ": %s", set->count, set->start,
               set->index, fault);
        return;
    }
    if (set->index == VFIO_PCI_MSIX_IRQ_INDEX)
        set_vectors(request);
    answer(request, 0, NULL, 0);
}

/* ---- Regions ---- */

static bool check_access(const struct request *request, const struct access *access, size_t most)
{
    const uint32_t bytes = region_bytes(access->region);

    if (access->count && access->count <= most && access->offset < bytes && access->count <= bytes - access->offset)
        return true;
    return refuse(request, EINVAL, "%" PRIu32 " bytes at 0x%" PRIx64 " in region %" PRIu32 ": %s", access->count,
                  access->offset, access->region,
                  access->count > most ? "the message has fewer"
                  : access->count      ? "it is outside the region"
                                       : "it is empty");
}

/* What a CPU can do in one access goes to the device as it is. A longer transfer is cut into aligned ones. */
static unsigned next_size(const struct access *access, uint32_t done)
{
    unsigned size = access->region == VFIO_PCI_CONFIG_REGION_INDEX ? sizeof(uint32_t) : sizeof(uint64_t);

    if (access->count <= size && __builtin_popcount(access->count) == 1)
        return access->count;
    while (size > access->count - done || (access->offset + done) % size)
        size /= 2;
    return size;
}

static void read_region(struct request *request)
{
    const struct access *access = &request->body.access;
    struct pci_server *server = request->server;
    uint8_t small[sizeof(struct short_write)];

    if (!check_access(request, access, MAX_TRANSFER))
        return;

    const size_t length = sizeof *access + access->count;
    uint8_t *reply = length <= sizeof small ? small : must_resize(NULL, length, 1);

    memcpy(reply, access, sizeof *access);
    for (uint32_t done = 0, size; done < access->count; done += size) {
        const uint32_t offset = (uint32_t)access->offset + done;

        size = next_size(access, done);

        const uint64_t value = access->region == VFIO_PCI_CONFIG_REGION_INDEX
                                   ? nic_config_read(server->host->nic, offset, size)
                                   : pci_read_bar(server, access->region, offset, size);

        memcpy(reply + sizeof *access + done, &value, size);
    }
    answer(request, 0, reply, length);
    if (reply != small)
        free(reply);
}

static bool write_part(const struct request *request, const struct access *access, const uint8_t *data, size_t length)
{
    struct pci_server *server = request->server;

    if (!check_access(request, access, length))
        return false;
    for (uint32_t done = 0, size; done < access->count; done += size) {
        const uint32_t offset = (uint32_t)access->offset + done;
        uint64_t value = 0;

        size = next_size(access, done);
        memcpy(&value, data + done, size);
        if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
            nic_config_write(server->host->nic, offset, size, (uint32_t)value);
        else
            host_bar_write(server->host, access->region, offset, size, value);
    }
    if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
        align_masks(server);
    return true;
}

static void write_region(struct request *request)
{
    if (write_part(request, &request->body.access, request->rest, request->rest_length))
        answer(request, 0, &request->body.access, sizeof request->body.access);
}

static void write_several(struct request *request)
{
    const uint64_t count = request->body.write_count;
    struct short_write write;

    if (count > request->rest_length / sizeof write) {
        refuse(request, EINVAL, "%zu bytes cannot hold %" PRIu64 " writes", request->rest_length, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        memcpy(&write, request->rest + i * sizeof write, sizeof write);
        if (!write_part(request, &write.access, write.data, sizeof write.data))
            return;
    }
    answer(request, 0, &count, sizeof count);
}

static void reset_device(struct request *request)
{
    pci_reset(request->server);
    answer(request, 0, NULL, 0);
}

/* ---- Messages ---- */

static const struct {
    const char *name;
    size_t fixed_bytes;
    void (*serve)(struct request *request);
} commands[COMMAND_COUNT] = {
#define COMMAND(name, fixed_bytes, serve) [name] = {#name, fixed_bytes, serve}
    COMMAND(VERSION, sizeof(struct version), negotiate),
    COMMAND(DMA_MAP, sizeof(struct dma_map), map_memory),
    COMMAND(DMA_UNMAP, sizeof(struct dma_unmap), unmap_memory),
    COMMAND(DEVICE_GET_INFO, sizeof(struct device_info), describe_device),
    COMMAND(DEVICE_GET_REGION_INFO, sizeof(struct vfio_region_info), describe_region),
    COMMAND(DEVICE_GET_IRQ_INFO, sizeof(struct vfio_irq_info), describe_irqs),
    COMMAND(DEVICE_SET_IRQS, sizeof(struct irq_set), set_irqs),
    COMMAND(REGION_READ, sizeof(struct access), read_region),
    COMMAND(REGION_WRITE, sizeof(struct access), write_region),
    COMMAND(DEVICE_RESET, 0, reset_device),
    COMMAND(REGION_WRITE_MULTI, sizeof(uint64_t), write_several),
#undef COMMAND
};

static size_t measure(struct pci_server *server, const uint8_t bytes[PCI_HEADER_BYTES])
{
    struct header header;

    memcpy(&header, bytes, sizeof header);
    if (!server->negotiated && header.command != VERSION)
        pci_fail(server, "the peer began with command %u, not VERSION", header.command);
    else if (header.size < sizeof header || header.size > CHANNEL_MAX_MESSAGE)
        pci_fail(server, "the peer gave command %u a size of %" PRIu32 " bytes; a message has %zu to %u",
                 header.command, header.size, sizeof header, CHANNEL_MAX_MESSAGE);
    else if (header.flags & FLAG_TYPE)
        pci_fail(server, "the peer sent a message of type %" PRIu32 ", but only commands are expected",
                 header.flags & FLAG_TYPE);
    else
        return header.size;
    return 0;
}

static void receive(struct pci_server *server, struct message *message)
{
    struct request request = {.server = server, .message = message};
    const size_t length = message->length - sizeof request.header;

    memcpy(&request.header, message->bytes, sizeof request.header);

    const uint16_t command = request.header.command;

    /* Clients try optional commands, so this is no mistake of theirs. */
    if (command >= COMMAND_COUNT || !commands[command].serve) {
        answer(&request, ENOTSUP, NULL, 0);
        return;
    }

    const size_t fixed = commands[command].fixed_bytes;

    request.name = commands[command].name;
    if (length < fixed) {
        refuse(&request, EINVAL, "its body has %zu bytes, but needs %zu", length, fixed);
        return;
    }
    memcpy(&request.body, message->bytes + sizeof request.header, fixed);
    request.rest = message->bytes + sizeof request.header + fixed;
    request.rest_length = length - fixed;
    commands[command].serve(&request);
}

const struct protocol vfio_user_protocol = {measure, receive, interrupt};
