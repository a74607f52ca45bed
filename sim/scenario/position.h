/* A place in a scenario, a profile or a --set option. */
#pragma once

#include <stdint.h>

struct position {
    uint32_t source;       /* which of the scenario's texts */
    uint32_t line, column; /* from 1, in characters; line 0 stands for the whole text */
    uint32_t width;        /* characters to underline */
};
