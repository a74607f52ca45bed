#include "transport/ib/inbound.h"

#include "queue/qp_error.h"
#include "transport/ib/requester.h"
#include "transport/ib/responder.h"

enum reason ib_receive(struct chip *chip, const struct inbound_packet *packet, picos_t ready)
{
    const struct pkt_desc *desc = &packet->parsed.desc;
    struct qp *qp = qp_find(chip, desc->dest_qp & ~QPN_PREFIX);

    if (!qp || qp_number(qp) != desc->dest_qp)
        return REASON_NO_SUCH_QP;
    if (desc->opcode == IB_OPCODE_CNP)
        return REASON_CNP_IGNORED;

    enum reason reason = packet->flags & OPCODE_RESPONSE ? requester_receive(chip, qp, packet, ready)
                                                         : responder_receive(chip, qp, packet, ready);

    qp_settle(chip, qp);
    return reason;
}
