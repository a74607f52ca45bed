#include "import/writer.h"

#include <inttypes.h>

#include "base/util.h"
#include "cm/ip.h"
#include "import/cm_steps.h"
#include "scenario/units.h"

#define MOST_MOVED_BYTES (UINT64_C(256) << 20) /* more take too long and too much memory */
#define USUAL_READ_DEPTH 16U
#define MOST_READ_DEPTH  128U
#define VLAN_ID_MASK     0xfffU

static void write_setting(const char *key, int value, int usual, FILE *out)
{
    if (value >= 0 && value != usual)
        fprintf(out, ", %s: %d", key, value);
}

static void write_path(const struct recording *recording, const struct pkt_route *route, FILE *out)
{
    const unsigned vlan = route->has_vlan ? route->vlan_tci & VLAN_ID_MASK : 0;
    const int traffic_class = (route->traffic_class & 3) == 3 ? route->traffic_class - 1 : route->traffic_class;

    if (recording->infiniband) {
        write_setting("service_level", route->service_level, 0, out);
        if (route->encap != ENCAP_IB_GLOBAL)
            return;
        fputs(", grh: true", out);
    } else if (route->encap == ENCAP_ROCE_V2_IPV6 || route->encap == ENCAP_ROCE_V1) {
        fprintf(out, ", encapsulation: %s", route->encap == ENCAP_ROCE_V1 ? "roce_v1" : "ipv6");
    }
    if (!recording->infiniband && vlan && vlan != VLAN_ID_MASK) {
        fprintf(out, ", vlan: %u", vlan);
        write_setting("service_level", route->vlan_tci >> 13, 0, out);
    }
    if (traffic_class)
        fprintf(out, ", traffic_class: 0x%02x", (unsigned)traffic_class);
}

static void write_reliability(const struct recording *recording, const struct connection *connection, FILE *out)
{
    write_setting("timeout", connection->timeout, 14, out);
    write_setting("retry_cnt", connection->retry_cnt, 7, out);
    write_setting("rnr_retry", connection->rnr_retry, 7, out);
    write_setting("min_rnr_timer", connection->min_rnr_timer, 12, out);
    if (connection->read_depth > USUAL_READ_DEPTH && !recording->infiniband)
        fprintf(out, ", read_depth: %u", MIN(connection->read_depth, MOST_READ_DEPTH));
    if (connection->atomic_word)
        fprintf(out, ", atomic_word: %" PRIu64, connection->atomic_word);
    if (connection->has_credit_code && !connection->counts_credits && connection->judged.service == IB_RC)
        fputs(", credits: false", out);
    if (connection->manual_receives)
        fputs(", receives: manual", out);
}

static void write_connection(const struct recording *recording, const struct connection *connection, uint32_t scripted,
                             FILE *out)
{
    const struct judge_connection *judged = &connection->judged;
    char from[JUDGE_END_TEXT], to[JUDGE_END_TEXT];

    fprintf(out, "  # %s to %s, frames %" PRIu64 " to %" PRIu64 "\n", judge_end_text(&judged->ends[0], from),
            judge_end_text(&judged->ends[1], to), judged->first_frame, judged->last_frame);
    fprintf(out, "  - {name: %s, from: %s, to: %s", connection->name, host_name(recording, connection, 0),
            host_name(recording, connection, 1));
    if (judged->service != IB_RC)
        fprintf(out, ", transport: %s", judged->service == IB_UC ? "uc" : judged->service == IB_UD ? "ud" : "xrc");
    fprintf(out, ", mtu: %u", connection->mtu);
    for (unsigned end = 0; end < 2; end++) {
        if (connection->flows[end].first_psn)
            fprintf(out, ", %s: 0x%x", end ? "reverse_psn" : "psn", connection->flows[end].first_psn);
    }
    if (judged->service == IB_UD && connection->sample.dest_qp != CM_QPN)
        fprintf(out, ", qkey: 0x%x", connection->sample.qkey);
    write_path(recording, &connection->sample.route, out);
    if (connection_is_reliable(connection))
        write_reliability(recording, connection, out);
    if (scripted == NO_INDEX)
        write_cm_settings(recording, connection, out);
    else
        fprintf(out, ", scripted: %s", host_name(recording, connection, connection->hosts[1] == scripted));
    fputs("}\n", out);
}

static uint64_t total_bytes(const struct recording *recording)
{
    uint64_t bytes = 0;

    FOR_EACH (const struct connection, connection, &recording->connections) {
        for (unsigned end = 0; end < 2; end++) {
            FOR_EACH (const struct operation, operation, &connection->flows[end].operations)
                bytes += operation->size;
        }
    }
    return bytes;
}

void write_network(const struct recording *recording, uint32_t scripted, FILE *out)
{
    fputs("hosts:\n", out);
    FOR_EACH (const struct recorded_host, host, &recording->hosts)
        fprintf(out, "  - %s  # %s\n", host->name, host->address);
    if (recording->infiniband)
        fputs("link: {layer: infiniband}\n", out);
    if (total_bytes(recording) > MOST_MOVED_BYTES)
        fputs("payload: none\n", out);
    fputs("connections:\n", out);
    FOR_EACH (const struct connection, connection, &recording->connections) {
        if (scripted == NO_INDEX || is_played(connection, scripted))
            write_connection(recording, connection, scripted, out);
    }
}

void write_item(const struct recording *recording, const char *kind, const struct connection *connection,
                const char *place, unsigned end, FILE *out)
{
    fprintf(out, "  - %s: {", kind);
    if (recording->connections.count > 1)
        fprintf(out, "conn: %s, ", connection->name);
    fprintf(out, "%s: %s", place, host_name(recording, connection, end));
}

static uint32_t write_gaps(const struct recording *recording, const struct flow *flow, uint32_t room, FILE *out)
{
    uint32_t count = 0;

    FOR_EACH (const struct pass, gap, &flow->passes) {
        const struct psn_range lost = gap->lost_requests;

        if (count == room)
            break;
        write_item(recording, gap->corrupt_request ? "corrupt" : "drop", flow->connection, "from", flow->end, out);
        if (lost.first == lost.last)
            fprintf(out, ", psn: 0x%x", wire_psn(flow, lost.first));
        else
            fprintf(out, "%s, nth: %d, times: %d", recording->connections.count > 1 ? "" : ", conn: q", lost.first + 1,
                    lost.last - lost.first + 1);
        fprintf(out, "}  # see frame %" PRIu64 "\n", gap->evidence);
        count++;
    }
    return count;
}

uint32_t write_fixed_faults(const struct recording *recording, FILE *out)
{
    const uint32_t most_gaps = 1000;
    uint32_t gaps = 0, others = 0;

    FOR_EACH (const struct connection, connection, &recording->connections) {
        others += write_cm_faults(connection, out);
        for (unsigned end = 0; end < 2 && connection->judged.service == IB_UC; end++)
            gaps += write_gaps(recording, &connection->flows[end], most_gaps - gaps, out);
    }
    if (gaps == most_gaps)
        fputs("  # Any further gaps on UC are left out.\n", out);
    return gaps + others;
}

/* ---- Requests and receives ---- */

static struct units_text size_text(uint32_t size)
{
    struct units_text text = units_format_exact(QUANTITY_SIZE, size);

    if (!size || size % 1024)
        (void)snprintf(text.text, sizeof text.text, "%u", size);
    return text;
}

static void write_statuses(uint32_t statuses, FILE *out)
{
    const bool several = statuses & (statuses - 1);
    const char *before = several ? ", status: [" : ", status: ";

    for (; statuses; statuses &= statuses - 1, before = ", ")
        fprintf(out, "%s%s", before, rnicsim_wc_status_name((enum rnicsim_wc_status)__builtin_ctz(statuses)));
    if (several)
        fputc(']', out);
}

static const char *step_name(const struct operation *operation)
{
    if (operation->flags & OPCODE_ATOMIC)
        return (operation->first->opcode & IB_OPERATION_MASK) == IB_FETCH_ADD ? "fetch_add" : "cmp_swap";
    return operation->flags & OPCODE_SEND ? "send" : operation->flags & OPCODE_WRITE ? "write" : "read";
}

void write_operation(const struct recording *recording, const struct flow *flow, const struct operation *operation,
                     FILE *out)
{
    const struct heard *first = operation->first;

    write_item(recording, step_name(operation), flow->connection, "from", flow->end, out);
    if (!(operation->flags & OPCODE_ATOMIC))
        fprintf(out, ", size: %s", size_text(operation->size).text);
    else if ((first->opcode & IB_OPERATION_MASK) == IB_FETCH_ADD)
        fprintf(out, ", add: %" PRIu64, first->operand);
    else
        fprintf(out, ", compare: %" PRIu64 ", swap: %" PRIu64, first->compare, first->operand);
    if (operation->flags & OPCODE_IMM)
        fprintf(out, ", imm: 0x%x", operation->immediate);
    if (operation->solicited)
        fputs(", solicited: true", out);
    if (operation->refusal == REFUSAL_BAD_KEY)
        fputs(", rkey: " BAD_KEY, out);
    if (operation->refusal == REFUSAL_MISALIGNED)
        fprintf(out, ", offset: %u", (unsigned)(first->address % 8));
    write_statuses(operation->statuses, out);
}

static void write_receive(const struct recording *recording, const struct flow *flow, uint32_t size, uint32_t count,
                          FILE *out)
{
    write_item(recording, "recv", flow->connection, "at", !flow->end, out);
    fprintf(out, ", size: %s", size_text(size).text);
    if (count > 1)
        fprintf(out, ", count: %u", count);
}

void write_receives(const struct recording *recording, const struct flow *flow, uint32_t first, FILE *out)
{
    const struct operation *overrun = NULL;
    uint32_t count = 0, size = 0;

    for (uint32_t i = first == NO_INDEX ? 0 : first; i < flow->operations.count && !overrun; i++) {
        const struct operation *operation = fifo_at(&flow->operations, i);

        if (operation->rnr_naks && (i != first || (flow->never_receives && operation == flow->failed)))
            break;
        if (operation->refusal == REFUSAL_SHORT_RECEIVE) {
            overrun = operation;
            continue;
        }
        count += operation_takes_receive(operation);
        size = MAX(size, operation->flags & OPCODE_SEND ? operation->size : 0);
    }
    if (count) {
        write_receive(recording, flow, size, count, out);
        fputs("}\n", out);
    }
    if (overrun) {
        const uint64_t through = (uint64_t)(flow->refusal->psn - overrun->psn + 1) * flow->connection->mtu;

        write_receive(recording, flow, (uint32_t)MIN(through, overrun->size) - 1, 1, out);
        fputs(", status: LOC_LEN_ERR}\n", out);
    }
}
