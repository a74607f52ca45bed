#include "trace/command_log.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "firmware/commands.h"
#include "hostif/qed/command_layout.h"
#include "io/output_file.h"

#define FIRST_LINE "# rnicsim commands 1: nanoseconds, host, what happened, command, fields\n"

struct command_log {
    struct listener listener;
    struct observer *observer;
    struct host_names names;
    struct output_file file;
    picos_t origin; /* TIME_NEVER during the set-up */
};

static void print_region(FILE *out, const struct region_attrs *region)
{
    static const char *const kinds[] = {[REGION_FIXED] = "fixed", [REGION_FAST] = "fast", [REGION_WINDOW] = "window"};

    fprintf(out, " key=0x%x pd=%u kind=%s access=0x%x", region->key, region->pd,
            region->whole_bus ? "whole_bus" : kinds[region->kind], region->access);
    if (region->kind == REGION_FIXED && !region->whole_bus)
        fprintf(out, " address=0x%" PRIx64 " length=%" PRIu64, region->address, region->length);
}

static void print_destination(FILE *out, const struct pkt_route *route)
{
    char gid[INET6_ADDRSTRLEN];

    fprintf(out, " dest_gid=%s", inet_ntop(AF_INET6, route->dst_gid, gid, sizeof gid));
}

static void print_qp_attrs(FILE *out, const struct qp_attrs *attrs, uint64_t mask)
{
    const struct {
        uint64_t mask;
        const char *name;
        uint32_t value;
        bool hex;
    } fields[] = {
        {QP_MASK(DEST_QP), "dest_qp", attrs->dest_qp, true},
        {QP_MASK(SEND_PSN), "send_psn", attrs->send_psn, true},
        {QP_MASK(RECEIVE_PSN), "receive_psn", attrs->receive_psn, true},
        {QP_MASK(ACCESS), "access", attrs->access, true},
        {QP_MASK(MTU), "mtu", attrs->mtu, false},
        {QP_MASK(INBOUND_READS), "inbound_reads", attrs->inbound_reads, false},
        {QP_MASK(OUTBOUND_READS), "outbound_reads", attrs->outbound_reads, false},
        {QP_MASK(MIN_RNR_TIMER), "min_rnr_timer", attrs->min_rnr_timer, false},
        {QP_MASK(RETRY_COUNT), "retry_count", attrs->path.retry_count, false},
        {QP_MASK(RNR_RETRY), "rnr_retry", attrs->path.rnr_retry, false},
        {QP_MASK(TIMEOUT), "timeout", attrs->path.timeout_code, false},
    };

    if (mask & QP_MASK(STATE))
        fprintf(out, " state=%s", qp_state_name(attrs->state));
    if (mask & QP_MASK(DST_GID))
        print_destination(out, &attrs->path.route);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (mask & fields[i].mask)
            fprintf(out, fields[i].hex ? " %s=0x%x" : " %s=%u", fields[i].name, fields[i].value);
    }
}

static void print_qp(FILE *out, const struct command *command)
{
    static const char *const halves[] = {
        [QP_RESPONDER] = "responder", [QP_REQUESTER] = "requester", [QP_BOTH_HALVES] = "both"};

    fprintf(out, " qpn=0x%x half=%s", QPN_PREFIX | command->id, halves[command->qp.halves]);
    print_qp_attrs(out, &command->qp.attrs, command->qp.mask);
}

static void print_operands(FILE *out, const struct command *command)
{
    switch (command->op) {
    case COMMAND_START_RDMA:
        fprintf(out, " cnqs=%u", command->notify.count);
        break;
    case COMMAND_REGISTER_REGION:
        fprintf(out, " index=%u", command->id);
        print_region(out, &command->region);
        break;
    case COMMAND_DEREGISTER_REGION:
        fprintf(out, " index=%u", command->id);
        break;
    case COMMAND_CREATE_CQ:
    case COMMAND_RESIZE_CQ:
        fprintf(out, " entries=%u toggle=%d", command->cq.max_entries, command->cq.toggle);
        break;
    case COMMAND_CREATE_SRQ:
        fprintf(out, " srq=%u pd=%u xrc=%d", command->id, command->srq.pd, command->srq.xrc);
        break;
    case COMMAND_MODIFY_SRQ:
        fprintf(out, " srq=%u limit=%u", command->id, command->srq.limit);
        break;
    case COMMAND_DESTROY_SRQ:
        fprintf(out, " srq=%u", command->id);
        break;
    case COMMAND_CREATE_QP:
    case COMMAND_MODIFY_QP:
    case COMMAND_QUERY_QP:
    case COMMAND_DESTROY_QP:
        print_qp(out, command);
        break;
    default:
        break;
    }
}

static void start_line(const struct command_log *log, const struct event *event, const char *happening,
                       const char *name)
{
    FILE *out = log->file.stream;
    const picos_t time = event->time - log->origin;

    if (event->time < log->origin)
        fputs("setup", out);
    else
        fprintf(out, "%" PRId64 ".%03" PRId64, time / PICOS_PER_NS, time % PICOS_PER_NS);
    fprintf(out, " %s %s %s", log->names.of(log->names.context, event->host), happening, name);
}

static void log_fetch(const struct command_log *log, const struct event *event)
{
    FILE *out = log->file.stream;
    const uint8_t *element = event->bytes;

    start_line(log, event, "fetched", event->text);
    fprintf(out, " echo=%u cid=%u protocol=%u opcode=%u", load_le16(element + QED_SPQE_ECHO),
            load_le32(element + QED_SPQE_CID), element[QED_SPQE_PROTOCOL], element[QED_SPQE_OPCODE]);
    if (event->command)
        print_operands(out, event->command);
}

static void log_end(const struct command_log *log, const struct event *event)
{
    static const char *const endings[] = {
        [COMMAND_OK] = "done",       [COMMAND_BAD_STATE] = "bad_state", [COMMAND_BAD_PARAMETER] = "bad_parameter",
        [COMMAND_FAILED] = "failed", [COMMAND_BUSY] = "busy",           [COMMAND_LOST] = "lost",
    };

    start_line(log, event, endings[event->count], command_name(event->command->op));
    fprintf(log->file.stream, " echo=%u", event->command->echo);
}

static void notify(struct listener *listener, const struct event *event)
{
    const struct command_log *log = CONTAINER_OF(listener, struct command_log, listener);

    if (event->kind == EVENT_COMMAND)
        log_fetch(log, event);
    else
        log_end(log, event);
    fputc('\n', log->file.stream);
}

int command_log_open(struct command_log **log, const char *path, struct observer *observer, struct host_names names)
{
    struct output_file file = {0};
    const int error = output_file_open(&file, path);

    if (error)
        return error;
    fputs(FIRST_LINE, file.stream);
    *log = must_calloc(1, sizeof **log);
    **log = (struct command_log){
        .listener = {.notify = notify, .kinds = EVENT_BIT(EVENT_COMMAND) | EVENT_BIT(EVENT_COMMAND_ENDED)},
        .observer = observer,
        .names = names,
        .file = file,
        .origin = TIME_NEVER,
    };
    observer_add(observer, &(*log)->listener);
    return 0;
}

void command_log_set_origin(struct command_log *log, picos_t origin)
{
    log->origin = origin;
}

int command_log_commit(struct command_log *log)
{
    const int error = output_file_commit(&log->file);

    command_log_discard(log);
    return error;
}

void command_log_discard(struct command_log *log)
{
    if (!log)
        return;
    observer_remove(log->observer, &log->listener);
    output_file_discard(&log->file);
    free(log);
}
