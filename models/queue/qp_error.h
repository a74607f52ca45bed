/* How a QP comes to be in ERR. */
#pragma once

#include "queue/qp.h"

/* Puts the given halves (enum qp_half) in ERR and flushes their queues. */
void qp_enter_error(struct chip *chip, struct qp *qp, unsigned halves, picos_t ready);

/* The device's own decision: reports it, and puts both halves in ERR. */
void qp_fail(struct chip *chip, struct qp *qp, enum reason reason, uint64_t sequence, picos_t ready);

void qp_fail_as_pending(struct chip *chip, struct qp *qp);

/* Ends each piece of work on a QP. A completion or a context can be lost anywhere in it; the QP fails for that only
 * here, where nobody still holds its requests. */
static inline void qp_settle(struct chip *chip, struct qp *qp)
{
    if (qp->pending_failure)
        qp_fail_as_pending(chip, qp);
}
