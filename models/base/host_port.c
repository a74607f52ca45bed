#include "base/host_port.h"

const char *dma_purpose_words(enum dma_purpose purpose)
{
    static const char *const words[] = {
#define X(id, text) text,
        DMA_PURPOSES(X)
#undef X
    };

    return words[purpose];
}
