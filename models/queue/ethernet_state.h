/* The state behind ethernet.h, which its commands set and its receive path reads. */
#pragma once

#include "hostif/qed/eth.h"
#include "queue/ethernet.h"
#include "queue/raw_receive.h"

struct ethernet {
    struct vport vport;
    struct filter filters[MAX_ETHERNET_FILTERS];
    uint32_t filter_count;
    struct raw_receive_queue *queues[QED_ETH_QUEUES]; /* by the number of their producers */
    uint8_t default_queue;
};

/* `filter_count` if there is no such filter. */
uint32_t ethernet_find_filter(const struct ethernet *ethernet, const struct filter *filter);
