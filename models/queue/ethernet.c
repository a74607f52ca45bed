#include <stdlib.h>
#include <string.h>

#include "queue/ethernet_state.h"
#include "queue/raw_send.h"

static enum reason start_vport(struct chip *chip, const struct vport *vport)
{
    if (chip->ethernet)
        return REASON_OBJECT_EXISTS;
    chip->ethernet = must_calloc(1, sizeof *chip->ethernet);
    chip->ethernet->vport = *vport;
    return REASON_NONE;
}

void ethernet_forget(struct chip *chip)
{
    if (!chip->ethernet)
        return;
    raw_send_stop_all(chip, RAW_ETHERNET);
    for (size_t i = 0; i < QED_ETH_QUEUES; i++)
        free(chip->ethernet->queues[i]);
    free(chip->ethernet);
    chip->ethernet = NULL;
}

#define FIELD(bit, member)                                                                                             \
    {                                                                                                                  \
        bit, offsetof(struct vport, member), sizeof(((struct vport *)NULL)->member)                                    \
    }

static void update_vport(struct vport *vport, const struct vport_change *change)
{
    static const struct {
        uint32_t bit;
        size_t offset, size;
    } fields[] = {
        FIELD(VPORT_MTU, mtu),
        FIELD(VPORT_ACCEPT, accept),
        FIELD(VPORT_MULTICAST_BINS, multicast_bins),
        FIELD(VPORT_RECEIVING, receiving),
        FIELD(VPORT_STRIP_VLAN, strip_vlan),
        FIELD(VPORT_ANY_VLAN, any_vlan),
        FIELD(VPORT_RSS, rss),
        FIELD(VPORT_RSS_KINDS, rss_kinds),
        FIELD(VPORT_RSS_KEY, rss_key),
        FIELD(VPORT_RSS_TABLE, rss_table),
    };

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (change->fields & fields[i].bit)
            memcpy((char *)vport + fields[i].offset, (const char *)&change->values + fields[i].offset, fields[i].size);
    }
}

uint32_t ethernet_find_filter(const struct ethernet *ethernet, const struct filter *filter)
{
    uint32_t index = 0;

    while (index < ethernet->filter_count && memcmp(&ethernet->filters[index], filter, sizeof *filter) != 0)
        index++;
    return index;
}

static void remove_filters(struct ethernet *ethernet, const struct filter *like, bool whole_kind)
{
    for (uint32_t i = ethernet->filter_count; i--;) {
        struct filter *filter = &ethernet->filters[i];

        if (whole_kind ? filter->kind == like->kind : !memcmp(filter, like, sizeof *like))
            *filter = ethernet->filters[--ethernet->filter_count];
    }
}

/* Adding twice is adding once, and removing what is absent does nothing. */
static enum reason update_filters(struct ethernet *ethernet, const struct filter_changes *changes)
{
    for (uint32_t i = 0; i < changes->count; i++) {
        remove_filters(ethernet, &changes->filters[i], changes->actions[i] == FILTER_REMOVE_KIND);
        if (changes->actions[i] != FILTER_ADD)
            continue;
        if (ethernet->filter_count == MAX_ETHERNET_FILTERS)
            return REASON_BAD_COMMAND;
        ethernet->filters[ethernet->filter_count++] = changes->filters[i];
    }
    return REASON_NONE;
}

static enum reason start_receiving(struct chip *chip, uint32_t cid, const struct raw_queue_attrs *attrs)
{
    struct ethernet *ethernet = chip->ethernet;
    struct raw_receive_queue **queue = &ethernet->queues[attrs->producers];

    if (*queue)
        return REASON_OBJECT_EXISTS;
    if (attrs->is_default || !ethernet->queues[ethernet->default_queue])
        ethernet->default_queue = attrs->producers;
    *queue = must_calloc(1, sizeof **queue);
    raw_receive_init(chip, *queue, cid, attrs, QED_ETH_RX_BD_BYTES);
    return REASON_NONE;
}

/* False if the ring has no room, and then an event must do. */
static bool answer_in_ring(struct chip *chip, struct raw_receive_queue *queue, const struct command *command,
                           picos_t ready)
{
    uint8_t cqe[QED_ETH_CQE_BYTES];

    qed_encode_eth_answer(command, cqe);
    return qed_eth_producers(chip->function, queue->attrs.producers).cqes != queue->cqes_written &&
           raw_receive_complete(chip, queue, cqe, ready);
}

static enum reason change_receiving(struct chip *chip, const struct command *command, struct command_result *result,
                                    picos_t ready)
{
    const struct raw_queue_attrs *attrs = &command->raw;
    struct raw_receive_queue **queue = &chip->ethernet->queues[attrs->producers];

    if (!*queue)
        return REASON_OBJECT_MISSING;
    result->answered =
        attrs->answer_in_ring && answer_in_ring(chip, *queue, command, ready) && !attrs->answer_in_events;
    if (command->op == COMMAND_STOP_ETHERNET_RECEIVES) {
        free(*queue);
        *queue = NULL;
    } else if (attrs->is_default) {
        chip->ethernet->default_queue = attrs->producers;
    }
    return REASON_NONE;
}

enum reason ethernet_execute(struct chip *chip, const struct command *command, struct command_result *result,
                             picos_t ready)
{
    if (command->op < COMMAND_START_VPORT || command->op > COMMAND_STOP_ETHERNET_SENDS)
        return REASON_NONE;
    if (command->op == COMMAND_START_VPORT)
        return start_vport(chip, &command->vport.values);
    if (!chip->ethernet)
        return REASON_OBJECT_MISSING;
    switch (command->op) {
    case COMMAND_UPDATE_VPORT:
        update_vport(&chip->ethernet->vport, &command->vport);
        return REASON_NONE;
    case COMMAND_STOP_VPORT:
        ethernet_forget(chip);
        return REASON_NONE;
    case COMMAND_UPDATE_FILTERS:
        return update_filters(chip->ethernet, &command->filters);
    case COMMAND_START_ETHERNET_RECEIVES:
        return start_receiving(chip, command->cid, &command->raw);
    case COMMAND_START_ETHERNET_SENDS:
        return raw_send_start(chip, RAW_ETHERNET, command->cid, &command->raw);
    case COMMAND_STOP_ETHERNET_SENDS:
        return raw_send_stop(chip, RAW_ETHERNET, command->cid) ? REASON_NONE : REASON_OBJECT_MISSING;
    default:
        return change_receiving(chip, command, result, ready);
    }
}
