#include "import/cm_steps.h"

#include <inttypes.h>

#include "base/util.h"
#include "cm/ip.h"
#include "import/writer.h"

#define LONGEST_TIME_CODE 24 /* 16 longer waits would outlast what a step may wait */

static struct cm_data private_data_of(const struct cm_heard *heard)
{
    struct cm_data data = {heard->message.private_data, cm_private_data_size(heard->message.kind)};
    struct cm_ip_flow flow;

    if (heard->message.kind == CM_REQ && !cm_ip_parse(&heard->message, &flow, &data))
        return CM_NO_DATA;
    while (data.length && !((const uint8_t *)data.bytes)[data.length - 1])
        data.length--;
    return data;
}

static bool needs_steps(const struct connection *connection)
{
    const struct cm_heard *const *first = connection->handshake.first;

    return !is_connected(connection) || first[CM_MRA] || private_data_of(first[CM_REQ]).length ||
           (first[CM_REP] && private_data_of(first[CM_REP]).length);
}

/* 0 unless it has one of its own: a scenario's connections do not share a listener. */
static unsigned port_of(const struct recording *recording, const struct connection *connection)
{
    struct cm_ip_flow flow;
    struct cm_data data;

    if (recording->connections.count > 1 || !cm_ip_parse(&connection->handshake.first[CM_REQ]->message, &flow, &data))
        return 0;
    return flow.destination.port;
}

void write_cm_settings(const struct recording *recording, const struct connection *connection, FILE *out)
{
    const struct handshake *handshake = &connection->handshake;

    if (!handshake->first[CM_REQ])
        return;
    fprintf(out, ",\n     setup: %s, cm: {", needs_steps(connection) ? "cm_steps" : "cm");
    if (port_of(recording, connection))
        fprintf(out, "port: %u, ", port_of(recording, connection));
    /* Sooner than a REQ is repeated, so it did not wait for that. */
    if (handshake->first[CM_MRA] &&
        handshake->first[CM_MRA]->time - handshake->first[CM_REQ]->time < 100 * PICOS_PER_MS)
        fputs("mra: at_once, ", out);
    fprintf(out, "response_timeout: %u, max_retries: %u}",
            MIN(handshake->first[CM_REQ]->message.req.remote_cm_timeout, (unsigned)LONGEST_TIME_CODE),
            handshake->max_retries);
}

uint32_t write_cm_faults(const struct connection *connection, FILE *out)
{
    const struct handshake *handshake = &connection->handshake;
    uint32_t count = 0;

    for (enum cm_kind kind = CM_REQ; kind <= CM_DREP; kind++) {
        const bool all = kind == CM_REQ && handshake->unanswered;

        if (!all && !handshake->lost[kind])
            continue;
        fprintf(out, "  - drop: {conn: %s, cm: %s", connection->name, cm_kind_name(kind));
        if (all)
            fputs(", times: all", out);
        else if (handshake->lost[kind] > 1)
            fprintf(out, ", times: %u", handshake->lost[kind]);
        fprintf(out, "}  # see frame %" PRIu64 "\n", handshake->first[kind]->frame);
        count++;
    }
    return count;
}

static void write_message(const char *step, const struct connection *connection, const struct cm_heard *heard,
                          FILE *out)
{
    const struct cm_data data = private_data_of(heard);

    fprintf(out, "  - %s: {conn: %s", step, connection->name);
    for (size_t i = 0; i < data.length; i++)
        fprintf(out, "%s%02x", i ? "" : ", private_bytes: \"", ((const uint8_t *)data.bytes)[i]);
    fprintf(out, "%s}  # frame %" PRIu64 "\n", data.length ? "\"" : "", heard->frame);
}

static void write_answer(const struct connection *connection, const struct cm_heard *answer, FILE *out)
{
    const struct cm_heard *const *first = connection->handshake.first;

    if (first[CM_MRA] && answer->time > first[CM_REQ]->time) {
        fprintf(out, "  - wait: %" PRId64 "us\n",
                time_min(answer->time - first[CM_REQ]->time, 60 * PICOS_PER_S) / PICOS_PER_US + 1);
    }
    write_message(answer->message.kind == CM_REP ? "accept" : "reject", connection, answer, out);
}

void write_cm_opening(const struct recording *recording, const struct connection *connection, FILE *out)
{
    const struct cm_heard *const *first = connection->handshake.first;

    if (!first[CM_REQ] || !needs_steps(connection))
        return;

    const struct cm_heard *answer = first[CM_REP] ? first[CM_REP] : first[CM_REJ];
    const unsigned reason = answer && answer == first[CM_REJ] ? answer->message.rej.reason : 0;
    const bool listens = reason != CM_REJECT_NO_SERVICE;

    if (listens)
        fprintf(out, "  - listen: {conn: %s%s}\n", connection->name, answer ? ", accept: manual" : "");
    write_message("connect", connection, first[CM_REQ], out);
    if (answer && listens)
        write_answer(connection, answer, out);
    write_item(recording, "expect_cm_event", connection, "at", 0, out);
    if (connection->handshake.unanswered)
        fputs(", type: UNREACHABLE, within: 1200s}\n", out);
    else if (is_connected(connection))
        fputs(", type: ESTABLISHED}\n", out);
    else if (listens && reason != CM_REJECT_CONSUMER)
        fprintf(out, ", type: REJECTED}  # with reason 28, which stands for the capture's %u\n", reason);
    else
        fprintf(out, ", type: REJECTED, reason: %u}\n", reason);
    if (!is_connected(connection))
        return;
    write_item(recording, "expect_cm_event", connection, "at", 1, out);
    fputs(", type: ESTABLISHED}\n", out);
}

void write_cm_closing(const struct recording *recording, const struct connection *connection, FILE *out)
{
    const struct cm_heard *request = connection->handshake.first[CM_DREQ];

    if (!request || !is_connected(connection))
        return;
    fputs("  - wait: all\n", out);
    write_item(recording, "disconnect", connection, "at", request->from, out);
    fprintf(out, "}  # frame %" PRIu64 "\n", request->frame);
}
