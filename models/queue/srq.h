/* Shared receive queues. They have no doorbell: the device reads their producer count from host memory. */
#pragma once

#include "queue/qp.h"

/* The firmware's commands. */
enum reason srq_create(struct chip *chip, uint32_t id, const struct srq_attrs *attrs, picos_t *ready);
enum reason srq_set_limit(struct chip *chip, uint32_t id, uint32_t limit, picos_t *ready);
enum reason srq_destroy(struct chip *chip, uint32_t id);

/* The protection domain that an XRC SRQ lends to requests that name it. False if the QP may not use that SRQ. */
bool srq_xrc_pd(struct chip *chip, const struct half_context *responder, uint32_t id, uint16_t *pd, picos_t *ready);

/* Takes the next receive for a responder, and raises the limit event if that leaves too few. */
enum reason srq_take(struct chip *chip, const struct half_context *responder, uint32_t id,
                     struct fetched_receive *receive, picos_t ready);
