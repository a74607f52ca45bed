/* The sockets, the state of the service, and the NIC's way to guest memory. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/util.h"
#include "live/unix_socket.h"
#include "pci/transport.h"

static bool has_ended(const struct pci_server *server)
{
    return server->state == PCI_GONE || server->state == PCI_BROKEN;
}

/* Guest memory stays mapped, so that work in progress ends without faults that are nobody's. */
static void enter(struct pci_server *server, enum pci_state state)
{
    server->state = state;
    sched_stop(server->host->site.sched);
    if (!has_ended(server))
        return;
    channel_close(server->device.channel);
    server->device.watch.events = server->qtest.watch.events = 0;
    if (server->qtest.channel)
        channel_close(server->qtest.channel);
}

void pci_fail(struct pci_server *server, const char *format, ...)
{
    va_list values;

    if (has_ended(server))
        return;

    const size_t lead = (size_t)sprintf(server->error, "%s: ", pci_transport_name(server->transport));

    va_start(values, format);
    vsnprintf(server->error + lead, sizeof server->error - lead, format, values);
    va_end(values);
    enter(server, PCI_BROKEN);
}

static const struct protocol *protocol_of(const struct pci_server *server)
{
    return server->transport == PCI_PROXY ? &proxy_protocol : &vfio_user_protocol;
}

static size_t measure(void *owner, const uint8_t *bytes, size_t length)
{
    struct pci_server *server = owner;

    if (length < PCI_HEADER_BYTES)
        return 0;
    if (server->state == PCI_WAITING) {
        /* The proxy's commands are small 32-bit numbers, and whatever else comes is measured against vfio-user. */
        if (server->either)
            server->transport = load_le32(bytes) <= UINT16_MAX ? PCI_PROXY : PCI_VFIO_USER;
        enter(server, PCI_SERVING);
    }
    return protocol_of(server)->measure(server, bytes);
}

static void receive(void *owner, struct message *message)
{
    protocol_of(owner)->receive(owner, message);
}

/* A visitor who leaves without a word has only looked whether the socket is live. */
static void peer_left(void *owner, const char *fault)
{
    struct pci_server *server = owner;

    if (fault)
        pci_fail(server, "the peer %s", fault);
    else if (server->state == PCI_SERVING || !server->device.path)
        enter(server, PCI_GONE);
}

static const struct channel_reader device_reader = {measure, receive, peer_left};

static void interrupt(void *context, uint32_t vector)
{
    protocol_of(context)->interrupt(context, vector);
}

uint32_t pci_bar_bytes(unsigned bar)
{
    static const uint32_t bytes[PCI_BARS] = {[QED_REGISTER_BAR] = QED_REGISTER_BAR_BYTES,
                                             [QED_DOORBELL_BAR] = QED_DOORBELL_BAR_BYTES,
                                             [QED_MSIX_BAR] = QED_MSIX_BAR_BYTES};

    return bar < PCI_BARS ? bytes[bar] : 0;
}

/* Payload lands by itself when the PCIe link falls quiet, which serves a guest that spins on memory. One that reads a
 * register has PCIe's promise that earlier writes have landed. */
uint64_t pci_read_bar(struct pci_server *server, unsigned bar, uint64_t offset, unsigned size)
{
    nic_catch_up(server->host->nic);
    return host_bar_read(server->host, bar, offset, size);
}

void pci_reset(struct pci_server *server)
{
    nic_config_write(server->host->nic, QED_PCI_DEVICE_CONTROL, sizeof(uint16_t), QED_PCI_FUNCTION_RESET);
}

/* A wrong address is the driver's mistake, which the host reports. With no memory at all, it is the machine's. */
static bool refuse_dma(struct pci_server *server, uint64_t address)
{
    if (!server->memory.ever_shared)
        pci_fail(server,
                 "the device needs guest memory at 0x%" PRIx64 ", but the peer shares none by descriptor; give QEMU "
                 "-object memory-backend-memfd,id=ram,size=SIZE,share=on -machine memory-backend=ram",
                 address);
    return false;
}

static bool dma_read(void *context, uint64_t address, void *data, uint32_t length, enum dma_purpose purpose)
{
    struct pci_server *server = context;

    (void)purpose;
    return guest_memory_read(&server->memory, address, data, length) || refuse_dma(server, address);
}

static bool dma_write(void *context, uint64_t address, const void *data, uint32_t length, enum dma_purpose purpose)
{
    struct pci_server *server = context;

    (void)purpose;
    return guest_memory_write(&server->memory, address, data, length) || refuse_dma(server, address);
}

/* There is one device, so a second visitor is turned away. */
static void admit(struct watch *watch, short revents)
{
    struct door *door = CONTAINER_OF(watch, struct door, watch);

    (void)revents;
    channel_read(door->channel); /* the first may have left already */

    const int visitor = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);

    if (visitor < 0)
        return;
    if (channel_is_open(door->channel) || !watch->events)
        close(visitor);
    else
        channel_open(door->channel, visitor);
}

static bool open_door(struct pci_server *server, struct door *door, const struct channel_reader *reader,
                      const struct pci_options *options, const char *suffix, char *error, size_t error_size)
{
    int ends[2];

    door->channel = channel_create(server->loop, options->patience ? options->patience : PCI_PATIENCE, reader, server);
    if (!door->channel || (!options->path && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))) {
        snprintf(error, error_size, "cannot make a connection for QEMU: %s", strerror(errno));
        return false;
    }
    if (!options->path) {
        channel_open(door->channel, ends[0]);
        door->qemu_end = ends[1];
        return true;
    }

    const size_t size = strlen(options->path) + strlen(suffix) + 1;
    char *path = must_calloc(size, 1);

    snprintf(path, size, "%s%s", options->path, suffix);
    door->watch = (struct watch){unix_socket_serve(path, SOCK_STREAM, error, error_size), POLLIN, admit};
    if (door->watch.fd < 0) {
        free(path);
        return false;
    }
    door->path = path;
    lstat(path, &door->file);
    loop_add(server->loop, &door->watch);
    return true;
}

static void close_qemu_end(struct door *door)
{
    if (door->qemu_end >= 0)
        close(door->qemu_end);
    door->qemu_end = -1;
}

/* Unless somebody has put something else in its place. */
static void remove_socket(const struct door *door)
{
    struct stat file;

    if (!lstat(door->path, &file) && file.st_dev == door->file.st_dev && file.st_ino == door->file.st_ino)
        unlink(door->path);
}

static void close_door(struct pci_server *server, struct door *door)
{
    if (door->path) {
        loop_remove(server->loop, &door->watch);
        remove_socket(door);
        close(door->watch.fd);
        free(door->path);
    }
    channel_destroy(door->channel);
    close_qemu_end(door);
}

struct pci_server *pci_server_create(const struct pci_options *options, struct host *host, struct loop *loop,
                                     char *error, size_t error_size)
{
    const bool proxy = options->transport == PCI_PROXY || options->either;
    struct pci_server *server = must_calloc(1, sizeof *server);

    server->transport = options->transport;
    server->either = options->either;
    server->host = host;
    server->loop = loop;
    server->bus = (struct host_port){.read = dma_read, .write = dma_write, .interrupt = interrupt, .host = server};
    server->device = server->qtest = (struct door){.qemu_end = -1};
    for (size_t i = 0; i < ARRAY_SIZE(server->eventfds); i++)
        server->eventfds[i] = -1;
    if (!open_door(server, &server->device, &device_reader, options, "", error, error_size) ||
        (proxy && !open_door(server, &server->qtest, &qtest_reader, options, PCI_QTEST_SUFFIX, error, error_size))) {
        pci_server_destroy(server);
        return NULL;
    }
    host->bus = &server->bus;
    return server;
}

void pci_server_destroy(struct pci_server *server)
{
    if (!server)
        return;
    if (server->host->bus == &server->bus)
        server->host->bus = NULL;
    close_door(server, &server->device);
    close_door(server, &server->qtest);
    vfio_user_drop_eventfds(server, 0, QED_STATUS_BLOCKS);
    guest_memory_clear(&server->memory);
    free(server);
}

void pci_server_arguments(const struct pci_server *server, uint32_t ram_mib, struct pci_arguments *arguments)
{
    const int ends[] = {server->device.qemu_end, server->qtest.qemu_end};

    pci_arguments_make(arguments, server->transport, server->device.path, ends, ram_mib);
}

void pci_server_handed_over(struct pci_server *server)
{
    close_qemu_end(&server->device);
    close_qemu_end(&server->qtest);
}

enum pci_state pci_server_state(const struct pci_server *server)
{
    return server->state;
}

const char *pci_server_error(const struct pci_server *server)
{
    return server->error;
}

uint64_t pci_server_refusals(const struct pci_server *server, const char **first)
{
    *first = server->first_refusal;
    return server->refusals;
}
