/* Usage: seeds FOLDER
 * Writes the fuzzer's first inputs: a frame from the builder for each opcode in each encapsulation. */
#include <stdio.h>
#include <string.h>

#include "fuzz/input.h"
#include "wire/builder.h"
#include "wire/opcode.h"

static bool write_seed(const char *folder, struct frame_pool *pool, uint8_t encap, uint8_t opcode)
{
    struct pkt_desc desc = {.route = {.encap = encap, .has_vlan = opcode % 2, .hop_limit = 64},
                            .opcode = opcode,
                            .pkey = 0xffff,
                            .payload_length = opcode_table[opcode].flags & OPCODE_PAYLOAD ? opcode : 0};
    struct frame *frame = frame_alloc(pool, desc.payload_length);
    char path[4096];

    memset(frame_payload_room(frame), 0xa5, desc.payload_length);
    pkt_build(&desc, frame);
    snprintf(path, sizeof path, "%s/seed-%u-%02x", folder, encap, opcode);

    int flags = frame->link == LINK_INFINIBAND ? INPUT_INFINIBAND
                : encap == ENCAP_ROCE_V2_IPV4  ? INPUT_MEND_CHECKSUM
                                               : 0;
    FILE *file = fopen(path, "wb");
    bool written = file && fputc(flags, file) != EOF && fwrite(frame->bytes, frame->length, 1, file) == 1;

    frame_release(frame);
    if ((file && fclose(file)) || !written) {
        perror(path);
        return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct frame_pool pool = {0};
    bool ok = argc == 2;

    if (!ok)
        fputs("usage: seeds FOLDER\n", stderr);
    for (unsigned encap = 0; encap < ENCAP_COUNT; encap++) {
        for (unsigned opcode = 0; ok && opcode <= UINT8_MAX; opcode++)
            ok = !opcode_table[opcode].name || write_seed(argv[1], &pool, (uint8_t)encap, (uint8_t)opcode);
    }
    frame_pool_release(&pool);
    return !ok;
}
