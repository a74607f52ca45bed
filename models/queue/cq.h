/* Completion queues: CQEs, the phase bit, overrun, arming and moderation. */
#pragma once

#include "queue/chip.h"

/* A producer's hold on one incarnation of a CQ. */
struct cq_binding {
    uint32_t icid;
    bool toggle;
};

/* The firmware's commands. */
enum reason cq_create(struct chip *chip, uint32_t icid, const struct cq_attrs *attrs, picos_t *ready);
enum reason cq_resize(struct chip *chip, uint32_t icid, const struct cq_attrs *attrs, struct command_result *result,
                      picos_t *ready);
enum reason cq_destroy(struct chip *chip, uint32_t icid, struct command_result *result, picos_t *ready);

/* Forgets the toggles and the notifications that moderation holds back. */
void cq_forget_all(struct chip *chip);

/* False if there is no such CQ. */
bool cq_bind(struct chip *chip, uint32_t icid, struct cq_binding *binding, picos_t *ready);

/* The CQEs written so far; 0 if the CQ is gone. */
uint32_t cq_produced(struct chip *chip, struct cq_binding binding, picos_t *ready);

void cq_ring_doorbell(struct chip *chip, const struct doorbell *doorbell);

/* Writes a CQE for QP `qpn`, or says why it cannot. */
enum reason cq_complete(struct chip *chip, struct cq_binding binding, const struct completion *completion, uint32_t qpn,
                        picos_t ready);
