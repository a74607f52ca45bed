/* A guest's initial file system, made for each run: busybox, the modules that reach the host's folders, our own parts,
 * the synthetic firmware file, and what this guest is to be and do. */
#pragma once

#include "vm/machine.h"
#include "vm/nic_kind.h"

/* Leaves room for a path MTU of 4096 with any headers. */
#define GUEST_MTU 4200

struct guest_role {
    uint32_t host;
    const char *name;
    const struct nic_kind *kind;
    const char *const *command; /* up to a NULL; it may be empty */
};

/* Returns a close-on-exec descriptor of a file that has no name; or -1, with `error` filled in. */
int initrd_make(const struct machine *machine, const struct guest_role *role, struct run_error *error);
