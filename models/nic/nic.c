#include "nic/nic.h"

#include <stdlib.h>

#include "firmware/commands.h"
#include "firmware/doorbells.h"
#include "nic/transmitter.h"
#include "queue/multicast.h"
#include "queue/receive_queue.h"
#include "transport/ib/requester.h"
#include "transport/ib/responder.h"

#define UNPLUGGED_PORT_RATE UINT64_C(100000000000) /* for frames that loop back */

struct port {
    struct receiver *receiver;
    unsigned index;
};

struct nic {
    struct chip chip;
    struct receiver receiver;
    struct doorbells doorbells;
    struct command_ring commands;
    struct transmitter transmitter;
    struct port ports[NIC_PORTS];
};

static void rings_consumed(void *owner)
{
    struct nic *nic = owner;
    bool commands_were_held = notifier_events_wait(&nic->chip.notifier);

    notifier_drain(&nic->chip.notifier);
    if (commands_were_held)
        command_ring_resume(&nic->commands);
}

static void add_engine(struct chip *chip, struct engine *engine, picos_t (*step)(struct block *, picos_t))
{
    list_init(&engine->waiting);
    sched_add(chip->site.sched, &engine->block, chip->period, step);
}

static struct outbox outbox_between(struct nic *nic, struct engine *producer)
{
    return (struct outbox){
        .packets = FIFO_OF(struct outbound_packet),
        .max_bytes = nic->chip.send.buffer,
        .max_packets = nic->chip.send.buffer_packets,
        .producer = producer,
        .consumer = &nic->transmitter.block,
    };
}

static void init_tables(struct nic *nic, const struct cache_config *config)
{
    struct chip *chip = &nic->chip;

    chip->function = qed_function_create(&chip->site, chip->pcie, &chip->ilt, rings_consumed, nic);
    context_cache_init(&chip->contexts, &chip->site, config, chip->pcie, &chip->ilt);
    chip->regions.contexts = &chip->contexts;
    translation_cache_init(&chip->regions.translations, chip->pcie, config->translations);
    notifier_init(&chip->notifier, &chip->site, chip->pcie, chip->function, &chip->timers);
    list_init(&chip->moderated_cqs);
    chip->memberships = FIFO_OF(struct membership);
}

/* The order of the blocks is their priority when two want PCIe or the context cache in the same cycle. */
static void add_blocks(struct nic *nic, const struct nic_config *config)
{
    struct chip *chip = &nic->chip;

    receiver_init(&nic->receiver, chip);
    timers_init(&chip->timers, chip->site.sched, chip->period, chip);
    doorbells_init(&nic->doorbells, chip, &nic->commands, &config->doorbell);
    command_ring_init(&nic->commands, chip, &config->firmware);
    add_engine(chip, &chip->reply_engine, reply_step);
    add_engine(chip, &chip->prefetch_engine, receive_queue_prefetch_step);
    add_engine(chip, &chip->send_engine, requester_step);
    transmitter_init(&nic->transmitter, chip, &nic->receiver);
    chip->requests = outbox_between(nic, &chip->send_engine);
    chip->responses = outbox_between(nic, &chip->reply_engine);
}

struct nic *nic_create(const struct site *site, const struct nic_config *config, const struct host_port *host)
{
    struct nic *nic = must_calloc(1, sizeof *nic);
    struct chip *chip = &nic->chip;

    chip->site = *site;
    chip->period = config->clock_period;
    chip->payload = config->payload;
    chip->send = config->send;
    chip->receive = config->receive;
    chip->pcie = pcie_create(&chip->site, &config->pcie, chip->period, host);
    for (unsigned port = 0; port < NIC_PORTS; port++) {
        nic->ports[port] = (struct port){&nic->receiver, port};
        chip->port_byte_time[port] = byte_time_at(UNPLUGGED_PORT_RATE);
    }
    init_tables(nic, &config->cache);
    add_blocks(nic, config);
    return nic;
}

void nic_destroy(struct nic *nic)
{
    if (!nic)
        return;

    struct chip *chip = &nic->chip;

    command_forget_function(chip);
    notifier_release(&chip->notifier);
    transmitter_release(&nic->transmitter);
    command_ring_release(&nic->commands);
    doorbells_release(&nic->doorbells);
    timers_release(&chip->timers);
    receiver_release(&nic->receiver);
    translation_cache_release(&chip->regions.translations);
    context_cache_release(&chip->contexts);
    qed_function_destroy(chip->function);
    ilt_release(&chip->ilt);
    pcie_destroy(chip->pcie);
    free(nic);
}

static void frame_arrives(void *receiver, struct frame *frame, picos_t time)
{
    const struct port *port = receiver;

    receiver_accept(port->receiver, port->index, frame, time, false);
}

struct wire_port nic_connect(struct nic *nic, unsigned port, uint64_t bits_per_second, struct wire_port outbound)
{
    nic->chip.port_byte_time[port] = byte_time_at(bits_per_second);
    nic->transmitter.macs[port].wire = outbound;
    if (port == 0)
        qed_plug_in(nic->chip.function, &nic->chip.timers, bits_per_second);
    return (struct wire_port){frame_arrives, &nic->ports[port]};
}

void nic_plan_outage(struct nic *nic, unsigned port, picos_t start, picos_t end)
{
    if (port == 0)
        qed_plan_outage(nic->chip.function, start, end);
}

void nic_set_builder_tap(struct nic *nic, struct builder_tap *tap)
{
    nic->transmitter.tap = tap;
}

uint32_t nic_config_read(struct nic *nic, uint32_t offset, unsigned size)
{
    return qed_config_read(nic->chip.function, offset, size);
}

/* Frames that are already on their way to the wire still leave. */
static void reset_engines(struct nic *nic)
{
    struct command_ring *commands = &nic->commands;

    command_forget_function(&nic->chip);
    notifier_release(&nic->chip.notifier);
    fifo_truncate(&nic->doorbells.writes, 0);
    command_ring_release(commands);
    list_init(&commands->in_service);
    commands->busy_slots = 0;
    commands->fetched = commands->posted;
    commands->in_use = false;
}

void nic_config_write(struct nic *nic, uint32_t offset, unsigned size, uint32_t value)
{
    if (qed_config_write(nic->chip.function, offset, size, value))
        reset_engines(nic);
}

uint64_t nic_bar_read(struct nic *nic, unsigned bar, uint64_t offset, unsigned size)
{
    return qed_bar_read(nic->chip.function, bar, offset, size);
}

picos_t nic_bar_write(struct nic *nic, picos_t time, unsigned bar, uint64_t offset, unsigned size, uint64_t value)
{
    if (bar == QED_DOORBELL_BAR && size && size <= sizeof value)
        return doorbells_write(&nic->doorbells, time, offset, size, value);
    if (qed_bar_write(nic->chip.function, bar, offset, size, value))
        reset_engines(nic);
    return time;
}

void nic_catch_up(struct nic *nic)
{
    pcie_catch_up(nic->chip.pcie);
}

void nic_hasten_payload(struct nic *nic)
{
    pcie_hasten_payload(nic->chip.pcie);
}
