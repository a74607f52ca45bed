/* libpcap refuses a pcapng file whose interfaces differ in link type or snap length, as merged captures' do, and does
 * not say on which one a frame came. So each block is looked at on its way there: this notes the truth, and shows
 * libpcap interfaces that are all alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PCAPNG_MAGIC      0x0a0d0d0aU
#define PCAPNG_BLOCK_HEAD 16   /* as much of a block as is looked at */
#define MAX_INTERFACES    4096 /* frames of later ones are counted, not judged */

/* A zeroed one is ready for a file's first block. */
struct interfaces {
    bool big_endian;
    uint32_t count;
    uint32_t current; /* of the last packet block */
    uint16_t link_types[MAX_INTERFACES];
};

/* Takes the start of a block, which it may change. Returns the block's length, or SIZE_MAX if that makes no sense. */
size_t interfaces_pass_block(struct interfaces *interfaces, uint8_t head[PCAPNG_BLOCK_HEAD]);

/* Of the last packet block, by its number in files; negative if there is no such interface. */
int interfaces_link_type(const struct interfaces *interfaces);
