/* The firmware's QP commands and the QP state machine. `icid` is the even one. A command that fails changes nothing. */
#pragma once

#include "queue/qp.h"

enum reason qp_create(struct chip *chip, uint32_t icid, const struct qp_command *command, picos_t *ready);

/* These act on those of the halves that exist. */
enum reason qp_modify(struct chip *chip, uint32_t icid, const struct qp_command *command, picos_t *ready);
enum reason qp_query(struct chip *chip, uint32_t icid, unsigned wanted, struct command_result *result, picos_t *ready);
enum reason qp_destroy(struct chip *chip, uint32_t icid, unsigned wanted, struct command_result *result,
                       picos_t *ready);

/* Raises, at `time`, the events that let the driver use the icids again. */
void qp_announce_destroyed(struct chip *chip, uint32_t icid, unsigned halves, picos_t time);
