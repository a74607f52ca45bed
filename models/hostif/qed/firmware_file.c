#include "hostif/qed/firmware_file.h"

#include <assert.h>
#include <string.h>

#include "base/bytes.h"
#include "base/util.h"
#include "hostif/qed/register_layout.h"

/* The file is the offset of its debug part, an init part, and the debug part. Each part starts with the offset and
 * length of each of its buffers, counted from the part. */
enum init_buffer {
    INIT_VERSION,
    INIT_OPERATIONS,
    INIT_VALUES,
    INIT_MODE_TREE,
    INIT_RAM_OFFSETS,
    INIT_OVERLAYS,
    INIT_BUFFERS
};
#define DEBUG_MEMORIES 2
#define DEBUG_BUFFERS  19
#define HEADER_BYTES   8U

#define OPERATION_IF_PHASE      3U
#define OPERATION_SKIP_COUNT    0xffff0000U
#define ANY_FUNCTION_PHASE      0xffff0002U
#define OPERATION_COPY_SETTINGS 0x131U /* a write, from the run-time table, by DMAE */
#define OPERATION_DWORD_ADDRESS 0xfffffe00U
#define OVERLAY_OF_ONE_WORD     0x100U /* for processor 0. The driver refuses to load without an overlay */

#define BLOCK_TABLE_BYTES 5888U /* the driver indexes some debug buffers by block, whatever their length */
#define LARGEST_MEMORY    0xffffffU
#define MAX_DUMP_WORDS    0x3fffffffU
#define DECLARED_MEMORIES (MAX_DUMP_WORDS / LARGEST_MEMORY + 1)

/* Which indices of the driver's run-time table go where. */
static const struct {
    uint16_t first, count;
    uint32_t address;
} copies[] = {
    {0x0000, 0x001a, QED_GRC_RT(0x0000)},        {0x001a, 0x02e0, QED_GRC_STATUS_SETTINGS},
    {0x02fa, 0x02e0, QED_GRC_STATUS_ADDRESS(0)}, {0x05da, 0x1140, QED_GRC_SLOT_SETTINGS},
    {0x171a, 0x0035, QED_GRC_RT(0x171a)},        {0x174f, 0x55f0, QED_GRC_ILT(0)},
    {0x6d3f, 0x1b69, QED_GRC_RT(0x6d3f)},
};

/* A part as it is being written, over zeros. */
struct part {
    uint8_t *start, *end;
};

static void start_part(struct part *part, unsigned buffers)
{
    part->start = part->end;
    part->end += HEADER_BYTES * buffers;
}

static void put_word(struct part *part, uint32_t word)
{
    store_le32(part->end, word);
    part->end += sizeof word;
}

/* The buffer is what has been put since `begin`. */
static void describe_buffer(const struct part *part, unsigned buffer, const uint8_t *begin)
{
    store_le32(part->start + HEADER_BYTES * buffer, (uint32_t)(begin - part->start));
    store_le32(part->start + HEADER_BYTES * buffer + 4, (uint32_t)(part->end - begin));
}

static void put_buffer(struct part *part, unsigned buffer, void (*put)(struct part *))
{
    const uint8_t *begin = part->end;

    if (put)
        put(part);
    describe_buffer(part, buffer, begin);
}

static void put_version(struct part *part)
{
    static const uint8_t version[16] = {[4] = 8, 59, 1, 0};

    memcpy(part->end, version, sizeof version);
    part->end += sizeof version;
}

/* The driver runs the list in every phase, and allows no DMAE in the first. */
static void put_operations(struct part *part)
{
    put_word(part, OPERATION_IF_PHASE | field_put(ARRAY_SIZE(copies), OPERATION_SKIP_COUNT));
    put_word(part, ANY_FUNCTION_PHASE);
    for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
        put_word(part, OPERATION_COPY_SETTINGS | field_put(copies[i].address / 4, OPERATION_DWORD_ADDRESS));
        put_word(part, (uint32_t)copies[i].first << 16 | copies[i].count);
    }
}

static void put_overlays(struct part *part)
{
    put_word(part, OVERLAY_OF_ONE_WORD);
    put_word(part, 0);
}

/* After a hardware error the driver would dump the registers, which are blank, in a third of a million accesses that
 * can trip the guest's lockup detector. It skips a dump that is too large, so we declare more memory than it allows. */
static void put_memories(struct part *part)
{
    put_word(part, 1 + 2 * DECLARED_MEMORIES);
    put_word(part, 2 * DECLARED_MEMORIES << 24);
    for (unsigned i = 0; i < DECLARED_MEMORIES; i++) {
        put_word(part, 0);
        put_word(part, LARGEST_MEMORY);
    }
}

static void put_init_part(struct part *part)
{
    static void (*const contents[INIT_BUFFERS])(struct part *) = {
        [INIT_VERSION] = put_version, [INIT_OPERATIONS] = put_operations, [INIT_OVERLAYS] = put_overlays};

    start_part(part, INIT_BUFFERS);
    for (unsigned buffer = 0; buffer < INIT_BUFFERS; buffer++)
        put_buffer(part, buffer, contents[buffer]);
}

static void put_debug_part(struct part *part)
{
    start_part(part, DEBUG_BUFFERS);
    for (unsigned buffer = 0; buffer < DEBUG_BUFFERS; buffer++)
        put_buffer(part, buffer, NULL);
    part->end += BLOCK_TABLE_BYTES;
    put_buffer(part, DEBUG_MEMORIES, put_memories);
}

void qed_firmware_file(uint8_t file[static QED_FIRMWARE_FILE_BYTES])
{
    struct part part = {.end = file + sizeof(uint32_t)};

    memset(file, 0, QED_FIRMWARE_FILE_BYTES);
    put_init_part(&part);
    put_debug_part(&part);
    store_le32(file, (uint32_t)(part.start - file));
    assert(part.end == file + QED_FIRMWARE_FILE_BYTES);
}
