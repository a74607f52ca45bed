#include "context/ilt.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

void ilt_set_line(struct ilt *ilt, uint32_t line, bool valid, uint64_t page_address)
{
    if (line >= ILT_LINES || (line >= ilt->line_count && !valid))
        return;
    if (line >= ilt->line_count) {
        ilt->pages = must_resize(ilt->pages, line + 1, sizeof *ilt->pages);
        memset(ilt->pages + ilt->line_count, 0, (line + 1 - ilt->line_count) * sizeof *ilt->pages);
        ilt->line_count = line + 1;
    }
    ilt->pages[line] = valid ? page_address | 1 : 0;
}

void ilt_release(struct ilt *ilt)
{
    free(ilt->pages);
    *ilt = (struct ilt){0};
}

bool ilt_locate(const struct ilt *ilt, enum ilt_client client, uint32_t id, uint64_t *address)
{
    const struct ilt_block *block = &ilt->blocks[client];

    if (!block->records_per_page || (uint64_t)block->records_per_page * block->record_size > block->page_size)
        return false;

    uint64_t line = (uint64_t)block->first_line + id / block->records_per_page;

    if (line >= ilt->line_count || !ilt->pages[line])
        return false;
    *address = ilt->pages[line] - 1 + (uint64_t)(id % block->records_per_page) * block->record_size;
    return true;
}
