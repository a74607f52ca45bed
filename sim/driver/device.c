/* Bring-up and shutdown. */
#include "driver/device.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/address.h"

static int enable_function(struct host *host)
{
    host_spend(host, 2 * host->config.register_read);
    if (nic_config_read(host->nic, 0, 4) != ((uint32_t)QED_PCI_DEVICE_ID << 16 | QED_PCI_VENDOR_ID))
        return -ENODEV;
    nic_config_write(host->nic, QED_PCI_COMMAND, 2, QED_PCI_MEMORY | QED_PCI_BUS_MASTER);
    return 0;
}

static int open_command_ring(struct rnicsim_device *device)
{
    int error = spq_open(&device->spq, device->host);

    register_write(&device->registers, QED_GRC_DOORBELL_PAGES_START, DOORBELL_PAGE / HOST_PAGE_SIZE);
    return error ? error : context_map_command_ring(&device->registers, device->spq.ring.address);
}

static int start_function(struct rnicsim_device *device)
{
    const struct ring *ring = &device->vectors[0].ring;
    uint8_t data[QED_PF_START_BYTES] = {0};

    store_le64(data + QED_PF_START_EQ_PAGE_LIST, ring->page_list.address);
    data[QED_PF_START_EQ_PAGES] = (uint8_t)ring_pages(ring);
    /* Even a start that fails has used the command ring, which only a stop rewinds. */
    device->function_started = true;
    return device_command(device, &RAMROD(QED_PROTOCOL_COMMON, QED_COMMON_PF_START, COMMAND_RING_CID, data));
}

static int start_rdma(struct rnicsim_device *device)
{
    uint8_t data[QED_FUNC_INIT_BYTES] = {[QED_FUNC_INIT_CNQ_COUNT] = COMPLETION_VECTORS};

    for (size_t i = 0; i < COMPLETION_VECTORS; i++) {
        const struct ring *ring = &device->vectors[1 + i].ring;
        uint8_t *cnq = data + QED_FUNC_INIT_CNQS + i * QED_CNQ_BYTES;

        store_le16(cnq + QED_CNQ_STATUS_BLOCK, (uint16_t)(1 + i));
        cnq[QED_CNQ_PAGES] = (uint8_t)ring_pages(ring);
        store_le64(cnq + QED_CNQ_PAGE_LIST, ring->page_list.address);
        store_le16(cnq + QED_CNQ_ZONE, (uint16_t)i);
    }

    int error = device_command(device, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_FUNC_INIT, 0, data));

    device->rdma_started = !error;
    return error;
}

static struct rnicsim_device *new_device(struct host *host)
{
    struct rnicsim_device *device = must_calloc(1, sizeof *device);
    uint32_t reserved_key_index;

    device->host = device->waiter.host = host;
    events_init(&device->events, &device->waiter);
    list_init(&device->address_handles);
    device->pds.limit = MAX_PDS;
    device->regions.limit = QED_MAX_REGIONS;
    device->cqs.limit = DRIVER_MAX_CQS;
    device->srqs.limit = MAX_SRQS;
    device->qps.limit = DRIVER_MAX_QPS;
    id_take(&device->regions, NULL, &reserved_key_index);
    return device;
}

int driver_open(struct host *host, struct rnicsim_device **device)
{
    static int (*const steps[])(struct rnicsim_device *) = {open_command_ring, interrupts_open, start_function,
                                                            start_rdma};
    int error = host->driver ? -EBUSY : enable_function(host);

    if (error)
        return error;

    struct rnicsim_device *opened = new_device(host);

    error = registers_open(&opened->registers, host);
    for (size_t i = 0; !error && i < ARRAY_SIZE(steps); i++)
        error = steps[i](opened);
    if (error)
        (void)driver_close(opened);
    else
        *device = opened;
    return error;
}

bool driver_has_objects(const struct rnicsim_device *device)
{
    return device->pds.count || device->cqs.count;
}

static bool has_no_qps(void *device)
{
    return ((const struct rnicsim_device *)device)->qps.count == 0;
}

static int stop_firmware(struct rnicsim_device *device)
{
    struct ramrod stop_rdma = {.protocol = QED_PROTOCOL_ROCE, .opcode = QED_RDMA_FUNC_CLOSE};
    struct ramrod stop_function = {
        .protocol = QED_PROTOCOL_COMMON, .opcode = QED_COMMON_PF_STOP, .cid = COMMAND_RING_CID};
    int qp_error = device_await(device, has_no_qps, device, COMMAND_PATIENCE);
    int rdma_error = device->rdma_started ? device_command(device, &stop_rdma) : 0;
    int function_error = device->function_started ? device_command(device, &stop_function) : 0;

    if (qp_error)
        return qp_error;
    return rdma_error ? rdma_error : function_error;
}

int driver_close(struct rnicsim_device *device)
{
    assert(!driver_has_objects(device));

    int error = stop_firmware(device);

    interrupts_close(device);
    registers_close(&device->registers);
    nic_config_write(device->host->nic, QED_PCI_COMMAND, 2, 0);
    spq_close(&device->spq);
    driver_discard(device);
    return error;
}

void driver_discard(struct rnicsim_device *device)
{
    device->host->interrupt_handler = NULL;
    device->host->driver = NULL;
    for (struct list *node = device->address_handles.next, *next; node != &device->address_handles; node = next) {
        next = node->next;
        free(CONTAINER_OF(node, struct rnicsim_ah, link));
    }
    id_pool_release(&device->qps, qp_release);
    id_pool_release(&device->srqs, srq_release);
    id_pool_release(&device->cqs, cq_release);
    id_pool_release(&device->regions, mr_release);
    id_pool_release(&device->pds, free);
    bitmap_release(&device->toggles);
    bitmap_release(&device->live_halves);
    registers_release(&device->registers);
    free(device);
}

void rnicsim_query_device(const struct rnicsim_device *device, struct rnicsim_device_attr *attr)
{
    *attr = (struct rnicsim_device_attr){
        .max_mr_size = DRIVER_MAX_REGION_SIZE,
        .max_qp = device->qps.limit,
        .max_qp_wr = DRIVER_MAX_WRS,
        .max_sge = DRIVER_MAX_SGES,
        .max_inline_data = DRIVER_MAX_INLINE,
        .max_cq = device->cqs.limit,
        .max_cqe = DRIVER_MAX_CQES,
        .max_mr = DRIVER_MAX_MRS,
        .max_pd = device->pds.limit,
        .max_srq = device->srqs.limit,
        .max_srq_wr = DRIVER_MAX_WRS,
        .max_srq_sge = DRIVER_MAX_SGES,
        .max_qp_rd_atom = DRIVER_MAX_READ_DEPTH,
        .max_qp_init_rd_atom = DRIVER_MAX_READ_DEPTH,
        .max_fast_reg_page_list_len = MAX_FAST_PAGES,
        .num_comp_vectors = COMPLETION_VECTORS,
        .phys_port_cnt = NIC_PORTS,
    };
}
