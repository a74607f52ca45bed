/* A connection with a real end. Nothing is known of what that end posts or holds, so no oracle judges it: the simulated
 * end keeps receives and a buffer ready, and reports a checksum of what it has moved. */
#include <isa-l/crc.h>

#include "run/runner.h"

/* How many messages a real peer is taken to have on their way at once. */
#define MESSAGES_IN_FLIGHT 256

static void plan_side(struct side *side)
{
    const struct scenario_connection *connection = side->connection;

    side->faces_real = side->peer->is_real = true;
    side->forged = side->peer->forged = true;
    side->injection_bytes = connection->peer.buffer;
    /* An automatic receive would take the message that a recv step waits for. */
    if (side->first_recv != NO_STEP)
        return;
    side->messages = UINT64_MAX;
    side->messages_in_flight = MESSAGES_IN_FLIGHT;
    side->largest_send = side_has_datagrams(side) ? GRH_AREA + MIN(connection->peer.message_size, connection->mtu)
                                                  : connection->peer.message_size;
}

void real_peer_plan(struct runner *runner)
{
    for (struct side *side = runner->sides; side < runner->sides + runner->side_count; side++) {
        if (scenario_host_is_real(runner->scenario, (uint32_t)(side->app - runner->apps)))
            plan_side(side->peer);
    }
}

void real_peer_collect(struct runner *runner)
{
    struct run_result *result = runner->result;

    for (const struct side *side = runner->sides; side < runner->sides + runner->side_count; side++) {
        const struct app *app = side->app;

        if (!side->faces_real)
            continue;
        result->offers = must_resize(result->offers, result->offer_count + 1, sizeof *result->offers);
        result->offers[result->offer_count++] = (struct offered_end){
            side->connection->name, app->name, side->ends->qpn, app->rkey, app->region.addr + side->injection_position};
    }
}

void real_peer_sum(const struct end *end, uint32_t step, struct placement buffer, uint32_t skipped, uint32_t length)
{
    const struct runner *runner = runner_of(end);
    uint32_t *crc = &runner->result->steps[step].payload_crc;

    if (!scenario_step_has_crc(runner->scenario, &runner->scenario->steps[step]))
        return;
    for (uint32_t i = 0; i < buffer.segments; i++) {
        const struct piece piece = placement_piece(buffer, i);
        const uint32_t from = MAX(piece.offset, skipped), to = MIN(piece.offset + piece.length, length);

        if (from < to)
            *crc = crc32_gzip_refl(*crc, (uint8_t *)end->side->app->region.bytes + piece.position + from - piece.offset,
                                   to - from);
    }
}
