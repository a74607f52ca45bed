/* `payload: verify`: fills each source with its request's pattern, and checks every byte of the destination and the
 * guards round it. */
#include <inttypes.h>

#include "base/bytes.h"
#include "run/pattern.h"
#include "run/runner.h"

#define GUARD_VALUE 0xa5

/* What an earlier message left differs from this one in every whole word. Only so short a tail could agree by chance.
 */
#define SPOILED_TAIL 16

/* One request's bytes in one host's memory. */
struct span {
    const struct app *app;
    struct placement placement;
    uint32_t length; /* up to the message's end: a receive buffer may be longer */
    uint64_t key;
    struct end *requester;
    uint32_t step;
    uint64_t number;
    bool guarded;
    uint32_t preamble; /* bytes before the message */
};

static struct span span_of(struct end *requester, uint32_t step, uint64_t number, const struct app *app,
                           struct placement placement)
{
    const struct scenario *scenario = app->runner->scenario;
    uint64_t request = number * requester->side->connection->count + requester->copy;

    return (struct span){
        app, placement, placement.size, pattern_key(scenario->seed, step, request), requester, step, number, true, 0};
}

static struct span local_span(struct end *end, const struct scenario_step *step, const struct request *request)
{
    return span_of(end, request->step, request->number, end->side->app, local_placement(step, request->local));
}

static struct span remote_span(struct end *end, const struct scenario_step *step, const struct request *request)
{
    return span_of(end, request->step, request->number, end->peer->side->app, remote_placement(step, request->remote));
}

/* A WRITE with immediate data must leave its receive's buffer alone. */
static struct span receive_span(struct end *end, struct placement buffer, const struct message *message)
{
    const struct scenario_step *step = &runner_of(end)->scenario->steps[message->step];
    struct span span = span_of(end->peer, message->step, message->number, end->side->app, buffer);

    span.guarded = !end->side->srq && !side_is_unreliable(end->side);
    span.preamble = side_preamble(end->side);
    span.length = step->op == SCENARIO_OP_SEND ? MIN(span.preamble + step->size, buffer.size) : 0;
    return span;
}

/* The part of a segment that the message fills. */
static uint8_t *piece_of(const struct span *span, uint32_t index, struct piece *piece)
{
    *piece = placement_piece(span->placement, index);
    piece->length = span->length > piece->offset ? MIN(piece->length, span->length - piece->offset) : 0;
    return (uint8_t *)span->app->region.bytes + piece->position;
}

static void fill_source(struct span span)
{
    for (uint32_t i = 0; i < span.placement.segments; i++) {
        struct piece piece;
        uint8_t *bytes = piece_of(&span, i, &piece);

        pattern_fill(bytes, piece.length, span.key, piece.offset);
    }
}

/* Sets the guards, and makes the last `spoiled` bytes of each segment differ from what is to come. */
static void prepare_destination(struct span span, uint32_t spoiled)
{
    for (uint32_t i = 0; i < span.placement.segments; i++) {
        struct piece piece;
        uint8_t *bytes = piece_of(&span, i, &piece);

        memset(bytes - GUARD_BYTES, GUARD_VALUE, GUARD_BYTES);
        memset(bytes + piece.length, GUARD_VALUE, GUARD_BYTES);
        for (uint32_t at = piece.length - MIN(spoiled, piece.length); at < piece.length; at++)
            bytes[at] = (uint8_t)~pattern_byte(span.key, (uint64_t)piece.offset + at);
    }
}

static bool guard_intact(const uint8_t *guard)
{
    uint64_t changed = 0;

    for (unsigned at = 0; at < GUARD_BYTES; at += 8)
        changed |= load_le64(guard + at) ^ (GUARD_VALUE * UINT64_C(0x0101010101010101));
    return !changed;
}

static void check_guards(struct span span)
{
    for (uint32_t i = 0; i < span.placement.segments; i++) {
        struct piece piece;
        const uint8_t *bytes = piece_of(&span, i, &piece);

        if (!guard_intact(bytes - GUARD_BYTES))
            fail_check(span.requester, FAILURE_PAYLOAD, span.step, span.number,
                       "changed memory at %s outside its buffer, just before offset %u", span.app->name, piece.offset);
        else if (!guard_intact(bytes + piece.length))
            fail_check(span.requester, FAILURE_PAYLOAD, span.step, span.number,
                       "changed memory at %s outside its buffer, from offset %u on", span.app->name,
                       piece.offset + piece.length);
    }
}

static void check_destination(struct span span)
{
    for (uint32_t i = 0; i < span.placement.segments; i++) {
        struct piece piece;
        const uint8_t *bytes = piece_of(&span, i, &piece);
        const uint32_t skipped = MIN(piece.length, MAX(span.preamble, piece.offset) - piece.offset);
        const uint32_t start = piece.offset + skipped - span.preamble, length = piece.length - skipped;
        size_t right = pattern_match(bytes + skipped, length, span.key, start);

        if (right < length)
            fail_check(span.requester, FAILURE_PAYLOAD, span.step, span.number,
                       "left 0x%02x instead of 0x%02x at offset %zu of its %u bytes at %s", bytes[skipped + right],
                       pattern_byte(span.key, start + right), start + right, span.length - span.preamble,
                       span.app->name);
    }
    if (span.guarded)
        check_guards(span);
}

static void check_untouched(struct span span, uint32_t from, const char *fate)
{
    struct piece piece;
    const uint8_t *bytes = piece_of(&span, 0, &piece);

    for (uint32_t at = from; at < piece.length; at++) {
        if ((bytes[at] ^ pattern_byte(span.key, at)) != 0xff) {
            fail_check(span.requester, FAILURE_PAYLOAD, span.step, span.number,
                       "was %s, but changed offset %u of its buffer at %s", fate, at, span.app->name);
            return;
        }
    }
}

void verify_prepare_request(struct end *end, const struct request *request)
{
    const struct scenario_step *step = &runner_of(end)->scenario->steps[request->step];

    if (step_is_atomic(step)) {
        store_le64(atomic_result_bytes(end, request), ~request->atomic_result);
    } else if (step->op == SCENARIO_OP_READ) {
        if (!end->side->faces_real)
            fill_source(remote_span(end, step, request));
        prepare_destination(local_span(end, step, request), SPOILED_TAIL);
    } else {
        fill_source(local_span(end, step, request));
        if (step->op == SCENARIO_OP_WRITE && !end->side->faces_real)
            prepare_destination(remote_span(end, step, request),
                                step->rkey == SCENARIO_UNSET && !side_is_unreliable(end->side) ? SPOILED_TAIL
                                                                                               : step->size);
    }
}

static void verify_write(struct end *end, const struct scenario_step *step, const struct request *request,
                         enum rnicsim_wc_status status)
{
    nic_hasten_payload(end->peer->side->app->host->nic);
    if (status == RNICSIM_WC_SUCCESS)
        check_destination(remote_span(end, step, request));
    else if (status == RNICSIM_WC_REM_ACCESS_ERR && step->rkey != SCENARIO_UNSET)
        check_untouched(remote_span(end, step, request), 0, "refused");
}

void verify_partial_write(struct end *end, const struct request *request, uint32_t landed)
{
    const struct span whole = remote_span(end, &runner_of(end)->scenario->steps[request->step], request);
    struct span part = whole;

    part.length = landed;
    part.guarded = false;
    nic_hasten_payload(whole.app->host->nic);
    check_destination(part);
    check_untouched(whole, landed, landed ? "cut short" : "not delivered");
    check_guards(whole);
}

static void verify_atomic(struct end *end, const struct request *request)
{
    uint64_t value = load_le64(atomic_result_bytes(end, request));

    if (value != request->atomic_result)
        fail_check(end, FAILURE_PAYLOAD, request->step, request->number, "returned 0x%" PRIx64 " instead of 0x%" PRIx64,
                   value, request->atomic_result);
}

void verify_request(struct end *end, const struct request *request, enum rnicsim_wc_status status)
{
    const struct scenario_step *step = &runner_of(end)->scenario->steps[request->step];

    if (step->op == SCENARIO_OP_WRITE)
        verify_write(end, step, request, status);
    else if (status == RNICSIM_WC_SUCCESS && step->op == SCENARIO_OP_READ)
        check_destination(local_span(end, step, request));
    else if (status == RNICSIM_WC_SUCCESS && step_is_atomic(step))
        verify_atomic(end, request);
}

void verify_prepare_receive(struct end *end, struct placement buffer, const struct message *message)
{
    prepare_destination(receive_span(end, buffer, message), SPOILED_TAIL);
}

void verify_prepare_buffer(struct end *end, struct placement buffer)
{
    struct span span = {.app = end->side->app, .placement = buffer, .length = buffer.size};

    prepare_destination(span, 0);
    /* The last datagram's header would pass for this one's. */
    span.length = MIN(buffer.size, side_preamble(end->side));
    fill_source(span);
}

void verify_receive(struct end *end, struct placement buffer, const struct message *message)
{
    struct end *requester = end->peer;
    const struct scenario_step *step = &runner_of(end)->scenario->steps[message->step];
    struct span span = receive_span(end, buffer, message);

    check_destination(span);
    /* A message that was abandoned may have used any of the buffer. */
    span.length = buffer.size;
    if (side_is_unreliable(end->side))
        check_guards(span);
    /* The immediate promises that the WRITE's bytes are there. If it has completed, they have been checked. */
    if (step->op == SCENARIO_OP_WRITE && message->wr_id >= requester->requests_completed) {
        uint32_t index = (uint32_t)(message->wr_id - requester->requests_completed);

        check_destination(remote_span(requester, step, fifo_at(&requester->requests, index)));
    }
}

uint64_t read_atomic_word(const struct end *end)
{
    const struct app *app = end->side->app;

    nic_catch_up(app->host->nic);
    return load_le64((uint8_t *)app->region.bytes + word_position(end));
}

void verify_atomic_word(struct end *end)
{
    const struct app *target = end->peer->side->app;
    uint64_t value = read_atomic_word(end->peer);

    if (value != end->peer_word)
        fail_check(end, FAILURE_PAYLOAD, NO_STEP, 0,
                   "the atomic word at %s ended as 0x%" PRIx64 " instead of 0x%" PRIx64, target->name, value,
                   end->peer_word);
}
