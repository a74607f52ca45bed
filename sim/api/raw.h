/* A host at the raw level. Its handle lasts as long as the simulation, so that a closed one can be refused. */
#pragma once

#include "api/simulation.h"
#include "driver/wait.h"
#include "hostif/qed/register_layout.h"

struct rnicsim_raw {
    struct rnicsim *sim;
    struct host *host;
    struct waiter waiter;
    bool open;
    void (*handler)(void *context, uint32_t vector);
    void *context;
    uint32_t fired[QED_STATUS_BLOCKS]; /* the vectors that no wait has returned yet, oldest first */
    uint32_t fired_count;
    struct rnicsim_device *helper; /* the reference driver that brought the function up; or NULL */
    void (*helper_handler)(void *driver, uint32_t vector);
    uint16_t commands_posted; /* as last rung */
};

/* A closed one. Release it with free(). */
struct rnicsim_raw *raw_create(struct rnicsim *sim, struct host *host);

/* 0 if the handle is open and may be used here. */
int raw_check(const struct rnicsim_raw *raw);

/* Sends the host's interrupts to the user. */
void raw_take_interrupts(struct rnicsim_raw *raw);
