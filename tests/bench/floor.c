/* The least that moving a payload can cost: a copy into a frame, a CRC at each end, and a copy out.
 * Usage: floor PACKETS PAYLOAD_BYTES BUFFER_BYTES. Prints the packets and the CPU seconds of the loop. */
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/bytes.h"
#include "base/util.h"

#define HEADER_BYTES 48 /* what the ICRC covers besides the payload */

/* The empty asm keeps the compiler from merging or dropping the copies. */
static void copy(uint8_t *to, const uint8_t *from, size_t length)
{
    memcpy(to, from, length);
    __asm__ volatile("" : : "r"(to) : "memory");
}

/* Written to, so that page faults are not timed. */
static uint8_t *filled_buffer(size_t length, int value)
{
    return memset(must_align(4096, length), value, length);
}

int main(int argc, char **argv)
{
    size_t packets = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
    size_t payload = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    size_t buffer = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;

    if (!packets || !payload || buffer < payload) {
        fputs("usage: floor PACKETS PAYLOAD_BYTES BUFFER_BYTES\n", stderr);
        return 2;
    }

    uint8_t *source = filled_buffer(buffer, 1), *destination = filled_buffer(buffer, 2);
    uint8_t *room = filled_buffer(64 + payload + 4, 3), *covered = room + 64 - HEADER_BYTES;
    size_t delivered = 0, offset = 0;
    clock_t start = clock();

    for (size_t i = 0; i < packets; i++) {
        copy(covered + HEADER_BYTES, source + offset, payload);
        store_le32(covered + HEADER_BYTES + payload, crc32_gzip_refl(0, covered, HEADER_BYTES + payload));
        delivered += load_le32(covered + HEADER_BYTES + payload) == crc32_gzip_refl(0, covered, HEADER_BYTES + payload);
        copy(destination + offset, covered + HEADER_BYTES, payload);
        offset = offset + 2 * payload <= buffer ? offset + payload : 0;
    }
    printf("%zu %.6f\n", delivered, (double)(clock() - start) / CLOCKS_PER_SEC);
    free(source);
    free(destination);
    free(room);
    return 0;
}
