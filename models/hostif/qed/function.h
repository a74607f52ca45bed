/* The PCI function as qed sees it: config space, the register windows, DMAE, status blocks and the interrupt unit.
 * Register accesses take effect at once and cost no simulated time. Any access is safe; a wrong one is reported. */
#pragma once

#include "context/ilt.h"
#include "context/work.h"
#include "hostif/qed/register_layout.h"
#include "pcie/pcie.h"

struct qed_function;

/* Keeps `ilt` up to date with what the driver writes. `consumed` is called after a write to the consumer register of
 * the event ring or of a CNQ. */
struct qed_function *qed_function_create(const struct site *site, struct pcie *pcie, struct ilt *ilt,
                                         void (*consumed)(void *owner), void *owner);
void qed_function_destroy(struct qed_function *function);

uint32_t qed_config_read(struct qed_function *function, uint32_t offset, unsigned size);
/* True if the write was a function-level reset, which the owner must then complete. */
bool qed_config_write(struct qed_function *function, uint32_t offset, unsigned size, uint32_t value);

/* Every access but a write to the doorbell BAR. */
uint64_t qed_bar_read(struct qed_function *function, unsigned bar, uint64_t offset, unsigned size);
void qed_bar_write(struct qed_function *function, unsigned bar, uint64_t offset, unsigned size, uint64_t value);

/* A write to the doorbell BAR. False if it rings nothing: it is the rest of a push doorbell, or it was wrong. */
bool qed_decode_doorbell(struct qed_function *function, uint64_t offset, unsigned size, uint64_t value,
                         struct doorbell *doorbell);

/* Reads the command ring's address from its connection's context. False, and reported, if that fails. */
bool qed_command_ring_address(struct qed_function *function, uint64_t *address, picos_t *ready);

uint16_t qed_event_ring_consumer(const struct qed_function *function);
uint16_t qed_notify_queue_consumer(const struct qed_function *function, uint16_t zone);

/* Writes an index to a status block, raises its running count and interrupts if it is unmasked. */
void qed_publish_index(struct qed_function *function, uint16_t status_block, uint8_t slot, uint16_t index,
                       picos_t ready);
