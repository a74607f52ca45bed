/* The fields of accesses to the function's config space and BARs. */
#pragma once

#include "fields/fields.h"
#include "hostif/qed/register_layout.h"

/* What a driver has written that decides the meaning of later accesses. Zeroed, it is as at power-on. */
struct bar_settings {
    uint32_t ptt_bases[QED_PTT_WINDOWS], gtt_bases[QED_GTT_WINDOWS];
    uint32_t doorbell_pages_start, doorbell_cid_shift;
};

struct bar_access {
    unsigned bar, size;
    uint64_t offset, value;
    bool write;
};

void bar_settings_follow(struct bar_settings *settings, const struct bar_access *access);

/* False unless it rings a send or a receive queue. */
bool bar_rings_work_queue(const struct bar_settings *settings, const struct bar_access *access, uint16_t *icid,
                          uint16_t *posted);

void fields_of_bar_access(struct fields *fields, const struct bar_settings *settings, const struct bar_access *access);
void fields_of_config_access(struct fields *fields, uint64_t offset, unsigned size, uint64_t value);
