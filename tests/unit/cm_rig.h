/* Two connection managers, A and B, joined by a link that follows a script. B listens for CM_RIG_SERVICE. */
#pragma once

#include "base/fifo.h"
#include "base/list.h"
#include "base/timers.h"
#include "cm/ip.h"

#define CM_RIG_SERVICE 0x1234
#define CM_RIG_LATENCY PICOS_PER_US
#define CM_RIG_GUID_A  UINT64_C(0x0a0a0a0a0a0a0a0a)
#define CM_RIG_GUID_B  UINT64_C(0x0b0b0b0b0b0b0b0b)

struct cm_side {
    struct cm_rig *rig;
    struct cm *cm;
    struct cm_id *id;        /* that of the latest event, or of cm_rig_connect() */
    struct cm_message heard; /* with the latest event that had a message */
    unsigned events[CM_EVENT_COUNT], ignored[REASON_COUNT];
    picos_t event_time[CM_EVENT_COUNT];
    char states[256]; /* the first few that its ids entered */
    bool answers;     /* accepts and confirms by itself */
    bool cannot_send;
    uint8_t refused_gid; /* it has no path whose own GID ends with this byte */
    uint32_t next_qpn;
    void (*hook)(struct cm_side *side, const struct cm_event *event); /* after all else */
};

struct cm_sent {
    picos_t time;
    struct cm_address to;
    struct cm_message message;
};

/* What happens to the message with that number, counted from 1 over both directions. */
struct cm_fate {
    uint32_t number;
    bool passes;   /* on time */
    picos_t again; /* if not 0, it arrives this much later: instead, or as well */
};

struct cm_rig {
    struct sched sched;
    struct observer observer;
    struct listener listener;
    struct timers timers;
    struct list flights;
    struct cm_side a, b;
    struct cm_id *service;
    struct fifo sent;
    struct cm_fate script[2];
    bool drops[CM_KIND_COUNT];
    void *user;
};

/* Of `config`, only the policies count. It may be NULL. */
struct cm_rig *cm_rig_create(const struct cm_config *config);
void cm_rig_destroy(struct cm_rig *rig);
void cm_rig_run(struct cm_rig *rig, int64_t ms); /* and a little longer, so that what is on the link arrives */
void cm_rig_finish(struct cm_rig *rig);          /* until nothing is left to do */

struct cm_path cm_rig_path(uint8_t from, uint8_t to); /* between 192.0.2.from and 192.0.2.to */
struct cm_connect_params cm_rig_params(uint32_t qpn); /* those of rdma_cm, from A to B */
struct cm_offer cm_rig_offer(uint32_t qpn);           /* B's */
struct cm_id *cm_rig_connect(struct cm_rig *rig, const struct cm_connect_params *params); /* NULL: QP 0xa1 */
struct cm_rig *cm_rig_established(void); /* after which neither side answers by itself */

void cm_rig_inject(struct cm_side *to, const struct cm_message *message);
void cm_rig_inject_bytes(struct cm_side *to, const uint8_t *mad, size_t length);

const struct cm_sent *cm_rig_sent(const struct cm_rig *rig, uint32_t number); /* from 1 */
struct cm_message cm_rig_last(const struct cm_rig *rig);
const char *cm_rig_wire(const struct cm_rig *rig); /* "REQ REP RTU" */
unsigned cm_rig_count(const struct cm_side *side); /* ids, table entries and timers */
