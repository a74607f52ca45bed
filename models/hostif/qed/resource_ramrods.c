/* The ramrods of the function, regions, CQs and SRQs. */
#include "base/bytes.h"
#include "hostif/qed/command_layout.h"
#include "hostif/qed/ramrods.h"
#include "hostif/qed/register_layout.h"
#include "hostif/qed/ring_layout.h"

_Static_assert(QED_MAX_CNQS <= MAX_NOTIFY_QUEUES, "every CNQ must have a place in the command");

static uint8_t decode_size_code(uint32_t code, const char *field, struct verdict *verdict)
{
    return (uint8_t)verdict_range(verdict, QED_RING_PAGE_SHIFT + code, QED_RING_PAGE_SHIFT, QED_MAX_PAGE_SHIFT, field);
}

struct ring_attrs qed_decode_ring(const uint8_t *page_list, uint32_t page_count, struct verdict *verdict)
{
    return (struct ring_attrs){
        .pages = {.address = load_le64(page_list), .page_shift = QED_RING_PAGE_SHIFT},
        .page_count = verdict_range(verdict, page_count, 1, UINT16_MAX, "page count"),
    };
}

uint32_t qed_decode_icid(uint32_t cid, const char *field, struct verdict *verdict)
{
    return verdict_range(verdict, cid, 0, QED_MAX_ICIDS - 1, field);
}

void qed_decode_result_address(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    command->result_address = load_le64(data);
    verdict_require(verdict, command->result_address != 0, "result address");
}

void qed_decode_status_index(struct notify_ring_attrs *ring, uint16_t block, uint8_t slot, struct verdict *verdict)
{
    ring->status_block = (uint16_t)verdict_range(verdict, block, 0, QED_STATUS_BLOCKS - 1, "status block");
    ring->status_slot = (uint8_t)verdict_range(verdict, slot, 0, QED_STATUS_SLOTS - 1, "status block slot");
}

void qed_decode_pf_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    command->event_ring.ring = qed_decode_ring(data + QED_PF_START_EQ_PAGE_LIST, data[QED_PF_START_EQ_PAGES], verdict);
    qed_decode_status_index(&command->event_ring, load_le16(data + QED_PF_START_STATUS_BLOCK),
                            data[QED_PF_START_STATUS_SLOT], verdict);
}

void qed_decode_func_init(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    verdict_require(verdict, data[QED_FUNC_INIT_FIRST_CNQ] == 0, "first CNQ");
    command->notify.count = verdict_range(verdict, data[QED_FUNC_INIT_CNQ_COUNT], 0, QED_MAX_CNQS, "CNQ count");
    for (uint32_t i = 0; i < command->notify.count; i++) {
        const uint8_t *cnq = data + QED_FUNC_INIT_CNQS + i * QED_CNQ_BYTES;
        struct notify_ring_attrs *queue = &command->notify.queues[i];

        queue->ring = qed_decode_ring(cnq + QED_CNQ_PAGE_LIST, cnq[QED_CNQ_PAGES], verdict);
        qed_decode_status_index(queue, load_le16(cnq + QED_CNQ_STATUS_BLOCK), cnq[QED_CNQ_STATUS_SLOT], verdict);
        queue->consumer_zone =
            (uint16_t)verdict_range(verdict, load_le16(cnq + QED_CNQ_ZONE), 0, QED_QUEUE_ZONES - 1, "queue zone");
    }
}

static uint32_t decode_region_index(const uint8_t *index, struct verdict *verdict)
{
    return verdict_range(verdict, load_le32(index), 1, QED_MAX_REGIONS - 1, "region index");
}

static uint8_t decode_region_access(uint16_t flags)
{
    return (uint8_t)(flag_as(flags, QED_MR_REMOTE_READ, ACCESS_REMOTE_READ) |
                     flag_as(flags, QED_MR_REMOTE_WRITE, ACCESS_REMOTE_WRITE) |
                     flag_as(flags, QED_MR_REMOTE_ATOMIC, ACCESS_REMOTE_ATOMIC) |
                     flag_as(flags, QED_MR_LOCAL_WRITE, ACCESS_LOCAL_WRITE) |
                     flag_as(flags, QED_MR_LOCAL_READ, ACCESS_LOCAL_READ) | flag_as(flags, QED_MR_BIND, ACCESS_BIND));
}

/* Linux sends rubbish in the size codes that a region does not use, and calls its fast regions physical although they
 * have page lists. So each field is read only where it has a meaning. */
void qed_decode_register(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    static const uint8_t kinds[] = {
        [QED_MR_TYPE_FIXED] = REGION_FIXED, [QED_MR_TYPE_FAST] = REGION_FAST, [QED_MR_TYPE_WINDOW] = REGION_WINDOW};
    const uint16_t flags = load_le16(data + QED_MR_FLAGS);
    const uint32_t type = field_get(data[QED_MR_KIND], QED_MR_TYPE);
    struct region_attrs *region = &command->region;

    command->id = decode_region_index(data + QED_MR_INDEX, verdict);
    region->key = command->id << 8 | data[QED_MR_KEY_VARIANT];
    region->pd = load_le16(data + QED_MR_PD);
    region->kind = kinds[verdict_range(verdict, type, 0, ARRAY_SIZE(kinds) - 1, "region type")];
    region->access = decode_region_access(flags);
    region->pages.page_shift = QED_RING_PAGE_SHIFT;
    if (flags & QED_MR_TWO_LEVEL)
        region->pages.leaf_shift =
            decode_size_code(field_get(data[QED_MR_KIND], QED_MR_LEAF_SIZE), "list page size", verdict);
    if (region->kind != REGION_FIXED)
        return;
    region->whole_bus = data[QED_MR_BUS_FLAGS] & QED_MR_WHOLE_BUS;
    if (region->whole_bus)
        return;
    region->zero_based = flags & QED_MR_ZERO_BASED;
    region->physical = flags & QED_MR_PHYSICAL;
    region->address = load_le64(data + QED_MR_ADDRESS);
    region->length = (uint64_t)data[QED_MR_LENGTH_HIGH] << 32 | load_le32(data + QED_MR_LENGTH_LOW);
    verdict_require(verdict, region->length <= UINT64_MAX - region->address, "region length");
    region->pages.address = load_le64(data + QED_MR_PAGE_LIST);
    region->pages.page_shift = decode_size_code(field_get(flags, QED_MR_PAGE_SIZE), "page size", verdict);
}

void qed_decode_deregister(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    command->id = decode_region_index(data + QED_DEREGISTER_INDEX, verdict);
}

static void set_cq_shape(struct cq_attrs *cq, uint32_t max_entries, bool two_level, uint8_t leaf_code,
                         struct verdict *verdict)
{
    const uint32_t capacity = cq->ring.page_count * (QED_RING_PAGE_BYTES / QED_CQE_BYTES);

    cq->max_entries = verdict_range(verdict, max_entries, 1, capacity - 1, "maximum CQEs");
    if (two_level)
        cq->ring.pages.leaf_shift = decode_size_code(leaf_code, "list page size", verdict);
}

void qed_decode_create_cq(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct cq_attrs *cq = &command->cq;

    cq->ring = qed_decode_ring(data + QED_CQ_PAGE_LIST, load_le16(data + QED_CQ_PAGES), verdict);
    set_cq_shape(cq, load_le32(data + QED_CQ_MAX_ENTRIES), data[QED_CQ_TWO_LEVEL], data[QED_CQ_LEAF_SIZE], verdict);
    cq->handle = load_le64(data + QED_CQ_HANDLE);
    cq->moderation_us = load_le16(data + QED_CQ_MODERATION_US);
    cq->notify_queue = (uint8_t)verdict_range(verdict, data[QED_CQ_CNQ], 0, QED_MAX_CNQS - 1, "CNQ");
    cq->toggle = verdict_range(verdict, data[QED_CQ_TOGGLE], 0, 1, "toggle");
}

void qed_decode_resize_cq(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct cq_attrs *cq = &command->cq;

    cq->ring = qed_decode_ring(data + QED_RESIZE_PAGE_LIST, load_le16(data + QED_RESIZE_PAGES), verdict);
    set_cq_shape(cq, load_le32(data + QED_RESIZE_MAX_ENTRIES), data[QED_RESIZE_FLAGS] & QED_RESIZE_TWO_LEVEL,
                 data[QED_RESIZE_LEAF_SIZE], verdict);
    cq->toggle = data[QED_RESIZE_FLAGS] & QED_RESIZE_TOGGLE;
    qed_decode_result_address(data + QED_RESIZE_RESULT, command, verdict);
}

void qed_encode_resized_cq(const struct command *command, const struct command_result *result, uint8_t *bytes)
{
    (void)command;
    store_le32(bytes + QED_RESIZED_CONSUMER, result->cq_consumer);
    store_le32(bytes + QED_RESIZED_PRODUCER, result->cq_producer);
}

void qed_encode_destroyed_cq(const struct command *command, const struct command_result *result, uint8_t *bytes)
{
    (void)command;
    store_le16(bytes + QED_DESTROYED_CQ_NOTIFICATIONS, result->cq_notifications);
}

void qed_decode_create_srq(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const uint32_t page_bytes =
        verdict_range(verdict, load_le16(data + QED_SRQ_PAGE_BYTES), QED_RING_PAGE_BYTES, UINT16_MAX, "page size");
    struct srq_attrs *srq = &command->srq;

    verdict_require(verdict, __builtin_popcount(page_bytes) == 1, "page size");
    command->id = load_le16(data + QED_SRQ_ID);
    srq->ring = qed_decode_ring(data + QED_SRQ_PAGE_LIST, load_le16(data + QED_SRQ_PAGES), verdict);
    srq->ring.pages.page_shift = (uint8_t)__builtin_ctz(page_bytes);
    srq->producers_address = load_le64(data + QED_SRQ_PRODUCERS);
    srq->pd = load_le16(data + QED_SRQ_PD);
    srq->xrc = data[QED_SRQ_FLAGS] & QED_SRQ_XRC;
    if (!srq->xrc)
        return;
    srq->privileged = data[QED_SRQ_FLAGS] & QED_SRQ_PRIVILEGED;
    srq->xrc_domain = load_le16(data + QED_SRQ_XRC_DOMAIN);
    srq->cq = qed_decode_icid(load_le32(data + QED_SRQ_XRC_CQ), "CQ cid", verdict);
}

void qed_decode_change_srq(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    (void)verdict;
    command->id = load_le16(data + QED_SRQ_CHANGE_ID);
    if (command->op == COMMAND_MODIFY_SRQ)
        command->srq.limit = load_le32(data + QED_SRQ_CHANGE_LIMIT);
}
