/* The guests of a run, as one outsider. Once all are up the other guests' commands start, and when those have settled,
 * the first guest's. It is finished when that one has ended.
 * Ownership: all that it is given is borrowed. */
#pragma once

#include "run/outsider.h"
#include "vm/machine.h"

#define VM_MAX_GUESTS 16

struct vm;

struct vm_outcome {
    int status;              /* of the first guest's command; 0 if it did not end */
    bool environment_failed; /* a guest did not boot or was lost, or output could not be written */
};

/* The scenario has at most VM_MAX_GUESTS. `command` ends with a NULL. Every kernel's console goes to `log`. */
struct vm *vm_create(const struct scenario *scenario, const struct machine *machine, const char *const *command,
                     FILE *log);
void vm_destroy(struct vm *vm);

struct outsider *vm_outsider(struct vm *vm);
struct vm_outcome vm_outcome(const struct vm *vm); /* after the run */
