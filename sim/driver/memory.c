/* Buffers, protection domains, regions and windows. */
#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/handles.h"
#include "driver/user.h"

/* As in qedr, a list of up to 64 KiB has one level. */
#define ONE_LEVEL_PAGES 8192

static const char buffer_noun[] = "buffer";

int rnicsim_alloc_buffer(struct rnicsim_device *device, uint64_t length, struct rnicsim_buffer *buffer)
{
    REFUSE_UNLESS(device, buffer);

    struct dma dma;
    int error = length ? dma_alloc(device->host, length, buffer_noun, &dma) : -EINVAL;

    if (!error)
        *buffer = (struct rnicsim_buffer){.bytes = dma.bytes, .addr = dma.address, .length = length};
    return error;
}

int rnicsim_free_buffer(struct rnicsim_device *device, const struct rnicsim_buffer *buffer)
{
    REFUSE_UNLESS(device, buffer);

    const struct allocation *allocation = memory_allocation_at(&device->host->memory, buffer->addr);

    return allocation && allocation->what == buffer_noun && host_free(device->host, buffer->addr) ? 0 : -EINVAL;
}

int rnicsim_alloc_pd(struct rnicsim_device *device, struct rnicsim_pd **pd)
{
    REFUSE_UNLESS(device, pd);

    struct rnicsim_pd *created = must_calloc(1, sizeof *created);

    if (!id_take(&device->pds, created, &created->id)) {
        free(created);
        return -ENOMEM;
    }
    created->device = device;
    *pd = created;
    return 0;
}

int rnicsim_dealloc_pd(struct rnicsim_pd *pd)
{
    REFUSE_UNLESS(device_of_pd(pd), true);
    if (pd->users)
        return -EBUSY;
    id_return(&pd->device->pds, pd->id);
    HANDLE_FREE(pd->device->host, pd);
    return 0;
}

bool mr_access_is_valid(unsigned access)
{
    bool writes = access & (RNICSIM_ACCESS_REMOTE_WRITE | RNICSIM_ACCESS_REMOTE_ATOMIC);

    return access < 2 * RNICSIM_ACCESS_ZERO_BASED && (!writes || access & RNICSIM_ACCESS_LOCAL_WRITE);
}

static uint32_t page_shift_of(const struct rnicsim_page_map *map)
{
    return map->page_size ? (uint32_t)__builtin_ctz(map->page_size) : HOST_PAGE_SHIFT;
}

static uint64_t pages_spanned(const struct rnicsim_page_map *map)
{
    uint64_t page_size = BIT(page_shift_of(map));

    return DIV_ROUND_UP(map->iova % page_size + map->length, page_size);
}

static bool extent_is_valid(uint64_t start, uint64_t length)
{
    return length && length <= DRIVER_MAX_REGION_SIZE && length - 1 <= UINT64_MAX - start;
}

static int check_map(const struct host *host, const struct rnicsim_page_map *map)
{
    uint32_t shift = page_shift_of(map);

    if (map->page_size & (map->page_size - 1) || shift < HOST_PAGE_SHIFT || shift > QED_MAX_PAGE_SHIFT || !map->pages ||
        !extent_is_valid(map->iova, map->length) || map->page_count < pages_spanned(map))
        return -EINVAL;

    uint64_t offset = map->iova % BIT(shift), left = map->length;

    for (const uint64_t *page = map->pages; left; page++) {
        uint64_t covered = MIN(left, BIT(shift) - offset);

        if (*page % BIT(shift))
            return -EINVAL;
        if (!memory_bytes(&host->memory, *page + offset, covered))
            return -EFAULT;
        left -= covered;
        offset = 0;
    }
    return 0;
}

/* Without `map->pages`, the pages are those at `address`. */
static int build_page_list(struct host *host, const struct rnicsim_page_map *map, uint64_t address, struct dma *list)
{
    uint64_t count = pages_spanned(map), first = address & ~(uint64_t)(HOST_PAGE_SIZE - 1);
    int error = page_list_alloc(host, count, list);

    for (uint64_t i = 0; !error && i < count; i++)
        store_le64(list->bytes + i * sizeof(uint64_t), map->pages ? map->pages[i] : first + i * HOST_PAGE_SIZE);
    return error;
}

/* Cuts the list into the smallest leaves that a root of the same size can name. */
static int add_second_level(struct host *host, struct rnicsim_mr *mr, uint64_t pages, uint8_t *data)
{
    uint32_t code = 0;
    uint64_t per_leaf = HOST_PAGE_SIZE / sizeof(uint64_t);

    for (; per_leaf * per_leaf < pages; per_leaf *= 2)
        code++;

    uint64_t leaves = DIV_ROUND_UP(pages, per_leaf);
    int error = page_list_alloc(host, leaves, &mr->root);

    for (uint64_t i = 0; !error && i < leaves; i++)
        store_le64(mr->root.bytes + i * sizeof(uint64_t), mr->leaves.address + i * per_leaf * sizeof(uint64_t));
    data[QED_MR_KIND] |= (uint8_t)field_put(code, QED_MR_LEAF_SIZE);
    return error;
}

static uint32_t access_flags(unsigned access)
{
    return QED_MR_LOCAL_READ | (access & RNICSIM_ACCESS_LOCAL_WRITE ? QED_MR_LOCAL_WRITE : 0) |
           (access & RNICSIM_ACCESS_REMOTE_WRITE ? QED_MR_REMOTE_WRITE : 0) |
           (access & RNICSIM_ACCESS_REMOTE_READ ? QED_MR_REMOTE_READ : 0) |
           (access & RNICSIM_ACCESS_REMOTE_ATOMIC ? QED_MR_REMOTE_ATOMIC : 0) |
           (access & RNICSIM_ACCESS_MW_BIND ? QED_MR_BIND : 0) |
           (access & RNICSIM_ACCESS_ZERO_BASED ? QED_MR_ZERO_BASED : 0);
}

static int describe_pages(struct rnicsim_mr *mr, const struct rnicsim_page_map *map, unsigned access, uint8_t *data)
{
    struct host *host = mr->pd->device->host;
    bool two_levels = pages_spanned(map) > ONE_LEVEL_PAGES;
    int error = build_page_list(host, map, mr->borrowed.address ? mr->borrowed.address : map->iova, &mr->leaves);

    if (!error && two_levels)
        error = add_second_level(host, mr, pages_spanned(map), data);
    store_le16(data + QED_MR_FLAGS, (uint16_t)(access_flags(access) | (two_levels ? QED_MR_TWO_LEVEL : 0) |
                                               field_put(page_shift_of(map) - HOST_PAGE_SHIFT, QED_MR_PAGE_SIZE)));
    data[QED_MR_LENGTH_HIGH] = (uint8_t)(map->length >> 32);
    store_le32(data + QED_MR_LENGTH_LOW, (uint32_t)map->length);
    store_le64(data + QED_MR_ADDRESS, map->iova);
    store_le64(data + QED_MR_PAGE_LIST, two_levels ? mr->root.address : mr->leaves.address);
    return error;
}

void mr_release(void *object)
{
    struct rnicsim_mr *mr = object;

    fifo_release(&mr->fast_lists);
    HANDLE_FREE(mr->pd->device->host, mr);
}

static void free_region(struct rnicsim_mr *mr)
{
    struct rnicsim_device *device = mr->pd->device;

    for (uint32_t i = 0; i < mr->fast_lists.count; i++)
        dma_free(device->host, fifo_at(&mr->fast_lists, i));
    dma_free(device->host, &mr->leaves);
    dma_free(device->host, &mr->root);
    dma_free(device->host, &mr->borrowed);
    id_return(&device->regions, mr->key >> 8);
    mr->pd->users--;
    mr->pd->windows -= mr->is_window;
    mr_release(mr);
}

/* Only a fixed region has a `map`, and only a program's has a `user_address`. */
static int create_region(struct rnicsim_pd *pd, enum qed_region_type type, const struct rnicsim_page_map *map,
                         uint64_t user_address, unsigned access, struct rnicsim_mr **mr)
{
    struct rnicsim_device *device = pd->device;
    struct rnicsim_mr *created = must_calloc(1, sizeof(struct rnicsim_mw));
    uint8_t data[QED_MR_BYTES] = {[QED_MR_KIND] = (uint8_t)field_put(type, QED_MR_TYPE)};
    uint32_t index;

    if (!id_take(&device->regions, created, &index)) {
        free(created);
        return -ENOMEM;
    }
    *created = (struct rnicsim_mr){
        .pd = pd, .key = index << 8, .is_window = type == QED_MR_TYPE_WINDOW, .fast_lists = FIFO_OF(struct dma)};
    pd->users++;
    pd->windows += created->is_window;
    store_le16(data + QED_MR_PD, (uint16_t)pd->id);
    store_le32(data + QED_MR_INDEX, index);

    int error = context_map(&device->registers, ILT_REGIONS, index);

    if (!error && user_address)
        error = dma_borrow(device->host, user_address, map->length, &created->borrowed);
    if (!error && map)
        error = describe_pages(created, map, access, data);
    if (!error)
        error = device_command_with(device, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_REGISTER_MR, 0, data),
                                    &(struct sequel){.undo = {{QED_RDMA_DEREGISTER_MR, .id = index}}, .undo_count = 1});
    if (error)
        free_region(created);
    else
        *mr = created;
    return error;
}

int rnicsim_reg_mr(struct rnicsim_pd *pd, uint64_t addr, uint64_t length, unsigned access, struct rnicsim_mr **mr)
{
    REFUSE_UNLESS(device_of_pd(pd), mr);
    if (!extent_is_valid(addr, length) || !mr_access_is_valid(access))
        return -EINVAL;
    if (!memory_bytes(&pd->device->host->memory, addr, length))
        return -EFAULT;
    return create_region(pd, QED_MR_TYPE_FIXED, &(struct rnicsim_page_map){.iova = addr, .length = length}, 0, access,
                         mr);
}

int driver_reg_user_mr(struct rnicsim_pd *pd, uint64_t address, uint64_t length, uint64_t iova, unsigned access,
                       struct rnicsim_mr **mr)
{
    REFUSE_UNLESS(device_of_pd(pd), mr);

    const struct rnicsim_page_map map = {.iova = iova, .length = length};

    if (!is_window_address(address))
        return -EFAULT;
    if (!extent_is_valid(iova, length) || length > UINT64_MAX - iova || (address ^ iova) % HOST_PAGE_SIZE ||
        !mr_access_is_valid(access))
        return -EINVAL;
    return create_region(pd, QED_MR_TYPE_FIXED, &map, address, access, mr);
}

int rnicsim_reg_mr_pages(struct rnicsim_pd *pd, const struct rnicsim_page_map *map, unsigned access,
                         struct rnicsim_mr **mr)
{
    REFUSE_UNLESS(device_of_pd(pd), map && mr);

    int error = mr_access_is_valid(access) ? check_map(pd->device->host, map) : -EINVAL;

    return error ? error : create_region(pd, QED_MR_TYPE_FIXED, map, 0, access, mr);
}

int rnicsim_dereg_mr(struct rnicsim_mr *mr)
{
    REFUSE_UNLESS(device_of_mr(mr), true);

    uint8_t data[QED_DEREGISTER_BYTES] = {0};

    store_le32(data + QED_DEREGISTER_INDEX, mr->key >> 8);

    struct ramrod ramrod = RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_DEREGISTER_MR, 0, data);
    int error = device_command_once(mr->pd->device, &ramrod, &mr->gone);

    /* Firmware gives one answer for a region that it has lost and for one that has windows bound to it. */
    if (ramrod_found_bad_state(&ramrod))
        error = !mr->is_window && mr->pd->windows ? -EBUSY : 0;
    if (!error)
        free_region(mr);
    return error;
}

int rnicsim_alloc_mr(struct rnicsim_pd *pd, uint32_t max_pages, struct rnicsim_mr **mr)
{
    REFUSE_UNLESS(device_of_pd(pd), mr);

    int error =
        max_pages && max_pages <= MAX_FAST_PAGES ? create_region(pd, QED_MR_TYPE_FAST, NULL, 0, 0, mr) : -EINVAL;

    if (!error)
        (*mr)->max_pages = max_pages;
    return error;
}

int rnicsim_map_mr(struct rnicsim_mr *mr, const struct rnicsim_page_map *map)
{
    REFUSE_UNLESS(device_of_mr(mr), map);

    struct host *host = mr->pd->device->host;
    struct fifo *lists = &mr->fast_lists;
    struct dma list;
    int error = check_map(host, map);

    if (!error)
        error = pages_spanned(map) <= mr->max_pages ? build_page_list(host, map, 0, &list) : -EINVAL;
    if (error)
        return error;
    if (lists->count && !mr->mapping_posted) {
        dma_free(host, fifo_at(lists, lists->count - 1));
        fifo_truncate(lists, lists->count - 1);
    }
    *(struct dma *)fifo_push(lists) = list;
    mr->mapping_posted = false;
    mr->iova = map->iova;
    mr->length = map->length;
    mr->page_shift = page_shift_of(map);
    return 0;
}

void mr_registration_done(struct rnicsim_device *device, uint32_t key, uint64_t page_list)
{
    struct rnicsim_mr *mr = id_owner(&device->regions, key >> 8);
    uint32_t older = 0;

    if (!mr)
        return;
    while (older < mr->fast_lists.count && ((struct dma *)fifo_at(&mr->fast_lists, older))->address != page_list)
        older++;
    if (older == mr->fast_lists.count)
        return;
    for (; older; older--, fifo_pop(&mr->fast_lists))
        dma_free(device->host, fifo_front(&mr->fast_lists));
}

uint32_t rnicsim_mr_lkey(const struct rnicsim_mr *mr)
{
    return mr ? mr->key : 0;
}

uint32_t rnicsim_mr_rkey(const struct rnicsim_mr *mr)
{
    return mr ? mr->key : 0;
}

int rnicsim_alloc_mw(struct rnicsim_pd *pd, struct rnicsim_mw **mw)
{
    REFUSE_UNLESS(device_of_pd(pd), mw);

    struct rnicsim_mr *region;
    int error = create_region(pd, QED_MR_TYPE_WINDOW, NULL, 0, 0, &region);

    if (!error)
        *mw = CONTAINER_OF(region, struct rnicsim_mw, region);
    return error;
}

int rnicsim_dealloc_mw(struct rnicsim_mw *mw)
{
    return mw ? rnicsim_dereg_mr(&mw->region) : -EINVAL;
}

uint32_t rnicsim_mw_rkey(const struct rnicsim_mw *mw)
{
    return mw ? mw->region.key : 0;
}
