#include "check/ring_checker.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "context/command.h"
#include "hostif/qed/rings.h"
#include "queue/ring.h"

struct rung_request {
    uint64_t position;
    uint32_t size, checksum;
    bool excused; /* reported already, or the driver may now change it */
};

struct watched_queue {
    struct ring_attrs ring;
    struct fifo requests; /* of struct rung_request: rung and not finished */
    uint64_t position;    /* after the newest */
    uint64_t bytes;       /* of all those requests */
    uint32_t qpn;
    uint16_t finished, fetched;
    bool receive;
};

struct queue_table {
    struct watched_queue **queues; /* by icid */
    uint32_t size;
};

/* One event's look at a host. A read from a program's memory is a system call, so it fetches ahead. */
struct look {
    const struct host *host;
    uint64_t address;
    uint32_t length;
    uint8_t bytes[1024];
};

struct ring_checker {
    struct listener listener;
    struct world *world;
    struct queue_table *tables; /* by host */
    struct look look;
};

/* The range lies in one page. */
static bool peek_in_window(struct look *look, uint64_t address, uint8_t *data, uint32_t length)
{
    if (address < look->address || address + length > look->address + look->length) {
        look->address = address;
        look->length = (uint32_t)MIN(sizeof look->bytes, HOST_PAGE_SIZE - address % HOST_PAGE_SIZE);
        if (length > look->length ||
            window_read(&look->host->windows, address, look->bytes, look->length) != WINDOW_MOVED) {
            look->length = 0;
            return false;
        }
    }
    memcpy(data, look->bytes + (address - look->address), length);
    return true;
}

/* Unlike the device's own DMA, it takes no time, meets no fault and reports no mistake. */
static bool peek(struct look *look, uint64_t address, uint8_t *data, uint32_t length)
{
    const struct host *host = look->host;

    if (host->bus)
        return host->bus->read(host->bus->host, address, data, length, DMA_WQE);
    if (is_window_address(address))
        return peek_in_window(look, address, data, length);

    const uint8_t *bytes = memory_bytes(&host->memory, address, length);

    if (bytes)
        memcpy(data, bytes, length);
    return bytes != NULL;
}

static bool read_entry(struct look *look, uint64_t list, uint64_t index, uint64_t *entry)
{
    uint8_t bytes[sizeof *entry];

    if (!peek(look, list + index * sizeof bytes, bytes, sizeof bytes))
        return false;
    *entry = load_le64(bytes);
    return true;
}

/* False if the bytes are not in live memory. The device reports that when it comes to them. */
static bool read_in_page(struct look *look, const struct ring_attrs *ring, uint64_t position, uint8_t *data,
                         uint32_t length)
{
    const struct page_list *pages = &ring->pages;
    const uint64_t offset = position % ring_bytes(ring), per_leaf = BIT(pages->leaf_shift) / sizeof(uint64_t);
    uint64_t page = offset >> pages->page_shift, address = pages->address;

    if (pages->leaf_shift) {
        if (!read_entry(look, address, page / per_leaf, &address))
            return false;
        page %= per_leaf;
    }
    return read_entry(look, address, page, &address) &&
           peek(look, address + (offset & (BIT(pages->page_shift) - 1)), data, length);
}

static bool checksum_of(struct look *look, const struct watched_queue *queue, const struct rung_request *request,
                        uint32_t *checksum)
{
    uint8_t bytes[QED_MAX_WQE_ELEMENTS * QED_ELEMENT_BYTES];

    for (uint32_t offset = 0, length; offset < request->size; offset += length) {
        const uint64_t position = request->position + offset;

        length = MIN(request->size - offset, HOST_PAGE_SIZE - (uint32_t)(position % HOST_PAGE_SIZE));
        if (!read_in_page(look, &queue->ring, position, bytes + offset, length))
            return false;
    }
    *checksum = crc32_gzip_refl(0, bytes, request->size);
    return true;
}

static struct rung_request *request_at(const struct watched_queue *queue, uint32_t index)
{
    return fifo_at(&queue->requests, index);
}

static const char *queue_name(const struct watched_queue *queue)
{
    return queue->receive ? "receive" : "send";
}

static void excuse_all(struct watched_queue *queue)
{
    for (uint32_t i = 0; i < queue->requests.count; i++)
        request_at(queue, i)->excused = true;
}

static void note_doorbell(struct look *look, struct watched_queue *queue, uint16_t count)
{
    const uint16_t outstanding = (uint16_t)(count - queue->finished);

    /* A count that no ring of this size can hold is the device's to report. */
    if (outstanding > MIN(ring_bytes(&queue->ring) / QED_ELEMENT_BYTES, INT16_MAX))
        return;
    while (queue->requests.count < outstanding) {
        uint8_t first[QED_ELEMENT_BYTES];
        const bool readable = read_in_page(look, &queue->ring, queue->position, first, sizeof first);
        unsigned elements = !readable ? 0 : queue->receive ? qed_receive_elements(first) : qed_send_elements(first);
        struct rung_request *request = fifo_push(&queue->requests);

        *request = (struct rung_request){.position = queue->position, .size = MAX(elements, 1) * QED_ELEMENT_BYTES};
        request->excused = !checksum_of(look, queue, request, &request->checksum);
        queue->position += request->size;
        queue->bytes += request->size;
    }
    if (queue->bytes <= ring_bytes(&queue->ring))
        return;
    SITE_MISTAKE(&look->host->site, REASON_DOORBELL_PAST_END,
                 "%s doorbell for QP 0x%x leaves %u unfinished requests of %llu bytes in a ring of %llu",
                 queue_name(queue), queue->qpn, outstanding, (unsigned long long)queue->bytes,
                 (unsigned long long)ring_bytes(&queue->ring));
    excuse_all(queue);
}

static void compare(struct look *look, const struct watched_queue *queue, uint32_t index, const char *when)
{
    struct rung_request *request = request_at(queue, index);
    uint32_t checksum;

    if (request->excused || !checksum_of(look, queue, request, &checksum) || checksum == request->checksum)
        return;
    request->excused = true;
    SITE_MISTAKE(&look->host->site, REASON_WQE_CHANGED,
                 "%s request %u of QP 0x%x, at byte %llu of its ring, was written between its doorbell and its %s",
                 queue_name(queue), (uint16_t)(queue->finished + index), queue->qpn,
                 (unsigned long long)(request->position % ring_bytes(&queue->ring)), when);
}

static void note_fetched(struct look *look, struct watched_queue *queue, uint16_t count)
{
    const uint32_t end = MIN((uint16_t)(count - queue->finished), queue->requests.count);

    for (uint32_t index = (uint16_t)(queue->fetched - queue->finished); index < end; index++)
        compare(look, queue, index, "fetch");
    queue->fetched = count;
}

static void note_finished(struct look *look, struct watched_queue *queue, uint16_t count)
{
    for (; queue->finished != count && queue->requests.count; queue->finished++) {
        compare(look, queue, 0, "completion");
        queue->bytes -= request_at(queue, 0)->size;
        fifo_pop(&queue->requests);
    }
}

static struct watched_queue **slot_of(struct ring_checker *checker, uint32_t host, uint32_t qpn, bool receive)
{
    struct queue_table *table = &checker->tables[host];
    const uint32_t icid = (qpn & ~QPN_PREFIX) + !receive;

    table->queues = must_cover(table->queues, &table->size, icid, sizeof(struct watched_queue *));
    return &table->queues[icid];
}

static void forget(struct watched_queue **slot)
{
    if (*slot)
        fifo_release(&(*slot)->requests);
    free(*slot);
    *slot = NULL;
}

static void set_up(struct watched_queue **slot, const struct event *event)
{
    forget(slot);
    if (!event->ring || !event->ring->page_count)
        return;
    *slot = must_calloc(1, sizeof **slot);
    **slot = (struct watched_queue){.ring = *event->ring,
                                    .requests = FIFO_OF(struct rung_request),
                                    .qpn = event->qpn,
                                    .finished = event->count,
                                    .fetched = event->count,
                                    .receive = event->receive};
}

static void notify(struct listener *listener, const struct event *event)
{
    struct ring_checker *checker = CONTAINER_OF(listener, struct ring_checker, listener);
    struct look *look = &checker->look;
    struct watched_queue **slot = slot_of(checker, event->host, event->qpn, event->receive);

    look->host = checker->world->hosts[event->host];
    look->length = 0;
    if (event->kind == EVENT_QUEUE_SET_UP)
        set_up(slot, event);
    else if (!*slot)
        return;
    else if (event->kind == EVENT_QUEUE_RUNG)
        note_doorbell(look, *slot, event->count);
    else if (event->kind == EVENT_QUEUE_FETCHED)
        note_fetched(look, *slot, event->count);
    else if (event->kind == EVENT_QUEUE_FINISHED)
        note_finished(look, *slot, event->count);
    else
        excuse_all(*slot); /* to leave SQE, the driver marks what is left of the send queue as purged */
}

struct ring_checker *ring_checker_create(struct world *world)
{
    struct ring_checker *checker = must_calloc(1, sizeof *checker);

    checker->world = world;
    checker->tables = must_calloc(world->host_count, sizeof *checker->tables);
    checker->listener.notify = notify;
    checker->listener.kinds = EVENT_BIT(EVENT_QUEUE_SET_UP) | EVENT_BIT(EVENT_QUEUE_RUNG) |
                              EVENT_BIT(EVENT_QUEUE_FETCHED) | EVENT_BIT(EVENT_QUEUE_FINISHED) |
                              EVENT_BIT(EVENT_QP_ERROR);
    observer_add(&world->observer, &checker->listener);
    return checker;
}

void ring_checker_destroy(struct ring_checker *checker)
{
    if (!checker)
        return;
    observer_remove(&checker->world->observer, &checker->listener);
    for (uint32_t host = 0; host < checker->world->host_count; host++) {
        for (uint32_t icid = 0; icid < checker->tables[host].size; icid++)
            forget(&checker->tables[host].queues[icid]);
        free(checker->tables[host].queues);
    }
    free(checker->tables);
    free(checker);
}
