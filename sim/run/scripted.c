/* A scripted end has a QP only for the sake of its number. A gate in front of each of its host's ports takes the frames
 * for that QP, and passes all others on to the NIC. */
#include "run/packets.h"
#include "wire/parser.h"

struct gate {
    struct runner *runner;
    uint32_t host;
    struct wire_port nic;
};

static void pass(void *receiver, struct frame *frame, picos_t time)
{
    const struct gate *gate = receiver;
    struct pkt_parsed parsed;
    const enum reason reason = pkt_parse(frame, &parsed);
    const struct end *end =
        !reason || reason == REASON_UNKNOWN_OPCODE ? find_end(gate->runner, gate->host, parsed.desc.dest_qp) : NULL;

    if (!end || !side_is_scripted(end->side)) {
        gate->nic.deliver(gate->nic.receiver, frame, time);
        return;
    }
    OBSERVE(&gate->runner->world->observer, EVENT_FRAME_RECEIVED, .host = gate->host, .time = time, .frame = frame);
    OBSERVE(&gate->runner->world->observer, EVENT_PACKET_TAKEN, .host = gate->host, .time = time, .frame = frame,
            .packet = &parsed.desc, .qpn = end->qpn);
    frame_release(frame);
}

static void put_gate(struct gate *gate, struct runner *runner, struct endpoint plug)
{
    struct fabric *fabric = runner->world->fabric;
    const struct host *host = runner->world->hosts[plug.host];

    *gate = (struct gate){runner, plug.host,
                          nic_connect(host->nic, plug.port, host->link_rate, fabric_port_entry(fabric, plug))};
    fabric_port_attach(fabric, plug, (struct wire_port){pass, gate});
}

struct gate *gates_create(struct runner *runner)
{
    const struct scenario *scenario = runner->scenario;
    struct gate *gates = must_calloc(scenario->host_count, FABRIC_MAX_PORTS * sizeof *gates);

    for (struct side *side = runner->sides; side < runner->sides + runner->side_count; side++) {
        if (!side_is_scripted(side))
            continue;
        side->forged = side->peer->forged = true;
        for (struct endpoint plug = {side->app->host->site.host, 0}; plug.port <= scenario->link.second_port;
             plug.port++)
            put_gate(&gates[plug.host * FABRIC_MAX_PORTS + plug.port], runner, plug);
    }
    return gates;
}
