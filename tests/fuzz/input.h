/* An input of the parser's fuzz target: one byte of these flags, then the frame. */
#pragma once

enum input_flag {
    INPUT_INFINIBAND = 1 << 0,
    INPUT_HOLLOW = 1 << 1,
    INPUT_MEND_CHECKSUM = 1 << 2, /* of the IPv4 header, which mutation would seldom get right */
};
