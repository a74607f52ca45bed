/* QEMU's command line for one guest. */
#pragma once

#include <sys/types.h>

#include "pci/qemu.h"
#include "vm/initrd.h"

/* QEMU's ends. */
struct launch_descriptors {
    int initrd;
    int console;  /* a pipe */
    int agent;    /* a socket */
    int wire;     /* a socket; unused with a simulated NIC */
    int messages; /* takes QEMU's own output */
};

/* `pci` is NULL unless the guest drives a simulated NIC. Returns as child_start(). */
pid_t launch_qemu(const struct machine *machine, const struct guest_role *role,
                  const struct launch_descriptors *descriptors, const struct pci_arguments *pci);
