/* Faults on the host's side of one NIC: the Nth command, allocation, DMA, interrupt or event is lost, delayed or
 * failed, and counters start just short of their wrap. A zeroed set has no faults. */
#pragma once

#include <stdbool.h>

#include "base/time.h"

/* Each names the `kind` by which a fault can be narrowed. */
enum fault_point {
    POINT_COMMAND,    /* as the firmware fetches it; enum command_op */
    POINT_ALLOCATION, /* of host memory, by a driver; no kinds */
    POINT_DMA,        /* a read or a write; enum dma_purpose */
    POINT_INTERRUPT,  /* an MSI-X message; its vector */
    POINT_EVENT,      /* an asynchronous event; enum async_event */
    POINT_COUNT
};

/*              LOSE                                 DELAY                 FAIL
 * command      never executed, never completed      executed late         completed with an error, not executed
 * allocation   as FAIL                              takes that long       no memory
 * DMA read     fails after the completion timeout   answered late         fails at once
 * DMA write    never lands                          it and all behind it  as LOSE: a posted write has no answer
 * interrupt    never arrives                        it and all behind it  as LOSE
 * event        never raised                         raised late           as LOSE
 * BUSY is for commands: "long busy", to be sent again. Elsewhere it is as FAIL. */
enum host_fault_action {
    HOST_FAULT_NONE,
    HOST_FAULT_LOSE,
    HOST_FAULT_DELAY,
    HOST_FAULT_FAIL,
    HOST_FAULT_BUSY,
};

#define HOST_FAULT_ANY_KIND (-1)

struct host_fault {
    enum fault_point point;
    enum host_fault_action action;
    int kind;
    uint64_t nth;   /* the first operation hit, counting from 1 those that match after the fault was added */
    uint64_t times; /* how many in a row; UINT64_MAX is all */
    picos_t delay;
    /* Kept by the set */
    uint64_t matched, fired;
    int fired_kind; /* of the last operation hit */
};

/* Counters that both the device and its driver keep. They agree on a start, as they would through a strap pin. */
enum wrapping_counter {
    WRAP_SEND_QUEUE,    /* 16 bits */
    WRAP_RECEIVE_QUEUE, /* 16 bits */
    WRAP_SRQ,           /* 32 bits */
    WRAP_CQ,            /* 32 bits */
    WRAP_COMMAND_RING,  /* 16 bits */
    WRAP_EVENT_RING,    /* 16 bits */
    WRAP_NOTIFY_QUEUE,  /* 16 bits */
    WRAP_STATUS_BLOCK,  /* 24 bits */
    WRAP_MSN,           /* 24 bits */
    WRAP_COUNTER_COUNT
};

/* Told of a fault that has been added or disarmed. */
struct fault_watcher {
    void (*changed)(struct fault_watcher *watcher, uint32_t index);
};

struct host_faults {
    struct fault_watcher *watcher; /* borrowed; or NULL */
    struct host_fault *faults;
    uint32_t count;
    uint32_t short_of_wrap[WRAP_COUNTER_COUNT]; /* read whenever such a counter is created or reset */
};

struct fault_effect {
    enum host_fault_action action;
    picos_t delay; /* 0 unless the action is HOST_FAULT_DELAY */
};

/* Copies the fault and returns its index in `faults`. */
uint32_t host_faults_add(struct host_faults *set, const struct host_fault *fault);

/* The fault fires no more. */
void host_faults_disarm(struct host_faults *set, uint32_t index);

/* Removes every fault. */
void host_faults_clear(struct host_faults *set);

struct fault_effect host_faults_match(struct host_faults *set, enum fault_point point, int kind);

/* Counts one operation, and says what becomes of it. The earliest fault that is due wins. `set` may be NULL. */
static inline struct fault_effect host_faults_apply(struct host_faults *set, enum fault_point point, int kind)
{
    return set && set->count ? host_faults_match(set, point, kind) : (struct fault_effect){HOST_FAULT_NONE, 0};
}

static inline bool fault_prevents(struct fault_effect effect)
{
    return effect.action != HOST_FAULT_NONE && effect.action != HOST_FAULT_DELAY;
}

/* A counter's first value, to be cut to its width. `set` may be NULL. */
static inline uint32_t counter_start(const struct host_faults *set, enum wrapping_counter counter)
{
    return set ? 0U - set->short_of_wrap[counter] : 0;
}
