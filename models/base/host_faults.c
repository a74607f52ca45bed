#include "base/host_faults.h"

#include <stdlib.h>

#include "base/util.h"

uint32_t host_faults_add(struct host_faults *set, const struct host_fault *fault)
{
    set->faults = must_resize(set->faults, set->count + 1, sizeof *set->faults);
    set->faults[set->count] = *fault;
    set->faults[set->count].matched = set->faults[set->count].fired = 0;
    if (set->watcher)
        set->watcher->changed(set->watcher, set->count);
    return set->count++;
}

void host_faults_disarm(struct host_faults *set, uint32_t index)
{
    set->faults[index].times = set->faults[index].fired;
    if (set->watcher)
        set->watcher->changed(set->watcher, index);
}

void host_faults_clear(struct host_faults *set)
{
    free(set->faults);
    set->faults = NULL;
    set->count = 0;
}

struct fault_effect host_faults_match(struct host_faults *set, enum fault_point point, int kind)
{
    struct fault_effect effect = {HOST_FAULT_NONE, 0};

    for (struct host_fault *fault = set->faults; fault < set->faults + set->count; fault++) {
        if (fault->point != point || (fault->kind != HOST_FAULT_ANY_KIND && fault->kind != kind))
            continue;
        if (++fault->matched < fault->nth || fault->fired == fault->times || effect.action != HOST_FAULT_NONE)
            continue;
        fault->fired++;
        fault->fired_kind = kind;
        effect = (struct fault_effect){fault->action, fault->action == HOST_FAULT_DELAY ? fault->delay : 0};
    }
    return effect;
}
