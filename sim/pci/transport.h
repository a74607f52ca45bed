/* What the server and its two protocols share. */
#pragma once

#include <sys/stat.h>

#include "hostif/qed/register_layout.h"
#include "pci/channel.h"
#include "pci/guest_memory.h"
#include "pci/server.h"

#define PCI_BARS         6U
#define PCI_HEADER_BYTES 16U /* in both protocols */

/* One connection, and the socket through which it comes if it is not made here. */
struct door {
    struct channel *channel;
    char *path;       /* NULL if nothing listens */
    struct stat file; /* of the socket that was made there */
    struct watch watch;
    int qemu_end; /* of a pair, until QEMU has it; else -1 */
};

struct pci_server {
    enum pci_transport transport;
    bool either;
    enum pci_state state;
    char error[320], first_refusal[200];
    uint64_t refusals;
    struct host *host;
    struct loop *loop;
    struct host_port bus;
    struct guest_memory memory;
    struct door device;

    /* The proxy's. */
    struct door qtest;
    bool qtest_left;
    uint8_t msix_table[QED_MSIX_ENTRY(QED_STATUS_BLOCKS)];

    /* vfio-user's. */
    bool negotiated;
    int eventfds[QED_STATUS_BLOCKS]; /* or -1 */
};

/* Ends the service as PCI_BROKEN, unless it has ended already. */
__attribute__((format(printf, 2, 3))) void pci_fail(struct pci_server *server, const char *format, ...);

/* 0 for a BAR that the device lacks. */
uint32_t pci_bar_bytes(unsigned bar);
uint64_t pci_read_bar(struct pci_server *server, unsigned bar, uint64_t offset, unsigned size);
void pci_reset(struct pci_server *server);

struct protocol {
    /* The length of the message with this header; or 0 after pci_fail(). */
    size_t (*measure)(struct pci_server *server, const uint8_t header[PCI_HEADER_BYTES]);
    void (*receive)(struct pci_server *server, struct message *message);
    void (*interrupt)(struct pci_server *server, uint32_t vector);
};

extern const struct protocol proxy_protocol, vfio_user_protocol;
extern const struct channel_reader qtest_reader; /* its owner is the server */

void vfio_user_drop_eventfds(struct pci_server *server, uint32_t first, uint32_t count);
