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

/* Tells the observer that so many of the QP's requests or receives complete with an error. */
static inline void qp_report_failed(const struct chip *chip, const struct qp *qp, bool receive, uint16_t count,
                                    enum reason reason)
{
    SITE_OBSERVE(&chip->site, EVENT_REQUESTS_FAILED, .qpn = qp_number(qp), .receive = receive, .count = count,
                 .reason = reason);
}
