/* Shows a host's NIC to one virtual machine, as a PCI device. Nothing here blocks. The scheduler's run is stopped
 * whenever the state changes. */
#pragma once

#include "host/host.h"
#include "live/loop.h"
#include "pci/qemu.h"

#define PCI_PATIENCE (10 * PICOS_PER_S)

struct pci_options {
    enum pci_transport transport;
    /* Where to listen. The socket has mode 0600 and goes with the server. With NULL, the proxy makes connected
     * descriptors for a QEMU that this process starts; vfio-user always needs a path. */
    const char *path;
    bool either;      /* with a path: serve whichever transport the peer turns out to speak */
    picos_t patience; /* on the wall clock, with half a message or an unread reply; 0 means PCI_PATIENCE */
};

enum pci_state {
    PCI_WAITING, /* nobody has spoken yet */
    PCI_SERVING,
    PCI_GONE,   /* the peer closed the connection between two messages, as QEMU does when it exits */
    PCI_BROKEN, /* pci_server_error() says why. The connection is closed, and whoever started QEMU should end it */
};

struct pci_server;

/* Sets `host->bus`. NULL, with `error` filled in, if there can be no socket. The host and the loop are borrowed. */
struct pci_server *pci_server_create(const struct pci_options *options, struct host *host, struct loop *loop,
                                     char *error, size_t error_size);
void pci_server_destroy(struct pci_server *server); /* accepts NULL */

/* What QEMU's command line needs: the device, and `ram_mib` of memory that the device can reach. That includes -m. */
void pci_server_arguments(const struct pci_server *server, uint32_t ram_mib, struct pci_arguments *arguments);

/* QEMU has been started: closes this process's copies of the descriptors that it inherited. */
void pci_server_handed_over(struct pci_server *server);

enum pci_state pci_server_state(const struct pci_server *server);
const char *pci_server_error(const struct pci_server *server); /* "" unless broken */

/* How many of vfio-user's commands were well framed but wrong, and got an error. `first` is set to words for one. */
uint64_t pci_server_refusals(const struct pci_server *server, const char **first);
