/* Which transport a QEMU has, and the arguments that plug the device into it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pci_transport {
    PCI_VFIO_USER, /* QEMU 10.1 and later */
    PCI_PROXY,     /* x-pci-proxy-dev, with qtest for MSI-X */
};

const char *pci_transport_name(enum pci_transport transport);

/* `version` is what `qemu-system-x86_64 --version` prints. False, with `error` filled in, if that QEMU has no transport
 * that works. */
bool pci_transport_for(const char *version, bool kvm, enum pci_transport *transport, char *error, size_t error_size);

#define PCI_MAX_WORDS  16
#define PCI_ONE_THREAD "tcg,thread=single" /* for -accel */

/* `words` point into `text`, so this cannot be copied. */
struct pci_arguments {
    const char *words[PCI_MAX_WORDS];
    uint32_t count;
    /* QEMU must inherit these under the same numbers. They are close-on-exec. */
    int descriptors[2];
    uint32_t descriptor_count;
    /* QEMU drops an access to the proxy while another CPU waits for its own. So the guest must have one CPU, or run
     * under PCI_ONE_THREAD. */
    bool needs_one_thread;
    char text[2048];
};

/* A listening proxy has a second socket, at its path with this added. */
#define PCI_QTEST_SUFFIX ".qtest"
/* The descriptor that the arguments of a listening proxy name. Whoever starts QEMU connects it to the path. */
#define PCI_PROXY_DESCRIPTOR 3

/* With `path` NULL, `descriptors` are QEMU's ends of the proxy's connection and of qtest's. */
void pci_arguments_make(struct pci_arguments *arguments, enum pci_transport transport, const char *path,
                        const int descriptors[2], uint32_t ram_mib);
