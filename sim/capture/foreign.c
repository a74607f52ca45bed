#include "capture/foreign.h"

#include <stdbool.h>

#include "base/bytes.h"
#include "base/util.h"
#include "capture/interfaces.h"
#include "record/format.h"

static const struct signature {
    size_t offset;
    const char *magic;
    const char *why;
} signatures[] = {
    {0, TRACE_MAGIC, "this is an rnicsim trace, not a capture; 'rnicsim replay --pcap FILE' makes a capture of it"},
    {257, "ustar", "this is a tar archive, not a capture; unpack it, and check each file in it"},
    {0, "PK\3\4", "this is a zip archive, not a capture; unpack it, and check each file in it"},
    {0, "7z\xbc\xaf", "this is a 7z archive, not a capture; unpack it, and check each file in it"},
    {0, "BZh", "this is compressed with bzip2, which rnicsim does not read; pipe it through bzcat"},
    {0, "\x04\x22\x4d\x18", "this is compressed with lz4, which rnicsim does not read; pipe it through lz4cat"},
    {0, "\x1f\x8b", "this is compressed twice; take off one layer first"},
    {0, "version https://git-lfs", "this is a Git LFS pointer, not a capture; 'git lfs pull' fetches the real file"},
};

static bool has_capture_magic(const uint8_t *head)
{
    /* Microseconds, nanoseconds, a patched tcpdump's, and pcapng. */
    static const uint32_t magics[] = {0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34, PCAPNG_MAGIC};

    for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
        if (load_le32(head) == magics[i] || load_be32(head) == magics[i])
            return true;
    }
    return false;
}

static bool is_text(const uint8_t *head, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (head[i] < ' ' && (head[i] < '\t' || head[i] > '\r'))
            return false;
    }
    return true;
}

const char *why_no_capture(const uint8_t *head, size_t length)
{
    if (length == 0)
        return "the file is empty";
    if (length >= 4 && has_capture_magic(head))
        return NULL;
    for (const struct signature *known = signatures; known < signatures + ARRAY_SIZE(signatures); known++) {
        const size_t size = strlen(known->magic);

        if (length >= known->offset + size && memcmp(head + known->offset, known->magic, size) == 0)
            return known->why;
    }
    if (length >= 4 && is_text(head, MIN(length, FOREIGN_HEAD)))
        return "this is text, not a capture; text2pcap makes a capture of a hex dump";
    return "this is not a capture in pcap or pcapng format; if Wireshark opens it, 'editcap -F pcapng' converts it";
}
