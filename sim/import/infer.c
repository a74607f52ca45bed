/* Infers a connection's settings, and runs the other stages. */
#include "import/infer.h"

#include "base/util.h"

#define SMALLEST_MTU 256U
#define USUAL_MTU    1024U
#define LARGEST_MTU  4096U

static uint32_t mtu_for(uint32_t payload)
{
    uint32_t mtu = SMALLEST_MTU;

    while (mtu < payload && mtu < LARGEST_MTU)
        mtu *= 2;
    return mtu;
}

/* A READ's length and the next request's PSN tell the MTU where no packet is full. 0 if there is no such READ. */
static uint32_t mtu_from_reads(const struct flow *flow)
{
    const struct heard *read = NULL;

    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (heard_is_response(packet))
            continue;
        if (read && packet->psn > read->psn) {
            const uint64_t psns = (uint64_t)(packet->psn - read->psn);
            const uint32_t mtu = mtu_for((uint32_t)DIV_ROUND_UP(read->dma_length, psns));

            if (DIV_ROUND_UP((uint64_t)read->dma_length, mtu) == psns && (psns > 1 || mtu > USUAL_MTU))
                return mtu;
        }
        read = heard_flags(packet) & OPCODE_READ ? packet : NULL;
    }
    return 0;
}

static uint32_t infer_mtu(const struct connection *connection)
{
    const struct judge_connection *judged = &connection->judged;
    const uint32_t by_reads = MAX(mtu_from_reads(&connection->flows[0]), mtu_from_reads(&connection->flows[1]));
    uint32_t longest = judged->longest_payload;

    for (const struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
        FOR_EACH (const struct heard, packet, &flow->packets)
            longest = MAX(longest, packet->size);
    }
    return mtu_for(judged->mtu ? judged->mtu : MAX(by_reads ? by_reads : USUAL_MTU, longest));
}

static void learn_from_responses(struct flow *flow)
{
    struct connection *connection = flow->connection;

    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (packet->damaged || !(heard_flags(packet) & OPCODE_AETH))
            continue;
        if (heard_is_rnr_nak(packet))
            connection->min_rnr_timer = packet->syndrome & AETH_VALUE_MASK;
        connection->has_credit_code |= !heard_is_nak(packet);
        connection->counts_credits |= packet->syndrome < AETH_NO_CREDITS;
    }
}

/* What the first answered atomic found, less what those before it added. */
static void learn_atomic_word(struct flow *flow)
{
    FOR_EACH (const struct heard, packet, &flow->packets) {
        if (!(heard_flags(packet) & OPCODE_ATOMIC_ACK_ETH) || packet->damaged)
            continue;
        flow->connection->atomic_word = packet->operand;
        FOR_EACH (const struct operation, operation, &flow->operations) {
            if (operation->psn < packet->psn && operation->first &&
                (operation->first->opcode & IB_OPERATION_MASK) == IB_FETCH_ADD)
                flow->connection->atomic_word -= operation->first->operand;
        }
        return;
    }
}

static void infer_shape(struct recording *recording, struct connection *connection)
{
    connection->timeout = connection->retry_cnt = connection->rnr_retry = connection->min_rnr_timer = -1;
    connection->mtu = infer_mtu(connection);
    infer_handshake(recording, connection);
    for (unsigned end = 2; end-- > 0;) {
        struct flow *flow = &connection->flows[end];

        if (connection->judged.service == IB_XRC && end) /* only `from` can post */
            fifo_truncate(&flow->packets, 0);
        infer_passes(recording, flow);
        infer_operations(recording, flow);
        infer_endings(recording, flow);
        learn_from_responses(flow);
        learn_atomic_word(flow);
    }
}

void recording_infer(struct recording *recording)
{
    recording->shows_sent = recording->ours;
    FOR_EACH (struct connection, connection, &recording->connections)
        infer_shape(recording, connection);
    FOR_EACH (struct connection, connection, &recording->connections) {
        for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
            infer_failure(recording, flow);
            infer_losses(recording, flow);
        }
        for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++)
            infer_completions(flow);
    }
}
