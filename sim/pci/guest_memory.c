#include "pci/guest_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/util.h"

/* Software polls the end of a write: a completion's toggle, or the last word of a message. */
#define ORDERED_TAIL 64U

/* The index of the first region that ends after `address`. */
static uint32_t find(const struct guest_memory *memory, uint64_t address)
{
    uint32_t low = 0, high = memory->count;

    while (low < high) {
        const uint32_t middle = (low + high) / 2;

        if (memory->regions[middle].address + (memory->regions[middle].length - 1) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int refuse(int error, const char *words, const char **cause)
{
    *cause = words ? words : strerror(error);
    return error;
}

static int map(struct guest_region *region, int descriptor, uint64_t offset, const char **cause)
{
    struct stat file;

    if (fstat(descriptor, &file) || !S_ISREG(file.st_mode))
        return refuse(EINVAL, "its descriptor is not that of a file", cause);
    /* A page past the end would raise SIGBUS when touched. */
    if (offset > (uint64_t)file.st_size || region->length > (uint64_t)file.st_size - offset)
        return refuse(EINVAL, "it runs past the end of its file", cause);

    /* A file of huge pages has their size as its block size. */
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE),
                   unit = DIV_ROUND_UP(MAX((uint64_t)file.st_blksize, 1), page) * page;
    const uint64_t lead = offset % unit;

    region->mapping_length = DIV_ROUND_UP(lead + region->length, unit) * unit;
    region->mapping = mmap(NULL, region->mapping_length, region->writable ? PROT_READ | PROT_WRITE : PROT_READ,
                           MAP_SHARED, descriptor, (off_t)(offset - lead));
    if (region->mapping == MAP_FAILED)
        return refuse(errno, NULL, cause);
    region->bytes = (uint8_t *)region->mapping + lead;
    return 0;
}

int guest_memory_add(struct guest_memory *memory, struct guest_region region, int descriptor, uint64_t offset,
                     const char **cause)
{
    const uint32_t at = find(memory, region.address);

    if (!region.length || region.length - 1 > UINT64_MAX - region.address)
        return refuse(EINVAL, "it is empty, or runs past the last address", cause);
    if (at < memory->count && memory->regions[at].address <= region.address + (region.length - 1))
        return refuse(EEXIST, "it overlaps another", cause);
    if (memory->count == GUEST_MAX_REGIONS)
        return refuse(ENOSPC, "there are too many", cause);

    const int error = descriptor < 0 ? 0 : map(&region, descriptor, offset, cause);

    if (error)
        return error;
    memory->regions = must_resize(memory->regions, memory->count + 1, sizeof region);
    memmove(&memory->regions[at + 1], &memory->regions[at], (memory->count++ - at) * sizeof region);
    memory->regions[at] = region;
    memory->ever_shared |= descriptor >= 0 && region.writable;
    return 0;
}

static void unmap(const struct guest_region *region)
{
    if (region->bytes)
        munmap(region->mapping, region->mapping_length);
}

bool guest_memory_remove(struct guest_memory *memory, uint64_t address, uint64_t length)
{
    const uint32_t at = find(memory, address);

    if (at == memory->count || memory->regions[at].address != address || memory->regions[at].length != length)
        return false;
    unmap(&memory->regions[at]);
    memmove(&memory->regions[at], &memory->regions[at + 1], (--memory->count - at) * sizeof *memory->regions);
    return true;
}

void guest_memory_clear(struct guest_memory *memory)
{
    for (uint32_t i = 0; i < memory->count; i++)
        unmap(&memory->regions[i]);
    free(memory->regions);
    *memory = (struct guest_memory){.ever_shared = memory->ever_shared};
}

static uint32_t part_in(const struct guest_region *region, uint64_t address, uint32_t length)
{
    return (uint32_t)MIN(length, region->length - (address - region->address));
}

/* Whether the regions from `at` on allow the whole access, without a gap. */
static bool allows(const struct guest_memory *memory, uint32_t at, uint64_t address, uint32_t length, bool write)
{
    for (; length; at++) {
        if (at == memory->count)
            return false;

        const struct guest_region *region = &memory->regions[at];

        if (region->address > address || !region->bytes || !(write ? region->writable : region->readable))
            return false;

        const uint32_t part = part_in(region, address, length);

        address += part;
        length -= part;
    }
    return true;
}

/* The widest aligned access that fits. */
static uint32_t width_at(const uint8_t *shared, uint32_t length)
{
    uint32_t width = sizeof(uint64_t);

    while (width > length || (uintptr_t)shared % width)
        width /= 2;
    return width;
}

/* memcpy() keeps no order, and may tear an index. */
static void store_in_order(uint8_t *shared, const uint8_t *data, uint32_t length)
{
    uint32_t at = length - MIN(length, ORDERED_TAIL);

    memcpy(shared, data, at);
    for (uint32_t width; at < length; at += width) {
        void *to = shared + at;

        width = width_at(to, length - at);
        if (width == sizeof(uint64_t))
            __atomic_store_n((uint64_t *)to, load_le64(data + at), __ATOMIC_RELEASE);
        else if (width == sizeof(uint32_t))
            __atomic_store_n((uint32_t *)to, load_le32(data + at), __ATOMIC_RELEASE);
        else if (width == sizeof(uint16_t))
            __atomic_store_n((uint16_t *)to, load_le16(data + at), __ATOMIC_RELEASE);
        else
            __atomic_store_n((uint8_t *)to, data[at], __ATOMIC_RELEASE);
    }
}

/* A short read may be of a producer that the guest is moving. */
static void load_untorn(uint8_t *data, const uint8_t *shared, uint32_t length)
{
    if (length > sizeof(uint64_t)) {
        memcpy(data, shared, length);
        return;
    }
    for (uint32_t at = 0, width; at < length; at += width) {
        const void *from = shared + at;

        width = width_at(from, length - at);
        if (width == sizeof(uint64_t))
            store_le64(data + at, __atomic_load_n((const uint64_t *)from, __ATOMIC_ACQUIRE));
        else if (width == sizeof(uint32_t))
            store_le32(data + at, __atomic_load_n((const uint32_t *)from, __ATOMIC_ACQUIRE));
        else if (width == sizeof(uint16_t))
            store_le16(data + at, __atomic_load_n((const uint16_t *)from, __ATOMIC_ACQUIRE));
        else
            data[at] = __atomic_load_n((const uint8_t *)from, __ATOMIC_ACQUIRE);
    }
}

static bool move(const struct guest_memory *memory, uint64_t address, uint8_t *data, uint32_t length, bool write)
{
    uint32_t at = find(memory, address);

    if (!allows(memory, at, address, length, write))
        return false;
    for (uint32_t done = 0, part; done < length; done += part, at++) {
        const struct guest_region *region = &memory->regions[at];
        uint8_t *shared = region->bytes + (address + done - region->address);

        part = part_in(region, address + done, length - done);
        if (write)
            store_in_order(shared, data + done, part);
        else
            load_untorn(data + done, shared, part);
    }
    return true;
}

bool guest_memory_read(const struct guest_memory *memory, uint64_t address, void *data, uint32_t length)
{
    return move(memory, address, data, length, false);
}

bool guest_memory_write(const struct guest_memory *memory, uint64_t address, const void *data, uint32_t length)
{
    return move(memory, address, (void *)data, length, true);
}
